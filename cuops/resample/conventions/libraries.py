"""The values of `like=`. A new library is a module with a function `like`, and a row here."""

from collections.abc import Callable, Collection
from typing import NamedTuple

from cuops.resample.conventions import (
    jax,
    opencv,
    pillow,
    scipy,
    skimage,
    tensorflow,
    tflite,
    torch,
)
from cuops.resample.conventions.scipy import ORDERS
from cuops.resample.conventions.settings import Settings
from cuops.resample.plan import Rule


class Convention(NamedTuple):
    rule: Callable[[Settings], Rule]
    methods: Collection[str]  # one spelling of each


#: Of several that give the same pixels, `identify_resize` names the earlier first.
LIBRARIES = {
    "pillow": Convention(pillow.like, pillow.METHODS[13]),
    "pillow-12": Convention(pillow.like_12, pillow.METHODS[12]),
    "opencv": Convention(opencv.like, opencv.METHODS),
    "opencv-noipp": Convention(opencv.like_without_ipp, opencv.METHODS),
    "torch": Convention(torch.like, torch.METHODS),
    "tensorflow": Convention(tensorflow.like, tensorflow.SPELLINGS),
    "tflite": Convention(tflite.like, tflite.PICKS),
    "jax": Convention(jax.like, jax.NAMES),
    "scipy": Convention(scipy.like, ORDERS),
    "scikit-image": Convention(skimage.like, ORDERS),
}
