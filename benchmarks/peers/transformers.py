"""A model's image processor, built from its class or with settings from the Hugging Face Hub."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

from PIL import Image

from benchmarks.jobs import Array, Job, Way
from benchmarks.models import Processed
from benchmarks.photos import Photos


def ways(job: Job, inputs: Sequence[Array], device: str) -> Iterator[Way]:
    if isinstance(job, Processed) and job.backend == "torchvision":
        from benchmarks.peers.torch import layouts

        processor = job.build()
        for tensors in zip(*(layouts(x[None], device) for x in inputs), strict=True):
            yield Way(partial(processor, [x[0] for x in tensors], return_tensors="pt"), job.read)
    elif isinstance(job, Processed):
        yield from _with_pillow(job.build(), inputs)
    elif isinstance(job, Photos) and job.model and device == "cpu":
        from transformers import AutoImageProcessor

        processor = AutoImageProcessor.from_pretrained(job.model, backend="pil")
        yield from _with_pillow(processor, inputs)


def _with_pillow(processor: Any, inputs: Sequence[Array]) -> Iterator[Way]:
    for images in (list(inputs), list(map(Image.fromarray, inputs))):
        yield Way(partial(processor, images, return_tensors="np"), Processed.read)
