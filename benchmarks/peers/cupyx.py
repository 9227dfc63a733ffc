"""CuPy's port of SciPy's zoom."""

from collections.abc import Iterator, Sequence

import cupy
from cupyx.scipy import ndimage

from benchmarks.jobs import Array, Job, Way
from benchmarks.peers.scipy import can_zoom, own_zoom, zooming


def ways(job: Job, inputs: Sequence[Array], device: str) -> Iterator[Way]:
    if can_zoom(job):
        yield Way(zooming(ndimage.zoom, job, cupy.asarray(inputs[0])), cupy.asnumpy)
    elif job.kind == "zoom":
        yield Way(own_zoom(ndimage.zoom, job, cupy.asarray(inputs[0])), cupy.asnumpy)
