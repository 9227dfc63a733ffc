"""Seeded inputs for a resize: up, down, mixed, sizes of 1, primes, and a photograph."""

import functools
from typing import NamedTuple

import numpy as np

from tests.agreement.table import RECORDED_SEEDS
from tests.photograph import photograph
from tests.samples import noise

PRIMES = (2, 3, 5, 7, 11, 13, 17, 19, 23, 29, 31, 37, 41, 43, 47, 53)
_PHOTOGRAPH_EVERY = 25


class Drawn(NamedTuple):
    image: np.ndarray  # the spatial axes, then 1 to 4 channels
    size: tuple[int, ...]
    rng: np.random.Generator  # for the trial's other choices


def draw(seed, dtype, dimensions=2):
    """The recorded seeds, which come first, give small images."""
    rng = np.random.default_rng(seed)
    if dimensions == 2 and seed % _PHOTOGRAPH_EVERY == 10:
        top, left = rng.integers(0, 250, 2)
        height, width = rng.integers(100, 260, 2)
        crop = _photograph(np.dtype(dtype))[top : top + height, left : left + width]
        return Drawn(crop.copy(), tuple(rng.integers(20, 330, 2).tolist()), rng)
    longest = 12 if seed in RECORDED_SEEDS or dimensions > 2 else 56
    source, size = _sizes(rng, seed % 7, dimensions, longest)
    image = noise((*source, rng.integers(1, 5)), dtype, seed)
    return Drawn(image, tuple(size.tolist()), rng)


def _sizes(rng, kind, dimensions, longest):
    short, long = np.sort(rng.integers(2, longest + 1, (2, dimensions)), axis=0)
    if kind == 0:
        return short, long
    if kind == 1:
        return long, short
    if kind == 2:
        grows = np.arange(dimensions) % 2 == rng.integers(2)
        return np.where(grows, short, long), np.where(grows, long, short)
    if kind == 3:
        return rng.choice([prime for prime in PRIMES if prime <= longest], (2, dimensions))
    if kind == 4:  # integer factors, and 1 among them
        small, factors = np.maximum(short // 3, 1), rng.integers(1, 5, dimensions)
        return (small, small * factors)[:: rng.choice([-1, 1])]
    sizes = rng.integers(1, longest + 1, (2, dimensions))
    if kind == 5:
        sizes[rng.random(sizes.shape) < 0.4] = 1
    return sizes


@functools.cache
def _photograph(dtype):
    pixels = photograph()
    if dtype.kind == "b":
        return pixels > 127
    if dtype.kind in "iu":
        least = np.iinfo(dtype).min
        return (pixels.astype(object) * ((np.iinfo(dtype).max - least) // 255) + least).astype(
            dtype
        )
    return (pixels / 255).astype(dtype)
