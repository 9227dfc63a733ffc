"""The public functions that resample, and their gradients."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from cuops.core.arguments import (
    Axes,
    Ints,
    Reals,
    flag,
    given_count,
    image_axes,
    in_array_order,
    integer,
    integers,
    is_sequence,
    one_of,
    per_axis,
    real,
    reals,
    spatial_axes,
    summed_dtype,
)
from cuops.core.arrays import Array, as_array, dtype_name_of, type_name
from cuops.core.cache import cached_validation
from cuops.core.dispatch import run
from cuops.core.shapes import AXIS_LIMIT, Shape, ceil_div
from cuops.core.traceable import traceable
from cuops.resample.aggregate import SELECTIONS, Blocks, Downsample, aggregated, selected_dtype
from cuops.resample.arguments import (
    Methods,
    check_stack,
    method_name,
    method_names,
    reducing,
    resample_request,
    resampled_axes,
    resampled_dtype,
    resize_rule,
)
from cuops.resample.conventions.own import ScaleAndTranslate
from cuops.resample.motion import moves, run_moving
from cuops.resample.nodata import checked_missing, is_masked, run_masked, values_of
from cuops.resample.padding import check_plain_pictures, checked_fill, checked_pad_mode
from cuops.resample.pictures import image_alpha, image_gap, image_sampling, run_shown
from cuops.resample.plan import GivenSpans, IntegerFactors, Resample
from cuops.resample.spans import Spans


@traceable()
def resize(
    x: Array,
    size: Ints | None = None,
    *,
    scale: Reals | None = None,
    method: Methods | None = None,
    antialias: bool | None = None,
    align_corners: bool = False,
    like: str | None = None,
    reducing_gap: float | None = None,
    reduce: str = "sum",
    ties: str = "nearest",
    nodata: float | None = None,
    min_valid: float | None = None,
    alpha: bool | None = None,
    axes: Axes = None,
    dtype: Any = None,
    out: Array | None = None,
) -> Array:
    """Resample any number of axes to new lengths.

    Pixel i covers [i, i + 1), and the output covers the same extent as the input. Weights are
    renormalised at the edges. Integers are rounded once, at the end, and saturate.

    Args:
        x: The array, of any dtype, layout and number of channels. Without `like` or under Pillow's,
            a Pillow image's colours are weighted by its alpha, and LAB's chroma is signed. A masked
            array gives a masked array, whose masked inputs count as `nodata` does.
        size: The new length of each spatial axis, such as ``(height, width)``.
        scale: Instead of `size`, a factor that picks it: ``max(1, round(length * scale))``.
        method: ``"nearest"``, ``"linear"`` (the default), ``"cubic"``, ``"mitchell"``,
            ``"lanczos1"``, ``"lanczos3"``, ``"lanczos5"``, ``"gaussian"``, ``"box"`` or
            ``"area"``; or one of these for each axis.
        antialias: Whether the filter widens when shrinking. On by default.
        align_corners: Put the first and last output centres on the first and last input centres.
        like: A library whose coordinates, kernel, edge rule and rounding to follow: ``"pillow"``,
            ``"pillow-12"``, ``"opencv"``, ``"opencv-noipp"``, ``"torch"``, ``"tensorflow"``,
            ``"tflite"``, ``"jax"``, ``"scipy"`` or ``"scikit-image"``. `method` and `antialias`
            then take that library's names and defaults, and what it lacks is refused, as is
            `scale`. `size` stays ``(height, width)``.
        reducing_gap: Under Pillow's `like` only, its argument of that name, from 1.0: first take
            the means of the largest blocks that leave a shrink by this factor. ``Image.thumbnail``
            uses 2.0. uint16 and float32 are refused where a block has more than one pixel.
        reduce: What becomes of an output's taps, the inputs whose weight is not zero. ``"sum"``
            adds them by their weights. ``"vote"`` is for labels: each tap gives its weight to its
            label, and the heaviest wins; with ``antialias=False`` that is nnU-Net's rule. ``"max"``
            and ``"min"`` take the extreme, or NaN if a tap is. Their default method is ``"area"``,
            whose taps are the pixels that the output touches, unless `antialias` is False or
            `align_corners` is set. These three keep the dtype and every bit, and refuse `like`
            and filters with negative weights.
        ties: Who wins a tied vote: ``"nearest"`` is the nearest pixel's label if it is tied, and
            else the lowest, and ``"lowest"`` is always that.
        nodata: A number or NaN that marks the inputs, channel by channel, that get no weight. The
            other weights are renormalised. A valid result that would equal it takes the next
            value of the dtype instead. Under `like`, the library gives only the weights.
        min_valid: An output is `nodata`, or masked, unless the share of its weight that is valid
            is above this; 1 asks for all of it. By default 0. For a filter with negative weights,
            0.5 is the default and the least.
        alpha: Whether the last axis ends in straight alpha, by which to weight the colours before
            it. Under Pillow's `like`, uint8 gets Pillow's bytes, and anything else is rounded
            once. By default only a sum over a Pillow image with alpha, without `nodata`, does so.
        axes: The spatial axes. Needed unless they are all of the axes, or plainly come just before
            a last axis of at most 4 channels. Always pass it for channels-first data.
        dtype: The result's dtype, by default that of `x`. Values are never rescaled.
        out: An array to fill and return.

    Returns:
        The same kind of array as `x`, on the same device.

    Example:
        >>> resize([0.0, 4.0, 8.0], 6)
        array([0., 1., 3., 5., 7., 8.])
        >>> import numpy as np
        >>> resize(np.zeros((8, 3, 480, 640), np.uint8), (224, 224), axes=(-2, -1)).shape
        (8, 3, 224, 224)
        >>> resize([1, 1, 9, 9, 9, 1], 2, reduce="vote")
        array([1, 9])
        >>> resize([2.0, -9999, -9999, -9999], 2, method="area", nodata=-9999).tolist()
        [2.0, -9999.0]
    """
    given, x, masked = x, x if type(x) is np.ndarray else values_of(x), False
    # Comparing anything but a string could compute a lazy array.
    adds = isinstance(reduce, str) and reduce.lower() == "sum"
    if alpha is not None:
        alpha = flag("alpha", alpha)
        reducing_gap = image_gap(given, like, reducing_gap, alpha)
    if x is not given and not (masked := is_masked(given)):
        axes = image_axes(given, x, axes, size=size, scale=scale, method=method)
        method, antialias = image_sampling(given, like, method, antialias)
        reducing_gap = image_gap(given, like, reducing_gap, alpha)
        if adds and nodata is None:
            alpha = image_alpha(given, like, alpha)
    # Most calls leave all of these alone, and their key in the cache stays short.
    is_default = adds and isinstance(ties, str) and ties == "nearest"
    is_plain = is_default and nodata is min_valid is alpha is None
    taps = None if is_plain and not masked else (reduce, ties, nodata, masked, min_valid, alpha)
    request = _resize_request(
        x, size, scale, method, antialias, align_corners, like, reducing_gap, axes, dtype, taps
    )
    if x is given:
        return run(request, x, out=out)
    if masked:
        return run_masked(request, given, out)
    return run_shown(request, given, x, out, like, alpha)


@cached_validation
def _resize_request(
    x: Array,
    size: Ints | None,
    scale: Reals | None,
    method: Methods | None,
    antialias: bool | None,
    align_corners: bool,
    like: str | None,
    reducing_gap: float | None,
    axes: Axes,
    dtype: Any,
    taps: tuple[Any, Any, Any, bool, Any, bool | None] | None,
) -> Resample:
    reduce = one_of("reduce", taps[0], ("sum", *SELECTIONS)) if taps else "sum"
    if reduce != "sum" and like is not None:
        raise ValueError(
            f"like must be None under reduce={reduce!r}, since those libraries only add their "
            f"taps, got {like!r}"
        )
    count = given_count(size=size, scale=scale, method=method)
    if method is None and reduce in ("max", "min"):
        interpolates = antialias is not None and not flag("antialias", antialias)
        method = "linear" if interpolates or flag("align_corners", align_corners) else "area"
    axes, source = resampled_axes("x", x.shape, axes, count)
    if like is not None and scale is not None:
        raise ValueError(
            f"scale must be None under like={like!r}, since each library rounds it its own way, "
            f"got {scale!r}; pass size, or call the library's drop-in in cuops.compat"
        )
    target, dtype_name = _target_size(source, size, scale), dtype_name_of("x", x)
    rule = resize_rule("x", like, method, antialias, align_corners, x.shape, axes, dtype_name)
    if reduce == "sum":
        result = resampled_dtype("x", dtype_name, dtype, picks=rule.picks, rounds=True)
    else:
        result = selected_dtype(reduce, dtype_name, dtype)
    request = resample_request(rule, axes, source, target, result)
    request = reducing(request, like, reducing_gap, dtype_name)
    if taps:
        request = aggregated(request, x.shape, dtype_name, like, reduce, *taps[1:5], bool(taps[5]))
    check_stack(request, like, x.shape, dtype_name)
    return request


@traceable()
def downsample(
    x: Array,
    factor: Ints,
    *,
    reduce: str = "mean",
    padding: str = "valid",
    nodata: float | None = None,
    axes: Axes = None,
    dtype: Any = None,
    out: Array | None = None,
) -> Array:
    """Reduce each block of `factor` pixels to one: the step between two levels of a pyramid.

    Output o has the inputs from ``o * factor`` up to ``(o + 1) * factor``, so the grid is never
    stretched. A Dask array may have any chunks, which change no bit, and gives regular ones.

    Args:
        x: The array. A masked array gives a masked array. A Pillow image is its bare channels.
        factor: An integer from 1, or one for each spatial axis.
        reduce: ``"mean"``, which is exact for integers and rounds ties to even; ``"vote"`` or
            ``"mode"``, the most frequent label, and the lowest of several; ``"max"`` or ``"min"``.
            All but the mean keep the dtype and every bit.
        padding: ``"valid"`` drops a remainder, and ``"cover"`` reduces what the last block has.
        nodata: A number or NaN that marks the inputs to leave out, and the blocks that have no
            other. A valid mean that would equal it takes the next value of the dtype instead.
        axes: The spatial axes, as in `resize`.
        dtype: The dtype of a mean, by default that of `x`.
        out: An array to fill and return.

    Returns:
        The same kind of array as `x`, on the same device.

    Example:
        >>> downsample([1, 3, 5, 9, 4], 2, padding="cover")
        array([2, 7, 4])
        >>> downsample([0, 0, 7, 0, 0, 0], 3, reduce="vote", nodata=0)
        array([7, 0])
    """
    given, x = x, values_of(x)
    masked = is_masked(given)
    if x is not given:
        axes = image_axes(given, x, axes, factor=factor)
    request = _downsample_request(x, factor, reduce, padding, nodata, masked, axes, dtype)
    return run_masked(request, given, out) if masked else run(request, x, out=out)


@cached_validation
def _downsample_request(
    x: Array,
    factor: Ints,
    reduce: str,
    padding: str,
    nodata: float | None,
    masked: bool,
    axes: Axes,
    dtype: Any,
) -> Resample:
    reduce = one_of("reduce", reduce, ("mean", "mode", *SELECTIONS))
    covers = one_of("padding", padding, ("valid", "cover")) == "cover"
    axes, source, factors = _axes_sizes_factors(x.shape, factor, axes)
    resampled_axes("x", x.shape, axes, None)
    pairs = list(zip(source, factors, strict=True))
    target = tuple([ceil_div(size, n) if covers else size // n for size, n in pairs])
    if 0 in target:
        raise ValueError(
            f"factor must not exceed x's spatial sizes under padding='valid', got {factors} "
            f"for sizes {source} along axes {axes}; pass 1 for a short axis, or padding='cover'"
        )
    if math.prod(factors) >= AXIS_LIMIT and math.prod(map(min, pairs)) >= AXIS_LIMIT:
        raise ValueError(f"factor must give blocks of under 2**31 elements, got {factor!r}")
    dtype_name = dtype_name_of("x", x)
    if reduce == "mean":
        result = summed_dtype("x", dtype_name, dtype, dtype_name)
    else:
        result = selected_dtype(reduce, dtype_name, dtype)
    missing = checked_missing(nodata, masked, None, dtype_name, result)
    reduce = {"mean": "sum", "mode": "vote"}.get(reduce, reduce)
    return Downsample(Blocks(factors), axes, source, target, result, reduce=reduce, missing=missing)


@traceable()
def resize_grad(
    grad: Array,
    input_size: Ints,
    *,
    method: Methods | None = None,
    antialias: bool | None = None,
    align_corners: bool = False,
    like: str | None = None,
    reducing_gap: float | None = None,
    axes: Axes = None,
    out: Array | None = None,
) -> Array:
    """The gradient of `resize` with respect to its input: the transposed linear map.

    Args:
        grad: The gradient with respect to the resized array.
        input_size: The length of each spatial axis before the resize.
        method, antialias, align_corners, like, reducing_gap, axes: As given to `resize`. Under
            `like`, this is the gradient of the library's resize of floats, without any clipping.
        out: An array to fill and return.

    Returns:
        An array of `grad`'s kind and dtype, with the shape of the resize's input.

    Example:
        >>> resize_grad([1.0, 1.0, 1.0, 1.0], 2)
        array([2., 2.])
    """
    grad = as_array("grad", grad)
    request = _resize_grad_request(
        grad, input_size, method, antialias, align_corners, like, reducing_gap, axes
    )
    return run(request, grad, out=out)


@cached_validation
def _resize_grad_request(
    grad: Array,
    input_size: Ints,
    method: Methods | None,
    antialias: bool | None,
    align_corners: bool,
    like: str | None,
    reducing_gap: float | None,
    axes: Axes,
) -> Resample:
    count = given_count(input_size=input_size, method=method)
    axes, target = resampled_axes("grad", grad.shape, axes, count)
    source = integers("input_size", input_size, len(axes))
    dtype_name = dtype_name_of("grad", grad)
    rule = resize_rule("grad", like, method, antialias, align_corners, grad.shape, axes, dtype_name)
    result = resampled_dtype("grad", dtype_name, None, picks=False, rounds=True)
    request = resample_request(rule, axes, source, target, result, transposed=True)
    return reducing(request, like, reducing_gap, dtype_name)


def _target_size(source: Shape, size: Ints | None, scale: Reals | None) -> Shape:
    count = len(source)
    if (size is None) == (scale is None):
        raise ValueError(f"resize takes either size or scale, got size={size!r}, scale={scale!r}")
    if size is not None:
        if count > 1 and not is_sequence(size):
            raise ValueError(
                f"size must have a length for each of the {count} spatial axes, such as "
                f"(height, width), got {size!r}; for a factor, pass scale="
            )
        lengths = per_axis("size", size, count)
        if any(isinstance(length, float) and 0 < length < 1 for length in lengths):
            raise TypeError(f"size takes integers, got {size!r}; for a factor, pass scale=")
        return integers("size", lengths, count)
    factors = reals("scale", scale, count, positive=True)
    scaled = [length * factor for length, factor in zip(source, factors, strict=True)]
    if any(length >= AXIS_LIMIT - 0.5 for length in scaled):
        raise ValueError(f"scale must keep each axis shorter than 2**31, got {scale!r}")
    return tuple([max(1, round(length)) for length in scaled])


@traceable(arrays=0)
def compute_spans(
    input_size: int,
    output_size: int,
    scale: float | None = None,
    translation: float = 0.0,
    *,
    method: str = "linear",
    antialias: bool = True,
    pad_mode: str | None = None,
) -> Spans:
    """The spans with which `scale_and_translate` resamples one axis.

    Args:
        input_size: The length of the axis.
        output_size: Its new length.
        scale: By default ``output_size / input_size``, which gives the spans of `resize`.
        translation, method, antialias: As in `scale_and_translate`.
        pad_mode: As there. Under ``"constant"``, the weight by which a span falls short of 1 is
            that of the constant.

    Example:
        >>> compute_spans(2, 4).to_dense()
        array([[1.  , 0.  ],
               [0.75, 0.25],
               [0.25, 0.75],
               [0.  , 1.  ]])
    """
    n, m = integer("input_size", input_size), integer("output_size", output_size)
    rule = ScaleAndTranslate(
        (method_name(method),),
        flag("antialias", antialias),
        (m / n if scale is None else real("scale", scale, positive=True),),
        (real("translation", translation),),
    )
    return rule.padded(checked_pad_mode(pad_mode), None, (n,), (m,)).spans((n,), (m,))[0]


@traceable("spans")
def gather_spans(
    x: Array,
    spans: Spans | Sequence[Spans],
    *,
    axes: Axes = None,
    dtype: Any = None,
    out: Array | None = None,
) -> Array:
    """Replace each spatial axis by the weighted sums that its spans describe.

    Args:
        x: The array. A Pillow image is read as in `resize`.
        spans: One `Spans` for a single axis, or one for each axis.
        axes: The spatial axes, as in `resize`.
        dtype: The result's dtype. By default floats keep theirs, and integers give float32, or
            float64 from 32 bits up.
        out: An array to fill and return.

    Returns:
        The same kind of array as `x`, on the same device.

    Example:
        >>> differences = Spans([0, 1, 2], [[-1, 1]] * 3, input_size=4)
        >>> gather_spans([1.0, 4.0, 9.0, 16.0], differences)
        array([3., 5., 7.])
    """
    given, x = x, as_array("x", x)
    tables = tuple(spans) if isinstance(spans, list | tuple) else (spans,)
    sizes: list[int] = []
    for table in tables:
        if not isinstance(table, Spans):
            raise TypeError(f"spans must be a Spans or one for each axis, got {type_name(table)}")
        sizes += table.input_size, table.output_size
    if x is not given:
        axes = image_axes(given, x, axes, spans=tables)
    order, geometry = _gathered(x, axes, dtype, *sizes)
    request = Resample(GivenSpans(tuple(map(tables.__getitem__, order))), *geometry)
    return run(request, x, out=out) if x is given else run_shown(request, given, x, out)


@cached_validation
def _gathered(
    x: Array, axes: Axes, dtype: Any, *sizes: int
) -> tuple[Shape, tuple[Shape, Shape, Shape, str]]:
    """The order of the spans, and the request's other fields. A whole one would keep its tables."""
    wanted, target = sizes[::2], sizes[1::2]
    axes, source = resampled_axes("x", x.shape, axes, given_count(spans=wanted))
    if wanted != source:
        raise ValueError(
            f"spans must have the input sizes of x's axes {axes}, {source}, got {wanted}; "
            "give one Spans for each of those axes, in their order, or name others with axes="
        )
    result = resampled_dtype("x", dtype_name_of("x", x), dtype, picks=False, rounds=False)
    source, target = in_array_order(axes, source), in_array_order(axes, target)
    return in_array_order(axes, range(len(axes))), (tuple(sorted(axes)), source, target, result)


