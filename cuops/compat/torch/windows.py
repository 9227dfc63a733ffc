"""Checks of the arguments that torch's functions on windows share."""

from cuops.arrays import Array, as_array
from cuops.ops.arguments import Ints, is_sequence, wholes
from cuops.ops.windows import Sliding, sliding


def channels_first(value: object, count: int) -> Array:
    """The argument `input`, with channels, `count` spatial axes, and perhaps a batch."""
    x = as_array("input", value)
    if x.ndim - count not in (1, 2):
        spatial = ("L", "H, W", "D, H, W")[count - 1]
        raise ValueError(
            f"input must have shape (N, C, {spatial}) or (C, {spatial}), got {x.shape}"
        )
    return x


def numbers(name: str, value: Ints, count: int, least: int = 1) -> tuple[int, ...]:
    """One for each axis. A sequence of one stands for all, as a bare number does."""
    single = is_sequence(value) and len(value) == 1  # type: ignore[arg-type]
    return wholes(name, value, 1, least) * count if single else wholes(name, value, count, least)


def slides(
    kernel_size: Ints, stride: Ints, padding: Ints, dilation: Ints, count: int
) -> tuple[Sliding, ...]:
    return sliding(
        "kernel_size",
        numbers("kernel_size", kernel_size, count),
        numbers("stride", stride, count),
        numbers("dilation", dilation, count),
        numbers("padding", padding, count, 0),
        count,
    )
