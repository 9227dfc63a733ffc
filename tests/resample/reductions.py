"""Votes, extremes and means straight from their definitions, one output at a time."""

import itertools
import math
from collections import defaultdict
from fractions import Fraction

import numpy as np

from tests.resample import reference


def resize_rows(n, m, method, antialias=True):
    """Each output's inputs and their exact weights, for a filter that is piecewise linear."""
    return [
        [(i, Fraction(row[i]).limit_denominator(10**6)) for i in np.flatnonzero(row)]
        for row in reference.matrix(n, m, method, antialias)
    ]


def block_rows(n, factor, padding):
    blocks = [range(at, min(at + factor, n)) for at in range(0, n, factor)]
    kept = [block for block in blocks if padding == "cover" or len(block) == factor]
    return [[(i, Fraction(1, len(block))) for i in block] for block in kept]


def reduced(x, valid, rows, reduce, min_valid=0, nearest=False):
    """An array of Python numbers, with None where invalid. `rows` holds those of some axes."""
    rows = [rows.get(axis) or block_rows(n, 1, "valid") for axis, n in enumerate(x.shape)]
    numbers = (x if x.dtype.kind in "biu" else x.astype(float)).astype(object)
    result = np.full(tuple(map(len, rows)), None)
    for at in np.ndindex(result.shape):
        sums = defaultdict(Fraction)
        for tap in itertools.product(*[along[o] for along, o in zip(rows, at, strict=True)]):
            place, weights = zip(*tap, strict=True)
            if valid[place]:
                sums[numbers[place]] += math.prod(weights)
        total = sum(sums.values())
        if total <= min_valid and total < 1:
            continue
        if reduce == "vote":
            tied = [label for label, weight in sums.items() if weight == max(sums.values())]
            sizes = zip(at, x.shape, result.shape, strict=True)
            near = tuple((2 * o + 1) * n // (2 * m) for o, n, m in sizes)
            favoured = nearest and valid[near] and numbers[near] in tied
            result[at] = numbers[near] if favoured else min(tied)
        elif reduce == "mean":
            result[at] = sum(Fraction(value) * weight for value, weight in sums.items()) / total
        else:
            result[at] = {"max": max, "min": min}[reduce](sums)
    return result


def listed(y):
    """A result as `reduced` gives it, if it is masked where it is invalid."""
    data = np.ma.getdata(y)
    numbers = (data if data.dtype.kind in "biu" else data.astype(float)).astype(object)
    return np.where(np.ma.getmaskarray(y), None, numbers).tolist()


def few_labels(shape, dtype, count=4, seed=0):
    """Among them the ends of the dtype's range, and neighbours that no float64 tells apart."""
    dtype = np.dtype(dtype)
    if dtype.kind in "iu":
        limits = np.iinfo(dtype)
        labels = [limits.max, limits.max - 1, limits.min, 7]
    else:
        labels = [1, 0] if dtype.kind == "b" else [np.inf, -2.5, -1, 7]
    return np.random.default_rng(seed).choice(np.array(labels[:count], dtype), shape)


def holes(shape, share=0.4, seed=1):
    mask = np.random.default_rng(seed).random(shape) < share
    mask[tuple(slice(0, (size + 1) // 2) for size in shape)] = True
    return mask
