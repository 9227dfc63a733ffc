"""Tiled inference by its formula: pad the array, and add whole tiles in extended precision."""

import itertools
import math

import numpy as np

import cuops


def starts_of(size, patch, stride, padding="flush"):
    if size <= patch and padding in ("flush", "spread"):
        return [-((patch - size) // 2)]
    steps = max(math.ceil((size - patch) / stride), 0)
    if padding == "spread":
        return [round((size - patch) / steps * i) for i in range(steps + 1)]
    last = size - patch if padding == "flush" else math.inf
    return [min(i * stride, last) for i in range(steps + 1)]


def gaussian(patch):
    squares = [((np.arange(p) - (p - 1) / 2) / (p / 8)) ** 2 for p in patch]
    return np.exp(-0.5 * sum(np.ix_(*squares)))


def blended(fn, x, patch, stride, axes, weights, padding="flush", pad_mode="constant", pad_value=0):
    """`axes` ascend, and `fn` takes NumPy arrays."""
    margins = [(patch[axes.index(a)],) * 2 if a in axes else (0, 0) for a in range(x.ndim)]
    fill = {"constant_values": pad_value} if pad_mode == "constant" else {}
    padded, sums = np.pad(x, margins, pad_mode, **fill), None

    def box(starts, lengths):
        parts = {a: slice(s, s + n) for a, s, n in zip(axes, starts, lengths, strict=True)}
        return tuple(parts.get(a, slice(None)) for a in range(x.ndim))

    sizes = np.take(x.shape, axes)
    for origin in itertools.product(*map(starts_of, sizes, patch, stride, [padding] * len(axes))):
        y = fn(padded[box(np.add(origin, patch), patch)][None].copy())[0]
        q = np.take(y.shape, axes)
        if sums is None:
            shape = np.array(y.shape)
            shape[list(axes)] = sizes * q // patch + 2 * q
            sums, totals = (
                np.zeros(shape, "G" if y.dtype.kind == "c" else "g"),
                np.zeros(shape, "g"),
            )
            taps = [
                ((np.arange(m) + 0.5) * n / m).astype(int) for n, m in zip(patch, q, strict=True)
            ]
            w = weights[np.ix_(*taps)].reshape(
                [n if a in axes else 1 for a, n in enumerate(y.shape)]
            )
        place = box(np.array(origin) * q // patch + q, q)
        sums[place] += np.where(w != 0, y, 0).astype(sums.dtype) * w
        totals[place] += w
    return (sums / np.where(totals, totals, 1))[box(q, sizes * q // patch)]


def on_host(fn):
    """The emulator runs none of CuPy's own kernels."""
    return lambda tiles: cuops.to_device(fn(cuops.to_numpy(tiles)))


def ramped(tiles):
    """It depends on the place in the tile, so that a wrong weight or a wrong start shows."""
    ramp = np.linspace(-1, 2, tiles[0].size, dtype="f4").reshape(tiles.shape[1:])
    return tiles * ramp.astype(tiles.dtype)


def identity(tiles):
    return tiles
