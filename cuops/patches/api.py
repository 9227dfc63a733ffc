"""Cut an array into patches, and fold patches back."""

import numbers
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, cast

import numpy as np

from cuops.core.arguments import (
    MOST_CHANNELS,
    Axes,
    Count,
    Ints,
    Reals,
    axes_advice,
    given_count,
    image_axes,
    in_array_order,
    integers,
    is_sequence,
    one_of,
    per_axis,
    scalar,
    spatial_axes,
    summed_dtype,
)
from cuops.core.arrays import Array, as_array, dtype_name_of
from cuops.core.cache import cached_validation
from cuops.core.dispatch import run
from cuops.core.dtypes import INTEGERS, REAL_PART, held_as
from cuops.core.errors import order_hint
from cuops.core.shapes import Shape
from cuops.core.traceable import traceable
from cuops.core.transfer import host_table
from cuops.core.windows import PAD_MODES, PADDINGS, Edge, Padding, Sliding, Window, sliding
from cuops.patches.grids import GRIDS, Uneven, tile_window
from cuops.patches.plan import ExtractPatches, FoldPatches
from cuops.patches.weights import PROFILES, Weights


@traceable("pad_value")
def extract_patches(
    x: Array,
    patch: Ints,
    *,
    stride: Reals = 1,
    dilation: Ints = 1,
    padding: Padding = "valid",
    pad_mode: str = "constant",
    pad_value: complex = 0,
    axes: Axes = None,
    out: Array | None = None,
) -> Array:
    """Copy out every position of a sliding window, along 1, 2 or 3 axes.

    Along each axis, tap ``t`` of patch ``g`` reads ``g * stride - before + t * dilation``.

    Args:
        x: An array of any dtype.
        patch: The number of taps: one number, or one for each spatial axis.
        stride: The distance between patches. Under ``"flush"`` and ``"spread"`` it is the greatest
            distance, and may not exceed the patch. ``"spread"`` takes a fraction too, and rounds
            each start.
        dilation: The distance between the taps of a patch.
        padding: ``"valid"`` (none), ``"same"`` (TensorFlow's, for ``ceil(size / stride)``
            patches), ``"cover"`` (at the end, until a patch reaches it), an int, or an int or
            ``(before, after)`` for each axis. Two more reach the end by moving patches:
            ``"flush"`` moves the last one back, as MONAI does, and ``"spread"`` spaces them all
            evenly, as nnU-Net does. They pad only an axis shorter than the patch, on both sides.
        pad_mode: What the padding holds, as in `numpy.pad`: ``"constant"``, ``"edge"``,
            ``"reflect"`` (a mirror that does not repeat the edge) or ``"symmetric"``.
        pad_value: The constant. It must fit the dtype; floats are rounded.
        axes: The spatial axes. Needed unless `x` has no others, or ends in at most 4 channels.
        out: An array to fill and return.

    Returns:
        An array of the same kind and dtype. Each spatial axis becomes a grid axis, and the patch
        axes follow the last of them: ``(N, H, W, C)`` gives ``(N, gh, gw, ph, pw, C)``, and
        ``(N, C, H, W)`` gives ``(N, C, gh, gw, ph, pw)``. If no patch fits, the grid is empty.

    Example:
        >>> extract_patches([1, 2, 3, 4, 5], 3, stride=2, padding="same")
        array([[0, 1, 2],
               [2, 3, 4],
               [4, 5, 0]])
        >>> extract_patches([1, 2, 3, 4, 5], 4, stride=3, padding="cover", pad_mode="reflect")
        array([[1, 2, 3, 4],
               [4, 5, 4, 3]])
        >>> extract_patches([1, 2, 3, 4, 5, 6], 3, stride=2, padding="flush")
        array([[1, 2, 3],
               [3, 4, 5],
               [4, 5, 6]])
    """
    given, x = x, as_array("x", x)
    if x is not given:
        axes = image_axes(given, x, axes, patch=patch, stride=stride, dilation=dilation)
    request = _extract_request(x, patch, stride, dilation, padding, pad_mode, pad_value, axes)
    return run(request, x, out=out)


@cached_validation
def _extract_request(
    x: Array,
    patch: Ints,
    stride: Reals,
    dilation: Ints,
    padding: Padding,
    pad_mode: str,
    pad_value: complex,
    axes: Axes,
) -> ExtractPatches:
    dtype_name, shape = dtype_name_of("x", x), x.shape
    count = given_count(patch=patch, stride=stride, dilation=dilation, padding=padding)
    axes = spatial_axes(shape, axes, count)
    slides = _slides("patch", patch, stride, dilation, padding, len(axes))
    windows, uneven = _placed(slides, [shape[axis] for axis in axes], stride, padding, axes)
    fill = pad_bytes(pad_value, dtype_name)
    edge = cast(Edge, one_of("pad_mode", pad_mode, PAD_MODES))
    for slide, axis in zip(slides, axes, strict=True):
        if edge != "constant" and not shape[axis] and any(slide.around(0)):
            raise ValueError(
                f"pad_mode must be 'constant' to pad an empty axis, got {pad_mode!r} for axis "
                f"{axis} of shape {shape}"
            )
    request = ExtractPatches(tuple(sorted(axes)), windows, dtype_name, fill, uneven=uneven)
    if edge != "constant" and request.padded_axes():
        return replace(request, pad_mode=edge)
    return request


