"""Checks of the arguments that TensorFlow's functions on windows share."""

from typing import Any

from cuops.arrays import Array, as_array
from cuops.ops.arguments import Ints, is_sequence, spatial_axes, wholes
from cuops.ops.windows import sliding
from cuops.plans.windows import Window


def batch_of(name: str, value: object, count: int) -> Array:
    """The argument as a channels-last batch with `count` spatial axes, 2 or 3."""
    x = as_array(name, value)
    if x.ndim != count + 2:
        depth = "D, " * (count - 2)
        raise ValueError(f"{name} must have shape (N, {depth}H, W, C), got {x.shape}")
    return x


def spatial(name: str, value: Any, count: int) -> tuple[int, ...]:
    """The `count` numbers in the middle of ``[1, ..., 1]``."""
    numbers = wholes(name, value, len(value)) if is_sequence(value) else ()
    if len(numbers) != count + 2 or (numbers[0], numbers[-1]) != (1, 1):
        planes = "planes, " * (count - 2)
        raise ValueError(f"{name} must be [1, {planes}rows, columns, 1], got {value!r}")
    return numbers[1:-1]


def windows_of(
    x: Array, name: str, taps: tuple[int, ...], strides: Ints, rates: Ints, padding: str
) -> tuple[Window, ...]:
    """The windows over the batch `x`. `name` gave their size."""
    if not isinstance(padding, str) or padding not in ("VALID", "SAME"):
        raise ValueError(f"padding must be 'VALID' or 'SAME', got {padding!r}")
    count = len(taps)
    slides = sliding(name, taps, strides, rates, padding, count)
    axes = spatial_axes(x.shape, range(1, count + 1))
    windows = tuple([slide.over(x.shape[a]) for slide, a in zip(slides, axes, strict=True)])
    if padding == "VALID" and any(w.extent >= w.size + 2 * w.stride for w in windows):
        raise ValueError(
            f"{name} must give a patch that fits shape {x.shape} under 'VALID' padding, "
            f"got one that reaches across {tuple(w.extent for w in windows)}"
        )
    return windows
