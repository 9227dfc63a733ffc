"""Drop-ins for the functions of ``torch.nn.functional``. Any other name is torch's own."""

import functools
import importlib
import math
import sys
from collections.abc import Callable
from typing import Any, cast

from cuops.compat.windows import fitting, folded_columns, last_axes, pooled, unpooled
from cuops.core.arguments import Ints, Reals, flag, integers, is_sequence, is_set, one_of, reals
from cuops.core.arrays import Array, as_array, dtype_name_of, is_instance, is_tensor_subclass
from cuops.core.dispatch import run
from cuops.core.dtypes import INTEGERS
from cuops.core.shapes import AXIS_LIMIT, Shape
from cuops.core.traceable import Function, traceable
from cuops.core.windows import Sliding, exchanged, sliding
from cuops.patches.plan import ExtractPatches
from cuops.pooling.api import values_and_indices
from cuops.resample.arguments import resampled_axes
from cuops.resample.conventions.torch import FILTERED, NEAREST, Interpolate
from cuops.resample.plan import Resample

__all__ = [
    "fold",
    "interpolate",
    "max_pool1d",
    "max_pool2d",
    "max_pool3d",
    "max_unpool1d",
    "max_unpool2d",
    "max_unpool3d",
    "unfold",
]


def __getattr__(name: str) -> Any:
    """So that this module can stand in for the whole of ``torch.nn.functional``."""
    missing = f"cuops.compat.torch has no {name!r}"
    if name.startswith("__"):  # tools probe for these, which must not import torch
        raise AttributeError(missing)
    try:
        functional = importlib.import_module("torch.nn.functional")
    except ImportError as error:
        raise AttributeError(f"{missing} without torch; it has {', '.join(__all__)}") from error
    return getattr(functional, name)


#: Whether autocast runs a call in float32, from the device's type and the arguments by name.
InFloat32 = Callable[[str, dict[str, Any]], bool]


def torch_function(
    in_float32: InFloat32 | None = None, arrays: int = 1
) -> Callable[[Function], Function]:
    """As `traceable`, for a function of ``torch.nn.functional`` whose first argument is `input`."""

    def decorate(function: Function) -> Function:
        traced = traceable(arrays=arrays)(function)
        names = function.__code__.co_varnames[: function.__code__.co_argcount]

        @functools.wraps(function)
        def public(*arguments: Any, **keywords: Any) -> Any:
            x: Any = arguments[0] if arguments else keywords.get("input")
            if not is_instance(x, "torch", "Tensor"):
                return traced(*arguments, **keywords)
            torch = sys.modules["torch"]
            # A subclass calls us again with its own hook turned off, and then wraps the result.
            if is_tensor_subclass(x) and torch._C._is_torch_function_enabled():
                hook = torch.overrides.handle_torch_function
                return hook(public, (x,), *arguments, **keywords)
            device = "cuda" if x.is_cuda else "cpu"
            if (
                in_float32 is not None
                and torch.is_autocast_enabled(device)
                and x.dtype in (torch.float16, torch.bfloat16)
                and in_float32(device, {**dict(zip(names, arguments, strict=False)), **keywords})
            ):
                if arguments:
                    return traced(x.float(), *arguments[1:], **keywords)
                return traced(**{**keywords, "input": x.float()})
            return traced(*arguments, **keywords)

        # torch counts compilations for each code object, so the functions must not share one.
        marked = cast(Function, public)
        marked.__code__ = marked.__code__.replace(co_name=function.__name__)
        return marked

    return decorate


#: Each mode's method, and the ranks of input that it takes.
_MODES = {
    "nearest": ("nearest", (3, 4, 5)),
    "nearest-exact": ("nearest-exact", (3, 4, 5)),
    "area": ("area", (3, 4, 5)),
    "linear": ("linear", (3,)),
    "bilinear": ("linear", (4,)),
    "trilinear": ("linear", (5,)),
    "bicubic": ("cubic", (4,)),
    "lanczos": ("lanczos3", (4,)),
}


def _interpolates_in_float32(device: str, given: dict[str, Any]) -> bool:
    mode = str(given.get("mode", "nearest")).lower()
    if device == "cuda":
        return mode not in ("area", "lanczos")
    return mode == "area" and given["input"].ndim == 5


