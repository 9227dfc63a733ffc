"""The little that is done to NumPy, CuPy and torch arrays outside `preprocess`."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from cuops.core.arrays import Array, is_backend_array
from cuops.core.backends import home_of
from cuops.core.shapes import Shape


def beside(table: NDArray[Any], image: Array) -> Array:
    """`table` as the same kind of array as `image`, on its device."""
    if is_backend_array(image):
        home = home_of(image)
        with home.on_device(home.device_of(image)):
            return home.from_numpy(table)
    import torch

    return torch.as_tensor(table, device=image.device)


def empty_like(x: Array, shape: Shape) -> Array:
    if not is_backend_array(x):
        return x.new_empty(shape)
    home = home_of(x)
    with home.on_device(home.device_of(x)):
        return home.empty(shape, x.dtype)


def broadcast(x: Array, shape: Shape) -> Array:
    return np.broadcast_to(x, shape) if is_backend_array(x) else x.expand(shape)


def assign(target: Array, values: Array) -> None:
    """`values` are of the target's kind and dtype, and are broadcast."""
    if not is_backend_array(target):
        target.copy_(values)
        return
    home = home_of(target)
    with home.on_device(home.device_of(target)):
        home.copy(broadcast(values, target.shape), target)
