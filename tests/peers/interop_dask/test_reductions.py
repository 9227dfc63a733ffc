"""Votes, extremes, no-data, alpha and `downsample` on Dask arrays, and a pyramid in OME-Zarr."""

import dask
import dask.array as da
import numpy as np
import pytest
import zarr
from ome_zarr.io import parse_url
from ome_zarr.reader import Reader
from ome_zarr.writer import write_multiscale, write_multiscale_labels
from scipy import stats
from skimage.measure import block_reduce

import cuops
from tests.peers.interop_dask.lazy import computed, lazy, random_chunks
from tests.samples import assert_same_bits

SHAPE = (13, 19, 4)


def few_values(shape=SHAPE, dtype="f4"):
    return np.random.default_rng(0).integers(0, 4, shape).astype(dtype)


def chunkings():
    rng = np.random.default_rng(1)
    return [(2, 10, 3), (7, 7, 4), random_chunks(rng, SHAPE), random_chunks(rng, SHAPE)]


def is_regular(y):
    return all(len(set(c[:-1])) <= 1 and 0 < c[-1] <= c[0] for c in y.chunks)


@pytest.mark.usefixtures("_both_graphs")
@pytest.mark.parametrize(
    "options",
    [
        {"reduce": "vote"},
        {"reduce": "vote", "antialias": False, "nodata": 0},
        {"reduce": "vote", "method": ("nearest", "box")},
        {"reduce": "vote", "align_corners": True},
        {"reduce": "max"},
        {"reduce": "min", "nodata": 0, "min_valid": 0.75},
        {"method": "cubic", "nodata": 0},
        {"alpha": True},
    ],
    ids=str,
)
def test_resize_gives_the_eager_result(options, backend):
    x = few_values()
    for chunks, size in zip(chunkings(), [(5, 28), (6, 7), (25, 9), (13, 4)], strict=True):
        y = cuops.resize(lazy(x, chunks), size, **options)
        assert is_regular(y) or isinstance(chunks[0], tuple)
        allowed = 0 if "reduce" in options else 1e-5  # a chunk may take its passes in another order
        eager = cuops.resize(x, size, **options)
        np.testing.assert_allclose(computed(y), eager, rtol=0, atol=allowed, strict=True)


@pytest.mark.parametrize("reduce", ["mean", "vote", "max"])
@pytest.mark.parametrize(("padding", "nodata"), [("valid", None), ("cover", None), ("cover", 1)])
def test_any_chunks_give_regular_ones_and_change_no_bit(reduce, padding, nodata, backend):
    x = few_values() / np.float32(3)
    x[-1, -1] = -0.0  # alone in its block, and with the first chunks alone in its task
    options = {"reduce": reduce, "padding": padding, "nodata": nodata}
    eager = cuops.downsample(x, (4, 3), **options)
    for chunks in [(2, 9, 3), *chunkings()[1:]]:
        y = cuops.downsample(lazy(x, chunks), (4, 3), **options)
        assert is_regular(y)
        assert_same_bits(computed(y), eager)


@pytest.mark.parametrize("reduce", ["mean", "max", "min"])
def test_coarsen_and_block_reduce(reduce, backend):
    x = np.random.default_rng(0).random(SHAPE, np.float32)
    x[x < 0.3] = np.nan
    x[::2, ::3] = 0.5  # NumPy warns of a block with no number
    function, allowed = getattr(np, f"nan{reduce}"), 1e-6 * (reduce == "mean")
    source, options = lazy(x, (4, 6, 4)), {"reduce": reduce, "nodata": np.nan}
    theirs = da.coarsen(function, source, {0: 2, 1: 3}, trim_excess=True).compute(scheduler="sync")
    ours = cuops.downsample(source, (2, 3), **options)
    np.testing.assert_allclose(computed(ours), theirs, rtol=allowed, strict=True)
    theirs = block_reduce(x, (2, 3, 1), function, cval=np.nan)
    ours = cuops.downsample(source, (2, 3), padding="cover", **options)
    np.testing.assert_allclose(computed(ours), theirs, rtol=allowed, strict=True)


def blocks_of(x):
    z, y, w = np.floor_divide(x.shape, 2)
    split = x[: 2 * z, : 2 * y, : 2 * w].reshape(z, 2, y, 2, w, 2)
    return split.transpose(0, 2, 4, 1, 3, 5).reshape(z, y, w, 8)


def test_an_ome_zarr_pyramid_of_an_image_and_its_labels(tmp_path, backend):
    shape, path = (9, 21, 27), str(tmp_path / "scan.ome.zarr")
    image = np.random.default_rng(0).integers(0, 2**16, shape, np.uint16)
    labels = few_values(shape, "u8") + np.uint64(2**63)
    images, labellings = [lazy(image, (9, 11, 15))], [lazy(labels, (9, 11, 15))]
    for _ in range(2):
        images.append(cuops.downsample(images[-1], 2, axes=(0, 1, 2)))
        labellings.append(cuops.downsample(labellings[-1], 2, reduce="vote", axes=(0, 1, 2)))
    places = [
        [{"type": "scale", "scale": [f] * 3}, {"type": "translation", "translation": [shift] * 3}]
        for f, shift in [(1.0, 0.0), (2.0, 0.5), (4.0, 1.5)]
    ]
    with dask.config.set(scheduler="sync"):
        root = zarr.open_group(path, mode="w")
        write_multiscale(images, root, axes="zyx", coordinate_transformations=places)
        write_multiscale_labels(
            labellings, root, "cells", axes="zyx", coordinate_transformations=places
        )
        read_images, read_labels = [node for node in Reader(parse_url(path))() if node.data]
        assert read_images.metadata["coordinateTransformations"] == places
        assert len(read_images.data) == len(read_labels.data) == 3
        for level, labelling in zip(read_images.data, read_labels.data, strict=True):
            np.testing.assert_array_equal(level.compute(), image, strict=True)
            np.testing.assert_array_equal(labelling.compute(), labels, strict=True)
            image = np.rint(blocks_of(image).mean(axis=-1)).astype("u2")
            ranks = blocks_of(labels - np.uint64(2**63))
            labels = stats.mode(ranks, axis=-1).mode.astype("u8") + np.uint64(2**63)
