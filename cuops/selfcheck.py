"""Small calls of every op and every CUDA kernel, to compare a backend with the NumPy backend."""

import warnings
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

import cuops
from cuops.compat import cv2, jax, mxnet, onnx, scipy, skimage, tf, tflite, torch
from cuops.core.backends import forced_name
from cuops.core.dispatch import fill, run
from cuops.core.dtypes import narrow, widen
from cuops.core.tracing import AbstractArray
from cuops.interop.cuda import on_stream

#: Float32 sums of values under 1 agree this well, whatever their order.
ROUNDING = 1e-5


class Check(NamedTuple):
    function: Callable[..., Any]
    arguments: Callable[[NDArray[Any]], tuple[Any, ...]]  # from a (2, 36, 44, 3) float32 batch
    tolerance: float = 0
    keywords: tuple[tuple[str, Any], ...] = ()
    label: str = ""

    @property
    def name(self) -> str:
        if self.label:
            return self.label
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


def _halves(x: NDArray[Any]) -> NDArray[np.float16]:
    return x.astype(np.float16)


def _planes(x: NDArray[Any]) -> NDArray[Any]:
    """A channels-first batch of feature maps."""
    return x.ravel()[: 2 * 4 * 32 * 32].reshape(2, 4, 32, 32)


def _resize_bfloat16(x: NDArray[Any], size: tuple[int, int]) -> NDArray[Any]:
    """On bits, as torch's tensors come, since NumPy has no such dtype."""
    bits = np.empty(x.shape, np.uint16)
    narrow(x, bits, "bfloat16")
    result = cuops.resize(AbstractArray(x.shape, "bfloat16"), size)
    out = np.empty(result.shape, np.uint16)
    fill(result.maker.request, [bits], [out], ["bfloat16"] * 2, forced_name())
    return widen(out, "bfloat16", "float32")


def _unpooling_gradient(
    unpool: Callable[..., Any], x: NDArray[Any], indices: NDArray[Any], options: dict[str, Any]
) -> Any:
    """What torch and JAX ask for. No public function takes it."""
    result = unpool(*[AbstractArray(a.shape, a.dtype.name) for a in (x, indices)], **options)
    gradient = result.maker.request.derivative([x.shape], x.dtype.name).transpose()
    return run(gradient, np.resize(x, result.shape), indices)


def _resize_on_a_lent_stream(x: NDArray[Any], size: tuple[int, int]) -> Any:
    """As for a tensor, whose library names its stream by a handle."""
    if forced_name() != "cuda":
        return cuops.resize(x, size)
    import cupy

    stream = cupy.cuda.Stream(non_blocking=True)
    with on_stream(cupy.cuda.runtime.getDevice(), stream.ptr):
        return cuops.resize(x, size)


def _path(
    label: str,
    function: Callable[..., Any],
    arguments: Callable[[NDArray[Any]], tuple[Any, ...]],
    tolerance: float = 0,
    **keywords: Any,
) -> Check:
    return Check(function, arguments, tolerance, tuple(keywords.items()), label)


_SCALE, _SHIFT = (0.7, 1.3), (1.5, -2.25)
_KERNEL = (("kernel_shape", (2, 2)),)
_SLIDE = ([1, 3, 2, 1], [1, 2, 1, 1], [1, 1, 2, 1], "SAME")

