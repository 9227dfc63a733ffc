"""The tangents of pooling and unpooling and their transposes, against loops and each other."""

import math

import numpy as np
import pytest

from cuops import to_device, to_numpy
from cuops.core.dispatch import run
from cuops.core.windows import Window, slide
from cuops.pooling.plan import COLUMN_MAJOR, CellUnpool, MaxPool, MaxUnpool
from tests.emulator import host_view
from tests.kernels.numpy.tiles import tiles_of
from tests.pooling.indexed import derivative, run_plan
from tests.pooling.reference import Setup, pool, random_setup, unpool
from tests.samples import COMPLEX, FLOATS, INTEGERS, any_bits, assert_same_bits, noise

OVERLAPPING = Setup((2, 9, 8, 3), (1, 2), (3, 3), (2, 1), (1, 1), ((1, 1), (1, 1)), "window")


def windows_of(setup):
    return tuple(map(slide, setup.size, *setup[2:6]))


def pooling(setup, dtype_name="float32"):
    return MaxPool(setup.axes, windows_of(setup), setup.index, dtype_name, "int64")


def unpooling(setup, reduce, dtype_name="float32"):
    return MaxUnpool(setup.axes, windows_of(setup), dtype_name, setup.index, reduce, True)


def small_integers(shape, dtype="f4", seed=0):
    """Small enough that every sum is exact."""
    parts = np.random.default_rng(seed).integers(1, 9, (2, *shape))
    return (parts[0] + 1j * parts[1] if np.dtype(dtype).kind == "c" else parts[0]).astype(dtype)


def random_indices(setup, rng):
    """Most name an element of their window, and the others anything."""
    indices = rng.integers(-3, math.prod(setup.shape) + 3, setup.grid)
    for pooled in np.ndindex(setup.grid):
        if (members := list(setup.members(pooled))) and rng.random() < 0.85:
            indices[pooled] = members[rng.integers(len(members))][1]
    return indices


def picked(image, indices, setup, reduce="sum"):
    out, takers = np.zeros(setup.grid, image.dtype), {}
    for pooled in np.ndindex(setup.grid):
        for position, index in setup.members(pooled):
            if index == int(indices[pooled]):
                takers.setdefault(position, []).append(pooled)
    for position, windows in takers.items():
        for pooled in windows[-1:] if reduce == "last" else windows:
            out[(*pooled, None)] = image[(*position, None)]
    return out


def setups(seed, count, *, blind):
    rng = np.random.default_rng(seed)
    while count:
        setup = random_setup(rng)
        if 0 not in setup.grid and (blind or not setup.has_window_of_padding()):
            count -= 1
            yield setup, rng


@pytest.fixture(params=[None, 200], ids=["one tile", "many tiles"])
def tiles(request):
    with tiles_of(request.param):
        yield


def test_pooling_moves_a_tangent_as_it_moves_the_maxima(backend, tiles):
    for setup, _ in setups(0, 25, blind=False):
        request, x = pooling(setup), any_bits(setup.shape, "f4")
        values, indices = pool(x, setup)
        indices = indices.astype("i8")
        assert_same_bits(derivative(request, setup.shape, x, indices), values)
        cotangent = small_integers(setup.grid)
        gradient = derivative(request, setup.shape, cotangent, indices, transposed=True)
        assert_same_bits(gradient, unpool(cotangent, indices, setup, "sum")[0])


@pytest.mark.parametrize("reduce", ["last", "sum"])
def test_unpooling_and_its_transpose_agree_with_loops_and_are_adjoint(backend, tiles, reduce):
    for setup, rng in setups(1, 30, blind=True):
        request, indices = unpooling(setup, reduce), random_indices(setup, rng)
        u, v = small_integers(setup.grid), small_integers(setup.shape, seed=1)
        forward = derivative(request, setup.grid, u, indices)
        backward = derivative(request, setup.grid, v, indices, transposed=True)
        assert_same_bits(forward, unpool(u, indices, setup, reduce)[0])
        assert_same_bits(backward, picked(v, indices, setup, reduce))
        assert np.vdot(forward, v) == np.vdot(u, backward)


