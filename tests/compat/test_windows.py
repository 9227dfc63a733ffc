"""The drop-ins on windows, without their originals: layouts, edges and refusals."""

from functools import partial

import numpy as np
import pytest

import cuops
from cuops.compat import onnx, tf, torch
from tests.samples import assert_same_bits, noise

IMAGE = noise((1, 2, 4, 4))
ZEROS = np.zeros(IMAGE.shape, "i8")


@pytest.mark.parametrize("seed", range(4))
def test_fold_is_the_adjoint_of_unfold(backend, seed):
    kernel, dilation, padding, stride = np.random.default_rng(seed).integers(1, 4, (4, 2))
    x = noise((2, 3, 9, 8), "i1", seed).astype("f4")
    columns = torch.unfold(x, kernel, dilation, padding, stride)
    y = noise(columns.shape[::-1], "i1", seed).astype("f4")
    image = torch.fold(cuops.to_device(y).T, (9, 8), kernel, dilation, padding, stride)
    assert np.vdot(columns, y.T.astype("f8")) == np.vdot(x, cuops.to_numpy(image).astype("f8"))


def test_unfold_and_fold_are_one_launch_each(emulator):
    columns = torch.unfold(cuops.to_device(IMAGE), 3, padding=1)
    torch.fold(columns, 4, 3, padding=1)
    assert len(emulator.launches) == 2


def test_an_empty_batch(backend):
    columns = torch.unfold(IMAGE[:0], 2)
    assert columns.shape == (0, 8, 9)
    assert torch.fold(columns, 4, 2).shape == (0, 2, 4, 4)
    assert torch.max_pool2d(IMAGE[:0], 2).shape == (0, 2, 2, 2)


@pytest.mark.parametrize("stride", [None, [], 2, [2], (2, 2)])
def test_torch_spellings_of_a_stride(stride):
    expected = IMAGE.reshape(1, 2, 2, 2, 2, 2).max((3, 5))
    assert_same_bits(torch.max_pool2d(IMAGE, [2], stride), expected)


def test_a_window_of_more_than_256_taps():
    assert torch.max_pool1d([list(range(300))], 300).tolist() == [[299]]


def test_ceil_mode_drops_a_window_that_starts_in_the_padding(backend):
    x = np.array([[1, 2, 3]], "f4")
    assert torch.max_pool1d(x, 2, ceil_mode=True).tolist() == [[2, 3]]
    assert torch.max_pool1d(x, 2, padding=1, ceil_mode=True).tolist() == [[1, 3]]


def test_storage_order_does_not_change_who_wins_a_tie(backend):
    x = np.array([[[[0, 7, 0], [7, 0, 0]]] * 2], "f4")
    _, indices = onnx.max_pool(x, kernel_shape=[2, 3], storage_order=1)
    assert indices.ravel().tolist() == [2, 8]


def test_same_padding_counts_the_dilation(backend):
    options = {"kernel_shape": [2], "dilations": [3]}
    x = np.array([[[1, 2, 3, 4, 5]]], "f4")
    assert onnx.max_pool(x, auto_pad="SAME_UPPER", **options)[0].tolist() == [[[3, 4, 5, 3, 4]]]
    assert onnx.max_pool(x, auto_pad=b"SAME_LOWER", **options)[0].tolist() == [[[2, 3, 4, 5, 3]]]


def test_tensorflows_pair_is_named(backend):
    pair = tf.max_pool_with_argmax(IMAGE, [1], 1, "SAME", output_dtype=np.int32)
    assert_same_bits(pair.output, IMAGE)
    assert_same_bits(pair.argmax, np.arange(32, dtype="i4").reshape(IMAGE.shape))


pool = partial(onnx.max_pool, IMAGE, kernel_shape=[2, 2])
argmax = partial(tf.max_pool_with_argmax, IMAGE, strides=1, padding="SAME")
WRONG_VALUES = {
    r"input must have shape \(N, C, L\)": partial(torch.max_pool1d, IMAGE, 2),
    "kernel_size must fit": partial(torch.unfold, IMAGE, 5),
    "kernel_size must have one value for each": partial(torch.max_pool2d, IMAGE, (1, 1, 1)),
    "padding must leave an element of input": partial(torch.max_pool2d, IMAGE, 2, padding=2),
    "multiple of the 4 elements of kernel_size": partial(torch.fold, noise((5, 9)), 4, 2),
    r"grid of \(3, 3\) windows": partial(torch.fold, noise((4, 8)), 4, 2),
    "output_size must differ": partial(torch.max_unpool2d, IMAGE, ZEROS, 2, output_size=(8, 10)),
    "stride and padding give": partial(torch.max_unpool2d, IMAGE, ZEROS, 2, padding=5),
    "indices must have the shape": partial(torch.max_unpool2d, IMAGE, ZEROS[0], 2),
    "pads needs auto_pad='NOTSET'": partial(pool, auto_pad="VALID", pads=[1] * 4),
    "pads must have 2 befores": partial(pool, pads=[1, 1]),
    "auto_pad must be one of": partial(pool, auto_pad="SAME"),
    "auto_pad must be one of 'notset'": partial(pool, auto_pad=b"\xff"),
    "output_shape must have the 4": partial(onnx.max_unpool, IMAGE, ZEROS, [8, 8], kernel_shape=2),
    "1, 2 or 3 spatial axes": partial(onnx.col2im, noise((1, 1, 1)), [1] * 4, [1] * 4),
    "data_format must be 'NHWC'": partial(argmax, 2, data_format="NCHW"),
    r"ksize must be \[1, rows": partial(argmax, [2, 2, 2, 1]),
    r"ksizes must be \[1, planes": partial(tf.extract_volume_patches, IMAGE[None], 1, 1, "SAME"),
}
WRONG_TYPES = {
    "dtype int64, got int32": partial(torch.max_unpool2d, IMAGE, ZEROS.astype("i4"), 2),
    "complex64 has no order": partial(torch.max_pool2d, IMAGE.astype("c8"), 2),
    "input is bool": partial(torch.fold, noise((4, 9), bool), 4, 2),
    "storage_order must be": partial(pool, storage_order=2),
    "output_dtype must be int32 or int64": partial(argmax, 2, output_dtype="u1"),
}


@pytest.mark.parametrize("message", [*WRONG_VALUES, *WRONG_TYPES])
def test_bad_arguments_are_refused(message):
    with pytest.raises(ValueError if message in WRONG_VALUES else TypeError, match=message):
        (WRONG_VALUES | WRONG_TYPES)[message]()