@torch_function(_interpolates_in_float32)
def interpolate(
    input: Array,
    size: Ints | None = None,
    scale_factor: Reals | None = None,
    mode: str = "nearest",
    align_corners: bool | None = None,
    recompute_scale_factor: bool | None = None,
    antialias: bool = False,
) -> Array:
    """Resize as torch does on the CPU: nearest and uint8 bit for bit, and floats within rounding.

    Args:
        input: Shape ``(batch, channels, *spatial)``, with 1 to 3 spatial axes. The nearest modes
            take any dtype. The others take floats, and for two axes all but area take uint8.
        size: The result's length along each spatial axis.
        scale_factor: Instead of `size`, a factor that gives it: ``floor(length * factor)``.
        mode: ``"nearest"``, ``"nearest-exact"`` or ``"area"``; ``"linear"`` for one axis;
            ``"bilinear"``, ``"bicubic"`` or ``"lanczos"`` for two; ``"trilinear"`` for three.
        align_corners: Put the first and last outputs on the first and last inputs. For the linear
            modes and bicubic.
        recompute_scale_factor: Place the samples by the ratio of the sizes, not by `scale_factor`.
        antialias: Widen the filter when shrinking. For bilinear and bicubic; lanczos needs it.

    Returns:
        An array of the same dtype, with shape ``(batch, channels, *size)``.

    Example:
        >>> interpolate([[[0.0, 4.0]]], scale_factor=2, mode="linear")
        array([[[0., 1., 3., 4.]]])
    """
    x = as_array("input", input)
    mode, dtype_name = one_of("mode", mode, _MODES), dtype_name_of("input", x)
    method, ranks = _MODES[mode]
    if x.ndim not in ranks:
        raise ValueError(
            f"input must have {' or '.join(map(str, ranks))} axes for mode={mode!r}, of which the "
            f"first two are batch and channels, got shape {tuple(x.shape)}; add missing ones with "
            "input[None], or pick the mode for this number of spatial axes"
        )
    if x.ndim == 3 and is_sequence(size) and len(size) == 2:  # type: ignore[arg-type]
        raise ValueError(
            f"size must have one value for input of shape {tuple(x.shape)}, which is (batch, "
            f"channels, length), got {size!r}; for one (C, H, W) image, pass input[None]"
        )
    axes, source = resampled_axes("input", x.shape, range(2, x.ndim), None)
    filters_image = method in FILTERED and x.ndim == 4
    _check_dtype(dtype_name, mode, filters_image)
    recompute = is_set("recompute_scale_factor", recompute_scale_factor)
    least = 0 if mode == "area" else 1
    target, factors = _target(source, size, scale_factor, recompute, least)
    rule = Interpolate(
        method,
        _antialias(antialias, mode, filters_image),
        _align_corners(align_corners, mode),
        dtype_name,
        factors,
    )
    return run(Resample(rule, axes, source, target, dtype_name), x)


def _check_dtype(dtype_name: str, mode: str, filters_image: bool) -> None:
    if mode in NEAREST or (filters_image and dtype_name == "uint8"):
        return
    if dtype_name == "bool" or dtype_name in INTEGERS:
        raise TypeError(
            f"input must hold floats{' or uint8' * filters_image} for mode={mode!r}, "
            f"got {dtype_name}"
        )


def _antialias(value: bool, mode: str, filters_image: bool) -> bool:
    antialias = is_set("antialias", value)
    if (antialias and not filters_image) or (mode == "lanczos" and not antialias):
        raise ValueError(f"antialias must be {not antialias} for mode={mode!r}, got {value!r}")
    return antialias


def _align_corners(value: bool | None, mode: str) -> bool:
    aligned = is_set("align_corners", value)
    if value is not None and (mode in NEAREST or mode == "area"):
        raise ValueError(f"align_corners must be None for mode={mode!r}, got {value!r}")
    if aligned and mode == "lanczos":
        raise ValueError(f"align_corners must be False or None for mode='lanczos', got {value!r}")
    return aligned


