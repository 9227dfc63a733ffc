"""What the kernels of `cuops.resample.reductions` share: valid inputs, and blank outputs."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from cuops.core.dtypes import FLOATS, HostArray, narrow, widen
from cuops.kernels.numpy.tiles import Tile
from cuops.resample.reductions import Validity


class Masked(NamedTuple):
    """An input or an output of a program."""

    values: HostArray
    mask: HostArray | None
    dtype_name: str
    validity: Validity | None

    def moved(self, move: Callable[[HostArray], HostArray]) -> "Masked":
        mask = None if self.mask is None else move(self.mask)
        return self._replace(values=move(self.values), mask=mask)

    def part(self, tile: Tile) -> "Masked":
        return self.moved(lambda array: array[tile])

    def valid(self) -> HostArray:
        """For each element of an input, whether it has a value."""
        if self.validity is None or self.validity.nodata is None:
            return np.ones(self.values.shape, bool) if self.mask is None else ~self.mask
        x, nodata = (_numbers(a, self.dtype_name) for a in (self.values, self.validity.nodata))
        valid: HostArray = ~np.isnan(x) if np.isnan(nodata[0]) else x != nodata[0]
        return valid if self.mask is None else valid & ~self.mask

    def store_means(self, means: HostArray) -> None:
        """Round floats into an output, overwriting them."""
        if self.validity is None or self.validity.beside is None:
            narrow(means, self.values, self.dtype_name)
            return
        below = means < widen(self.validity.blank, self.dtype_name, "float64")[0]
        narrow(means, self.values, self.dtype_name)
        self.avoid_blank(below)

    def avoid_blank(self, below: HostArray) -> None:
        """`below` says which of an output's means were under the blank before rounding."""
        if self.validity and self.validity.beside:
            y, blank = (_numbers(a, self.dtype_name) for a in (self.values, self.validity.blank))
            clash = y == blank[0]
            self.values[clash] = np.where(below[clash], *self.validity.beside)

    def keep(self, weights: HostArray) -> None:
        """Blank the outputs whose valid weight is too small."""
        if self.validity:
            invalid = weights <= self.validity.threshold
            np.copyto(self.values, self.validity.blank, where=invalid)
            if self.mask is not None:
                self.mask[...] = invalid


def both_ends(
    arrays: tuple[HostArray, ...], source: str, target: str, validity: Validity | None
) -> tuple[Masked, Masked]:
    """The input and the output among a program's arguments."""
    x, mask, out, out_mask = arrays if len(arrays) == 4 else (arrays[0], None, arrays[1], None)
    assert x is not None
    assert out is not None
    return Masked(x, mask, source, validity), Masked(out, out_mask, target, validity)


def _numbers(x: HostArray, dtype_name: str) -> HostArray:
    return widen(x, dtype_name, "float32") if dtype_name == "bfloat16" else x


def keys_of(x: HostArray, dtype_name: str) -> HostArray:
    """New unsigned integers in the order of `x`, with NaNs beyond the infinity of their sign."""
    bits = x.astype("u1" if dtype_name == "bool" else x.dtype.newbyteorder("=")).view(
        f"u{x.itemsize}"
    )
    sign = bits.dtype.type(1 << 8 * x.itemsize - 1)
    if dtype_name in FLOATS:
        bits ^= (bits.view(f"i{x.itemsize}") >> 8 * x.itemsize - 1).view(bits.dtype) | sign
    elif x.dtype.kind == "i":
        bits ^= sign
    return bits


def store_keys(keys: HostArray, out: HostArray, dtype_name: str) -> None:
    """The inverse of `keys_of`."""
    sign = keys.dtype.type(1 << 8 * keys.itemsize - 1)
    if dtype_name in FLOATS:
        keys = np.where(keys >= sign, keys ^ sign, ~keys)
    elif out.dtype.kind == "i":
        keys = keys ^ sign
    out[...] = keys.view(out.dtype)


def infinity_key(dtype_name: str, like: HostArray) -> HostArray:
    """That of positive infinity, in a float dtype that is stored as `like` is."""
    infinity = np.empty(1, like.dtype.newbyteorder("="))
    narrow(np.array([np.inf]), infinity, dtype_name)
    return keys_of(infinity, dtype_name)
