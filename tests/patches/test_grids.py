"""The "flush" and "spread" grids."""

import itertools
import math
from typing import NamedTuple

import numpy as np
import pytest

import cuops
from cuops.core.windows import PAD_MODES
from cuops.patches.grids import GRIDS, tile_starts, tile_stride, tile_window
from tests.contracts.derivatives.checks import check_derivative, recorded, stacked
from tests.kernels.numpy.tiles import numpy_in_tiles_of
from tests.samples import assert_same_bits, noise


@pytest.mark.parametrize(
    ("size", "patch", "stride", "padding", "starts"),
    [
        (11, 4, 3, "flush", [0, 3, 6, 7]),
        (11, 4, 3, "spread", [0, 2, 5, 7]),
        (110, 64, 32.0, "spread", [0, 23, 46]),
        (12, 5, 2.5, "spread", [0, 2, 5, 7]),
        (4, 4, 2, "flush", [0]),
        (3, 4, 2, "flush", [0]),
        (3, 8, 2, "spread", [-2]),
        (0, 4, 2, "flush", []),
    ],
)
def test_starts(size, patch, stride, padding, starts):
    found = tile_starts(size, patch, stride, padding)
    assert found.dtype == np.int64
    assert found.tolist() == starts


@pytest.mark.parametrize("padding", GRIDS)
def test_tiles_ascend_from_edge_to_edge_without_gaps(padding):
    rng = np.random.default_rng(0)
    for _ in range(500):
        patch = int(rng.integers(1, 40))
        size = patch + int(rng.integers(0, 200))
        stride = rng.uniform(1, patch) if padding == "spread" else rng.integers(1, patch + 1)
        starts = tile_starts(size, patch, tile_stride(stride, patch, padding), padding)
        assert (starts[0], starts[-1]) == (0, size - patch)
        assert all(1 <= step <= np.ceil(stride) for step in np.diff(starts))


@pytest.mark.parametrize("padding", GRIDS)
def test_a_window_describes_the_same_tiles_and_is_uneven_only_if_they_are(padding):
    for size, patch, half_strides in itertools.product(range(40), range(1, 10), range(2, 19)):
        stride = half_strides / 2 if padding == "spread" else half_strides // 2
        if stride > patch:
            continue
        starts = tile_starts(size, patch, stride, padding)
        window, uneven = tile_window(size, patch, stride, 1, padding)
        assert window.grid == len(starts)
        assert bool(uneven) == (len(set(np.diff(starts))) > 1)
        if uneven:
            terms = np.bincount(np.add.outer(starts, range(patch)).ravel()).max()
            assert 2 <= terms <= uneven.most_terms(window)
        else:
            assert (starts == np.arange(window.grid) * window.stride - window.before).all()


