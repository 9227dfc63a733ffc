"""Nearest-neighbour upsampling by whole factors, and its gradient."""

from cuops.arrays import Array, as_array, element_of
from cuops.ops.arguments import (
    Axes,
    Ints,
    given_count,
    in_array_order,
    spatial_axes,
    summed_element,
    wholes,
)
from cuops.ops.pictures import image_axes
from cuops.ops.remembered import remembered
from cuops.ops.traceable import traceable
from cuops.plans.base import AXIS_LIMIT, Shape
from cuops.plans.nearest import WholeFactors
from cuops.plans.resample import Resample
from cuops.run import run


@traceable()
def upsample_nearest(
    x: Array, factor: Ints, *, axes: Axes = None, out: Array | None = None
) -> Array:
    """Repeat every pixel `factor` times along each spatial axis, keeping every bit.

    Args:
        x: An array of any dtype.
        factor: A whole number from 1, or one for each spatial axis.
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
    request = _request(x, factor, axes)
    return run(request, x, out=out)


@remembered
def _request(x: Array, factor: Ints, axes: Axes) -> Resample:
    axes, source, factors = _axes_sizes_factors(x.shape, factor, axes)
    target = tuple([size * n for size, n in zip(source, factors, strict=True)])
    if any(size >= AXIS_LIMIT for size in target):
        raise ValueError(
            f"the result's spatial axes must be shorter than 2**31, got {target} "
            f"from the factor {factor!r}"
        )
    return Resample(WholeFactors(factors), axes, source, target, element_of("x", x))


@traceable()
def upsample_nearest_grad(
    grad: Array, factor: Ints, *, axes: Axes = None, out: Array | None = None
) -> Array:
    """Sum each block of `factor` pixels: the transpose of `upsample_nearest`.

    Args:
        grad: An array of numbers, whose spatial sizes are multiples of `factor`.
        factor: A whole number from 1, or one for each spatial axis.
        axes: The spatial axes. Needed for channels-first data and for more than 4 channels.
        out: An array of the result's shape and dtype to fill.

    Returns:
        An array of the same kind and dtype. Sums of integers saturate.

    Example:
        >>> upsample_nearest_grad([[1.0, 2.0, 3.0, 4.0], [5.0, 6.0, 7.0, 8.0]], 2)
        array([[14., 22.]])
    """
    grad = as_array("grad", grad)
    request = _grad_request(grad, factor, axes)
    return run(request, grad, out=out)


@remembered
def _grad_request(grad: Array, factor: Ints, axes: Axes) -> Resample:
    element = element_of("grad", grad)
    result = summed_element("grad", element, None, element)
    axes, target, factors = _axes_sizes_factors(grad.shape, factor, axes)
    if any(size % n for size, n in zip(target, factors, strict=True)):
        raise ValueError(
            f"grad's spatial sizes must be multiples of factor, got sizes {target} "
            f"and factors {factors} along axes {axes}"
        )
    source = tuple([size // n for size, n in zip(target, factors, strict=True)])
    return Resample(WholeFactors(factors), axes, source, target, result, transposed=True)


def _axes_sizes_factors(shape: Shape, factor: Ints, axes: Axes) -> tuple[Shape, Shape, Shape]:
    """All three in the order of the array's axes."""
    named = spatial_axes(shape, axes, given_count(factor=factor))
    factors = in_array_order(named, wholes("factor", factor, len(named)))
    ascending = tuple(sorted(named))
    return ascending, tuple([shape[axis] for axis in ascending]), factors