@pytest.mark.parametrize("reduce", ["last", "sum"])
@pytest.mark.parametrize("dtype", FLOATS + COMPLEX, ids=str)
def test_every_dtype_keeps_its_bits(backend, dtype, reduce):
    setup, rng = OVERLAPPING, np.random.default_rng(2)
    image, indices = any_bits(setup.shape, dtype), random_indices(setup, rng)
    request = unpooling(setup, reduce, dtype.name)
    result = derivative(request, setup.grid, image, indices, transposed=True)
    assert_same_bits(result, picked(image, indices, setup, reduce))


@pytest.mark.parametrize("reduce", ["last", "sum"])
@pytest.mark.parametrize("dtype", INTEGERS, ids=str)
def test_indices_of_any_dtype_name_only_what_they_equal(backend, dtype, reduce):
    # The narrow types wrap onto the bits of the right index, which must not count.
    setup, rng = OVERLAPPING._replace(index="flat"), np.random.default_rng(3)
    image, indices = noise(setup.shape), random_indices(setup, rng).astype(dtype)
    indices.flat[:2] = np.iinfo(dtype).min, np.iinfo(dtype).max
    result = derivative(unpooling(setup, reduce), setup.grid, image, indices, transposed=True)
    assert_same_bits(result, picked(image, indices, setup, reduce))


@pytest.mark.parametrize("reduce", ["last", "sum"])
@pytest.mark.parametrize("dtype", [">f4", ">c16"])
def test_any_strides_and_byte_order(backend, dtype, reduce):
    setup, rng = OVERLAPPING._replace(index="sample"), np.random.default_rng(4)
    image, indices = noise(setup.shape, np.dtype(dtype).name), random_indices(setup, rng)
    arrays = np.asfortranarray(image.astype(dtype)), indices[::-1].astype(">i8")[::-1]
    request = unpooling(setup, reduce, image.dtype.name)
    result = derivative(request, setup.grid, *arrays, transposed=True)
    assert_same_bits(result, picked(image, indices, setup, reduce))


@pytest.mark.parametrize("leading", [(), (2, 3)])
@pytest.mark.parametrize(("size", "stride"), [((9,), 2), ((7, 6), 1), ((6, 8), 2), ((4, 5, 3), 1)])
def test_column_major_indices(backend, size, stride, leading):
    shape, axes = (2, 3, *size), tuple(range(2, 2 + len(size)))
    windows = tuple(slide(length, 2, stride, 1, (0, 0)) for length in size)
    request = MaxPool(axes, windows, COLUMN_MAJOR, "float32", "int64")
    x, tangent = noise((*leading, *shape)), small_integers((*leading, *shape))
    outputs = [((*leading, *grid), dtype_name) for grid, dtype_name in request.results(shape)]
    values, indices = run_plan(request.plan(shape, "float32").batched(leading), outputs, x)

    def at_indices(image):
        counted = image.transpose(*range(image.ndim - len(size)), *range(-1, -1 - len(size), -1))
        flat = counted.reshape(*leading, -1), indices.reshape(*leading, -1)
        return np.take_along_axis(*flat, -1).reshape(indices.shape)

    assert_same_bits(values, at_indices(x))
    forward = derivative(request, shape, tangent, indices, leading=leading)
    assert_same_bits(forward, at_indices(tangent))
    cotangent = small_integers(indices.shape, seed=1)
    gradient = derivative(request, shape, cotangent, indices, transposed=True, leading=leading)
    assert np.vdot(gradient, tangent) == np.vdot(cotangent, forward)


