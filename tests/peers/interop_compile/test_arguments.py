"""What each kind of argument does under `torch.compile`."""

import enum

import numpy as np
import pytest
import torch

import cuops
from cuops.compat import cv2, jax, onnx, scipy, tf
from cuops.compat import torch as functional
from tests.peers.interop_compile.compiling import Compiled, tensor
from tests.samples import assert_same_bits

SIZES = [(9 + 5 * n, 64 - 3 * n) for n in range(12)]
Method = enum.Enum("Method", ["CUBIC_PYTORCH"])


def tiled(x):
    window = {"stride": 3, "padding": "cover"}
    patches = cuops.extract_patches(x, 4, pad_mode="reflect", **window)
    return cuops.fold_patches(patches * 2, x.shape[1:3], reduce="mean", weights="hann", **window)


def unpooled(x):
    pooled = cuops.max_pool_with_argmax(x, 3, stride=2, padding="same", index="flat")
    return cuops.max_unpool(*pooled, 3, stride=2, padding="same", index="flat", size=x.shape[1:3])


def rounded_up(x):
    return functional.max_pool2d(x.permute(0, 3, 1, 2), 3, 2, 1, ceil_mode=True)


@pytest.mark.parametrize(
    ("function", "most"),
    [
        (lambda x: cuops.resize(x, scale=1 / 3), 2),
        (lambda x: cuops.resize(x, (x.shape[1] // 2, x.shape[2] + 1), like="opencv"), 2),
        (lambda x: functional.interpolate(x.permute(0, 3, 1, 2), scale_factor=0.7), 2),
        (tiled, 3),  # only some sizes read any padding
        (unpooled, 2),
        (rounded_up, 2),
    ],
    ids=["scale", "size", "scale_factor", "tiled", "unpooled", "ceil_mode"],
)
def test_sizes_that_follow_the_input_become_dynamic(function, most):
    compiled = Compiled(function)
    for size in SIZES:
        compiled(tensor(2, *size, 3))
    assert compiled.compilations <= most


def test_sizes_that_float32_decides_are_right_for_each_shape():
    compiled = Compiled(
        lambda x: (
            onnx.resize(x, scales=[1, 0.7, 1, 1], mode=b"linear"),
            tf.resize(x, (7, 7), preserve_aspect_ratio=True),
        )
    )
    assert [compiled(tensor(1, n, 9, 1))[0].shape[1] for n in (10, 11, 20)] == [7, 7, 14]


def test_a_constant_that_changes_is_never_taken_from_an_earlier_graph():
    compiled, x = Compiled(cuops.extract_patches), tensor(4, 5)
    for value in (0.5, 0.25, 1, float("nan"), float("-inf")):
        compiled(x, 2, padding=1, pad_value=value)
    compiled = Compiled(cuops.resize)
    for dtype in (torch.float16, torch.float64, np.float16, np.float64, np.dtype("c8"), "bfloat16"):
        compiled(x, (3, 3), dtype=dtype)
    compiled = Compiled(scipy.zoom)
    for mode, cval in [("wrap", 0j), ("grid-constant", 1j), ("grid-constant", 2j)]:
        compiled(tensor(4, 5, dtype="c8"), 2, mode=mode, cval=cval)


def test_an_enum_names_a_method():
    Compiled(lambda x: jax.resize(x, (3, 7), Method.CUBIC_PYTORCH))(tensor(4, 5))


@pytest.mark.parametrize("dtype", [torch.bool, torch.uint8, torch.bfloat16, torch.complex128])
def test_dtypes(dtype):
    x = (tensor(2, 3, 4, 5).detach() * 9).to(dtype)
    x.requires_grad_(dtype.is_floating_point or dtype.is_complex)
    Compiled(functional.interpolate)(x, (7, 3))


def test_a_channels_last_input_keeps_its_layout():
    x = tensor(2, 6, 8, 3).permute(0, 3, 1, 2)
    result = Compiled(lambda x: functional.interpolate(x, (5, 9), mode="bicubic"))(x)
    assert result.is_contiguous(memory_format=torch.channels_last)


def test_indices_may_come_first_and_be_floats():
    x, indices = tensor(1, 3, 4, 2), tensor(1, 3, 4, 2, seed=1)
    unpool = cuops.compat.tflite.max_unpooling
    Compiled(lambda x, i: unpool(indices=i * 4, x=x, kernel=2, strides=2))(x, indices)


def test_new_spans_of_the_same_size_need_no_new_graph():
    compiled = Compiled(cuops.gather_spans)
    for shift in (0.0, 0.25, -1.0):
        compiled(tensor(9), cuops.compute_spans(9, 6, 1.0, shift + 0.1))
    assert compiled.compilations == 1


def test_closed_over_spans_are_planned_once(monkeypatch):
    spans, plans = cuops.compute_spans(9, 4, method="cubic"), []
    compiled = Compiled(lambda x: cuops.gather_spans(x, spans))
    compiled(tensor(9))
    monkeypatch.setattr("cuops.resample.plan.spans_plan", lambda *plan: plans.append(plan))
    compiled(tensor(9, seed=1))
    assert not plans


@pytest.mark.parametrize("table", [np.array, torch.tensor])
def test_arrays_of_numbers_change_without_a_new_graph(table):
    def view(x, scale, shift, weights):
        moved = cuops.scale_and_translate(x, (6, 6), scale, shift)
        return cuops.fold_patches(cuops.extract_patches(moved, 2), (6, 6), weights=weights)

    compiled = Compiled(view)
    for n in (1.0, 2.0, 3.0):
        compiled(tensor(8, 5), table([n / 3, 1.5]), table(-n), table([[n, 1], [2, 3]]))
    assert compiled.compilations == 1


def test_a_scale_and_a_translation_have_their_gradients_without_a_new_graph():
    def view(x, zoom, shift):
        y = cuops.scale_and_translate(x, (6, 5), zoom, shift, pad_mode="constant", pad_value=2)
        return cuops.scale_and_translate_grad(y, (4, 4), 0.8, (0.5, zoom))

    compiled = Compiled(view)
    for n in (1.0, 2.0):
        zoom = torch.tensor(0.7 * n, requires_grad=True)
        compiled(tensor(8, 5), zoom, tensor(2, dtype="f8", seed=int(n)))
    assert compiled.compilations == 1


def test_only_the_translation_needs_a_gradient():
    def view(x, shift):
        return jax.scale_and_translate(x, (4, 6), (0, 1), [1, 2], shift, "cubic")

    Compiled(view)(tensor(5, 3, dtype="u1"), tensor(2))


def test_a_compiled_motion_refuses_a_second_derivative():
    view = torch.compile(cuops.scale_and_translate, backend="eager", fullgraph=True)
    x, shift = tensor(4, 4), tensor(2)
    for y in torch.autograd.grad(view(x, 4, 1, shift).sum(), (x, shift), create_graph=True):
        with pytest.raises(TypeError, match="no second derivative"):
            y.sum().backward(retain_graph=True)


def test_preprocess_takes_new_sizes_and_boxes_without_a_new_graph():
    def crops(images, boxes, index, flip):
        chosen = {"boxes": boxes, "box_index": index, "flip": flip}
        return cuops.preprocess(images, (5, 4), **chosen, std=[1, 2, 0.5], channels_first=True)

    compiled, rng = Compiled(crops, dynamic=True), np.random.default_rng(0)
    for n, (height, width) in enumerate(SIZES):
        images = [tensor(height, width, 3), tensor(width + 1, height + 2, 3)]
        boxes = torch.from_numpy(rng.random((n + 6, 4)) * 4 + [0, 0, 4, 4])
        compiled(images, boxes, torch.arange(n + 6) % 2, boxes[:, 0] > 2)
    assert compiled.compilations == 1


def test_preprocess_cuts_crops_and_tiles_and_picks_channels():
    def prepare(x, boxes, index):
        crops = cuops.preprocess(x, (3, 5), boxes=boxes, crop_first=True, channel_order=(2, 0))
        return crops, cuops.preprocess(x, (3, 5), resized=(6, 5), corner=(-3, 0), box_index=index)

    boxes, index = torch.tensor([[-2, 0, 4, 4], [1, 1, 8, 9]]), torch.tensor([1, 0, 1])
    crops, tiles = Compiled(prepare)(tensor(2, 6, 8, 3), boxes, index)
    assert (crops.shape, tiles.shape) == ((2, 3, 5, 2), (3, 3, 5, 3))


def test_packed_patches_break_the_graph():
    def prepare(x):
        return cuops.preprocess_patches([x + 1, x[0]], (4, 6), 2, frames=2)[0] * 2

    assert Compiled(prepare, fullgraph=False)(tensor(3, 6, 8, 3)).shape == (18, 24)


def test_preprocess_of_bytes_with_boxes_in_a_list():
    boxes = [[0, 0, 4.5, 4], [1, 1, 8, 6]]
    prepare = Compiled(lambda x: cuops.preprocess(x, (3, 5), boxes=boxes, fit="pad", rescale=0.5))
    assert prepare(tensor(2, 6, 8, 3, dtype="u1")).shape == (2, 3, 5, 3)


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda x: cuops.resize(x, (4, 4), method="best"), "method must be one of .*nearest"),
        (lambda x: cuops.resize(x, (0, 4)), "size must be at least 1"),
        (lambda x: cuops.preprocess_patches(x, (4, 4), 2), "its grid is a NumPy array"),
        (lambda x: cuops.resize(x, (4, 4), dtype=torch.float8_e5m2), "dtype must be one of"),
        (lambda x: cuops.resize(x, (4, 4), sharp=True), "unexpected keyword argument .*sharp"),
        (lambda x: functional.max_pool2d(x, 9), "kernel_size must fit"),
        (lambda x: cuops.resize(x, (4, 4), method={}), "method must be made of numbers and"),
        (lambda x: cuops.resize(x, torch.tensor([4, 4])), "size must be made of Python numbers"),
        (lambda x: cuops.preprocess(x, (4, 4), mean=x.sum()), "mean must not require a grad"),
        (lambda x: cuops.resize(x, (4, 4), out=x.new_empty(4, 4, 3)), "out must be None"),
        (lambda x: cuops.gather_spans(x, cuops.compute_spans(5, 2)), "call it outside"),
    ],
)
def test_a_call_that_cannot_be_compiled_says_why(function, message):
    with pytest.raises(RuntimeError, match=message):
        torch.compile(function, backend="aot_eager", fullgraph=True)(tensor(5, 6, 3))


