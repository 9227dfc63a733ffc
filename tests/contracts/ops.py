"""One small call of every public op, for the rules that hold for them all."""

import functools
import inspect
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pytest

import cuops
from cuops.compat import cv2, jax, mxnet, onnx, scipy, skimage, tf, tflite, torch
from tests.samples import assert_same_bits, noise

HEIGHT, WIDTH = 6, 8


class Op(NamedTuple):
    function: Callable
    arguments: tuple  # those after the arrays
    second: Callable | None = None  # makes a second array from the first
    inner: tuple[int, ...] = (HEIGHT, WIDTH)  # the input's shape between batch and channels
    whole_shape: bool = False  # the first argument is a size that needs the batch and channels
    batched: bool = True  # else it takes one image
    channels_first: bool = False
    attributes: tuple = ()  # pairs of a keyword and its value

    def __call__(self, *arrays, **options):
        arguments = self.arguments
        if self.whole_shape:
            shape = _shape_of(arrays[0])
            arguments = ((*shape[:1], *arguments[0], *shape[-1:]), *arguments[1:])
        result = self.function(*arrays, *arguments, **dict(self.attributes), **options)
        return result[0] if self.has_grid else result

    @property
    def has_grid(self):
        """Whether it also returns a NumPy table of sizes, and so is refused by Dask and Dynamo."""
        return self.function is cuops.preprocess_patches

    @property
    def is_ragged(self):
        return self.function in (cuops.preprocess, cuops.preprocess_patches)

    @property
    def name(self):
        drop_in = self.function.__module__.split(".")[2]
        is_native = getattr(cuops, self.function.__name__, None) is self.function
        return ("" if is_native else f"{drop_in}.") + self.function.__name__

    @property
    def waits(self):
        """Whether it checks indices, for which it waits for the GPU."""
        return "max_unpool" in self.name and self.function is not tflite.max_unpooling

    def takes(self, keyword):
        if keyword == "axes" and self.function is onnx.resize:
            return False  # ONNX's attribute has its own rules
        return keyword in inspect.signature(self.function).parameters

    def inputs(self, before=(2,), after=(3,), dtype="f4"):
        before = before if self.batched else ()
        image = (*after, *self.inner) if self.channels_first else (*self.inner, *after)
        x = noise((*before, *image), dtype)
        return [x, self.second(x)] if self.second else [x]

    def device_inputs(self, **shape):
        return [cuops.to_device(x) for x in self.inputs(**shape)]


def _shape_of(x):
    if isinstance(x, list):
        return (len(x), *_shape_of(x[0]))
    return getattr(x, "shape", ())


def _indices(x):
    return (noise(x.shape, "u1", seed=1) % 4).astype("i4")


def _long_indices(x):
    return _indices(x).astype("i8")


_first = functools.partial(Op, channels_first=True)
_VOLUME, _KERNEL = (2, HEIGHT, WIDTH), (("kernel_shape", (2, 2)),)
_SPANS = (cuops.compute_spans(HEIGHT, 4), cuops.compute_spans(WIDTH, 11))
_VIEW = ((0.75, 1.25), (0.5, -1.0))

