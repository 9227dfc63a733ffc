"""A model's Pillow-based image processor, whose settings come from the Hugging Face Hub."""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np
from PIL import Image

from benchmarks.jobs import Array, Job, Way
from benchmarks.photos import Photos


def ways(job: Job, inputs: Sequence[Array], device: str) -> Iterator[Way]:
    if isinstance(job, Photos) and job.model:
        from transformers import AutoImageProcessor

        processor = AutoImageProcessor.from_pretrained(job.model, backend="pil")
        for images in (list(inputs), list(map(Image.fromarray, inputs))):
            yield Way(
                partial(processor, images, return_tensors="np"),
                lambda result: np.moveaxis(result["pixel_values"], 1, -1),
            )