def _grid_name(padding: Padding) -> str | None:
    """The name of a padding that places the patches itself."""
    name = one_of("padding", padding, (*PADDINGS, *GRIDS)) if isinstance(padding, str) else None
    return name if name in GRIDS else None


def _slides(
    name: str, taps: Ints, stride: Reals, dilation: Ints, padding: Padding, count: int
) -> tuple[Sliding, ...]:
    if _grid_name(padding):  # `_placed` checks its stride
        stride, padding = 1, 0
    return sliding(name, taps, stride, dilation, padding, count)


def _placed(
    slides: Sequence[Sliding],
    sizes: Sequence[int],
    stride: Reals,
    padding: Padding,
    axes: tuple[int, ...],
) -> tuple[tuple[Window, ...], tuple[Uneven | None, ...]]:
    """A request's `windows` and `uneven`, from arguments in the order of `axes`."""
    name = _grid_name(padding)
    if name is None:
        return in_array_order(axes, list(map(Sliding.over, slides, sizes))), ()
    steps = per_axis("stride", stride, len(axes))
    grids = [
        tile_window(size, slide.taps, step, slide.dilation, name)
        for size, slide, step in zip(sizes, slides, steps, strict=True)
    ]
    windows, uneven = zip(*in_array_order(axes, grids), strict=True)
    return windows, uneven if any(uneven) else ()


@traceable("weights")
def fold_patches(
    patches: Array,
    size: Ints,
    *,
    stride: Reals = 1,
    dilation: Ints = 1,
    padding: Padding = "valid",
    reduce: str = "sum",
    weights: str | Array | None = None,
    axes: Axes = None,
    dtype: Any = None,
    out: Array | None = None,
) -> Array:
    """Put patches back where `extract_patches` took them, and add those that overlap.

    The sum is the transpose of zero-padded extraction, and so its gradient. Taps in the padding
    are dropped, and an element that no patch covers is 0. Patches that do not overlap keep every
    bit, unless `dtype` converts them or `weights` scales them.

    Args:
        patches: An array laid out as `extract_patches` returns it.
        size: The spatial size of the image to return.
        stride: The distance between patches.
        dilation: The distance between the taps of a patch.
        padding: As given to `extract_patches`.
        reduce: ``"sum"``, or ``"mean"`` to divide each element by the weight that it received:
            without `weights`, its number of terms. An element that received none is 0.
        weights: What multiplies each patch first. ``"hann"`` and ``"gaussian"`` fall towards a
            patch's borders without reaching zero, so their mean blends tiles without seams. An
            array has the shape of the patch axes, and must be finite and, for a mean, not
            negative. A tap of weight zero is dropped, even a NaN. An array is read on the host in
            every call, so a name is faster.
        axes: The spatial axes of the image to return.
        dtype: The result's dtype, by default that of `patches`. A sum of integer patches that
            overlap needs it, since it could saturate.
        out: An array to fill and return.

    Returns:
        The image, an array of the same kind as `patches`.

    Example:
        >>> patches = extract_patches([1.0, 2.0, 3.0, 4.0], 2)
        >>> fold_patches(patches, 4)
        array([1., 4., 6., 4.])
        >>> fold_patches(patches, 4, reduce="mean")
        array([1., 2., 3., 4.])
        >>> fold_patches([[0.0, 0.0], [8.0, 8.0]], 3, reduce="mean", weights=[1, 3])
        array([0., 2., 8.])
    """
    patches = as_array("patches", patches)
    name = weights if isinstance(weights, str) else None  # an array is too large to remember
    request = _fold_request(patches, size, stride, dilation, padding, reduce, name, axes, dtype)
    if weights is not name:
        request = _weighted(request, weights)
    return run(request, patches, out=out)


