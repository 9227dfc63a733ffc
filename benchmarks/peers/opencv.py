"""OpenCV, whose filters do not antialias."""

from collections.abc import Iterator, Sequence

import cv2

from benchmarks.jobs import Array, Job, Way, each_image, resized_shape

_MODES = {"nearest": cv2.INTER_NEAREST, "linear": cv2.INTER_LINEAR, "cubic": cv2.INTER_CUBIC}


def ways(job: Job, inputs: Sequence[Array], device: str) -> Iterator[Way]:
    if job.kind not in ("resize", "nearest"):
        return
    if job.like == "opencv" or (job.enlarges and job.method in ("nearest", "linear")):
        size, mode = job.size[::-1], _MODES[job.method]
        yield each_image(
            lambda image: cv2.resize(image, size, interpolation=mode),
            list(inputs[0]),
            resized_shape(job),
        )
