"""Every op takes Dask arrays, and none computes one."""

import pickle

import dask.array as da
import numpy as np
import pytest

import cuops
from cuops.compat import cv2, onnx, scipy
from tests.contracts.ops import (
    IDENTITIES,
    OPS,
    assert_close_results,
    assert_same_results,
    each,
    every_op,
)
from tests.peers.interop_dask.lazy import computed, lazy
from tests.samples import assert_same_bits, noise

WINDOWED = ("patches", "pool", "fold", "col2im", "preprocess")
COLUMNS = ("torch.fold", "onnx.col2im")  # each of their channels takes three rows
CHUNKED = [op for op in OPS if not op.has_grid]


def by_batch_and_channel(op, x):
    chunks = [-1] * x.ndim
    if op.batched:
        chunks[0] = (1, 0, 1)
    if op.function.__module__.endswith("mxnet") or not op.channels_first:
        chunks[-1] = (2, 1)
    else:
        chunks[1] = 3 if op.name in COLUMNS else 2
    return lazy(x, tuple(chunks))


@each(CHUNKED + IDENTITIES)
def test_chunked_batches_and_channels(op):
    arrays = op.inputs(after=(6,)) if op.name in COLUMNS else op.inputs()
    result = op(*(by_batch_and_channel(op, x) for x in arrays))
    assert_close_results(computed(pickle.loads(pickle.dumps(result))), op(*arrays))


@each(CHUNKED)
def test_chunked_spatial_axes_work_or_say_how_to_rechunk(op):
    arrays = op.inputs()
    chunked = [lazy(x, 4) for x in arrays]
    if any(word in op.name for word in WINDOWED):
        with pytest.raises(ValueError, match=r"batch and channel.*\.rechunk\("):
            op(*chunked)
    else:
        assert_close_results(computed(op(*chunked)), op(*arrays))


def test_the_advice_names_the_axes():
    with pytest.raises(ValueError, match=r"x\.rechunk\(\{2: -1\}\)"):
        cuops.extract_patches(lazy(noise((2, 8, 8, 3)), (1, 8, 4, 1)), 2)
    with pytest.raises(ValueError, match=r"pass values\.rechunk\(\{0: -1\}\)"):
        cuops.max_unpool(lazy(noise((4, 4)), (2, 4)), lazy(np.zeros((4, 4), int), 4), 2)
    with pytest.raises(ValueError, match=r"pass patches\.rechunk\(\{0: -1\}\)"):
        cuops.fold_patches(lazy(noise((4, 2)), 2), (5,))


@pytest.mark.parametrize("index", ["window", "spatial", "sample", "flat"])
def test_indices_count_over_the_whole_array(backend, index):
    x, options = noise((3, 6, 2, 4, 3)), {"index": index, "axes": (1, 3)}
    chunked = lazy(x, ((1, 2), -1, 1, -1, (2, 0, 1)), cuops.to_device)
    values, indices = cuops.max_pool_with_argmax(x, 2, **options)
    pooled = cuops.max_pool_with_argmax(chunked, 2, **options)
    assert_same_results(computed(pooled), (values, indices))
    expected = cuops.max_unpool(values, indices, 2, **options)
    assert_same_bits(computed(cuops.max_unpool(*pooled, 2, **options)), expected)


def test_onnx_indices():
    x, options = noise((2, 3, 4, 6)), {"kernel_shape": (2, 2), "strides": (2, 2)}
    values, indices = onnx.max_pool(x, storage_order=1, **options)
    pooled = onnx.max_pool(lazy(x, (1, 2, -1, -1)), storage_order=1, **options)
    assert_same_results(computed(pooled), (values, indices))
    anywhere = indices[::-1, ::-1]
    unpooled = onnx.max_unpool(pooled[0], lazy(anywhere, 1), **options)
    assert_same_bits(computed(unpooled), onnx.max_unpool(values, anywhere, **options))


def test_an_index_into_another_chunk_is_refused_or_dropped():
    values, indices = cuops.max_pool_with_argmax(noise((2, 4, 4, 1)), 2, index="flat")
    indices[1, 0, 0], indices[1, 1, 1] = indices[0, 0, 0], 2**40
    chunked = [lazy(x, (1, -1, -1, -1)) for x in (values, indices)]
    with pytest.raises(IndexError, match=r"chunk that starts at \(1, 0, 0, 0\)"):
        computed(cuops.max_unpool(*chunked, 2, index="flat"))
    assert_same_bits(
        computed(cuops.max_unpool(*chunked, 2, index="flat", check=False)),
        cuops.max_unpool(values, indices, 2, index="flat", check=False),
    )


