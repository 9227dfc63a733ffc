"""Upsampling by integer factors, and the take by index tables behind every nearest resize."""

from dataclasses import dataclass

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import cuops
from cuops.core.dispatch import run
from cuops.core.plans import Take
from cuops.core.request import Request
from cuops.core.shapes import with_sizes
from tests.emulator import host_view
from tests.samples import DTYPES, NUMBERS, any_bits, assert_same_bits, noise


def repeated(x, factors, axes):
    for factor, axis in zip(factors, axes, strict=True):
        x = np.repeat(x, factor, axis)
    return x


def taken(x, tables, axes):
    for table, axis in zip(tables, axes, strict=True):
        zero = np.zeros(with_sizes(x.shape, [axis], [1]), x.dtype)
        x = np.concatenate([x, zero], axis).take(table, axis)  # -1 picks the zero
    return x


@dataclass(frozen=True)
class TakeRequest(Request):
    axes: tuple
    tables: tuple
    dtype_name: str

    def results(self, shape):
        return ((with_sizes(shape, self.axes, map(len, self.tables)), self.dtype_name),)

    def plan(self, shape, dtype_name):
        return Take(self.axes, tuple(np.array(table, np.int32) for table in self.tables))


def take(x, tables, axes, out=None):
    return run(TakeRequest(tuple(axes), tuple(map(tuple, tables)), x.dtype.name), x, out=out)


def off_by(elements, x):
    """A packed copy of `x` on the device, which starts that far into its allocation."""
    padded = np.concatenate([np.zeros(elements, x.dtype), x.ravel()])
    return cuops.to_device(padded)[elements:].reshape(x.shape)


@st.composite
def arrays_and_axes(draw):
    rank = draw(st.integers(1, 6))
    longest = (0, 70, 40, 12, 6, 4, 3)[rank]
    shape = draw(st.tuples(*[st.integers(1, longest)] * rank))
    axes = draw(st.permutations(range(rank)))[: draw(st.integers(1, rank))]
    return any_bits(shape, draw(st.sampled_from(DTYPES))), axes


@settings(max_examples=120)
@given(arrays_and_axes(), st.integers(0, 3), st.integers(0, 3), st.data())
def test_upsampling_repeats_every_bit(backend, case, source_offset, target_offset, data):
    x, axes = case
    factors = [data.draw(st.integers(1, 4 if len(axes) < 4 else 2)) for _ in axes]
    expected = repeated(x, factors, axes)
    out = off_by(target_offset, np.ones_like(expected))
    assert cuops.upsample_nearest(off_by(source_offset, x), factors, axes=axes, out=out) is out
    assert_same_bits(cuops.to_numpy(out), expected)


@settings(max_examples=120)
@given(arrays_and_axes(), st.integers(0, 3), st.integers(0, 2**16))
def test_take_follows_any_tables(backend, case, target_offset, seed):
    x, axes, rng = case[0], sorted(case[1]), np.random.default_rng(seed)
    tables = [rng.integers(-1, x.shape[a], rng.integers(1, 2 * x.shape[a] + 1)) for a in axes]
    expected = taken(x, tables, axes)
    out = take(cuops.to_device(x), tables, axes, off_by(target_offset, np.ones_like(expected)))
    assert_same_bits(cuops.to_numpy(out), expected)


@pytest.mark.parametrize(
    ("shape", "dtype", "factors", "axes"),
    [
        ((2, 37, 131, 3), "u1", (2, 2), (1, 2)),
        ((2, 37, 128, 3), "u1", (3, 2), (1, 2)),
        ((2, 3, 50, 70), "f4", (2, 2), (2, 3)),
        ((3, 8), "f4", (22, 1), (0, 1)),
        ((3, 8), "f4", (24, 13), (0, 1)),
        ((2, 2, 2, 3, 2, 2, 513), "u1", (2, 3, 2), (1, 3, 5)),
        ((3, 4, 256), "f2", (2, 4), (0, 1)),
    ],
)
def test_long_rows_long_pixels_and_large_factors(backend, shape, dtype, factors, axes):
    x = any_bits(shape, dtype)
    assert_same_bits(cuops.upsample_nearest(x, factors, axes=axes), repeated(x, factors, axes))
    tables = [np.arange(-1, shape[axis])[::-1] for axis in axes]
    assert_same_bits(take(x, tables, axes), taken(x, tables, axes))


