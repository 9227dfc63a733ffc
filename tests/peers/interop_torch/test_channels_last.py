"""A channels-last tensor is read where it lies, and gives a channels-last result."""

import functools

import pytest
import torch
import torch.nn.functional as F

import cuops
from cuops.compat import torch as ours
from tests.contracts.ops import OPS, each, parts
from tests.peers.interop_torch.calls import assert_same, distinct, tensor, tensors
from tests.samples import noise


def channels_last(x):
    return x.movedim(1, -1).contiguous().movedim(-1, 1)


def _unpooled(functional, x):
    return functional.max_unpool2d(*functional.max_pool2d(x, 2, return_indices=True), 2)


CALLS = {
    "nearest": (4, lambda f, x: f.interpolate(x, scale_factor=2)),
    "bicubic": (4, lambda f, x: f.interpolate(x, (5, 9), mode="bicubic", antialias=True)),
    "trilinear": (5, lambda f, x: f.interpolate(x, (3, 5, 9), mode="trilinear")),
    "max_pool2d": (4, lambda f, x: f.max_pool2d(x, 3, 2, 1, return_indices=True)),
    "max_pool3d": (5, lambda f, x: f.max_pool3d(x, 2)),
    "max_unpool2d": (4, _unpooled),
    "unfold": (4, lambda f, x: f.unfold(x, 2)),
}


@pytest.mark.parametrize("name", CALLS)
@pytest.mark.parametrize("cropped", [False, True])
def test_values_strides_and_gradients_are_torchs(name, cropped, backend):
    rank, call = CALLS[name]
    x = channels_last(distinct((2, 3, *(4, 6, 8)[2 - rank :])))
    x = (x[..., 1:7] if cropped else x).requires_grad_()
    results, expected = parts(call(ours, x)), parts(call(F, x))
    torch.testing.assert_close(results, expected, check_stride=True)
    cotangent = torch.empty_like(expected[0]).copy_(distinct(expected[0].shape))
    got, want = (torch.autograd.grad(y[0], x, cotangent)[0] for y in (results, expected))
    torch.testing.assert_close(got, want)
    assert name == "unfold" or got.stride(1) == 1


@each([op for op in OPS if op.name != "cv2.resize"])
def test_every_op_gives_the_values_of_a_contiguous_copy(op):
    arguments = tensors(op)
    torch.testing.assert_close(op(*map(channels_last, arguments)), op(*arguments))


@pytest.mark.parametrize("index", ["window", "spatial", "sample", "flat"])
def test_indices_count_the_axes_in_their_logical_order(index, backend):
    x, options = distinct((2, 3, 6, 8), torch.float32), {"index": index, "axes": (2, 3)}
    pooled = cuops.max_pool_with_argmax(channels_last(x), 2, **options)
    expected = cuops.max_pool_with_argmax(x, 2, **options)
    assert_same(pooled, expected)
    assert_same(cuops.max_unpool(*pooled, 2, **options), cuops.max_unpool(*expected, 2, **options))


def test_a_bad_index_is_reported_at_its_logical_position(backend):
    indices = torch.zeros(2, 3, 4, 5, dtype=torch.int32)
    indices[1, 2, 3, 4] = 9
    with pytest.raises(IndexError, match=r"\(2, 3, 8, 10\), got 9 at position \(1, 2, 3, 4\)"):
        cuops.max_unpool(channels_last(torch.ones(2, 3, 4, 5)), indices, 2, axes=(2, 3))


LIKES = ["pillow", "opencv", "torch", "tensorflow", "tflite", "jax", "scipy", "scikit-image"]


@pytest.mark.parametrize("like", [None, *LIKES])
def test_bytes_do_not_depend_on_the_layout(like):
    x = tensor(noise((2, 3, 60, 72), "u1"))
    for size in [(24, 27), (36, 120), (100, 45), (90, 108)]:
        call = functools.partial(cuops.resize, size=size, like=like, method="linear", axes=(2, 3))
        assert_same(call(channels_last(x)), call(x))


def test_each_channel_is_clipped_to_its_own_range():
    x = distinct((2, 3, 6, 8)).round() / torch.tensor([1, 10, 100]).reshape(3, 1, 1)
    options = {"like": "scikit-image", "method": "cubic", "axes": (2, 3)}
    expected = cuops.resize(x, (15, 19), **options)
    torch.testing.assert_close(cuops.resize(channels_last(x), (15, 19), **options), expected)
