"""SciPy's zoom, which does not antialias, and whose cubic is a spline."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np

from benchmarks.jobs import Array, Job, Way, resized_shape

ORDERS = {"nearest": 0, "linear": 1}
_SPLINES = {"linear": 1, "cubic": 3}


def can_zoom(job: Job) -> bool:
    return job.kind in ("resize", "nearest") and job.enlarges and job.method in ORDERS


def own_zoom(zoom: Callable[..., Any], job: Job, x: Any) -> Callable[[], Any]:
    """A job of the kind "zoom", which has SciPy's defaults and one channel."""
    factors = np.divide(job.size, job.spatial).tolist()
    return lambda: zoom(x[0, ..., 0], factors, order=_SPLINES[job.method])[None, ..., None]


def zooming(zoom: Callable[..., Any], job: Job, x: Any) -> Callable[[], Any]:
    factors = np.divide(resized_shape(job), job.image).tolist()
    return partial(zoom, x, factors, order=ORDERS[job.method], mode="nearest", grid_mode=True)


def ways(job: Job, inputs: Sequence[Array], device: str) -> Iterator[Way]:
    from scipy import ndimage

    if can_zoom(job):
        yield Way(zooming(ndimage.zoom, job, inputs[0]))
    elif job.kind == "zoom":
        yield Way(own_zoom(ndimage.zoom, job, inputs[0]))
