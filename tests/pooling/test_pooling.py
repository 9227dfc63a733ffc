"""max_pool_with_argmax, against plain loops."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import cuops
from cuops import max_pool_with_argmax, to_device, to_numpy
from tests.emulator import host_view
from tests.kernels.numpy.tiles import numpy_in_tiles_of
from tests.pooling.reference import CONVENTIONS, Setup, interleaved_setup, pool, random_setup
from tests.samples import COMPLEX, DTYPES, FLOATS, any_bits, assert_same_bits, noise

ORDERED = [dtype for dtype in DTYPES if dtype not in COMPLEX]


def awkward(shape, dtype, rng):
    """A few values many times over: ties, both zeros, subnormals, infinities, NaNs, extremes."""
    bits = f"u{dtype.itemsize}"
    sign = 1 << (8 * dtype.itemsize - 1)
    infinity = int(np.array(np.inf, dtype).view(bits)) if dtype in FLOATS else 2
    magnitudes = [0, 1, 2, infinity, infinity + 1, sign - 1]
    special = np.array(magnitudes + [sign + m for m in magnitudes], bits)
    choices = np.concatenate([special, any_bits((4,), bits, rng.integers(99))])
    return rng.choice(rng.choice(choices, rng.integers(1, 9)), shape).view(dtype)


def assert_pools_as_loops(x, setup):
    if setup.has_window_of_padding():
        with pytest.raises(ValueError, match="padding must leave an element"):
            max_pool_with_argmax(x, **setup.options)
        return
    for got, want in zip(max_pool_with_argmax(x, **setup.options), pool(x, setup), strict=True):
        assert_same_bits(got, want)


@settings(max_examples=300)
@given(st.integers(0), st.sampled_from(ORDERED), st.sampled_from([64, 250, 2000, None]))
def test_numpy_matches_loops_for_any_dtype_and_tile(seed, dtype, tile_bytes):
    rng = np.random.default_rng(seed)
    setup = random_setup(rng)
    with numpy_in_tiles_of(tile_bytes):
        assert_pools_as_loops(awkward(setup.shape, dtype, rng), setup)


@settings(max_examples=60)
@given(st.integers(0), st.sampled_from([1, 3, 5]))
def test_matches_loops(backend, seed, channels):
    rng = np.random.default_rng(seed)
    setup = random_setup(rng, channels=channels)
    assert_pools_as_loops(awkward(setup.shape, np.dtype("f4"), rng), setup)


@pytest.mark.parametrize("index", CONVENTIONS)
def test_axes_between_the_spatial_ones(backend, index):
    setup = interleaved_setup(index)
    assert_pools_as_loops(noise(setup.shape), setup)


@pytest.mark.parametrize(
    ("x", "options", "values", "indices"),
    [
        (np.float32([3, 1, -np.inf, -np.inf]), {"window": 2}, [3, -np.inf], [0, 2]),
        (np.int8([-128] * 3), {"window": 3, "stride": 1, "padding": 1}, [-128] * 3, [0, 0, 1]),
        (np.float32([-0.0, 0.0, 0.0, -0.0]), {"window": 2}, [-0.0, 0.0], [0, 2]),
        (np.float32([0, 1e-45, -2e-45, 0]), {"window": 2}, [1e-45, 0], [1, 3]),
        (np.float32([np.inf, -np.nan, np.nan]), {"window": 3}, [-np.nan], [1]),
        (np.float32([1, 2, 3, 4, 5]), {"window": 2, "padding": "SAME"}, [2, 4, 5], [1, 3, 4]),
        (np.float32([1, 2]), {"window": 2**30, "stride": 1, "padding": "same"}, [2, 2], [1, 1]),
        (np.float32([1, 2]), {"window": 3}, [], []),
    ],
)
def test_worked_examples(backend, x, options, values, indices):
    got = max_pool_with_argmax(x, index="spatial", **options)
    assert_same_bits(got[0], np.array(values, x.dtype))
    assert_same_bits(got[1], np.array(indices, "i8"))


@pytest.mark.parametrize(
    "view",
    [
        lambda x: x[::-1, ::2],
        lambda x: x.transpose(1, 0, 2),
        lambda x: x.ravel()[1:241].reshape(5, 16, 3),
    ],
)
def test_views_give_the_result_of_a_copy(backend, view):
    x = noise((6, 16, 3))
    setup = Setup(view(x).shape, (0, 1), (2, 2), (2, 2), (1, 1), ((0, 0), (0, 0)), "window")
    results = max_pool_with_argmax(view(to_device(x)), 2)
    for got, want in zip(results, pool(view(x), setup), strict=True):
        assert_same_bits(to_numpy(got), want)


@pytest.mark.parametrize("width", [6, 8], ids=["any window", "pairs"])
def test_every_byte_but_zero_is_equally_true(backend, width):
    x = np.uint8([1, 255, 0, 2, 128, 129, 0, 0])[:width].view(bool)
    values, indices = max_pool_with_argmax(x, 2)
    assert values.view("u1").tolist() == [1, 2, 128, 0][: width // 2]
    assert indices.tolist() == [0, 1, 0, 0][: width // 2]


def test_indices_in_a_window_reach_up_to_2_to_the_63(backend):
    x, options = np.float32([[[1, 2]]]), {"stride": 1, "padding": "same"}
    window = (2**21, 2**21, 2**21 - 1)
    values, indices = max_pool_with_argmax(x, window, index_dtype="i8", **options)
    centre = np.ravel_multi_index([2**20 - 1] * 3, window)
    assert indices.tolist() == [[[centre + 1, centre]]]
    assert cuops.max_unpool(values, indices, window, **options).tolist() == [[[0, 2]]]


@pytest.mark.parametrize("window", [2**21, 2**30])
def test_a_window_of_2_to_the_63_needs_another_index(backend, window):
    x, options = np.float32([[[1, 2]]]), {"window": [window] * 3, "stride": 1, "padding": "same"}
    pooled = max_pool_with_argmax(x, index="spatial", **options)
    assert cuops.max_unpool(*pooled, index="spatial", **options).tolist() == [[[0, 2]]]
    with pytest.raises(ValueError, match=rf"window must hold fewer than 2\*\*63.*{window}"):
        max_pool_with_argmax(x, index_dtype="u8", **options)
    with pytest.raises(ValueError, match=rf"window must hold fewer than 2\*\*63.*{window}"):
        cuops.max_unpool(*pooled, **options)


def test_big_endian_input(backend):
    values, indices = max_pool_with_argmax(np.array([1, -2, 3, 256], ">f4"), 2)
    assert (values.tolist(), indices.tolist()) == ([1, 256], [0, 1])


@pytest.mark.parametrize("index", CONVENTIONS)
def test_the_order_of_axes_changes_nothing(index):
    x = noise((2, 7, 9))
    forward = max_pool_with_argmax(x, (2, 3), stride=(1, 2), axes=(1, 2), index=index)
    backward = max_pool_with_argmax(x, (3, 2), stride=(2, 1), axes=(-1, 1), index=index)
    np.testing.assert_array_equal(forward, backward)


@pytest.mark.parametrize("shape", [(0, 4, 4, 2), (2, 4, 4, 0), (2, 0, 4, 2)])
def test_empty_axes(backend, shape):
    values, indices = max_pool_with_argmax(np.zeros(shape, "f4"), 2)
    assert values.shape == indices.shape == (shape[0], shape[1] // 2, 2, shape[3])


def test_the_narrowest_index_dtype_that_fits(backend):
    x = np.arange(256, dtype="f4")
    _, indices = max_pool_with_argmax(x, 128, index="flat", index_dtype="uint8")
    assert_same_bits(indices, np.uint8([127, 255]))
    with pytest.raises(ValueError, match=r"index_dtype must hold 255.*got int8"):
        max_pool_with_argmax(x, 128, index="flat", index_dtype="int8")


@pytest.mark.parametrize(
    ("x", "options", "error", "message"),
    [
        (np.ones(1), {"dilation": 2, "padding": 1}, ValueError, "padding must leave"),
        (np.ones(4), {"padding": [(0, 2)]}, ValueError, "padding must leave"),
        (np.ones(4, "c8"), {}, TypeError, "complex64 has no order"),
        (np.ones((4, 4, 3)), {"index": "sample"}, ValueError, "needs a batch"),
        (np.ones(4), {"index": "torch"}, ValueError, "index must be one of"),
        (np.ones(4), {"index_dtype": "f4"}, TypeError, "index_dtype must be an integer"),
        (np.ones(4), {"stride": 0}, ValueError, "stride must be at least 1"),
        (np.ones((2,) * 4), {"axes": (0, 1, 2, 3)}, ValueError, "1, 2 or 3"),
        (np.ones((1, 3, 8, 8)), {}, ValueError, "axes is needed"),
    ],
)
def test_bad_arguments(x, options, error, message):
    with pytest.raises(error, match=message):
        max_pool_with_argmax(x, 2, **options)


def test_a_warm_call_is_one_launch_without_a_wait(emulator):
    x = to_device(noise((6, 7, 3)))
    max_pool_with_argmax(x, 2)
    before = len(emulator.launches), emulator.uploads, emulator.waits
    max_pool_with_argmax(x, 2)
    assert (len(emulator.launches) - 1, emulator.uploads, emulator.waits) == before


@pytest.mark.parametrize("shape", [(2**31 + 3, 2), (3, 2**30 + 2, 2, 1), (2**28 + 1, 8)])
def test_indexing_past_2_to_the_31(emulator, shape):
    import cupy

    emulator.blocks = lambda count: [count - 1]
    x = cupy.empty(shape, "u1")
    host_view(x).reshape(-1)[-2:] = 7, 9
    with cuops.use_backend("cuda"):
        values, indices = max_pool_with_argmax(x, 2, index="flat", axes=len(shape) // 2)
    assert host_view(values).flat[-1] == 9
    assert host_view(indices).flat[-1] == x.size - 1


@pytest.mark.parametrize("shift", [0, -0.5, -1])
@pytest.mark.parametrize("special", [0.25, -0.0, np.nan])
def test_many_channels_match_a_channel_at_a_time(shift, special):
    x = np.round(np.random.default_rng(0).random((6, 8, 40), "f4") + np.float32(shift), 1)
    x[3, 4, 5] = special
    pooled = cuops.max_pool_with_argmax(x, 2, axes=(0, 1))
    for channel in range(x.shape[-1]):
        alone = cuops.max_pool_with_argmax(x[..., channel], 2)
        for together, expected in zip(pooled, alone, strict=True):
            assert_same_bits(together[..., channel], expected)