@pytest.mark.parametrize("dtype", ["f4", "c8"])
@pytest.mark.parametrize(
    ("kernel", "strides", "after"),
    [
        ((2, 2), (2, 2), 0),
        ((3, 3), (2, 2), 1),
        ((2, 2), (3, 3), 1),  # here and below, one index names several outputs
        ((2, 1, 2), (2, 3, 3), 0),
        ((2, 3), (2, 11), 2),
    ],
)
def test_cells_with_float_indices(backend, tiles, kernel, strides, after, dtype):
    shape = (2, *[3] * len(kernel), 2)
    cells = tuple(Window(3 * step - 2 * after, step, step, 1, after, 3) for step in strides)
    request = CellUnpool(tuple(range(1, len(kernel) + 1)), cells, np.dtype(dtype).name, kernel)
    indices = noise(shape) * (math.prod(kernel) + 3) - 2
    indices.flat[:4] = np.nan, np.inf, -np.inf, -0.5
    u, v = small_integers(shape, dtype), small_integers(request.results(shape)[0][0], dtype, 1)
    expected = np.zeros(shape, dtype)
    for batch, *position, channel in np.ndindex(v.shape):
        cell, taps = np.divmod(np.add(position, after), strides)
        code = sum(tap * math.prod(kernel[axis + 1 :]) for axis, tap in enumerate(taps))
        if np.trunc(indices[batch, *cell, channel]) == code:
            expected[batch, *cell, channel] += v[batch, *position, channel]
    forward = derivative(request, shape, u, indices)
    backward = derivative(request, shape, v, indices, transposed=True)
    assert_same_bits(forward, run(request, u, indices))
    assert_same_bits(backward, expected)
    assert np.vdot(forward, v) == np.vdot(u, backward)


def test_the_transpose_from_an_empty_image_is_zero(backend):
    cells = Window(0, 2, 2, 1, 1, 3), Window(6, 2, 2, 1, 0, 3)
    request, shape = CellUnpool((1, 2), cells, "float32", (2, 2)), (1, 3, 3, 1)
    arrays = np.ones((1, 0, 6, 1), "f4"), np.ones(shape, "i8")
    assert_same_bits(derivative(request, shape, *arrays, transposed=True), np.zeros(shape, "f4"))


def test_indices_ignore_leading_axes(backend):
    leading = (2, 2)
    for setup, rng in setups(5, 12, blind=False):
        x = noise((*leading, *setup.shape))
        plan = pooling(setup).plan(setup.shape, "float32").batched((2,)).batched((2,))
        outputs = [((*leading, *setup.grid), dtype_name) for dtype_name in ("float32", "int64")]
        values, indices = run_plan(plan, outputs, x)
        request = unpooling(setup, str(rng.choice(["last", "sum"])))
        plan = request.plan(setup.grid, "float32").batched(leading)
        u = small_integers(values.shape)
        restored = run_plan(plan, [(x.shape, "float32")], u, indices)
        back = derivative(request, setup.grid, x, indices, transposed=True, leading=leading)
        for item in np.ndindex(leading):
            np.testing.assert_array_equal((values[item], indices[item]), pool(x[item], setup))
            expected = unpool(u[item], indices[item], setup, request.reduce)[0]
            assert_same_bits(restored[item], expected)
            assert_same_bits(back[item], picked(x[item], indices[item], setup, request.reduce))


@pytest.mark.parametrize("transposed", [False, True])
def test_emulated_derivatives_are_one_launch_and_never_wait(emulator, transposed):
    setup = OVERLAPPING
    tangent = to_device(noise(setup.shape if transposed else setup.grid))
    indices, waits = to_device(np.full(setup.grid, -1)), emulator.waits
    request = unpooling(setup, "last")
    result = derivative(request, setup.grid, tangent, indices, transposed=transposed)
    assert (len(emulator.launches), emulator.waits) == (1, waits)
    assert not to_numpy(result).any()


@pytest.mark.parametrize(("reduce", "expected"), [("sum", [9, 9]), ("last", [0, 9])])
def test_emulated_offsets_past_2_to_the_32(emulator, reduce, expected):
    import cupy

    emulator.blocks = lambda count: [count - 1]
    setup = Setup((2**31 + 3, 3), (1,), (2,), (1,), (1,), ((0, 0),), "flat")
    image, indices = cupy.empty(setup.shape, "f2"), cupy.empty(setup.grid, "i8")
    host_view(image)[-1, 1], host_view(indices)[-1] = 9, image.size - 2
    request = unpooling(setup, reduce, "float16")
    result = derivative(request, setup.grid, image, indices, transposed=True)
    assert host_view(result)[-1].tolist() == expected
