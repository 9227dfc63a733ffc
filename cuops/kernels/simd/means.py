"""What the jobs of `weighted_mean` and `block_mean` share. simd_src/means.h is the other side."""

import struct

import numpy as np

from cuops.core.dtypes import FLOATS, STORAGE, HostArray, narrow, widen
from cuops.core.shapes import Shape
from cuops.kernels.simd import launch
from cuops.resample.reductions import Validity

WIDE = 32  # every packed row has room for this many elements
_LONG_ROW = 16

#: The axes that serve as slices, rows, columns and channels, with -1 for none.
Parts = tuple[int, int, int, int]


def parts_of(shape: Shape, axes: tuple[int, ...], *, whole_pixels: bool = False) -> Parts:
    """The one to three `axes` keep their order. The axes that get no part make up a batch."""
    last = len(shape) - 1
    others = [a for a, n in enumerate(shape) if a not in axes and n > 1]
    channels = others.pop() if others and others[-1] > axes[-1] else -1
    if whole_pixels:
        channels = last
    if len(axes) > 1:
        return (axes[0] if len(axes) == 3 else -1), axes[-2], axes[-1], channels
    if others and others[-1] > axes[0]:
        return -1, axes[0], others[-1], channels
    if channels >= 0 and shape[channels] >= _LONG_ROW and not whole_pixels:
        return -1, axes[0], channels, -1
    return -1, max(others, key=shape.__getitem__, default=-1), axes[0], channels


def volume_fields(parts: Parts, validity: Validity | None) -> bytes:
    """What the constructor of `Volumes` reads."""
    return launch.job(validity is not None and validity.masked, *parts)


def validity_fields(
    validity: Validity | None, source: str, target: str, whole: float = -1.0
) -> bytes:
    """The struct `Validity`."""
    given = validity or Validity(None, False, 0.0, np.zeros(1, STORAGE[target]), None)
    return struct.pack(
        "q3QddQ3QQQd",
        validity is not None,
        *_equal_bits(given.nodata, source),
        given.threshold,
        whole,
        _bits(given.blank),
        *_equal_bits(given.blank if given.beside else None, target),
        *map(_bits, given.beside or (given.blank, given.blank)),
        widen(given.blank, target, "float64")[0],
    )


def _bits(value: HostArray) -> int:
    return int(value.view(f"u{value.itemsize}")[0])


def _equal_bits(value: HostArray | None, dtype_name: str) -> tuple[int, int, int]:
    """The struct `NoData`, which holds for either zero if it does for one, and so for all NaNs."""
    if value is None:
        return 0, 1, 0
    every = 2 ** (8 * value.itemsize) - 1
    number = widen(value, dtype_name, "float64")[0]
    if dtype_name not in FLOATS or abs(number) > 0:
        return every, _bits(value), 0
    if number == 0:
        return every // 2, 0, 0
    infinity = np.empty_like(value)
    narrow(np.array([np.inf]), infinity, dtype_name)
    return every // 2, _bits(infinity) + 1, every // 2 - _bits(infinity) - 1