OPS = [
    Op(cuops.resize, ((4, 11),)),
    Op(cuops.resize_grad, ((4, 11),)),
    Op(cuops.preprocess, ((4, 11),)),
    Op(cuops.preprocess_patches, ((4, 10), 2), attributes=(("pad_to", 11),)),
    Op(cuops.gather_spans, (_SPANS,)),
    Op(cuops.scale_and_translate, ((4, 11), *_VIEW)),
    Op(cuops.scale_and_translate_grad, ((9, 7), *_VIEW)),
    Op(cuops.upsample_nearest, ((2, 3),)),
    Op(cuops.upsample_nearest_grad, ((3, 2),)),
    Op(cuops.downsample, ((3, 2),)),
    Op(cuops.extract_patches, ((3, 2),)),
    Op(cuops.fold_patches, ((HEIGHT, WIDTH),), inner=(4, 4, 3, 5)),
    Op(cuops.max_pool_with_argmax, ((2, 2),)),
    Op(cuops.max_unpool, ((2, 2),), _indices),
    Op(tf.scale_and_translate, ((4, 11), *_VIEW)),
    Op(tf.scale_and_translate_grad, _VIEW, np.copy),
    Op(tf.extract_patches, ([1, 3, 2, 1], [1, 1, 1, 1], [1, 1, 1, 1], "VALID")),
    Op(tf.resize, ((4, 11),)),
    Op(tf.resize_bilinear, ((4, 11),)),
    Op(tf.resize_bicubic, ((4, 11),)),
    Op(tf.resize_nearest_neighbor, ((4, 11),)),
    Op(tf.resize_area, ((4, 11),)),
    Op(jax.resize, ((4, 11), "linear"), whole_shape=True),
    Op(jax.scale_and_translate, ((4, 11), (1, 2), *_VIEW, "linear"), whole_shape=True),
    Op(tflite.resize_nearest_neighbor, ((4, 11),)),
    Op(tflite.resize_bilinear, ((4, 11),)),
    Op(tflite.max_unpooling, ((2, 2), (2, 2)), _indices),
    Op(scipy.zoom, ((1, 0.7, 1.4, 1),)),
    Op(scipy.shift, ((0, 0.75, -1.5, 0),)),
    Op(skimage.resize, ((4, 11),), whole_shape=True),
    Op(skimage.rescale, ((1, 0.7, 1.4, 1),)),
    Op(cv2.resize, ((11, 4),), batched=False),
    Op(mxnet.upsampling_nearest, (2,)),
    Op(tf.extract_volume_patches, ([1, 2, 3, 2, 1], [1] * 5, "VALID"), inner=_VOLUME),
    Op(tf.max_pool_with_argmax, (2, 2, "VALID")),
    _first(torch.interpolate, ((4, 11), None, "bilinear")),
    _first(torch.unfold, ((3, 2),)),
    _first(torch.fold, ((HEIGHT, WIDTH), (1, 3)), inner=(36,)),
    _first(torch.max_pool1d, (2,), inner=(WIDTH,)),
    _first(torch.max_pool2d, (2,)),
    _first(torch.max_pool3d, (2,), inner=_VOLUME),
    _first(torch.max_unpool1d, (2,), _long_indices, (WIDTH,)),
    _first(torch.max_unpool2d, (2,), _long_indices),
    _first(torch.max_unpool3d, (2,), _long_indices, _VOLUME),
    _first(onnx.resize, (None, (1, 1, 0.75, 1.25))),
    _first(onnx.max_pool, (), attributes=_KERNEL),
    _first(onnx.max_unpool, (), _long_indices, attributes=_KERNEL),
    _first(onnx.col2im, ((HEIGHT, WIDTH), (1, 3)), inner=(36,)),
]

#: Calls that change nothing, where returning the input itself would be tempting.
IDENTITIES = [
    Op(cuops.resize, ((HEIGHT, WIDTH),)),
    Op(cuops.resize_grad, ((HEIGHT, WIDTH),)),
    Op(cuops.preprocess, ((HEIGHT, WIDTH),)),
    Op(cuops.scale_and_translate, ((HEIGHT, WIDTH), 1, 0)),
    Op(cuops.upsample_nearest, (1,)),
    Op(cuops.upsample_nearest_grad, (1,)),
    Op(cuops.extract_patches, (1,)),
    Op(cuops.fold_patches, ((HEIGHT, WIDTH),), inner=(HEIGHT, WIDTH, 1, 1)),
    Op(cuops.max_pool_with_argmax, (1,)),
    Op(cuops.max_unpool, (1,), lambda x: np.zeros(x.shape, "i4")),
    Op(tf.resize, ((HEIGHT, WIDTH),)),
    Op(jax.resize, ((HEIGHT, WIDTH), "linear"), whole_shape=True),
    Op(tflite.resize_bilinear, ((HEIGHT, WIDTH),)),
    Op(scipy.zoom, (1,)),
    Op(scipy.shift, (0,)),
    Op(skimage.rescale, (1,)),
    Op(cv2.resize, ((WIDTH, HEIGHT),), batched=False),
    Op(mxnet.upsampling_nearest, (1,)),
]


def each(ops):
    return pytest.mark.parametrize("op", ops, ids=[op.name for op in ops])


every_op = each(OPS)


def every_op_taking(keyword):
    return each([op for op in OPS if op.takes(keyword)])


def parts(result):
    return result if isinstance(result, tuple) else (result,)


def assert_same_results(actual, expected):
    for got, want in zip(parts(actual), parts(expected), strict=True):
        assert_same_bits(cuops.to_numpy(got), cuops.to_numpy(want))


def assert_close_results(actual, expected):
    """Equal but for the order of float32 sums."""
    for got, want in zip(parts(actual), parts(expected), strict=True):
        got, want = cuops.to_numpy(got), cuops.to_numpy(want)
        np.testing.assert_allclose(got, want, rtol=0, atol=1e-5, strict=True)