@traceable("pad_value", parameters=("scale", "translation"))
def scale_and_translate(
    x: Array,
    size: Ints,
    scale: Reals,
    translation: Reals,
    *,
    method: Methods = "linear",
    antialias: bool = True,
    pad_mode: str | None = None,
    pad_value: complex = 0,
    axes: Axes = None,
    dtype: Any = None,
    out: Array | None = None,
) -> Array:
    """Scale the spatial axes about their origin, then shift them.

    Pixel i covers [i, i + 1), and output o samples the input at
    ``(o + 0.5 - translation) / scale``. With torch and JAX, `scale` and `translation` have
    gradients, and may be traced or mapped.

    Args:
        x: The array. A Pillow image is read as in `resize`.
        size: The length of each spatial axis of the result.
        scale: The factor along each axis, above 0.
        translation: The shift along each axis, in output pixels.
        method, antialias, axes: As in `resize`.
        pad_mode: How the input goes on past its ends, as in `numpy.pad`: ``"constant"``,
            ``"edge"``, ``"reflect"`` or ``"symmetric"``. By default it does not: a sample outside
            gives 0, and the weights of one inside are renormalised.
        pad_value: The constant. It must fit the result's dtype; floats are rounded.
        dtype: The result's dtype. By default floats keep theirs, and integers give float32, or
            float64 from 32 bits up. ``"nearest"`` keeps every dtype.
        out: An array to fill and return.

    Returns:
        The same kind of array as `x`, on the same device.

    Example:
        >>> scale_and_translate([2.0, 4.0, 8.0], 4, scale=1, translation=1.5)
        array([0., 2., 3., 6.])
        >>> scale_and_translate([2.0, 4.0, 8.0], 4, scale=1, translation=1.5, pad_mode="reflect")
        array([6., 3., 3., 6.])
    """
    given, x = x, as_array("x", x)
    if x is not given:
        axes = image_axes(given, x, axes, size=size, scale=scale, translation=translation)
    settings = method, antialias, pad_mode, pad_value, axes, dtype
    if moves(scale, translation):

        def request_at(scale: Reals, translation: Reals) -> Resample:
            return _translate_request(x, size, scale, translation, *settings)

        return run_moving(request_at, "x", given, x, scale, translation, axes, out)
    request = _translate_request(x, size, scale, translation, *settings)
    if x is not given and not request.rule.picks:
        check_plain_pictures(given, pad_mode)
    return run(request, x, out=out) if x is given else run_shown(request, given, x, out)