def _target(
    source: Shape, size: Ints | None, scale_factor: Reals | None, recompute: bool, least: int
) -> tuple[Shape, tuple[float, ...] | None]:
    """The result's spatial sizes, and the factors if they place the samples."""
    if (size is None) == (scale_factor is None):
        raise ValueError(
            "interpolate takes either size or scale_factor, "
            f"got size={size!r}, scale_factor={scale_factor!r}"
        )
    if size is not None:
        if recompute:
            raise ValueError("recompute_scale_factor must be False or None with size, got True")
        return integers("size", size, len(source), least), None
    factors = reals("scale_factor", scale_factor, len(source), positive=True)
    lengths = [length * factor for length, factor in zip(source, factors, strict=True)]
    if not all(least <= length < AXIS_LIMIT for length in lengths):
        raise ValueError(
            f"scale_factor must make each of the sizes {source} at least {least} and under 2**31, "
            f"got {scale_factor!r}"
        )
    return tuple([math.floor(length) for length in lengths]), None if recompute else factors


@torch_function()
def unfold(
    input: Array, kernel_size: Ints, dilation: Ints = 1, padding: Ints = 0, stride: Ints = 1
) -> Array:
    """Extract patches as ``torch.nn.functional.unfold`` does.

    Args:
        input: An array of shape ``(N, C, H, W)`` or ``(C, H, W)``, of any dtype.
        kernel_size: The size of a patch: one number, or one for each axis, like the next three.
        dilation: The distance between the taps of a patch.
        padding: The zeros added on both sides.
        stride: The distance between patches.

    Returns:
        An array of shape ``(N, C * kh * kw, patches)``, without ``N`` if `input` has none.

    Example:
        >>> unfold([[[1, 2, 3], [4, 5, 6]]], 2).tolist()
        [[1, 2], [2, 3], [4, 5], [5, 6]]
    """
    x = channels_first(input, 2)
    axes = last_axes(x.shape, 2)
    windows = fitting(
        slides(kernel_size, stride, padding, dilation, 2), x.shape[-2:], "kernel_size"
    )
    patches = run(
        ExtractPatches(axes, tuple(map(exchanged, windows)), dtype_name_of("input", x)), x
    )
    shape = patches.shape
    return patches.reshape(*shape[:-5], math.prod(shape[-5:-2]), math.prod(shape[-2:]))


@torch_function()
def fold(
    input: Array,
    output_size: Ints,
    kernel_size: Ints,
    dilation: Ints = 1,
    padding: Ints = 0,
    stride: Ints = 1,
) -> Array:
    """Add patches into an image as ``torch.nn.functional.fold`` does.

    Args:
        input: An array laid out as `unfold` returns it.
        output_size: The image's height and width.
        kernel_size, dilation, padding, stride: As given to `unfold`.

    Returns:
        An array of shape ``(N, C, *output_size)``, without ``N`` if `input` has none.

    Example:
        >>> fold([[1.0, 2.0], [2.0, 3.0]], (1, 3), (1, 2))
        array([[[1., 4., 3.]]])
    """
    columns = as_array("input", input)
    if columns.ndim not in (2, 3):
        raise ValueError(
            f"input must have shape (N, C * kh * kw, L) or (C * kh * kw, L), got {columns.shape}"
        )
    sizes = numbers("output_size", output_size, 2, 0)
    windows = fitting(slides(kernel_size, stride, padding, dilation, 2), sizes, "kernel_size")
    return folded_columns(columns, windows, "kernel_size")


@torch_function()
def max_pool1d(
    input: Array,
    kernel_size: Ints,
    stride: Ints | None = None,
    padding: Ints = 0,
    dilation: Ints = 1,
    ceil_mode: bool = False,
    return_indices: bool = False,
) -> Any:
    """`max_pool2d` along one axis.

    Args:
        input: An array of shape ``(N, C, L)`` or ``(C, L)``.
        kernel_size, stride, padding, dilation, ceil_mode, return_indices: As for `max_pool2d`.

    Example:
        >>> max_pool1d([[1, 5, 2]], 2, ceil_mode=True).tolist()
        [[5, 2]]
    """
    return _max_pool(1, input, kernel_size, stride, padding, dilation, ceil_mode, return_indices)


