"""OpenCV, whose filters do not antialias."""

from collections.abc import Iterator, Sequence

import cv2
import numpy as np

from benchmarks.jobs import Array, Job, Way, each_image, resized_shape
from benchmarks.models import GREY
from benchmarks.photos import RESCALE

_MODES = {"nearest": cv2.INTER_NEAREST, "linear": cv2.INTER_LINEAR, "cubic": cv2.INTER_CUBIC}


def ways(job: Job, inputs: Sequence[Array], device: str) -> Iterator[Way]:
    if job.kind == "letterbox":
        yield Way(lambda: _letterboxes(inputs, job.size[0]), lambda y: np.moveaxis(y, 1, -1))
    if job.kind not in ("resize", "nearest"):
        return
    if job.like == "opencv" or (job.enlarges and job.method in ("nearest", "linear")):
        size, mode = job.size[::-1], _MODES[job.method]
        yield each_image(
            lambda image: cv2.resize(image, size, interpolation=mode),
            list(inputs[0]),
            resized_shape(job),
        )


def _letterboxes(photos: Sequence[Array], side: int) -> Array:
    batch = np.empty((len(photos), 3, side, side), np.float32)
    for planes, photo in zip(batch, photos, strict=True):
        height, width = (round(n * side / max(photo.shape[:2])) for n in photo.shape[:2])
        top, left = (side - height) // 2, (side - width) // 2
        borders = top, side - height - top, left, side - width - left
        resized = cv2.resize(photo, (width, height), interpolation=cv2.INTER_LINEAR)
        padded = cv2.copyMakeBorder(resized, *borders, cv2.BORDER_CONSTANT, value=(GREY,) * 3)
        for plane, channel in zip(planes[::-1], cv2.split(padded), strict=True):
            np.multiply(channel, np.float32(RESCALE), out=plane)
    return batch