@cached_validation
def _translate_request(
    x: Array,
    size: Ints,
    scale: Reals,
    translation: Reals,
    method: Methods,
    antialias: bool,
    pad_mode: str | None,
    pad_value: complex,
    axes: Axes,
    dtype: Any,
) -> Resample:
    count = given_count(size=size, scale=scale, translation=translation, method=method)
    axes, source = resampled_axes("x", x.shape, axes, count)
    target = integers("size", size, len(axes))
    rule = _translate_rule(axes, scale, translation, method, antialias)
    dtype_name, edge = dtype_name_of("x", x), checked_pad_mode(pad_mode)
    result = resampled_dtype("x", dtype_name, dtype, picks=rule.picks, rounds=False)
    fill = checked_fill(pad_value, edge, dtype_name, result)
    rule = rule.padded(edge, fill, in_array_order(axes, source), in_array_order(axes, target))
    return resample_request(rule, axes, source, target, result)


@traceable(parameters=("scale", "translation"))
def scale_and_translate_grad(
    grad: Array,
    input_size: Ints,
    scale: Reals,
    translation: Reals,
    *,
    method: Methods = "linear",
    antialias: bool = True,
    pad_mode: str | None = None,
    axes: Axes = None,
    out: Array | None = None,
) -> Array:
    """The gradient of `scale_and_translate` with respect to its input: the transposed map.

    Args:
        grad: The gradient with respect to the result.
        input_size: The length of each spatial axis of the input.
        scale, translation, method, antialias, pad_mode, axes: As given to `scale_and_translate`.
        out: An array to fill and return.

    Returns:
        An array of `grad`'s kind with the input's shape, and a dtype chosen as in the forward op.

    Example:
        >>> scale_and_translate_grad([1.0, 1.0, 1.0, 1.0], 3, scale=1, translation=1.5)
        array([1.5, 1. , 0.5])
    """
    given, grad = grad, as_array("grad", grad)
    settings = method, antialias, pad_mode, axes
    if moves(scale, translation):

        def request_at(scale: Reals, translation: Reals) -> Resample:
            return _translate_grad_request(grad, input_size, scale, translation, *settings)

        return run_moving(request_at, "grad", given, grad, scale, translation, axes, out)
    request = _translate_grad_request(grad, input_size, scale, translation, *settings)
    return run(request, grad, out=out)


