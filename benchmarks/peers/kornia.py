"""kornia-rs, which antialiases only bytes, and only with its wide filters."""

from collections.abc import Iterator, Sequence

import cupy
import numpy as np
from kornia_rs import image, imgproc

from benchmarks.jobs import Array, Job, Way

_MODES = {"nearest": "nearest", "linear": "bilinear", "cubic": "bicubic", "lanczos3": "lanczos"}


def ways(job: Job, inputs: Sequence[Array], device: str) -> Iterator[Way]:
    if job.kind not in ("resize", "nearest") or job.image[-1] != 3:
        return
    if job.enlarges or (job.dtype == "uint8" and job.method != "linear"):
        images = [image.Image.from_numpy(x).to_cuda() for x in inputs[0]]
        yield Way(
            lambda: [imgproc.resize(one, job.size, _MODES[job.method], True) for one in images],
            lambda results: np.stack([result.numpy() for result in results]),
            lambda results: cupy.cuda.runtime.deviceSynchronize(),
        )