OPS = (
    Check(cuops.resize, lambda x: (x, (17, 59)), ROUNDING),
    Check(cuops.resize_grad, lambda x: (x, (50, 31)), ROUNDING),
    Check(cuops.preprocess, lambda x: ([x[0], x[1, 5:, :30]], (17, 59)), ROUNDING),
    Check(
        cuops.preprocess_patches,
        lambda x: ([x, x[1, 5:, :30]], [(12, 18), (42, 6)], 3),
        ROUNDING,
        (("merge", 2), ("frames", 2), ("pad_to", 30)),
    ),
    Check(cuops.gather_spans, lambda x: (x, _spans(x)), ROUNDING),
    Check(cuops.scale_and_translate, lambda x: (x, (23, 51), _SCALE, _SHIFT), ROUNDING),
    Check(cuops.scale_and_translate_grad, lambda x: (x, (50, 31), _SCALE, _SHIFT), ROUNDING),
    Check(cuops.upsample_nearest, lambda x: (_bytes(x), (2, 3))),
    Check(cuops.upsample_nearest_grad, lambda x: (x, 2), ROUNDING),
    Check(cuops.downsample, lambda x: (x, (2, 3))),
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
    Check(scipy.shift, lambda x: (x, (0, 0.7, -1.3, 0)), ROUNDING),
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

_FLOAT16, _BFLOAT16 = 2.0**-10, 2.0**-7  # the last place of a value near 1

#: The kernels, dtypes and streams that the ops above do not reach.
PATHS = (
    _path("resize, float16", cuops.resize, lambda x: (_halves(x), (17, 19)), _FLOAT16),
    _path("resize, bfloat16", _resize_bfloat16, lambda x: (x, (50, 59)), _BFLOAT16),
    _path(
        "resize, another library's stream",
        _resize_on_a_lent_stream,
        lambda x: (x, (9, 8)),
        ROUNDING,
    ),
    _path("resize, like Pillow", cuops.resize, lambda x: (_bytes(x), (17, 19)), like="pillow"),
    _path("resize, twice the size", cuops.resize, lambda x: (_bytes(x), (72, 88)), 1),
    _path("resize, a spline", cuops.resize, lambda x: (x, (54, 66)), ROUNDING, like="scipy"),
    _path(
        "resize_grad, small maps",
        cuops.resize_grad,
        lambda x: (_planes(x), (16, 16)),
        ROUNDING,
        axes=(2, 3),
    ),
    _path(
        "extract_patches, large and at odd steps",
        cuops.extract_patches,
        lambda x: (x.reshape(66, 48, 3)[:, :47], (64, 32)),
        stride=11,
    ),
    _path(
        "map_patches",
        lambda x: cuops.map_patches(lambda t: t, x, 16, batch=3),
        lambda x: (x,),
        ROUNDING,
    ),
    _path("resize, a vote", cuops.resize, lambda x: (_bytes(x) // 64, (17, 19)), reduce="vote"),
    _path("resize, a wide vote", cuops.resize, lambda x: (_bytes(x), (3, 2)), reduce="vote"),
    _path("resize, the maximum", cuops.resize, lambda x: (x, (17, 19)), reduce="max"),
    _path("resize, no-data", cuops.resize, lambda x: (_bytes(x) // 64, (17, 19)), 1, nodata=0),
    _path("resize, long spans", cuops.resize, lambda x: (x.reshape(2, -1), 5), ROUNDING, axes=1),
    _path("to_numpy, a view", lambda x: cuops.to_numpy(cuops.to_device(x)[:, ::2]), lambda x: (x,)),
    _path(
        "preprocess, five channels",
        cuops.preprocess,
        lambda x: ([x[0].reshape(36, 22, 6)[..., :5]], (9, 9)),
        ROUNDING,
        fit="pad",
    ),
    _path(
        "extract_patches, wide",
        cuops.extract_patches,
        lambda x: (x.reshape(2, 9, 33, 16), 3),
        axes=(1, 2),
    ),
    _path(
        "fold_patches, weighted",
        cuops.fold_patches,
        lambda x: (x.reshape(2, 12, 22, 3, 2, 3), (14, 23)),
        ROUNDING,
        weights="hann",
        reduce="mean",
    ),
    _path(
        "extract_patches, flush",
        cuops.extract_patches,
        lambda x: (x, 16),
        stride=11,
        padding="flush",
    ),
    _path(
        "extract_patches, spread",
        cuops.extract_patches,
        lambda x: (x, 5),
        stride=2.5,
        padding="spread",
    ),
    _path(
        "fold_patches, flush",
        cuops.fold_patches,
        lambda x: (x.reshape(2, 12, 22, 3, 2, 3), (24, 43)),
        ROUNDING,
        stride=2,
        padding="flush",
    ),
    _path(
        "fold_patches, side by side",
        cuops.fold_patches,
        lambda x: (x.reshape(2, 12, 22, 3, 2, 3), (36, 44)),
        stride=(3, 2),
    ),
    _path(
        "max_pool_with_argmax, planes",
        cuops.max_pool_with_argmax,
        lambda x: (_planes(x), 2),
        axes=(2, 3),
    ),
    _path(
        "max_unpool, many channels",
        cuops.max_unpool,
        lambda x: (_planes(x), _window_indices(_planes(x)), 2),
        axes=(1, 2),
    ),
    _path(
        "max_unpool, overlapping",
        cuops.max_unpool,
        lambda x: (x, _window_indices(x), 3),
        ROUNDING,
        stride=2,
        reduce="sum",
    ),
    _path("max_unpool, stride 1", cuops.max_unpool, lambda x: (x, _window_indices(x), 2), stride=1),
    _path(
        "gradient of max_unpool",
        _unpooling_gradient,
        lambda x: (cuops.max_unpool, x, _window_indices(x), {"window": 2}),
    ),
    _path(
        "gradient of max_unpool, overlapping",
        _unpooling_gradient,
        lambda x: (cuops.max_unpool, x, _window_indices(x), {"window": 2, "stride": 1}),
    ),
    _path(
        "gradient of max_unpool2d",
        _unpooling_gradient,
        lambda x: (torch.max_unpool2d, x, _free_indices(x), {"kernel_size": 2}),
    ),
)

CHECKS = OPS + PATHS


def fault(check: Check, backend: str) -> str | None:
    """How the op goes wrong on `backend`, or None if it agrees with NumPy's."""
    expected = _results(check, "numpy")
    try:
        # A kernel that fails its probe only warns, and another then gives the right result.
        with warnings.catch_warnings(action="error", category=RuntimeWarning):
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