@cached_validation
def _translate_grad_request(
    grad: Array,
    input_size: Ints,
    scale: Reals,
    translation: Reals,
    method: Methods,
    antialias: bool,
    pad_mode: str | None,
    axes: Axes,
) -> Resample:
    count = given_count(input_size=input_size, scale=scale, translation=translation, method=method)
    axes, target = resampled_axes("grad", grad.shape, axes, count)
    source = integers("input_size", input_size, len(axes))
    rule = _translate_rule(axes, scale, translation, method, antialias)
    sizes = in_array_order(axes, source), in_array_order(axes, target)
    rule = rule.padded(checked_pad_mode(pad_mode), None, *sizes)
    dtype_name = dtype_name_of("grad", grad)
    result = resampled_dtype("grad", dtype_name, None, picks=False, rounds=rule.picks)
    return resample_request(rule, axes, source, target, result, transposed=True)


def _translate_rule(
    axes: tuple[int, ...], scale: Reals, translation: Reals, method: Methods, antialias: bool
) -> ScaleAndTranslate:
    count = len(axes)
    return ScaleAndTranslate(
        in_array_order(axes, method_names(method, count)),
        flag("antialias", antialias),
        in_array_order(axes, reals("scale", scale, count, positive=True)),
        in_array_order(axes, reals("translation", translation, count)),
    )