@cached_validation
def _fold_request(
    patches: Array,
    size: Ints,
    stride: Reals,
    dilation: Ints,
    padding: Padding,
    reduce: str,
    weights: str | None,
    axes: Axes,
    dtype: Any,
) -> FoldPatches:
    dtype_name, shape = dtype_name_of("patches", patches), tuple(patches.shape)
    given = given_count(size=size, stride=stride, dilation=dilation, padding=padding)
    named = axes is not None
    axes = _image_axes(shape, size, axes, given)
    ascending, count = tuple(sorted(axes)), len(axes)
    taps = [shape[ascending[-1] + 1 + ascending.index(axis)] for axis in axes]
    slides = _slides("the patch size of patches", taps, stride, dilation, padding, count)
    windows, uneven = _placed(slides, integers("size", size, count, 0), stride, padding, axes)
    grid, fitting = tuple([shape[a] for a in ascending]), tuple([w.grid for w in windows])
    if grid != fitting:
        assumed = "" if named else f". The axes were assumed: {axes_advice(count)}"
        advice = order_hint(fitting, grid) or assumed
        raise ValueError(
            f"patches must have a grid of {fitting} on axes {ascending} to fit size={size!r}, "
            f"stride={stride!r}, dilation={dilation!r} and padding={padding!r}, got {grid} in "
            f"shape {shape}; pass the arguments and axes that extracted them{advice}"
        )
    mean = one_of("reduce", reduce, ("sum", "mean")) == "mean"
    request = FoldPatches(ascending, windows, dtype_name, mean, uneven=uneven)
    if dtype is not None:
        request = replace(request, result=summed_dtype("patches", dtype_name, dtype, dtype_name))
    elif (dtype_name == "bool" or (dtype_name in INTEGERS and not mean)) and request.overlap:
        raise TypeError(
            f"dtype is needed, since patches overlap and {dtype_name} may not hold their sum; "
            "pass a wider one, such as dtype='float32'"
        )
    return request if weights is None else _weighted(request, weights)


def _weighted(request: FoldPatches, given: Any) -> FoldPatches:
    weights = patch_weights(given, tuple([w.taps for w in request.windows]), request.mean)
    if request.mean and not request.overlap and not weights.has_zeros():
        return request  # the mean of one term is that term
    summed_dtype("patches", request.result, None, request.result)
    return replace(request, weights=weights)


def _image_axes(shape: Shape, size: Ints, axes: Any, given: Count | None) -> tuple[int, ...]:
    """The spatial axes of the image that patches of `shape` fold into."""
    if axes is not None:
        count = len(axes) if is_sequence(axes) else 1
    else:
        count = given.axes if given else 1 if len(shape) == 2 else 2
    rank = len(shape) - count
    if rank < count:
        raise ValueError(
            f"patches must have a grid axis and a patch axis for each of the {count} spatial "
            f"axes, got shape {shape}; keep the shape that extract_patches gave, and leave the "
            f"batch and the channels out of size={size!r}"
        )
    if axes is None:
        sizes = integers("size", size, count, 0)
        if rank > count and shape[-1] > MOST_CHANNELS:
            raise ValueError(
                f"axes is needed, since patches of shape {shape} do not show which {count} axes "
                f"of the image are spatial; give those that extracted them: {axes_advice(count)}"
            )
        image = sizes if rank == count else (*shape[: rank - count - 1], *sizes, shape[-1])
        return spatial_axes(image, None, given)
    try:
        return spatial_axes((1,) * rank, axes)
    except ValueError:
        raise ValueError(
            f"axes must name distinct axes of the image, which has {rank} when patches has "
            f"shape {shape}, got {axes!r}"
        ) from None


def patch_weights(weights: Any, patch: Shape, mean: bool) -> Weights:
    """The weights that a name or an array gives to patches of the shape `patch`."""
    if isinstance(weights, str):
        return Weights.named(one_of("weights", weights, PROFILES), patch)
    array = host_table("weights", weights)
    if dtype_name_of("weights", array) in REAL_PART:
        raise TypeError(f"weights must be real, got {array.dtype}")
    if array.shape != patch:
        raise ValueError(
            f"weights must have the patch's shape, {patch}, with its axes in the order that they "
            f"have in patches and no channels, got {array.shape}"
        )
    values = np.asarray(array, np.float64)
    _require(np.isfinite(values), values, "be finite")
    if mean:
        _require(values >= 0, values, "not be negative with reduce='mean'")
    return Weights.of([values])


def _require(good: Any, values: Any, rule: str) -> None:
    if not good.all():
        index = tuple(np.argwhere(~good)[0].tolist())
        raise ValueError(f"weights must {rule}, got {values[index]} at {index}")


def pad_bytes(value: Any, dtype_name: str) -> bytes:
    """The bytes of `pad_value` as an `dtype_name`."""
    if type(value) is int and value == 0:
        return b"\0"
    number = scalar("pad_value", value)
    if not isinstance(number, numbers.Complex):
        raise TypeError(f"pad_value must be one number, got {value!r}")
    held = held_as(number, dtype_name)
    if held is None:
        raise ValueError(f"pad_value must be a value that {dtype_name} can hold, got {value!r}")
    return held.tobytes()
