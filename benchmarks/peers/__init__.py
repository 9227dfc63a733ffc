"""The other libraries. Each module yields its library's ways to do a job, if it has any."""

import importlib
import importlib.util
from collections.abc import Sequence

from benchmarks.jobs import Array, Job, Way

#: For each device: the peer's name, which is its module here, and the module that it imports.
PEERS = {
    "cpu": {
        "tensorflow": "tensorflow",
        "torch": "torch",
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
    },
}


def installed(device: str) -> list[str]:
    return [name for name, module in PEERS[device].items() if importlib.util.find_spec(module)]


def ways(peer: str, job: Job, inputs: Sequence[Array], device: str) -> list[Way]:
    # No other library gives Pillow's bytes. Whoever prepares photos on a GPU does without them.
    makes_do = job.kind == "photos" and device == "cuda"
    if job.like and peer not in ("pillow", "transformers") and not makes_do:
        return []
    return list(importlib.import_module(f"{__name__}.{peer}").ways(job, inputs, device))