def test_bad_values_raise_our_own_errors_when_the_graph_runs():
    unpool = torch.compile(functional.max_unpool1d, backend="aot_eager", fullgraph=True)
    with pytest.raises(IndexError, match="indices must be at least 0 and under 4"):
        unpool(tensor(1, 2), torch.tensor([[0, 4]]), 2)
    crop = torch.compile(cuops.preprocess, backend="aot_eager", fullgraph=True)
    with pytest.raises(ValueError, match=r"boxes\[0\] must lie inside images\[0\]"):
        crop(tensor(1, 4, 4, 3), (2, 2), boxes=torch.tensor([[0, 0, 5, 4]]))


def test_without_fullgraph_such_calls_run_eagerly():
    def function(x, size, out):
        y = cuops.gather_spans(x + 1, cuops.compute_spans(5, 7), axes=0)
        cv2.resize(y.detach(), (3, 4), dst=out)
        return cuops.resize(y, size), out + 1

    Compiled(function, fullgraph=False)(tensor(5, 6), torch.tensor([2, 9]), torch.zeros(4, 3))


def test_a_numpy_array_is_not_computed_by_torchs_numpy():
    x = np.arange(30, dtype="u1").reshape(5, 6)
    compiled = Compiled(lambda x: cuops.resize(x, (3, 9), like="pillow"), fullgraph=False)
    assert_same_bits(compiled.compiled(x), compiled.function(x))
    assert compiled.compilations == 0
