"""One small call of every op, to compare a backend with the NumPy backend."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

import cuops
from cuops.compat import cv2, jax, mxnet, onnx, scipy, skimage, tf, tflite, torch

#: Float32 sums of values under 1 agree this well, whatever their order.
ROUNDING = 1e-5


class Check(NamedTuple):
    function: Callable[..., Any]
    arguments: Callable[[NDArray[Any]], tuple[Any, ...]]  # from a (2, 36, 44, 3) float32 batch
    tolerance: float = 0
    keywords: tuple[tuple[str, Any], ...] = ()

    @property
    def name(self) -> str:
        _, area, library, *_ = self.function.__module__.split(".")
        return (f"compat.{library}." if area == "compat" else "") + self.function.__name__


def _bytes(x: NDArray[Any]) -> NDArray[np.uint8]:
    return np.asarray(x * 256, np.uint8)


def _window_indices(x: NDArray[Any]) -> NDArray[np.int32]:
    return np.asarray(x[::-1] * 4, np.int32)


def _free_indices(x: NDArray[Any]) -> NDArray[np.int64]:
    return np.asarray(x[::-1] * 6, np.int64)


def _spans(x: NDArray[Any]) -> list[cuops.Spans]:
    return [cuops.compute_spans(size, 25, method="lanczos3") for size in x.shape[1:3]]


_SCALE, _SHIFT = (0.7, 1.3), (1.5, -2.25)
_KERNEL = (("kernel_shape", (2, 2)),)
_SLIDE = ([1, 3, 2, 1], [1, 2, 1, 1], [1, 1, 2, 1], "SAME")

CHECKS = (
    Check(cuops.resize, lambda x: (x, (17, 59)), ROUNDING),
    Check(cuops.resize_grad, lambda x: (x, (50, 31)), ROUNDING),
    Check(cuops.preprocess, lambda x: ([x[0], x[1, 5:, :30]], (17, 59)), ROUNDING),
    Check(cuops.gather_spans, lambda x: (x, _spans(x)), ROUNDING),
    Check(cuops.scale_and_translate, lambda x: (x, (23, 51), _SCALE, _SHIFT), ROUNDING),
    Check(cuops.scale_and_translate_grad, lambda x: (x, (50, 31), _SCALE, _SHIFT), ROUNDING),
    Check(cuops.upsample_nearest, lambda x: (_bytes(x), (2, 3))),
    Check(cuops.upsample_nearest_grad, lambda x: (x, 2), ROUNDING),
    Check(cuops.extract_patches, lambda x: (x, 3)),
    Check(cuops.fold_patches, lambda x: (x.reshape(2, 12, 22, 3, 2, 3), (14, 23)), ROUNDING),
    Check(cuops.max_pool_with_argmax, lambda x: (x, 2)),
    Check(cuops.max_unpool, lambda x: (x, _window_indices(x), 2)),
    Check(tf.scale_and_translate, lambda x: (x, (23, 51), _SCALE, _SHIFT), ROUNDING),
    Check(tf.scale_and_translate_grad, lambda x: (x, x, _SCALE, _SHIFT), ROUNDING),
    Check(tf.extract_patches, lambda x: (x, *_SLIDE)),
    Check(tf.resize, lambda x: (x, (23, 51), "lanczos3"), ROUNDING),
    Check(tf.resize_bilinear, lambda x: (x, (23, 51)), ROUNDING),
    Check(tf.resize_bicubic, lambda x: (x, (23, 51)), ROUNDING),
    Check(tf.resize_nearest_neighbor, lambda x: (x, (23, 51))),
    Check(tf.resize_area, lambda x: (x, (23, 51)), ROUNDING),
    Check(jax.resize, lambda x: (x, (2, 23, 51, 3), "cubic"), ROUNDING),
    Check(jax.scale_and_translate, lambda x: (x, x.shape, [1], [0.7], [1.5], "area"), ROUNDING),
    Check(tflite.resize_nearest_neighbor, lambda x: (_bytes(x), (23, 51))),
    Check(tflite.resize_bilinear, lambda x: (_bytes(x), (23, 51))),
    Check(tflite.max_unpooling, lambda x: (x, _window_indices(x), (2, 2), (2, 2))),
    Check(scipy.zoom, lambda x: (x, (1, 0.7, 1.3, 1)), ROUNDING),
    Check(skimage.resize, lambda x: (x, (2, 17, 59), 3), ROUNDING),
    Check(skimage.rescale, lambda x: (x, (1, 0.7, 1.3, 1)), ROUNDING),
    Check(cv2.resize, lambda x: (_bytes(x[0]), (51, 23))),
    Check(mxnet.upsampling_nearest, lambda x: (x, 2)),
    Check(tf.extract_volume_patches, lambda x: (x[None], [1, 2, 3, 2, 1], [1] * 5, "SAME")),
    Check(tf.max_pool_with_argmax, lambda x: (x, 3, 2, "SAME")),
    Check(torch.interpolate, lambda x: (_bytes(x), (23, 7), None, "bicubic")),
    Check(torch.unfold, lambda x: (x, 2)),
    Check(torch.fold, lambda x: (x[..., 0], (5, 12), 2), ROUNDING),
    Check(torch.max_pool1d, lambda x: (x[0], 2)),
    Check(torch.max_pool2d, lambda x: (x, 2)),
    Check(torch.max_pool3d, lambda x: (x, 2)),
    Check(torch.max_unpool1d, lambda x: (x[0], _free_indices(x[0]), 2)),
    Check(torch.max_unpool2d, lambda x: (x, _free_indices(x), 2)),
    Check(torch.max_unpool3d, lambda x: (x, _free_indices(x), 2)),
    Check(onnx.resize, lambda x: (x, None, (1, *_SCALE, 1))),
    Check(onnx.max_pool, lambda x: (x,), keywords=_KERNEL),
    Check(onnx.max_unpool, lambda x: (x, _free_indices(x)), keywords=_KERNEL),
    Check(onnx.col2im, lambda x: (x[..., 0], (5, 12), (2, 2)), ROUNDING),
)


def fault(check: Check, backend: str) -> str | None:
    """How the op goes wrong on `backend`, or None if it agrees with NumPy's."""
    expected = _results(check, "numpy")
    try:
        actual = _results(check, backend)
    except Exception as error:  # a report on all the other ops is worth more than a traceback
        return f"{type(error).__name__}: {error}"
    for got, want in zip(actual, expected, strict=True):
        wrong = ~(np.abs(got.astype(np.float64) - want) <= check.tolerance)  # NaN is wrong too
        if wrong.any():
            return f"{wrong.sum()} of {wrong.size} values differ"
    return None


def _results(check: Check, backend: str) -> tuple[NDArray[Any], ...]:
    batch = np.random.default_rng(0).random((2, 36, 44, 3), np.float32)
    with cuops.use_backend(backend):
        results = check.function(*check.arguments(batch), **dict(check.keywords))
    return results if isinstance(results, tuple) else (results,)