@traceable()
def upsample_nearest(
    x: Array, factor: Ints, *, axes: Axes = None, out: Array | None = None
) -> Array:
    """Repeat every pixel `factor` times along each spatial axis, keeping every bit.

    Args:
        x: An array of any dtype.
        factor: An integer from 1, or one for each spatial axis.
        axes: The spatial axes. Needed for channels-first data and for more than 4 channels.
        out: An array of the result's shape and dtype to fill.

    Returns:
        An array of the same kind and dtype, in which output o is input ``o // factor``.

    Example:
        >>> upsample_nearest([[1, 2], [3, 4]], (1, 2))
        array([[1, 1, 2, 2],
               [3, 3, 4, 4]])
    """
    given, x = x, as_array("x", x)
    if x is not given:
        axes = image_axes(given, x, axes, factor=factor)
    request = _upsample_request(x, factor, axes)
    return run(request, x, out=out)


@cached_validation
def _upsample_request(x: Array, factor: Ints, axes: Axes) -> Resample:
    axes, source, factors = _axes_sizes_factors(x.shape, factor, axes)
    target = tuple([size * n for size, n in zip(source, factors, strict=True)])
    if any(size >= AXIS_LIMIT for size in target):
        raise ValueError(
            f"the result's spatial axes must be shorter than 2**31, got {target} "
            f"from the factor {factor!r}"
        )
    return Resample(IntegerFactors(factors), axes, source, target, dtype_name_of("x", x))


