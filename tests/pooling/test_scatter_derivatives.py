"""The tangent of unpooling by free indices and its transpose, against loops and each other."""

import math

import numpy as np
import pytest

from cuops import to_device, to_numpy
from cuops.core.dispatch import run
from cuops.pooling.plan import Scatter
from tests.emulator import host_view
from tests.kernels.numpy.tiles import tiles_of
from tests.pooling.indexed import derivative, run_plan
from tests.samples import COMPLEX, FLOATS, INTEGERS, any_bits, assert_same_bits, noise


def both_ways(request, u, v, indices):
    """The tangent `u` scattered, and the cotangent `v` brought back to the winners."""
    forward, backward, winners = np.zeros(v.shape, v.dtype), np.zeros(u.shape, u.dtype), {}
    for source in np.ndindex(indices.shape):
        if 0 <= int(indices[source]) < math.prod(request.plane):
            place = np.unravel_index(int(indices[source]), request.plane)
            winners[(*source[: request.kept], *place, None)] = (*source, None)
    for target, source in winners.items():
        forward[target], backward[source] = u[source], v[target]
    return forward, backward


def check(request, indices, change=lambda x: x):
    shape = indices.shape
    u, v = (any_bits(s, request.dtype_name) for s in (shape, request.results(shape)[0][0]))
    forward, backward = both_ways(request, u, v, indices)
    assert_same_bits(derivative(request, shape, change(u), change(indices)), forward)
    result = derivative(request, shape, change(v), change(indices), transposed=True)
    assert_same_bits(result, backward)


@pytest.mark.parametrize("tile_bytes", [None, 7, 40, 1300])
def test_random_shapes_agree_with_loops(backend, tile_bytes):
    rng = np.random.default_rng(0)
    with tiles_of(tile_bytes):
        for _ in range(40):
            kept, count = int(rng.integers(3)), int(rng.integers(1, 4))
            plane = tuple(rng.integers(1, 6, count).tolist())
            indices = rng.integers(-2, math.prod(plane) + 2, rng.integers(1, 5, kept + count))
            check(Scatter(kept, plane, "float32"), indices)


@pytest.mark.parametrize("dtype", FLOATS + COMPLEX, ids=str)
def test_every_dtype_keeps_its_bits(backend, dtype):
    check(Scatter(1, (4, 5), dtype.name), noise((3, 4, 4), "i8") % 22)


@pytest.mark.parametrize("dtype", INTEGERS, ids=str)
def test_indices_of_any_dtype(backend, dtype):
    indices = (noise((2, 200), "i8") % 400 - 50).astype(dtype)
    indices.flat[:2] = np.iinfo(dtype).min, np.iinfo(dtype).max
    check(Scatter(1, (300,), "float32"), indices)


def test_a_narrow_negative_index_is_refused_by_its_value(backend):
    with pytest.raises(IndexError, match=r"got -3 at position \(1,\)"):
        run(Scatter(0, (300,), "float32"), noise((2,)), np.array([1, -3], "i1"))


def test_any_strides_and_byte_order(backend):
    def change(x):
        return np.asfortranarray(x.byteswap().view(x.dtype.newbyteorder()))

    check(Scatter(1, (4, 5), "complex64"), noise((3, 4, 4), "i4") % 22, change)


@pytest.mark.parametrize(("shape", "plane"), [((2, 3), (0,)), ((2, 0), (3,))])
def test_empty_planes(backend, shape, plane):
    check(Scatter(1, plane, "float32"), np.zeros(shape, "i8"))


@pytest.mark.parametrize("kept", [0, 1])
def test_leading_axes_are_not_counted_and_the_two_are_adjoint(backend, kept):
    request, shape, leading = Scatter(kept, (3, 4), "float64"), (3, 5), (2, 3)
    result = (*leading, *request.results(shape)[0][0])
    u, v = (noise(s, "u1").astype("f8") for s in ((*leading, *shape), result))
    indices = noise(u.shape, "i8") % 12
    forward = derivative(request, shape, u, indices, leading=leading)
    backward = derivative(request, shape, v, indices, transposed=True, leading=leading)
    assert_same_bits(run_plan(request.batched(leading), [(result, "float64")], u, indices), forward)
    for item in np.ndindex(leading):
        assert_same_bits(forward[item], run(request, u[item], indices[item]))
    assert np.vdot(forward, v) == np.vdot(u, backward)


@pytest.mark.parametrize("transposed", [False, True])
def test_emulated_derivatives_never_wait(emulator, transposed):
    tangent, indices = to_device(noise((2, 6))), to_device(np.full((2, 6), 6))
    request, waits = Scatter(1, (6,), "float32"), emulator.waits
    result = derivative(request, (2, 6), tangent, indices, transposed=transposed)
    assert emulator.waits == waits
    assert not to_numpy(result).any()


def test_emulated_offsets_past_2_to_the_32(emulator):
    import cupy

    emulator.blocks = lambda count: [count - 1]
    plane = 2**31 + 3
    tangent, indices = cupy.empty((2, plane), "f2"), to_device(np.full((2, 2), plane - 1))
    host_view(tangent)[:, -1] = 7, 9
    result = derivative(Scatter(1, (plane,), "float16"), (2, 2), tangent, indices, transposed=True)
    assert to_numpy(result).tolist() == [[0, 7], [0, 9]]