@torch_function()
def max_pool2d(
    input: Array,
    kernel_size: Ints,
    stride: Ints | None = None,
    padding: Ints = 0,
    dilation: Ints = 1,
    ceil_mode: bool = False,
    return_indices: bool = False,
) -> Any:
    """Pool as ``torch.nn.functional.max_pool2d`` does, except that the first NaN wins.

    Args:
        input: An array of shape ``(N, C, H, W)`` or ``(C, H, W)``, of any dtype but complex.
        kernel_size: The window's size: one number, or one for each axis, like the next three.
        stride: The step between windows. None is `kernel_size`.
        padding: Added on both sides. It never wins, and no window may hold padding alone.
        dilation: The step between the elements of a window.
        ceil_mode: Whether a last window may hang over the end.
        return_indices: Whether to return the indices too.

    Returns:
        The maxima, or those and their int64 positions, row-major within each channel.

    Example:
        >>> max_pool2d([[[1, 5], [3, 4]]], 2, return_indices=True)
        (array([[[5]]]), array([[[1]]]))
    """
    return _max_pool(2, input, kernel_size, stride, padding, dilation, ceil_mode, return_indices)


def _pools_in_float32(device: str, given: dict[str, Any]) -> bool:
    return device == "cpu" and not given.get("return_indices")


@torch_function(_pools_in_float32)
def max_pool3d(
    input: Array,
    kernel_size: Ints,
    stride: Ints | None = None,
    padding: Ints = 0,
    dilation: Ints = 1,
    ceil_mode: bool = False,
    return_indices: bool = False,
) -> Any:
    """`max_pool2d` along three axes.

    Args:
        input: An array of shape ``(N, C, D, H, W)`` or ``(C, D, H, W)``.
        kernel_size, stride, padding, dilation, ceil_mode, return_indices: As for `max_pool2d`.

    Example:
        >>> max_pool3d([[[[1, 5]], [[7, 4]]]], (2, 1, 1)).tolist()
        [[[[7, 5]]]]
    """
    return _max_pool(3, input, kernel_size, stride, padding, dilation, ceil_mode, return_indices)


def _max_pool(
    count: int,
    input: Array,
    kernel_size: Ints,
    stride: Ints | None,
    padding: Ints,
    dilation: Ints,
    ceil_mode: bool,
    return_indices: bool,
) -> Any:
    x = channels_first(input, count)
    axes = last_axes(x.shape, count)
    if stride is None or (isinstance(stride, list | tuple) and not stride):
        stride = kernel_size
    checked = slides(kernel_size, stride, padding, dilation, count)
    windows = fitting(checked, x.shape[-count:], "kernel_size", flag("ceil_mode", ceil_mode))
    if flag("return_indices", return_indices):
        return pooled("input", x, axes, windows, "spatial")
    # The indices are written anyway, so they are kept small.
    small = math.prod([window.taps for window in windows]) <= 256
    return pooled("input", x, axes, windows, *(("window", "uint8") if small else ("spatial",)))[0]


def _unpools_in_float32(device: str, given: dict[str, Any]) -> bool:
    return device == "cpu"


@torch_function(_unpools_in_float32, arrays=2)
def max_unpool1d(
    input: Array,
    indices: Array,
    kernel_size: Ints,
    stride: Ints | None = None,
    padding: Ints = 0,
    output_size: Ints | None = None,
) -> Array:
    """`max_unpool2d` along one axis.

    Args:
        input: An array of shape ``(N, C, L)`` or ``(C, L)``.
        indices, kernel_size, stride, padding, output_size: As for `max_unpool2d`.

    Example:
        >>> max_unpool1d([[5, 2]], [[3, 0]], 2).tolist()
        [[2, 0, 0, 5]]
    """
    return _max_unpool(1, input, indices, kernel_size, stride, padding, output_size)