@traceable()
def upsample_nearest_grad(
    grad: Array, factor: Ints, *, axes: Axes = None, out: Array | None = None
) -> Array:
    """Sum each block of `factor` pixels: the transpose of `upsample_nearest`.

    Args:
        grad: An array of numbers, whose spatial sizes are multiples of `factor`.
        factor: An integer from 1, or one for each spatial axis.
        axes: The spatial axes. Needed for channels-first data and for more than 4 channels.
        out: An array of the result's shape and dtype to fill.

    Returns:
        An array of the same kind and dtype. Sums of integers saturate.

    Example:
        >>> upsample_nearest_grad([[1.0, 2.0, 3.0, 4.0], [5.0, 6.0, 7.0, 8.0]], 2)
        array([[14., 22.]])
    """
    grad = as_array("grad", grad)
    request = _upsample_grad_request(grad, factor, axes)
    return run(request, grad, out=out)


@cached_validation
def _upsample_grad_request(grad: Array, factor: Ints, axes: Axes) -> Resample:
    dtype_name = dtype_name_of("grad", grad)
    result = summed_dtype("grad", dtype_name, None, dtype_name)
    axes, target, factors = _axes_sizes_factors(grad.shape, factor, axes)
    if any(size % n for size, n in zip(target, factors, strict=True)):
        raise ValueError(
            f"grad's spatial sizes must be multiples of factor, got sizes {target} "
            f"and factors {factors} along axes {axes}"
        )
    source = tuple([size // n for size, n in zip(target, factors, strict=True)])
    return Resample(IntegerFactors(factors), axes, source, target, result, transposed=True)


def _axes_sizes_factors(shape: Shape, factor: Ints, axes: Axes) -> tuple[Shape, Shape, Shape]:
    """All three in the order of the array's axes."""
    named = spatial_axes(shape, axes, given_count(factor=factor))
    factors = in_array_order(named, integers("factor", factor, len(named)))
    ascending = tuple(sorted(named))
    return ascending, tuple([shape[axis] for axis in ascending]), factors
