"""`resize` by vote, max and min."""

from fractions import Fraction

import numpy as np
import pytest

import cuops
from cuops import resize
from tests.allocations import with_peak
from tests.resample.reductions import few_labels, holes, listed, reduced, resize_rows
from tests.samples import BFLOAT16, any_bits, assert_same_bits, noise

#: The shape, the new sizes by axis, the method, antialias and the dtype.
CASES = [
    ((12, 12), {0: 6, 1: 4}, "area", True, "u1"),
    ((9, 10, 2), {0: 6, 1: 13}, "linear", False, "u8"),
    ((2, 12, 11), {1: 4, 2: 5}, "linear", True, "i2"),
    ((6, 7, 8), {0: 3, 1: 9, 2: 4}, "linear", False, "i8"),
    ((6, 5, 8), {0: 3, 1: 5, 2: 4}, "box", True, "f4"),
    ((7, 3, 8), {0: 2, 2: 3}, "area", True, "?"),
    ((40,), {0: 3}, "area", True, "f2"),
    ((4, 4, 3, 4), {0: 2, 1: 3, 2: 2, 3: 2}, "area", True, "i4"),
    ((5, 9), {0: 8, 1: 4}, "nearest", True, "f8"),
    ((8, 9), {0: 4, 1: 3}, "area", True, BFLOAT16),
]
MODES = [("vote", "nearest"), ("vote", "lowest"), ("max", "nearest"), ("min", "nearest")]


@pytest.mark.parametrize(("shape", "sizes", "method", "antialias", "dtype"), CASES)
@pytest.mark.parametrize(("reduce", "ties"), MODES)
def test_against_exact_weights(shape, sizes, method, antialias, dtype, reduce, ties, backend):
    x, size = few_labels(shape, dtype), tuple(sizes.values())
    rows = {axis: resize_rows(shape[axis], m, method, antialias) for axis, m in sizes.items()}
    options = {"method": method, "antialias": antialias, "axes": tuple(sizes)}
    options |= {"reduce": reduce, "ties": ties}

    def exact(valid, min_valid=0):
        return reduced(x, valid, rows, reduce, min_valid, ties == "nearest")

    y = resize(x, size, **options)
    assert y.dtype == x.dtype
    assert listed(y) == exact(np.ones(shape, bool)).tolist()
    nodata = listed(x.ravel()[:1])[0]
    expected = exact(x != x.flat[0])
    expected[np.equal(expected, None)] = nodata
    assert listed(resize(x, size, nodata=nodata, **options)) == expected.tolist()
    mask = holes(shape)
    y = resize(np.ma.masked_array(x, mask), size, min_valid=0.5, **options)
    assert listed(y) == exact(~mask, Fraction(1, 2)).tolist()


def test_float_labels(backend):
    def vote(*labels, **options):
        return resize(np.array(labels, "f4"), 1, method="area", reduce="vote", **options)

    payloads = np.array([0x7FC00001, 0xFFC00002], "u4").view("f4")
    assert_same_bits(vote(-0.0, 5, 0.0, 5, 0.0, ties="lowest"), np.array([-0.0], "f4"))
    assert_same_bits(vote(3, *payloads), payloads[:1])
    assert vote(payloads[1], np.inf, ties="lowest") == np.inf
    assert vote(*payloads, 3, nodata=np.nan) == 3
    assert vote(-0.0, 0.0, 3, nodata=0) == 3


@pytest.mark.parametrize(("reduce", "function"), [("max", np.max), ("min", np.min)])
def test_extremes_halve_by_blocks_and_pass_nan_on(reduce, function, backend):
    x = noise((8, 12))
    x[0, 0], x[5, 5] = np.nan, -np.nan
    blocks = x.reshape(4, 2, 6, 2)
    np.testing.assert_array_equal(resize(x, (4, 6), reduce=reduce), function(blocks, (1, 3)))
    ignoring = getattr(np, f"nan{reduce}")(blocks, (1, 3))
    assert_same_bits(resize(x, (4, 6), reduce=reduce, nodata=np.nan), ignoring)
    zero = resize(np.array([0.0, -0.0], "f4"), 1, reduce=reduce)
    assert np.signbit(zero[0]) == (reduce == "min")