@torch_function(_unpools_in_float32, arrays=2)
def max_unpool2d(
    input: Array,
    indices: Array,
    kernel_size: Ints,
    stride: Ints | None = None,
    padding: Ints = 0,
    output_size: Ints | None = None,
) -> Array:
    """Unpool as ``torch.nn.functional.max_unpool2d`` does.

    Args:
        input: An array of shape ``(N, C, H, W)`` or ``(C, H, W)``, of any dtype.
        indices: int64 positions anywhere in a channel of the result. Of values that share one,
            the last wins. One out of range raises IndexError, so the call waits for the GPU once.
        kernel_size, stride, padding: Those of the pooling. They only give the size.
        output_size: The result's spatial size, or the shape of a batch. It must be less than a
            stride from the default, ``(pooled - 1) * stride + kernel_size - 2 * padding``.

    Returns:
        An array with the dtype of `input`, and zero wherever no index points.

    Example:
        >>> max_unpool2d([[[5]]], [[[1]]], 2).tolist()
        [[[0, 5], [0, 0]]]
    """
    return _max_unpool(2, input, indices, kernel_size, stride, padding, output_size)


@torch_function(_unpools_in_float32, arrays=2)
def max_unpool3d(
    input: Array,
    indices: Array,
    kernel_size: Ints,
    stride: Ints | None = None,
    padding: Ints = 0,
    output_size: Ints | None = None,
) -> Array:
    """`max_unpool2d` along three axes.

    Args:
        input: An array of shape ``(N, C, D, H, W)`` or ``(C, D, H, W)``.
        indices, kernel_size, stride, padding, output_size: As for `max_unpool2d`.

    Example:
        >>> max_unpool3d([[[[5]]]], [[[[1]]]], (2, 1, 1)).tolist()
        [[[[0]], [[5]]]]
    """
    return _max_unpool(3, input, indices, kernel_size, stride, padding, output_size)


def _max_unpool(
    count: int,
    input: Array,
    indices: Array,
    kernel_size: Ints,
    stride: Ints | None,
    padding: Ints,
    output_size: Ints | None,
) -> Array:
    x, indices = values_and_indices("input", channels_first(input, count), indices)
    taps = numbers("kernel_size", kernel_size, count)
    strides = taps if stride is None else numbers("stride", stride, count)
    axes = zip(x.shape[-count:], strides, taps, numbers("padding", padding, count, 0), strict=True)
    size = tuple([(grid - 1) * step + kernel - 2 * pad for grid, step, kernel, pad in axes])
    if output_size is not None:
        size = _chosen(output_size, size, strides)
    size = integers("the size that kernel_size, stride and padding give", size, count, 0)
    return unpooled("input", x, indices, x.ndim - count, size)


def _chosen(output_size: Any, default: Shape, strides: Shape) -> Shape:
    count = len(default)
    with_batch = is_sequence(output_size) and len(output_size) == count + 2
    size = integers("output_size", output_size[2:] if with_batch else output_size, count, 0)
    if any(abs(a - b) >= step for a, b, step in zip(size, default, strides, strict=True)):
        raise ValueError(
            f"output_size must differ from {default} by less than the stride, {strides}, "
            f"got {output_size!r}"
        )
    return size


def channels_first(value: object, count: int) -> Array:
    """The argument `input`, with channels, `count` spatial axes, and perhaps a batch."""
    x = as_array("input", value)
    if x.ndim - count not in (1, 2):
        spatial = ("L", "H, W", "D, H, W")[count - 1]
        raise ValueError(
            f"input must have shape (N, C, {spatial}) or (C, {spatial}), got {x.shape}"
        )
    return x


def numbers(name: str, value: Ints, count: int, least: int = 1) -> tuple[int, ...]:
    """One for each axis. A sequence of one stands for all, as a bare number does."""
    single = is_sequence(value) and len(value) == 1  # type: ignore[arg-type]
    return (
        integers(name, value, 1, least) * count if single else integers(name, value, count, least)
    )


def slides(
    kernel_size: Ints, stride: Ints, padding: Ints, dilation: Ints, count: int
) -> tuple[Sliding, ...]:
    return sliding(
        "kernel_size",
        numbers("kernel_size", kernel_size, count),
        numbers("stride", stride, count),
        numbers("dilation", dilation, count),
        numbers("padding", padding, count, 0),
        count,
    )
