"""`zoom` and `shift` of `scipy.ndimage`, which `cupyx.scipy.ndimage` has too."""

import warnings
from dataclasses import replace
from typing import Any

import numpy as np

from cuops.compat.arguments import outside_value, rounded_lengths, spline_input, spline_order
from cuops.core.arguments import Reals, flag, is_sequence, one_of, reals
from cuops.core.arrays import (
    Array,
    as_out,
    constant,
    dtype_name_of,
    is_backend_array,
    library_of,
    parse_dtype,
)
from cuops.core.dispatch import check_out_offered, check_together, run
from cuops.core.dtypes import REAL_PART, sum_dtype
from cuops.core.shapes import Shape
from cuops.core.traceable import traceable
from cuops.resample.conventions.scipy import MODE_EDGES, ByParts, Shift, Zoom
from cuops.resample.plan import Resample

__all__ = ["shift", "zoom"]


@traceable()
def zoom(
    input: Array,
    zoom: Reals,
    output: Any = None,
    order: int = 3,
    mode: str = "constant",
    cval: complex = 0.0,
    prefilter: bool = True,
    *,
    grid_mode: bool = False,
) -> Array:
    """Resample every axis with a spline, as SciPy does, without a float copy of the input.

    Where rounding carries SciPy's last sample past the end, it gives `cval` (as from 8 to 26
    samples). This function gives the last input there.

    Args:
        input: An array of any rank. bool needs order 0, or a number type as `output`.
        zoom: A factor, or one for each axis. A length becomes ``round(length * factor)``.
        output: The result's dtype, or an array to fill. Integers round ties away from zero.
        order: Of the spline, from 0 (nearest) to 5.
        mode: What lies past the ends: ``"constant"``, ``"grid-constant"``, ``"nearest"``,
            ``"mirror"``, ``"reflect"``, ``"grid-mirror"``, ``"wrap"`` or ``"grid-wrap"``.
        cval: The value past the ends in the two constant modes.
        prefilter: Whether the spline passes through the inputs. Without it, orders above 1 blur.
        grid_mode: Align the outer edges of the end pixels, instead of their centres.

    Returns:
        The same kind of array as `input`, on the same device; `output` if that is an array.

    Example:
        >>> zoom([0, 4, 8], 5 / 3, order=1)
        array([0, 2, 4, 6, 8])
    """
    x = spline_input("input", input)
    target = _zoomed_shape(x.shape, zoom)
    rule = Zoom(
        *_spline(order, mode),
        prefilter=flag("prefilter", prefilter),
        grid_mode=flag("grid_mode", grid_mode),
    )
    request, out = _request(rule, x, target, output, cval)
    if rule.grid_mode and rule.mode in ("constant", "wrap"):
        warnings.warn(f"with grid_mode, mode='grid-{rule.mode}' is usually meant", stacklevel=3)
    return run(request, x, out=out)


@traceable("shift")
def shift(
    input: Array,
    shift: Reals,
    output: Any = None,
    order: int = 3,
    mode: str = "constant",
    cval: complex = 0.0,
    prefilter: bool = True,
) -> Array:
    """Move an array along every axis with a spline, as SciPy does, without a float copy of it.

    Args:
        input, output, order, mode, cval, prefilter: As in `zoom`.
        shift: A distance in samples, or one for each axis. Output o samples ``o - shift``.

    Returns:
        The same kind of array as `input`, on the same device; `output` if that is an array.

    Example:
        >>> shift([0.0, 4.0, 8.0], 0.5, order=1, mode="nearest")
        array([0., 2., 6.])
    """
    x = spline_input("input", input)
    shifts = _for_each_axis("shift", constant("shift", shift), x.shape, "a shift of 0")
    rule = Shift(*_spline(order, mode), prefilter=flag("prefilter", prefilter), shifts=shifts)
    request, out = _request(rule, x, x.shape, output, cval)
    return run(request, x, out=out)


def _spline(order: Any, mode: Any) -> tuple[int, str]:
    return spline_order(order), one_of("mode", mode, MODE_EDGES)


def _request(
    rule: Zoom, x: Array, target: Shape, output: Any, cval: complex
) -> tuple[Resample, Array | None]:
    """The request of `rule` with this `cval`, and the array to fill if `output` is one."""
    dtype_name, output = dtype_name_of("input", x), as_out("output", output)
    out = output if is_backend_array(output) or library_of(output) else None
    result = _output_dtype(dtype_name, output) if out is None else _array_dtype(x, out, target)
    splits = dtype_name in REAL_PART and isinstance(cval, complex | np.complexfloating)
    rule = replace(rule, cval=outside_value(cval.real if splits else cval))
    if result == "bool" and not (dtype_name == "bool" and rule.picks and not rule.fill):
        raise TypeError(
            f"output must be a number type, such as 'float32', unless input is bool, order is 0 "
            f"and cval is 0; got bool for {dtype_name} input, order={rule.order} and cval={cval!r}"
        )
    request = Resample(rule, tuple(range(x.ndim)), x.shape, target, result)
    if dtype_name in REAL_PART:
        imaginary = replace(rule, cval=outside_value(cval.imag if splits else 0))
        if imaginary.fill != rule.fill:
            request = replace(request, rule=ByParts((rule, imaginary)))
    return request, out


def _for_each_axis(name: str, value: Any, shape: Shape, unchanged: str) -> tuple[float, ...]:
    if is_sequence(value) and len(value) != len(shape):
        raise ValueError(
            f"{name} must have one value for each axis of input, {tuple(shape)}, got {value!r}; "
            f"give the batch and the channels {unchanged}"
        )
    return reals(name, value, len(shape))


def _zoomed_shape(shape: Shape, zoom: Reals) -> Shape:
    zoom = constant("zoom", zoom)
    factors = _for_each_axis("zoom", zoom, shape, "a factor of 1")
    lengths = [length * factor for length, factor in zip(shape, factors, strict=True)]
    if getattr(zoom, "dtype", None) == np.float32:  # SciPy's product is too, which decides ties
        lengths = np.array(lengths, np.float32).tolist()
    return rounded_lengths("zoom", zoom, lengths)


def _output_dtype(dtype_name: str, output: Any) -> str:
    result = dtype_name if output is None else parse_dtype("output", output)
    if dtype_name in REAL_PART and result not in REAL_PART:
        warnings.warn(f"output={result} becomes complex, since input is", stacklevel=5)
        return "complex128" if sum_dtype(result) == "float64" else "complex64"
    return result


def _array_dtype(x: Array, out: Array, target: Shape) -> str:
    check_out_offered("output", x)
    check_together("output", out, "input", x)
    if out.shape != target:
        raise ValueError(f"output must have the result's shape, {target}, got {out.shape}")
    result = dtype_name_of("output", out)
    if dtype_name_of("input", x) in REAL_PART and result not in REAL_PART:
        raise TypeError(f"output must be complex, since input is {x.dtype}, got {out.dtype}")
    return result