@pytest.mark.parametrize(
    ("shape", "axes"),
    [((2, 300, 500, 3), (1, 2)), ((2, 3, 400, 400), (2, 3)), ((700_001,), (0,)),
     ((2, 300_001), (0,))],
)  # fmt: skip
@pytest.mark.parametrize("view", [lambda x: x, np.flip, lambda x: x.astype(">f4")])
def test_arrays_of_many_pieces(shape, axes, view):
    plain = view(noise(shape)).astype("f4")
    x, factors = view(noise(shape)), (2, 3)[: len(axes)]
    assert_same_bits(cuops.upsample_nearest(x, factors, axes=axes), repeated(plain, factors, axes))
    for step in (0.7, 1.9):
        tables = [np.arange(-1, shape[axis] - 1, step).astype(int) for axis in axes]
        assert_same_bits(take(x, tables, axes), taken(plain, tables, axes))


@pytest.mark.parametrize(
    "view",
    [lambda x: x[::-1, ::2], lambda x: x.transpose(1, 0, 2), lambda x: x[1:, 1:, :2]],
)
def test_views_in_and_out(backend, view):
    x = noise((6, 8, 3), "u1")
    expected = repeated(view(x), (2, 2), (0, 1))
    whole = cuops.to_device(np.zeros((*expected.shape, 2), "u1"))
    cuops.upsample_nearest(view(cuops.to_device(x)), 2, out=whole[..., 1])
    assert_same_bits(cuops.to_numpy(whole), np.stack([0 * expected, expected], -1))


@pytest.mark.parametrize("shape", [(0, 4, 4, 2), (2, 4, 4, 0), (2, 0, 4, 1)])
def test_empty_arrays(backend, shape):
    up = cuops.upsample_nearest(np.zeros(shape, "f4"), 2)
    assert up.shape == (shape[0], 2 * shape[1], 8, shape[3])
    assert cuops.upsample_nearest_grad(up, 2).shape == shape


@pytest.mark.parametrize("shape", [(0, 3), (3, 0), (2, 0, 2, 2), (0, 0, 0, 0, 2)])
def test_take_from_an_empty_axis_gives_zeros(backend, shape):
    tables = [[size - 1] * 2 for size in shape]
    result = take(np.zeros(shape, "f4"), tables, range(len(shape)))
    assert_same_bits(result, np.zeros((2,) * len(shape), "f4"))


def test_a_factor_of_one_copies(backend):
    x = cuops.to_device(noise((3, 4)))
    result = cuops.upsample_nearest(x, 1)
    assert result is not x
    assert_same_bits(cuops.to_numpy(result), noise((3, 4)))


def test_three_axes_take_one_launch_and_whole_factors_no_table(emulator):
    with cuops.use_backend("cuda"):
        x = cuops.to_device(noise((2, 2, 3, 2, 2, 2, 3)))
        uploads = emulator.uploads
        cuops.upsample_nearest(x, 2, axes=(1, 3, 5))
        take(x, [[0, 0, 1, 1]] * 3, (1, 3, 5))
        assert emulator.uploads == uploads
        take(x, [[0, 1, 1, 1]] * 3, (1, 3, 5))
    names = [launch.name.partition("<")[0] for launch in emulator.launches]
    assert names == ["repeat", "repeat", "take"]


@pytest.mark.parametrize("dtype", ["u1", "f2", "f4"])
def test_rgb_compiles_to_wide_stores(emulator, dtype):
    from tests.emulator.nvrtc import compile_kernel

    x = cuops.to_device(noise((5, 7, 3), dtype))
    cuops.upsample_nearest(x, 2)
    take(x, [[1, 0]], [1])
    assert len(emulator.launches) == 2
    for launch in emulator.launches:
        opcodes = compile_kernel(launch.code, launch.name, 90, launch.options).opcodes()
        assert any(opcode.startswith("STG.E.128") for opcode in opcodes)


@pytest.mark.parametrize(
    ("shape", "factors", "axes"),
    [
        ((70_000, 40_000), (2, 2), (0, 1)),
        ((2**30 - 1, 3), (2,), (0,)),
        ((2**16, 2**15 + 1, 1), (3,), (2,)),
        ((2, 2**31 + 5), (2,), (0,)),
    ],
)
def test_past_2_31_elements_on_the_emulated_kernels(emulator, shape, factors, axes):
    import cupy

    x = cupy.ndarray(shape, "u1")
    host_view(x).reshape(-1)[-30:] = np.arange(1, 31)
    emulator.blocks = lambda total: range(total - 2, total)
    out = host_view(cuops.upsample_nearest(x, factors, axes=axes))
    places = list(np.unravel_index(np.arange(out.size - 30, out.size), out.shape))
    for factor, axis in zip(factors, axes, strict=True):
        places[axis] = places[axis] // factor
    assert_same_bits(out.reshape(-1)[-30:], host_view(x)[tuple(places)])