@pytest.mark.parametrize(
    "options",
    [
        {"fit": "pad", "pad_value": (1, 2, 3), "mean": (4, 5, 6), "std": (7, 8, 9)},
        {"boxes": [(0, 1, 5, 6), (1, 1, 7, 4), (2, 0, 8, 6)], "box_index": [3, 0, 1]},
        {"flip": [1, 0, 0, 1], "channels_first": True, "like": "opencv"},
        {"boxes": []},
        {"boxes": [(-2, 1, 5, 9)] * 4, "crop_first": True, "pad_value": (1, 2, 3)},
        {"resized": (12, 9), "box_index": [3, 3, 0]},
    ],
)
def test_preprocess(backend, options):
    x = noise((4, 6, 8, 3))
    expected = cuops.preprocess(x, (9, 7), **options)
    batch = lazy(x, ((2, 0, 2), -1, -1, 2), cuops.to_device)
    listed = [lazy(image, (-1, -1, 2), cuops.to_device) for image in x]
    for images in batch, listed:
        assert_close_results(computed(cuops.preprocess(images, (9, 7), **options)), expected)


def test_preprocess_picks_channels_across_chunks(backend):
    """On host chunks, since Dask joins CuPy's with a kernel that the emulator lacks."""
    x, options = noise((4, 6, 8, 3)), {"size": (9, 7), "channel_order": (2, 0), "mean": (4, 5)}
    for images in lazy(x, (3, -1, -1, 2)), [lazy(image, (-1, -1, 2)) for image in x]:
        actual = computed(cuops.preprocess(images, **options))
        assert_close_results(actual, cuops.preprocess(x, **options))


def test_packed_patches_are_refused():
    with pytest.raises(TypeError, match="must not be Dask arrays in preprocess_patches"):
        cuops.preprocess_patches(lazy(noise((2, 6, 8, 3)), -1), (4, 4), 2)


def test_preprocess_clips_to_the_range_of_all_channels():
    x = noise((2, 6, 8, 3)) * np.float32([1, 0.5, 0.1])
    options = {"size": (19, 17), "like": "scikit-image", "method": "cubic"}
    actual = computed(cuops.preprocess(lazy(x, (1, -1, -1, 1)), **options))
    assert_close_results(actual, cuops.preprocess(x, **options))


@every_op
def test_unknown_chunk_sizes_are_refused(op):
    arrays = [lazy(x, -1) for x in op.inputs()]
    with pytest.raises(ValueError, match="compute_chunk_sizes"):
        op(*(x[da.ones(len(x), dtype=bool)] for x in arrays))


@each([op for op in CHUNKED if op.takes("out")])
def test_out_is_refused(op):
    arrays = [lazy(x, -1) for x in op.inputs()]
    with pytest.raises(TypeError, match="out must be None"):
        op(*arrays, out=op(*arrays))


def test_the_drop_ins_outputs_are_refused():
    x = lazy(noise((4, 4)), 2)
    with pytest.raises(TypeError, match="Dask"):
        cv2.resize(x, (4, 4), x + 1)
    with pytest.raises(TypeError, match="Dask"):
        scipy.zoom(x, 1, x + 1)


def test_chunks_of_another_kind_are_refused():
    x = lazy(noise((4, 4)), 2)
    with pytest.raises(TypeError, match="NumPy or CuPy chunks"):
        cuops.resize(da.ma.masked_less(x, 0.5), (2, 2))
    with pytest.raises(TypeError, match="same kind"):
        cuops.max_unpool(x, np.zeros((4, 4), int), 2)


@pytest.mark.parametrize("change", [np.float64, lambda chunk: chunk[1:], np.ma.masked_invalid])
@pytest.mark.usefixtures("_both_graphs")
def test_a_chunk_that_is_not_as_declared_is_refused(change):
    x = lazy(noise((16, 16)), 8)
    with pytest.raises((TypeError, ValueError), match="a chunk must"):
        computed(cuops.resize(x.map_blocks(change, meta=x._meta), (8, 8)))
