"""The other libraries. Each module yields its library's ways to do a job, if it has any."""

import importlib
import importlib.util
from collections.abc import Sequence
from functools import partial

from benchmarks import loading
from benchmarks.jobs import Array, Job, Way

#: For each device: the peer's name, which is its module here, and the module that it imports.
PEERS = {
    "cpu": {
        "tensorflow": "tensorflow",
        "torch": "torch",
        "torchvision": "torchvision",
        "jax": "jax",
        "opencv": "cv2",
        "pillow": "PIL",
        "scipy": "scipy",
        "cykooz": "cykooz_resizer",
        "transformers": "transformers",
        "numpy": "numpy",
    },
    "cuda": {
        "torch": "torch",
        "torchvision": "torchvision",
        "jax": "jax",
        "cupyx": "cupyx",
        "cvcuda": "cvcuda",
        "cucim": "cucim",
        "kornia": "kornia_rs",
        "transformers": "transformers",
    },
}
#: For each value of `like`, the only peers that give its bytes.
EXACT = {
    "pillow": ("pillow", "transformers"),
    "opencv": ("opencv",),
    "torch": ("torch",),
    "scikit-image": ("cucim",),
}
#: The kinds of job that only these peers are asked to do.
RESERVED = {"processor": ("transformers",), "letterbox": ("opencv",), "files": ()}


def installed(device: str) -> list[str]:
    return [name for name, module in PEERS[device].items() if importlib.util.find_spec(module)]


def ways(peer: str, job: Job, inputs: Sequence[Array], device: str) -> list[Way]:
    if peer not in RESERVED.get(job.kind, (peer,)):
        return []
    # Whoever prepares photos on a GPU does without Pillow's bytes.
    makes_do = job.kind == "photos" and device == "cuda"
    if job.like and peer not in EXACT[job.like] and not makes_do:
        return []
    if job.in_worker and peer not in loading.FORK_SAFE:
        return []
    if job.new_shapes:
        return loading.with_new_shapes(partial(ways, peer, device=device), job, inputs[0])
    return list(importlib.import_module(f"{__name__}.{peer}").ways(job, inputs, device))
