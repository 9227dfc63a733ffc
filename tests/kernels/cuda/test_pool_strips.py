"""3x3 pooling at stride 2 equals NumPy at every edge, for every kind of value and of index."""

import itertools

import numpy as np
import pytest

import cuops
from cuops import max_pool_with_argmax, max_unpool, to_device
from tests.emulator import emulated_gpu, host_view
from tests.kernels.cuda.cases import Case, check, offset_on_device
from tests.samples import BFLOAT16, assert_same_bits, noise

WINDOW = {"window": 3, "stride": 2, "axes": (1, 2)}
CONVENTIONS = ("window", "spatial", "sample", "flat")
#: Heights on both sides of a strip's end, with every parity of width and of padding.
GEOMETRIES = [
    ((1, 1), 1),
    ((3, 3), 0),
    ((2, 9), 1),
    ((8, 6), 1),
    ((9, 2), 1),
    ((10, 8), 0),
    ((17, 7), 0),
    ((16, 10), (0, 1)),
    ((7, 12), (1, 0)),
    ((8, 6), "same"),
    ((9, 5), 2),
    ((6, 4), ((2, 0), (1, 2))),
]
#: The dtypes of values and of indices, and the channels. cases_pooling.py compiles the same.
KINDS = [("f2", "i8", 1), ("f2", "i8", 3), ("f4", "i4", 6)]


def awkward(shape, dtype):
    """Few values, so that most windows hold ties: zeros, subnormals, infinities and NaNs."""
    unsigned = np.dtype(f"u{np.dtype(dtype).itemsize}")
    sign, infinity = 1 << 8 * unsigned.itemsize - 1, int(np.array(np.inf, dtype).view(unsigned))
    magnitudes = np.array([0, 1, 2, infinity - 1, infinity, infinity + 1, sign - 1], unsigned)
    rng = np.random.default_rng(0)
    bits = rng.choice(magnitudes, shape, p=[0.5, 0.1, 0.1, 0.1, 0.1, 0.05, 0.05])
    return np.where(rng.random(shape) < 0.8, bits | sign, bits).view(dtype)


def each_call(dtype, index_dtype, channels, call):
    for (size, padding), index in itertools.product(GEOMETRIES, CONVENTIONS):
        options = {**WINDOW, "padding": padding, "index": index}
        x = awkward((2, *size, channels), dtype)
        check(Case("", lambda x=x, options=options: call(x, index_dtype, options)))


@pytest.mark.parametrize("kind", [*KINDS, (BFLOAT16, "i8", 1)], ids=str)
def test_the_first_maximum_wins(cuda_backend, kind):
    def pool(x, index_dtype, options):
        return max_pool_with_argmax(to_device(x), index_dtype=index_dtype, **options)

    each_call(*kind, pool)


@pytest.mark.parametrize("reduce", ["last", "sum"])
@pytest.mark.parametrize("kind", KINDS, ids=str)
def test_windows_give_in_order_and_stray_indices_are_dropped(cuda_backend, kind, reduce):
    def unpool(x, index_dtype, options):
        with cuops.use_backend("numpy"):
            peaks = noise(x.shape, x.dtype)  # each is the maximum of several windows
            _, indices = max_pool_with_argmax(peaks, index_dtype=index_dtype, **options)
        rng = np.random.default_rng(0)
        errors = np.array([-1, 1, -3, 3, 2**31, 2**32, -(2**32), -(2**63)]).astype(index_dtype)
        indices = indices + rng.choice(errors, indices.shape) * (rng.random(indices.shape) < 0.2)
        # Large terms that cancel make the order of a sum show.
        values = rng.choice([-3e4, 3e4, 1e-3, 1 / 3, -0.0], indices.shape).astype(x.dtype)
        arrays = to_device(values), to_device(indices)
        outs = [offset_on_device(noise(x.shape, x.dtype), skip) for skip in (0, 2 - x.shape[3] % 2)]
        settings = {"size": x.shape[1:3], "reduce": reduce, "check": False, **options}
        return tuple(max_unpool(*arrays, out=out, **settings) for out in outs)

    each_call(*kind, unpool)


def test_a_negative_index_names_no_element_that_has_its_bits(cuda_backend):
    values = noise((1, 8, 8, 8), BFLOAT16)
    middles = np.arange(256).reshape(1, 16, 16, 1)[:, ::2, ::2].repeat(8, axis=3)
    options = {"size": (16, 16), "padding": 1, "index": "spatial", "reduce": "sum", **WINDOW}
    out = max_unpool(to_device(values), to_device(middles.astype("i1")), check=False, **options)
    expected = np.zeros((1, 16, 16, 8), BFLOAT16)
    expected[:, :8:2, ::2] = values[:, :4]
    assert_same_bits(cuops.to_numpy(out), expected)


def test_emulated_offsets_and_indices_pass_32_bits(needs_emulator):
    import cupy

    plane, options = noise((1, 64, 64), "f2"), {"padding": 1, "index": "flat", **WINDOW}
    with cuops.use_backend("numpy"):
        maxima, places = max_pool_with_argmax(plane, index_dtype="i8", **options)
        gradient = max_unpool(maxima, places, size=(64, 64), reduce="sum", **options)
    with emulated_gpu(blocks=lambda total: [total - 1]) as device:
        x = cupy.ndarray((2**20 + 2, 64, 64), "f2")
        host_view(x)[-1:] = plane
        values, indices = max_pool_with_argmax(x, index_dtype="i8", **options)
        out = max_unpool(values, indices, size=(64, 64), reduce="sum", check=False, **options)
        assert_same_bits(host_view(values)[-1:], maxima)
        assert_same_bits(host_view(indices)[-1:], places + x.size - plane.size)
        assert_same_bits(host_view(out)[-1:], gradient)
    kernels = [launch.name.partition("<")[0] for launch in device.launches]
    assert kernels == ["max_pool_strips", "max_unpool_strips"]
