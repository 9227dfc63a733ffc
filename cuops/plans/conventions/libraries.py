"""The values of `like=`. A new library is a module with a function `like`, and a row here."""

from collections.abc import Callable

from cuops.plans.conventions import jax, opencv, pillow, scipy, skimage, tensorflow, tflite, torch
from cuops.plans.conventions.settings import Settings
from cuops.plans.resample import Rule

LIBRARIES: dict[str, Callable[[Settings], Rule]] = {
    "opencv": opencv.like,
    "pillow": pillow.like,
    "pillow-12": pillow.like_12,
    "tensorflow": tensorflow.like,
    "tflite": tflite.like,
    "torch": torch.like,
    "jax": jax.like,
    "scipy": scipy.like,
    "scikit-image": skimage.like,
}
