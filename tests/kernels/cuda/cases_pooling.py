"""Calls that reach every variant of the pooling and unpooling kernels."""

import math

import numpy as np

from cuops import max_pool_with_argmax, max_unpool, to_device
from cuops.compat.tflite import max_unpooling
from tests.kernels.cuda.cases import Case
from tests.samples import BFLOAT16, any_bits, noise

BITS = {"u8", "u16", "u32", "u64"}
AXES = {"1", "2", "4"}
SUMMED = {"i8", "i16", "int", "i64", "__half", "__nv_bfloat16", "float", "double"}
FLOAT_INDICES = {"__half", "__nv_bfloat16", "float", "double"}

VARIANTS = {
    "max_pool": [BITS, {"0", "1"}, BITS, {"1", "2", "4", "8"}, AXES],
    "max_pool_pairs": [BITS, {"0", "1"}, BITS, {"1", "3"}, AXES],
    "max_pool_strips": [BITS - {"u64"}, {"0", "1"}, BITS, {"1", "2", "4"}],
    "max_unpool": [
        BITS | SUMMED,
        {"1", "2"},
        {"0", "1"},
        BITS | FLOAT_INDICES,
        {"1", "2", "4", "8"},
        AXES,
    ],
    "max_unpool_pairs": [BITS, BITS | FLOAT_INDICES, {"1", "3"}, AXES],
    "max_unpool_tiles": [BITS, BITS | FLOAT_INDICES, {"2", "4", "8"}, AXES],
    "max_unpool_strips": [
        {"u8", "u16", "u32", "__half", "__nv_bfloat16", "float"},
        {"0", "1"},
        BITS,
        {"1", "2", "4"},
    ],
    "find_bad_indices": [BITS, AXES],
}

APART = {"axes": (1, 3, 5)}  # with the two axes between them, four row axes
OVERLAPPING = {"window": (3, 4), "stride": 2, "padding": 1}
STRIPS = {"window": 3, "stride": 2, "padding": 1}


def round_trip(name, shape, dtype, index_dtype, offset=0, **options):
    """Pool, check the indices and unpool."""

    def call():
        x = to_device(any_bits((math.prod(shape) + offset,), dtype))[offset:].reshape(shape)
        pooled = max_pool_with_argmax(x, index_dtype=index_dtype, **options)
        size = [shape[axis] for axis in options["axes"]]
        return *pooled, max_unpool(*pooled, size=size, **options)

    return Case(name, call)


def summed(dtype, channels=3, index_dtype="i8", options=OVERLAPPING):
    """Both backends add in the same order, so even the rounding is the same."""

    def call():
        shape = (2, 13, 11, channels)
        arrays = to_device(noise(shape, dtype)), to_device(noise(shape, index_dtype) % 13)
        return max_unpool(*arrays, reduce="sum", check=False, axes=(1, 2), **options)

    return Case(f"unpool sums of {np.dtype(dtype).name}, window {options['window']}", call)


def float_indices(dtype, width, channels=3):
    def call():
        shape = (2, 9, width, channels)
        indices = (noise(shape) * 6 - 1.5).astype(dtype)
        return max_unpooling(to_device(any_bits(shape, "f4")), to_device(indices), 2, 2)

    return Case(f"unpool by {np.dtype(dtype).name} indices, {width} x {channels}", call)


CASES = [
    round_trip("pool 64 channels", (2, 13, 11, 64), "f2", "i1", axes=(1, 2), **OVERLAPPING),
    round_trip("pool a volume", (2, 7, 9, 8, 12), "i4", "i4", axes=(1, 2, 3), window=2, dilation=2),
    round_trip("pool apart", (2, 4, 2, 5, 2, 7, 6), "f8", "u2", index="sample", **APART, window=2),
    round_trip("pool RGB", (3, 29, 31, 3), "u1", "i8", axes=(1, 2), index="flat", **OVERLAPPING),
    round_trip("pool an offset view", (2, 13, 16, 8), "f4", "i8", 1, axes=(1, 2), window=2),
    round_trip("pool RGB pairs", (3, 45, 40, 3), "u1", "i4", axes=(1, 2), index="flat", window=2),
    round_trip(
        "pool planes in pairs", (9, 31, 24), "f4", "i8", axes=(1, 2), index="spatial", window=2
    ),
    round_trip(
        "pool a volume in pairs",
        (3, 9, 11, 16),
        BFLOAT16,
        "u1",
        axes=(1, 2, 3),
        window=(3, 3, 2),
        stride=2,
        padding=(1, 1, 0),
    ),
    round_trip(
        "pool pairs apart", (2, 4, 2, 5, 2, 8, 3), "i8", "i2", index="flat", **APART, window=2
    ),
    round_trip("pool tiles", (3, 18, 21, 40), "u1", "i1", axes=(1, 2), window=(2, 3)),
    round_trip("pool flat tiles", (2, 6, 10, 12), "f4", "i4", axes=(1, 2), index="flat", window=2),
    round_trip("pool volume tiles", (2, 4, 9, 6, 8), "f2", "i2", axes=(1, 2, 3), window=(2, 3, 1)),
    round_trip(
        "pool tiles apart", (2, 4, 2, 6, 3, 6, 6), "f8", "i8", index="sample", **APART, window=2
    ),
    round_trip("pool planes in strips", (5, 29, 34), "f2", "i8", axes=(1, 2), **STRIPS),
    round_trip(
        "pool 6 channels in strips", (2, 19, 23, 6), "f4", "i4", axes=(1, 2), index="flat", **STRIPS
    ),
    round_trip(
        "pool 8 channels in strips",
        (3, 19, 22, 8),
        "i1",
        "i2",
        axes=(1, 2),
        index="sample",
        **STRIPS,
    ),
    round_trip("pool RGB in strips", (2, 19, 23, 3), BFLOAT16, "i1", axes=(1, 2), **STRIPS),
    summed("f2", 3, "i8", STRIPS),
    summed(BFLOAT16, 8, "i1", STRIPS),
    summed("f4", 6, "i4", STRIPS),
    *[float_indices(dtype, 7, 4) for dtype in ("f2", BFLOAT16, "f4", "f8")],
    *map(summed, ["i1", "i2", "i4", "i8", "f2", BFLOAT16, "c8", "c16"]),
    *[float_indices(dtype, width) for dtype in ("f2", BFLOAT16, "f4", "f8") for width in (7, 8)],
]
