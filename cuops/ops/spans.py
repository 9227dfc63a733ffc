"""Resampling by a scale and a translation, or by spans of the caller's own."""

from collections.abc import Sequence
from typing import Any

from cuops.arrays import Array, as_array, element_of, type_name
from cuops.ops.arguments import (
    Axes,
    Ints,
    Reals,
    flag,
    given_count,
    in_array_order,
    real,
    reals,
    whole,
    wholes,
)
from cuops.ops.pictures import image_axes, run_shown
from cuops.ops.remembered import remembered
from cuops.ops.sampling import (
    Methods,
    method_name,
    method_names,
    resample_request,
    resampled_axes,
    resampled_element,
)
from cuops.ops.traceable import traceable
from cuops.plans.base import Shape
from cuops.plans.conventions.native import ScaleAndTranslate
from cuops.plans.resample import GivenSpans, Resample
from cuops.plans.spans import Spans
from cuops.run import run


@traceable(arrays=0)
def compute_spans(
    input_size: int,
    output_size: int,
    scale: float | None = None,
    translation: float = 0.0,
    *,
    method: str = "linear",
    antialias: bool = True,
) -> Spans:
    """The spans with which `scale_and_translate` resamples one axis.

    Args:
        input_size: The length of the axis.
        output_size: Its new length.
        scale: By default ``output_size / input_size``, which gives the spans of `resize`.
        translation, method, antialias: As in `scale_and_translate`.

    Example:
        >>> compute_spans(2, 4).to_dense()
        array([[1.  , 0.  ],
               [0.75, 0.25],
               [0.25, 0.75],
               [0.  , 1.  ]])
    """
    n, m = whole("input_size", input_size), whole("output_size", output_size)
    rule = ScaleAndTranslate(
        (method_name(method),),
        flag("antialias", antialias),
        (m / n if scale is None else real("scale", scale, positive=True),),
        (real("translation", translation),),
    )
    return rule.spans((n,), (m,))[0]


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


@remembered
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
    result = resampled_element("x", element_of("x", x), dtype, picks=False, rounds=False)
    source, target = in_array_order(axes, source), in_array_order(axes, target)
    return in_array_order(axes, range(len(axes))), (tuple(sorted(axes)), source, target, result)


@traceable("scale", "translation")
def scale_and_translate(
    x: Array,
    size: Ints,
    scale: Reals,
    translation: Reals,
    *,
    method: Methods = "linear",
    antialias: bool = True,
    axes: Axes = None,
    dtype: Any = None,
    out: Array | None = None,
) -> Array:
    """Scale the spatial axes about their origin, then shift them.

    Pixel i covers [i, i + 1), and output o samples the input at
    ``(o + 0.5 - translation) / scale``. A sample outside the input gives 0.

    Args:
        x: The array. A Pillow image is read as in `resize`.
        size: The length of each spatial axis of the result.
        scale: The factor along each axis, above 0.
        translation: The shift along each axis, in output pixels.
        method, antialias, axes: As in `resize`.
        dtype: The result's dtype. By default floats keep theirs, and integers give float32, or
            float64 from 32 bits up. ``"nearest"`` keeps every dtype.
        out: An array to fill and return.

    Returns:
        The same kind of array as `x`, on the same device.

    Example:
        >>> scale_and_translate([2.0, 4.0, 8.0], 4, scale=1, translation=1.5)
        array([0., 2., 3., 6.])
    """
    given, x = x, as_array("x", x)
    if x is not given:
        axes = image_axes(given, x, axes, size=size, scale=scale, translation=translation)
    request = _request(x, size, scale, translation, method, antialias, axes, dtype)
    return run(request, x, out=out) if x is given else run_shown(request, given, x, out)


@remembered
def _request(
    x: Array,
    size: Ints,
    scale: Reals,
    translation: Reals,
    method: Methods,
    antialias: bool,
    axes: Axes,
    dtype: Any,
) -> Resample:
    count = given_count(size=size, scale=scale, translation=translation, method=method)
    axes, source = resampled_axes("x", x.shape, axes, count)
    target = wholes("size", size, len(axes))
    rule = _rule(axes, scale, translation, method, antialias)
    result = resampled_element("x", element_of("x", x), dtype, picks=rule.picks, rounds=False)
    return resample_request(rule, axes, source, target, result)


@traceable("scale", "translation")
def scale_and_translate_grad(
    grad: Array,
    input_size: Ints,
    scale: Reals,
    translation: Reals,
    *,
    method: Methods = "linear",
    antialias: bool = True,
    axes: Axes = None,
    out: Array | None = None,
) -> Array:
    """The gradient of `scale_and_translate` with respect to its input: the transposed map.

    Args:
        grad: The gradient with respect to the result.
        input_size: The length of each spatial axis of the input.
        scale, translation, method, antialias, axes: As given to `scale_and_translate`.
        out: An array to fill and return.

    Returns:
        An array of `grad`'s kind with the input's shape, and a dtype chosen as in the forward op.

    Example:
        >>> scale_and_translate_grad([1.0, 1.0, 1.0, 1.0], 3, scale=1, translation=1.5)
        array([1.5, 1. , 0.5])
    """
    grad = as_array("grad", grad)
    request = _grad_request(grad, input_size, scale, translation, method, antialias, axes)
    return run(request, grad, out=out)


@remembered
def _grad_request(
    grad: Array,
    input_size: Ints,
    scale: Reals,
    translation: Reals,
    method: Methods,
    antialias: bool,
    axes: Axes,
) -> Resample:
    count = given_count(input_size=input_size, scale=scale, translation=translation, method=method)
    axes, target = resampled_axes("grad", grad.shape, axes, count)
    source = wholes("input_size", input_size, len(axes))
    rule = _rule(axes, scale, translation, method, antialias)
    element = element_of("grad", grad)
    result = resampled_element("grad", element, None, picks=False, rounds=rule.picks)
    return resample_request(rule, axes, source, target, result, transposed=True)


def _rule(
    axes: tuple[int, ...], scale: Reals, translation: Reals, method: Methods, antialias: bool
) -> ScaleAndTranslate:
    count = len(axes)
    return ScaleAndTranslate(
        in_array_order(axes, method_names(method, count)),
        flag("antialias", antialias),
        in_array_order(axes, reals("scale", scale, count, positive=True)),
        in_array_order(axes, reals("translation", translation, count)),
    )
