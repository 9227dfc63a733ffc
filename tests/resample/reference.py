"""Resampling straight from its definition: dense matrices, with coordinates as exact fractions."""

import math
from fractions import Fraction

import numpy as np

HALF = Fraction(1, 2)
METHODS = ["nearest", "linear", "cubic", "mitchell", "gaussian", "box", "area"]
METHODS += ["lanczos1", "lanczos3", "lanczos5"]


def _cubic(x, b, c):
    """Mitchell and Netravali's family, which holds Keys' cubic at b = 0, c = 1/2."""
    if x < 1:
        return ((12 - 9 * b - 6 * c) * x**3 + (12 * b + 6 * c - 18) * x**2 + 6 - 2 * b) / 6
    far = (-b - 6 * c) * x**3 + (6 * b + 30 * c) * x**2 - (12 * b + 48 * c) * x + 8 * b + 24 * c
    return far / 6 if x < 2 else 0


def _lanczos(x, lobes):
    if x >= lobes or x.denominator == 1:
        return int(x == 0)
    return lobes * math.sin(math.pi * x) * math.sin(math.pi * x / lobes) / (math.pi * x) ** 2


KERNELS = {
    "linear": lambda x: max(1 - x, 0),
    "cubic": lambda x: _cubic(x, 0, HALF),
    "mitchell": lambda x: _cubic(x, Fraction(1, 3), Fraction(1, 3)),
    "lanczos1": lambda x: _lanczos(x, 1),
    "lanczos3": lambda x: _lanczos(x, 3),
    "lanczos5": lambda x: _lanczos(x, 5),
    "gaussian": lambda x: math.exp(-2 * x * x) if x < Fraction(3, 2) else 0,
    "box": lambda x: 1 if x < HALF else HALF * (x == HALF),
}


def matrix(n, m, method="linear", antialias=True, scale=None, translation=0):
    scale = Fraction(m, n) if scale is None else Fraction(scale)
    width = max(1 / scale, 1) if antialias else 1
    dense = np.zeros((m, n))
    for o in range(m):
        centre = (o + HALF - Fraction(translation)) / scale
        if not 0 <= centre <= n:
            continue
        reach = 6 * max(1 / scale, 1)
        near = range(max(math.floor(centre - reach), 0), min(math.ceil(centre + reach), n))
        if method == "nearest":
            row = [int(j == min(math.floor(centre), n - 1)) for j in near]
        elif method == "area":
            low, high = centre - HALF / scale, centre + HALF / scale
            row = [max(min(high, j + 1) - max(low, j), 0) for j in near]
        else:
            row = [KERNELS[method](abs(j + HALF - centre) / width) for j in near]
        total = sum(row)
        dense[o, near] = [weight / total for weight in row]
    return dense


def corner_matrix(n, m, method, antialias):
    if m == 1 or n == 1:
        return np.eye(n)[[0] * m]
    scale = Fraction(m - 1, n - 1)
    return matrix(n, m, method, antialias, scale, HALF - scale / 2)


def apply(x, matrices, axes):
    x = np.asarray(x).astype("c16" if x.dtype.kind == "c" else "f8")
    for dense, axis in zip(matrices, axes, strict=True):
        x = np.moveaxis(np.tensordot(dense, x, (1, axis)), 0, axis)
    return x


def resized(x, size, axes, method="linear", antialias=True):
    sizes = zip(axes, size, strict=True)
    return apply(x, [matrix(x.shape[axis], m, method, antialias) for axis, m in sizes], axes)


def assert_rounded_from(actual, exact):
    """`actual` is `exact`, give or take the rounding of its sums and of its own dtype."""
    dtype = actual.dtype
    assert actual.shape == exact.shape
    wide = dtype.name in ("float64", "complex128") or (dtype.kind in "iu" and dtype.itemsize > 2)
    error = max(np.abs(exact).max(initial=0), 1) * (1e-13 if wide else 2e-6)
    if dtype.kind in "iu":
        exact, error = exact.clip(np.iinfo(dtype).min, np.iinfo(dtype).max), error + 0.5
    unit = {"float16": 2.0**-11, "bfloat16": 2.0**-8}.get(dtype.name, 0)
    np.testing.assert_allclose(actual.astype(exact.dtype), exact, rtol=unit, atol=error)