class Tiled(NamedTuple):
    """An image's shape, and a value for each of its spatial axes, which come in any order."""

    shape: tuple
    axes: tuple
    patch: tuple
    stride: tuple
    dilation: tuple
    padding: str

    @property
    def size(self):
        return [self.shape[axis] for axis in self.axes]

    @property
    def options(self):
        return {name: getattr(self, name) for name in ("stride", "dilation", "padding", "axes")}

    def sliced(self, x, mode="constant", **fill):
        """The patches, by padding and slicing one axis after another."""
        for axis, taps, stride, gap in sorted(zip(*self[1:5], strict=True)):
            extent = (taps - 1) * gap + 1
            short = max(extent - x.shape[axis], 0)
            x = np.moveaxis(x, axis, -1)
            x = np.pad(
                x, [(0, 0)] * (x.ndim - 1) + [(short // 2, short - short // 2)], mode, **fill
            )
            starts = tile_starts(x.shape[-1], extent, stride, self.padding)
            x = np.stack([x[..., start : start + extent : gap] for start in starts], axis)
        count = len(self.axes)
        return np.moveaxis(x, range(-count, 0), max(self.axes) + 1 + np.arange(count))

    def summed(self, patches):
        size = math.prod(self.shape)
        where = self.sliced(np.arange(size).reshape(self.shape), constant_values=size)
        terms = np.broadcast_to(patches, where.shape)
        return np.bincount(where.ravel(), terms.ravel(), size + 1)[:-1].reshape(self.shape)


def random_call(seed):
    rng = np.random.default_rng(seed)
    count, padding = seed % 3 + 1, GRIDS[seed % 2]
    shape, axes = [], []
    for _ in range(count):
        shape += [2] * (rng.random() < (0.15 if axes else 0.5))
        axes.append(len(shape))
        shape.append(int(rng.integers(1, (200, 50, 18)[count - 1])))
    shape += [[], [1], [3], [9]][rng.integers(4)]
    patch = rng.integers(2, (40, 14, 7)[count - 1], count)
    dilation = rng.choice([1, 1, 1, 1, 2, 3], count)
    extent = (patch - 1) * dilation + 1
    stride = rng.uniform(np.maximum(extent / 3, 1), extent)
    stride = stride if padding == "spread" else np.ceil(stride).astype(int)
    values = rng.permutation(axes), patch, stride, dilation
    return Tiled(tuple(shape), *[tuple(v.tolist()) for v in values], padding)


def check_extraction(seed):
    call, mode = random_call(seed), PAD_MODES[seed // 6 % 4]
    x = noise(call.shape)
    fill = {"constant_values": 7} if mode == "constant" else {}
    view = x[::-1].copy()[::-1] if seed % 5 == 0 else x
    patches = cuops.extract_patches(view, call.patch, pad_mode=mode, pad_value=7, **call.options)
    assert_same_bits(patches, call.sliced(x, mode, **fill))


def check_folds(seed):
    call, rng = random_call(seed), np.random.default_rng(seed)
    shape = call.sliced(np.zeros(call.shape, bool)).shape
    patches = rng.integers(-99, 99, shape).astype("f4")  # whose sums are exact
    taps = shape[max(call.axes) + 1 :][: len(call.axes)]
    channels = (1,) * (len(call.shape) - max(call.axes) - 1)
    hann = math.prod(np.ix_(*[np.sin(np.pi * (np.arange(n) + 0.5) / n) ** 2 for n in taps]))
    given = rng.integers(0, 4, taps)
    view = np.asfortranarray(patches) if seed % 5 == 0 else patches
    for weights, values in ((None, np.ones(taps)), ("hann", hann), (given, given)):
        factors = values.reshape(taps + channels)
        total, received = call.summed(patches * factors), call.summed(factors)
        for reduce, divisor in (("sum", 1), ("mean", np.where(received, received, 1))):
            found = cuops.fold_patches(
                view, call.size, reduce=reduce, weights=weights, **call.options
            )
            if weights is None or (weights is given and reduce == "sum"):
                np.testing.assert_array_equal(found, (total / divisor).astype("f4"))
            else:
                np.testing.assert_allclose(found, total / divisor, rtol=0, atol=1e-4)


@pytest.mark.parametrize("check", [check_extraction, check_folds])
def test_random_calls_equal_plain_slicing(backend, check):
    for seed in range(24):
        check(seed)


@pytest.mark.parametrize("check", [check_extraction, check_folds])
def test_numpy_in_small_tiles(check):
    with numpy_in_tiles_of(1500):
        for seed in (0, 1, 3, 4, 6, 7, 9, 10):
            check(seed)


@pytest.mark.parametrize("padding", GRIDS)
def test_a_mean_restores_long_rows_of_bytes(backend, padding):
    x, options = noise((9, 6001, 3), "u1"), {"stride": (3, 37), "padding": padding}
    patches = cuops.extract_patches(x, (4, 64), **options)
    for weights in (None, "gaussian"):
        out = np.empty_like(x)
        cuops.fold_patches(patches, x.shape[:2], reduce="mean", weights=weights, out=out, **options)
        assert_same_bits(out, x)


def test_a_zero_weight_drops_a_nan_and_a_mean_of_the_largest_float_is_finite(backend):
    largest = np.finfo("f4").max
    patches, options = np.full((4, 4), largest), {"stride": 2, "padding": "flush", "reduce": "mean"}
    np.testing.assert_allclose(cuops.fold_patches(patches, 9, **options), largest, rtol=1e-6)
    patches[:, 0] = np.nan
    found = cuops.fold_patches(patches, 9, weights=[0, 1, 2, 1], **options)
    np.testing.assert_allclose(found, [0, *[largest] * 8], rtol=1e-6)


@pytest.mark.parametrize("padding", GRIDS)
def test_derivatives_and_batches(backend, padding):
    x, options = noise((2, 3, 11, 2), "f8"), {"stride": 3, "padding": padding}
    calls = [recorded(cuops.extract_patches, x, (6, 4), pad_mode=m, **options) for m in PAD_MODES]
    patches = noise((2, 1, 4, 6, 4, 2), "f8")
    calls += [
        recorded(cuops.fold_patches, patches, (3, 11), reduce=reduce, weights=weights, **options)
        for reduce in ("sum", "mean")
        for weights in (None, "hann", noise((6, 4)))
    ]
    for call in calls:
        check_derivative(call)
        check_derivative(stacked(call, (2,)))


@pytest.mark.parametrize("padding", GRIDS)
@pytest.mark.parametrize(("shape", "grid"), [((0, 11, 9), (0, 4, 3)), ((2, 0, 11), (2, 0, 4))])
def test_empty_arrays(backend, padding, shape, grid):
    options = {"stride": 3, "padding": padding, "axes": (1, 2)}
    patches = cuops.extract_patches(np.zeros(shape, "f4"), 4, pad_mode="edge", **options)
    assert patches.shape == (*grid, 4, 4)
    assert cuops.fold_patches(patches, shape[1:], **options).shape == shape


@pytest.mark.parametrize(
    ("padding", "stride", "error", "message"),
    [
        ("flush", 5, ValueError, "stride must be at most 4.*gaps"),
        ("spread", 4.5, ValueError, "stride must be at most 4.*gaps"),
        ("spread", 0.5, ValueError, "stride must be at least 1.*share of the patch"),
        ("spread", math.nan, ValueError, "stride must be finite"),
        ("spread", True, TypeError, "stride takes real numbers"),
        ("flush", 2.5, TypeError, "stride takes integers"),
        ("cover", 2.5, TypeError, "stride takes integers"),
        ("even", 2, ValueError, "padding must be one of .*'flush', 'spread'"),
    ],
)
def test_refusals(padding, stride, error, message):
    with pytest.raises(error, match=message):
        cuops.extract_patches(np.zeros(11), 4, stride=stride, padding=padding)
    with pytest.raises(error, match=message):
        cuops.fold_patches(np.zeros((4, 4)), 11, stride=stride, padding=padding)


def test_a_last_tile_that_moves_back_overlaps_so_integers_need_a_dtype():
    with pytest.raises(TypeError, match="dtype is needed"):
        cuops.fold_patches(np.ones((3, 4), "u1"), 11, stride=4, padding="flush")
    assert cuops.fold_patches(np.ones((3, 4), "u1"), 12, stride=4, padding="flush").all()


@pytest.mark.parametrize("padding", GRIDS)
def test_pooling_takes_neither(padding):
    with pytest.raises(ValueError, match="padding must be one of 'valid', 'same', 'cover', got"):
        cuops.max_pool_with_argmax(np.zeros((5, 5)), 2, padding=padding)
