"""Random arrays that lie in memory in every way that an input may."""

import numpy as np

import cuops
from tests.kernels.simd.guarded import extent
from tests.samples import noise


def random_view(rng, shape, dtype):
    """Random bits, often permuted, flipped, stepped, cropped, broadcast, unaligned or swapped."""
    dtype, rank = np.dtype(dtype), len(shape)
    odd = rng.random(6) < 0.25
    order = rng.permutation(rank) if odd[0] else np.arange(rank)
    steps = rng.choice([1, 1, -1, 2, -3], rank) if odd[1] else np.ones(rank, int)
    margins = rng.integers(0, 3, rank) * odd[2]
    stored = (np.multiply(shape, abs(steps)) + margins)[order]
    bits = np.frombuffer(rng.bytes(stored.prod() * dtype.itemsize + 1), "u1")
    bits = bits & 1 if dtype.kind == "b" else bits
    x = (bits[1:] if odd[3] else bits[:-1]).view(dtype.newbyteorder() if odd[4] else dtype)
    x = x.reshape(stored).transpose(order.argsort())
    x = x[tuple(slice(None, None, step) for step in steps)][tuple(map(slice, shape))]
    if odd[5] and rng.random() < 0.3:
        x = np.broadcast_to(x[(slice(None),) * rng.integers(rank) + (slice(1),)], shape)
    return x


def on(backend, op, *arguments, **keywords):
    with cuops.use_backend(backend):
        return op(*arguments, **keywords)


def noise_view(rng, shape, dtype):
    """Finite values, in a view whose gaps hold any bits."""
    x = random_view(rng, shape, dtype)
    if x.dtype.kind in "iu":
        return x
    memory, start = extent(x)
    x = np.ndarray(x.shape, x.dtype, memory.copy(), start, x.strides)
    x[...] = noise(shape, dtype, rng.integers(1 << 30))
    return x
