"""Votes against nnU-Net and SimpleITK. Where they differ, exact arithmetic shows a tie."""

import numpy as np
import pytest
import SimpleITK as sitk
from nnunetv2.preprocessing.resampling.default_resampling import resample_data_or_seg_to_shape

import cuops

SHAPE = (11, 14, 13)
SIZES = [(7, 9, 10), (17, 19, 16), (22, 7, 13), (5, 28, 6)]
VOTE = {"reduce": "vote", "antialias": False}


def labels_of(kind):
    if kind == "noise":
        return np.random.default_rng(0).integers(-1, 14, SHAPE, np.int16)  # nnU-Net has a label -1
    z, y, x = np.indices(SHAPE)
    return (np.sqrt((z - 4) ** 2 + (y - 6) ** 2 + (x - 7) ** 2) // 2 + 7 * (x > 8)).astype("i2")


def shares(n, m, is_nearest):
    """The weights as ``[output, input]``, in whole units of 1 / 2m."""
    centres = (2 * np.arange(m)[:, None] + 1) * n
    if is_nearest:
        return 2 * m * (np.arange(n) == centres // (2 * m))
    return np.maximum(2 * m - abs(centres.clip(m, (2 * n - 1) * m) - (2 * np.arange(n) + 1) * m), 0)


def assert_equal_but_for_ties(ours, theirs, labels, coarse=None):
    assert (ours.shape, ours.dtype) == (theirs.shape, theirs.dtype)
    tables = [shares(n, ours.shape[a], a == coarse) for a, n in enumerate(labels.shape)]
    every = np.unique(labels)
    masks = (labels == every[:, None, None, None]).astype(int)
    votes = np.einsum("lzyx,az,by,cx->labc", masks, *tables, optimize=True)
    for result in (ours, theirs):
        won = np.take_along_axis(votes, np.searchsorted(every, result)[None], 0)[0]
        np.testing.assert_array_equal(won, votes.max(axis=0))


def nnunet(labels, size, spacing=(1, 1, 1)):
    options = {"is_seg": True, "order": 1, "order_z": 0, "force_separate_z": None}  # its plans'
    return resample_data_or_seg_to_shape(labels[None], size, spacing, (1, 1, 1), **options)[0]


def label_linear(labels, size):
    steps = np.divide(labels.shape, size)[::-1]
    image, grid = sitk.GetImageFromArray(labels), (steps / 2 - 0.5, steps)
    result = sitk.Resample(image, size[::-1], sitk.Transform(), sitk.sitkLabelLinear, *grid)
    return sitk.GetArrayFromImage(result)


@pytest.mark.parametrize("kind", ["shells", "noise"])
@pytest.mark.parametrize("size", SIZES)
@pytest.mark.parametrize("coarse", [None, 0, 2])
def test_nnunet(kind, size, coarse, backend):
    labels, axes = labels_of(kind), range(3)
    theirs = nnunet(labels, size, [5 if axis == coarse else 1 for axis in axes])
    method = ["nearest" if axis == coarse else "linear" for axis in axes]
    ours = cuops.resize(labels, size, method=method, **VOTE)
    assert_equal_but_for_ties(ours, theirs, labels, coarse)


@pytest.mark.parametrize("kind", ["shells", "noise"])
@pytest.mark.parametrize("ties", ["nearest", "lowest"])
def test_ties_fall_as_theirs_where_their_sums_are_exact(kind, ties, backend):
    labels, size = labels_of(kind)[:10, :, :12], (5, 7, 24)
    theirs = (nnunet if ties == "nearest" else label_linear)(labels, size)
    np.testing.assert_array_equal(cuops.resize(labels, size, ties=ties, **VOTE), theirs)


@pytest.mark.parametrize("kind", ["shells", "noise"])
@pytest.mark.parametrize("size", SIZES)
def test_simpleitk(kind, size, backend):
    labels = labels_of(kind)
    ours = cuops.resize(labels, size, ties="lowest", **VOTE)
    assert_equal_but_for_ties(ours, label_linear(labels, size), labels)


@pytest.mark.parametrize(("dtype", "first"), [("u8", 2**64 - 16), ("i8", -(2**63))])
def test_ids_that_no_float_tells_apart(dtype, first, backend):
    """nnU-Net takes labels through float64, so it gets their ranks."""
    ranks, size = labels_of("noise") + 1, SIZES[0]
    ids = np.array([first + rank for rank in range(15)], dtype)
    ours = cuops.resize(ids[ranks], size, **VOTE)
    assert_equal_but_for_ties(ours, ids[nnunet(ranks, size)], ids[ranks])
