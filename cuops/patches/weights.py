"""The weights that multiply each patch before it is folded."""

import functools
import math
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from cuops.core.shapes import Shape
from cuops.core.windows import Window
from cuops.patches.grids import Starts
from cuops.resample.spans import check_table

Floats = NDArray[np.float64]

#: The weight of tap i among p.
PROFILES: dict[str, Callable[[Floats, int], Floats]] = {
    "hann": lambda i, p: np.sin(np.pi * (i + 0.5) / p) ** 2,
    "gaussian": lambda i, p: np.exp(-0.5 * ((i - (p - 1) / 2) / (p / 8)) ** 2),
}

#: A table repeats each weight for up to this many channels, so that it runs beside the patch.
FEW_CHANNELS = 8

# Weights this many octaves from 1 leave their sums, and the reciprocals of those, normal numbers.
_FLOAT32_OCTAVES = 50
_FLOAT64_OCTAVES = 960


class Weights(NamedTuple):
    """An array of a patch's shape: the outer product of one factor, or of one for each axis."""

    shape: Shape
    factors: tuple[bytes, ...]  # of float64, so that a request can be hashed

    @classmethod
    def of(cls, factors: Sequence[NDArray[Any]]) -> Self:
        shape = tuple(size for factor in factors for size in factor.shape)
        return cls(shape, tuple(np.asarray(factor, np.float64).tobytes() for factor in factors))

    @classmethod
    def named(cls, name: str, shape: Shape) -> Self:
        return cls.of([PROFILES[name](np.arange(taps, dtype=np.float64), taps) for taps in shape])

    @property
    def separable(self) -> bool:
        return len(self.factors) == len(self.shape)

    @property
    def nbytes(self) -> int:
        """What a cached program holds: its request's copy, and its plan's."""
        return 2 * sum(map(len, self.factors))

    def arrays(self) -> list[Floats]:
        flat = [np.frombuffer(factor) for factor in self.factors]
        return flat if self.separable else [flat[0].reshape(self.shape)]

    def has_zeros(self) -> bool:
        return not all(factor.all() for factor in self.arrays())

    def fit_float32(self) -> bool:
        """Whether no weight overflows in float32, or is so small that a GPU flushes it to zero."""
        least, most = map(sum, zip(*map(_octaves, self.arrays()), strict=True))
        return bool(max(-least, most) <= _FLOAT32_OCTAVES)

    def centred(self) -> Self:
        """The same mean from weights that lie around 1. Scaling by a power of two is exact."""
        factors, limit = [], 2.0**_FLOAT64_OCTAVES
        for factor in self.arrays():
            with np.errstate(all="ignore"):
                scaled = np.ldexp(factor, -sum(_octaves(factor)) // 2)
            factors.append(np.where(factor > 0, scaled.clip(1 / limit, limit), 0))
        return self.of(factors)


def outer_product(factors: Iterable[Floats]) -> Floats:
    return functools.reduce(np.multiply.outer, factors, np.ones(()))


def received_weights(
    weights: Weights | None, windows: Sequence[Window], starts: Sequence[Starts]
) -> list[Floats]:
    """The factors whose outer product is the sum of the weights that fall on each element."""
    if weights and not weights.separable:
        check_table(math.prod([window.size for window in windows]), 1)
        total = weights.arrays()[0]
        # Each turns the first axis, of taps, into a last one of positions.
        for window, table in zip(windows, starts, strict=True):
            total = np.moveaxis(_slid(total, window, table), 0, -1)
        return [total]
    factors = weights.arrays() if weights else [np.ones(window.taps) for window in windows]
    return list(map(_slid, factors, windows, starts))


def _slid(taps: Floats, window: Window, starts: Starts) -> Floats:
    """The sum of a copy of `taps` at every place of the window, along the first axis."""
    check_table(window.size, 1)
    total = np.zeros((window.size, *taps.shape[1:]))
    offsets = np.arange(window.taps) * window.dilation
    if starts is None:
        starts = np.arange(window.grid) * window.stride - window.before
    if window.grid <= window.taps:
        for start in starts:
            inside = (start + offsets >= 0) & (start + offsets < window.size)
            total[start + offsets[inside]] += taps[inside]
    else:
        for offset, tap in zip(offsets, taps, strict=True):
            total[offset + starts[(starts + offset >= 0) & (starts + offset < window.size)]] += tap
    return total


def _octaves(factor: Floats) -> tuple[int, int]:
    """The binary exponents of the least and the greatest weight that is not zero."""
    sizes = np.abs(factor[factor != 0])
    return (math.frexp(sizes.min())[1], math.frexp(sizes.max())[1]) if sizes.size else (0, 0)