@pytest.mark.parametrize(
    ("shape", "axis"), [((2**16, 2**15 + 1, 2), 2), ((2, 2**31 + 5), 0)], ids=["rows", "columns"]
)
def test_tables_past_2_31_elements_on_the_emulated_kernel(emulator, shape, axis):
    import cupy

    x = cupy.ndarray(shape, "u1")
    host_view(x).reshape(-1)[-30:] = np.arange(1, 31)
    emulator.blocks = lambda total: range(total - 2, total)
    out = host_view(cuops.resize(x, 3, method="nearest", axes=axis))
    assert emulator.launches[-1].name == "take<1, i64>"
    places = list(np.unravel_index(np.arange(out.size - 30, out.size), out.shape))
    places[axis] = (2 * places[axis] + 1) * 2 // 6
    assert_same_bits(out.reshape(-1)[-30:], host_view(x)[tuple(places)])


@given(arrays_and_axes(), st.data())
def test_gradient_is_the_adjoint(backend, case, data):
    shape, axes = case[0].shape, case[1]
    factors = [data.draw(st.integers(1, 3 if len(axes) < 4 else 2)) for _ in axes]
    x = np.floor(16 * noise(shape))
    up = repeated(x, factors, axes)
    grad = np.floor(16 * noise(up.shape, seed=1))
    back = cuops.upsample_nearest_grad(grad, factors, axes=axes)
    assert (back.shape, back.dtype) == (x.shape, x.dtype)
    assert np.vdot(x.astype(int), back.astype(int)) == np.vdot(up.astype(int), grad.astype(int))


@pytest.mark.parametrize("dtype", NUMBERS, ids=str)
def test_gradient_keeps_the_dtype(dtype):
    grad = np.arange(12).reshape(2, 6).astype(dtype)
    assert_same_bits(cuops.upsample_nearest_grad(grad, (2, 3)), np.array([[24, 42]]).astype(dtype))


def test_gradient_saturates_and_keeps_nan_in_its_block(backend):
    assert cuops.upsample_nearest_grad(np.array([200, 100, 1, 2], "u1"), 2).tolist() == [255, 3]
    result = cuops.upsample_nearest_grad(np.array([1, 2, np.nan, 4, 5, np.inf], "f4"), 2)
    np.testing.assert_array_equal(result, [3, np.nan, np.inf])


@pytest.mark.parametrize(
    ("function", "shape", "dtype", "factor", "error", "message"),
    [
        (cuops.upsample_nearest, (2, 2), "f4", 0, ValueError, "factor must be at least 1"),
        (cuops.upsample_nearest, (2, 2), "f4", 2.0, TypeError, "factor takes integers"),
        (cuops.upsample_nearest, (2, 2), "f4", 2**30, ValueError, r"shorter than 2\*\*31"),
        (cuops.upsample_nearest, (2, 2), "f4", (2, 2, 2), ValueError, "3 spatial axes"),
        (cuops.upsample_nearest, (2, 8, 8), "f4", 2, ValueError, "axes is needed"),
        (cuops.upsample_nearest, (2, 2), "f4", 3, ValueError, "out must have the result's shape"),
        (cuops.upsample_nearest_grad, (9, 8), "f4", 2, ValueError, "multiples of factor"),
        (cuops.upsample_nearest_grad, (8, 8), "?", 2, TypeError, "grad is bool"),
    ],
)
def test_bad_arguments_leave_out_untouched(backend, function, shape, dtype, factor, error, message):
    out = np.full((4, 4), 7, "f4")
    with pytest.raises(error, match=message):
        function(np.zeros(shape, dtype), factor, out=out)
    assert (out == 7).all()


@pytest.mark.parametrize("factors", [(2, 3), (2, 1), (1, 1)])
def test_long_pixels(backend, factors):
    x = np.arange(2 * 3 * 5 * 70, dtype="f4").reshape(2, 3, 5, 70)
    expected = x.repeat(factors[0], 1).repeat(factors[1], 2)
    assert_same_bits(cuops.upsample_nearest(x, factors, axes=(1, 2)), expected)


@pytest.mark.parametrize("shape", [(1, 1, 3), (3, 1, 3), (2, 5, 3), (90, 70, 3), (4, 9, 2, 5)])
@pytest.mark.parametrize("factors", [(1, 2), (2, 2), (3, 2)])
@pytest.mark.parametrize("view", [np.s_[...], np.s_[::-1, ::-1]])
def test_doubled_pixels_keep_their_ends(shape, factors, view):
    x = any_bits(shape, "f4")[view]
    x.flags.writeable = False
    expected = x.repeat(factors[0], 0).repeat(factors[1], 1)
    assert_same_bits(cuops.upsample_nearest(x, factors, axes=(0, 1)), expected)
