"""Pillow, on one thread. It has RGB bytes, and floats one channel at a time."""

from collections.abc import Iterator, Sequence

import numpy as np
from PIL import Image

from benchmarks.jobs import Array, Job, Way, each_image, resized_shape
from benchmarks.photos import RESCALE, Photos

_FILTERS = {"nearest": "NEAREST", "linear": "BILINEAR", "cubic": "BICUBIC", "lanczos3": "LANCZOS"}


def ways(job: Job, inputs: Sequence[Array], device: str) -> Iterator[Way]:
    if isinstance(job, Photos):
        yield _photo_loop(job, list(map(Image.fromarray, inputs)))
    if job.kind not in ("resize", "nearest") or len(job.spatial) != 2 or job.dtype == "float16":
        return
    height, width = job.size

    def resize(image: Image.Image) -> Image.Image:
        return image.resize((width, height), Image.Resampling[_FILTERS[job.method]])

    if job.dtype == "uint8":
        yield each_image(resize, [Image.fromarray(x) for x in inputs[0]], resized_shape(job))
        return
    planes = np.moveaxis(inputs[0], -1, 1).reshape(-1, *job.spatial)
    way = each_image(resize, list(map(Image.fromarray, planes)), (job.image[0], -1, *job.size))
    yield way._replace(read=lambda results: np.moveaxis(way.read(results), 1, -1))


def _photo_loop(job: Photos, photos: list[Image.Image]) -> Way:
    method, boxes = Image.Resampling[_FILTERS[job.method]], job.box_lists()
    mean, std = (np.array(values, np.float32)[:, None, None] for values in (job.mean, job.std))

    def loop() -> Array:
        batch = np.empty((len(photos), job.image[-1], *job.size), np.float32)
        for planes, photo, (left, top, right, bottom) in zip(
            batch, photos, next(boxes), strict=True
        ):
            height, width = size = job.resized(photo.height, photo.width)
            pixels = np.asarray(photo.resize((width, height), method, (left, top, right, bottom)))
            planes[:] = pixels[job.centre(size)].transpose(2, 0, 1)
            planes *= RESCALE / std
            planes -= mean / std
        return batch

    return Way(loop, lambda batch: np.moveaxis(batch, 1, -1))
