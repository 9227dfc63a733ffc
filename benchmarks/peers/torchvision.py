"""torchvision, which also takes bytes on a GPU."""

from collections.abc import Iterator, Sequence
from functools import partial

from torchvision.transforms.v2 import InterpolationMode, functional

from benchmarks.jobs import Array, Job, Way
from benchmarks.peers.torch import layouts, read

_MODES = {"nearest": "nearest", "linear": "bilinear", "cubic": "bicubic", "lanczos3": "lanczos"}


def ways(job: Job, inputs: Sequence[Array], device: str) -> Iterator[Way]:
    if job.kind in ("resize", "nearest") and len(job.spatial) == 2:
        mode = InterpolationMode(_MODES[job.method])
        for x in layouts(inputs[0], device):
            resize = partial(functional.resize, x, list(job.size), mode, antialias=not job.enlarges)
            yield Way(resize, read)
