"""What is measured: each case is one computation, with cuops's way and every peer's."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

import cuops

Call: TypeAlias = Callable[[], Any]

#: Takes the case's input, does whatever should not be timed, and returns the call to time.
Contender: TypeAlias = Callable[[NDArray[Any]], Call]


class Case(NamedTuple):
    name: str
    make_input: Callable[[], NDArray[Any]]
    cuops: Contender
    peers: Mapping[str, Contender]  # by the name of the module that each imports
    tolerance: float  # the largest difference from a peer that is still the same result


def _full_hd() -> NDArray[np.float32]:
    return np.random.default_rng(0).random((1, 1080, 1920, 3), np.float32)


def _shrink(method: str, tensorflow_method: str) -> Case:
    size = (224, 224)

    def tensorflow(x: NDArray[Any]) -> Call:
        import tensorflow as tf

        return partial(tf.image.resize, tf.constant(x), size, tensorflow_method, antialias=True)

    return Case(
        f"resize 1080p RGB float32 to 224x224, {method}",
        _full_hd,
        lambda x: partial(cuops.resize, x, size, method=method),
        {"tensorflow": tensorflow},
        tolerance=1e-4,  # TensorFlow's float32 coordinates are off by up to 1e-4 of a pixel here
    )


CASES = (
    _shrink("lanczos3", "lanczos3"),
    _shrink("cubic", "bicubic"),
    _shrink("linear", "bilinear"),
)
