"""cuCIM's port of scikit-image. Its antialiasing is a Gaussian blur, so it seldom shrinks here."""

from collections.abc import Iterator, Sequence
from functools import partial

import cupy
from cucim.skimage import transform

from benchmarks.jobs import Array, Job, Way, resized_shape
from benchmarks.peers.scipy import ORDERS, can_zoom


def ways(job: Job, inputs: Sequence[Array], device: str) -> Iterator[Way]:
    if job.kind == "skimage" or job.like == "scikit-image":
        image = cupy.asarray(inputs[0][0])
        yield Way(lambda: transform.resize(image, job.size, ORDERS[job.method])[None], cupy.asnumpy)
    elif can_zoom(job):
        arguments = (cupy.asarray(inputs[0]), resized_shape(job), ORDERS[job.method], "edge")
        resize = partial(transform.resize, *arguments, clip=False, preserve_range=True)
        yield Way(resize, cupy.asnumpy)