@pytest.mark.parametrize("reduce", ["vote", "max", "min"])
def test_every_output_has_the_bits_of_an_input(reduce, backend):
    x = any_bits((30, 40), "f2")
    assert np.isin(resize(x, (17, 23), reduce=reduce).view("u2"), x.view("u2")).all()
    assert_same_bits(resize(x, x.shape, reduce=reduce), x)


@pytest.mark.parametrize("reduce", ["vote", "max"])
def test_views_byte_orders_and_out(reduce, backend):
    x = few_labels((14, 18), "i2")[::-1, ::2].T
    expected, out = resize(x.copy(), (4, 9), reduce=reduce), np.empty((9, 4), "i2").T
    assert resize(x, (4, 9), reduce=reduce, out=out) is out
    assert_same_bits(out, expected)
    assert_same_bits(resize(x.astype(">i2"), (4, 9), reduce=reduce), expected)


def test_corners_that_are_aligned_keep_their_labels(backend):
    y = resize(np.array([4, 2, 9], "u1"), 5, reduce="vote", align_corners=True)
    assert y.tolist() == [4, 2, 2, 9, 9]


@pytest.mark.parametrize("size", [1, 8])
def test_large_windows_of_noise(size, backend):
    x = noise((256, 256), "i2") // 16
    y = resize(x, (size, size), method="area", reduce="vote", ties="lowest")
    blocks = x.reshape(size, 256 // size, size, -1).swapaxes(1, 2).reshape(size**2, -1)
    assert y.ravel().tolist() == [np.bincount(b + 2048).argmax() - 2048 for b in blocks]


@pytest.mark.parametrize("reduce", ["vote", "max", "sum"])
def test_a_long_axis_is_planned_in_pieces(reduce, backend):
    period = np.ma.masked_array(few_labels((30, 2), "u1"), holes((30, 2)))
    x = np.ma.masked_array(np.tile(period.data, (9000, 1)), np.tile(period.mask, (9000, 1)))
    options = {"method": "area", "reduce": reduce, "axes": 0}
    y, one = resize(x, 15 * 9000, **options), resize(period, 15, **options)
    assert_same_bits(y.data, np.tile(one.data, (9000, 1)))
    assert_same_bits(y.mask, np.tile(one.mask, (9000, 1)))


@pytest.mark.parametrize("reduce", ["vote", "max", "sum"])
def test_numpy_holds_no_whole_temporary(reduce, backend):
    x = np.zeros((2000, 2000), "u1")
    with cuops.use_backend("numpy"):
        _, peak = with_peak(resize, x, (1, 2), method="area", reduce=reduce, nodata=0)
    assert peak < 17e6


@pytest.mark.parametrize(
    ("options", "named"),
    [
        ({"reduce": "mean"}, "reduce"),
        ({"reduce": "vote", "method": "cubic"}, "method.*negative"),
        ({"reduce": "min", "method": ("area", "mitchell")}, "method.*negative"),
        ({"reduce": "max", "like": "torch"}, "like"),
        ({"reduce": "vote", "dtype": "f8"}, "dtype"),
        ({"reduce": "vote", "ties": "first"}, "ties"),
        ({"reduce": "max", "ties": "lowest"}, "ties"),
        ({"reduce": "vote", "min_valid": 0.5}, "min_valid"),
        ({"reduce": "vote", "alpha": True}, "alpha"),
    ],
)
def test_what_has_no_meaning_is_refused(options, named, backend):
    with pytest.raises((ValueError, TypeError), match=named):
        resize(noise((6, 6, 2)), (3, 3), **options)
    with pytest.raises(TypeError, match="reduce='max'"):
        resize(noise((6, 6), "c8"), (3, 3), reduce="max")
