"""Checks that the operator families share: axes, per-axis numbers, names and result types."""

import math
import numbers
import operator
from collections.abc import Collection, Sequence
from typing import Any, NamedTuple, TypeAlias, TypeVar

import numpy as np

from cuops.core.arrays import Array, constant, is_image, is_symbolic, parse_dtype
from cuops.core.dtypes import REAL_PART
from cuops.core.errors import choice_hint, integer_hint
from cuops.core.shapes import AXIS_LIMIT, Shape

MOST_CHANNELS = 4  # an axis longer than RGBA could as well be a width, or a batch


Ints: TypeAlias = int | Sequence[int] | Any  # Any: a NumPy integer or a 1-D array
Reals: TypeAlias = float | Sequence[float] | Any
Axes: TypeAlias = Ints | None

T = TypeVar("T")

#: The per-axis arguments whose value for a channel axis would be its length, and would be 1.
_LENGTHS = ("size", "input_size", "patch")
_FACTORS = ("scale", "factor", "window", "stride")


def is_sequence(value: object) -> bool:
    if isinstance(value, tuple | list | range):
        return True
    return getattr(value, "ndim", 0) > 0


def integer(name: str, value: Any, least: int = 1) -> int:
    """An integer from `least` up to the limit of an axis."""
    if type(value) is not int and not is_symbolic(value):
        value = constant(name, value)
        try:
            if isinstance(value, bool):
                raise TypeError
            value = operator.index(value)
        except TypeError:
            raise TypeError(f"{name} takes integers, got {value!r}{integer_hint(value)}") from None
    if not least <= value < AXIS_LIMIT:
        raise ValueError(f"{name} must be at least {least} and under 2**31, got {value}")
    return value  # type: ignore[no-any-return]


def scalar(name: str, value: Any) -> Any:
    """The Python number in a 0-D array of any library. Anything else is for the caller to check."""
    value = constant(name, value)
    return value.item() if getattr(value, "ndim", None) == 0 else value


def as_float(name: str, number: numbers.Real) -> float:
    try:
        return float(number)
    except OverflowError:
        raise ValueError(f"{name} must fit a float64, got a number past its range") from None


def real(name: str, value: Any, *, positive: bool = False) -> float:
    """A finite number."""
    if type(value) is not float:
        number = scalar(name, value)
        if isinstance(number, bool) or not isinstance(number, numbers.Real):
            raise TypeError(f"{name} takes real numbers, got {value!r}")
        value = as_float(name, number)
    if not math.isfinite(value) or (positive and value <= 0):
        raise ValueError(f"{name} must be finite{' and above 0' if positive else ''}, got {value}")
    return value  # type: ignore[no-any-return]


def flag(name: str, value: Any) -> bool:
    if value is True or value is False:
        return value
    if not is_sequence(value) and constant(name, value) in (0, 1):
        return bool(value)
    raise TypeError(f"{name} must be True or False, got {value!r}")


def is_set(name: str, value: Any) -> bool:
    """A flag for which None means False."""
    return value is not None and flag(name, value)


def one_of(name: str, value: Any, choices: Collection[str]) -> str:
    """One of the lower-case `choices`, spelled in any letter case."""
    if isinstance(value, str) and value.lower() in choices:
        return value.lower()
    error = ValueError if isinstance(value, str) else TypeError
    raise error(
        f"{name} must be one of {', '.join(map(repr, choices))}, got {value!r}"
        f"{choice_hint(value, choices)}"
    )


def per_axis(name: str, value: Any, count: int) -> Sequence[Any]:
    """One value for each spatial axis; a scalar stands for all."""
    if not is_sequence(value):
        return (value,) * count
    if len(value) != count:
        hint = "; leave out the batch and the channels" if len(value) > count else ""
        raise ValueError(
            f"{name} must have one value for each of the {count} spatial axes, got {value!r}{hint}"
        )
    return items(name, value)


def items(name: str, sequence: Any) -> Sequence[Any]:
    """An array's values as Python numbers, and any other sequence as it is."""
    values: Sequence[Any] = (
        constant(name, sequence).tolist() if hasattr(sequence, "ndim") else sequence
    )
    return values


def integers(name: str, value: Ints, count: int, least: int = 1) -> tuple[int, ...]:
    return tuple([integer(name, item, least) for item in per_axis(name, value, count)])


def reals(name: str, value: Reals, count: int, *, positive: bool = False) -> tuple[float, ...]:
    return tuple([real(name, item, positive=positive) for item in per_axis(name, value, count)])


class Count(NamedTuple):
    """A number of spatial axes, and the argument that asks for it."""

    axes: int
    name: str
    value: Any


def given_count(**per_axis_arguments: Any) -> Count | None:
    """How many spatial axes the first argument that is a sequence asks for."""
    for name, value in per_axis_arguments.items():
        if value is not None and is_sequence(value):
            if len(value) == 0:
                raise ValueError(f"{name} must have a value for at least one axis, got {value!r}")
            return Count(len(value), name, value)
    return None


def spatial_axes(shape: Shape, axes: Axes, count: Count | None = None) -> tuple[int, ...]:
    """The spatial axes, counted from 0, in the caller's order. `count` is from `given_count`."""
    found = _plain_axes(shape, count) if axes is None else _named_axes(shape, axes)
    for axis in found:
        if shape[axis] >= AXIS_LIMIT:
            raise ValueError(f"spatial axes must be shorter than 2**31, got shape {shape}")
    return found


def _named_axes(shape: Shape, axes: Any) -> tuple[int, ...]:
    rank = len(shape)
    named = integers("axes", axes, len(axes) if is_sequence(axes) else 1, -AXIS_LIMIT)
    found = tuple([int(axis) % rank for axis in named if -rank <= axis < rank])
    if not found or len(set(found)) != len(named):
        raise ValueError(f"axes must name distinct axes of shape {shape}, got {axes!r}")
    return found


def _plain_axes(shape: Shape, given: Count | None) -> tuple[int, ...]:
    rank = len(shape)
    count = given.axes if given else 1 if rank == 1 else 2
    if rank == count:
        return tuple(range(rank))
    if rank > count and (given or rank <= 4) and shape[-1] <= MOST_CHANNELS:
        found = tuple(range(rank - 1 - count, rank - 1))
        if given and _counts_channels(shape, given):
            raise ValueError(
                f"axes is needed, since {given.name}={given.value!r} seems to count the channels "
                f"of shape {tuple(shape)}, and would then run along the batch; leave out its last "
                f"value, or pass axes={found} if those {count} axes are spatial"
            )
        if not _looks_channels_first(shape, count):
            return found
    raise ValueError(_axes_fault(tuple(shape), count, given))


def _counts_channels(shape: Shape, given: Count) -> bool:
    """Whether the argument reads as ``(height, width, channels)``, of one image in a batch."""
    if given.axes < 3 or given.name not in _LENGTHS + _FACTORS:
        return False
    *_, before, last = items(given.name, given.value)
    if is_sequence(before) or is_sequence(last):  # refused later
        return False
    return bool(last != before and last == (shape[-1] if given.name in _LENGTHS else 1))


def _looks_channels_first(shape: Shape, count: int) -> bool:
    """Whether a shape with a short last axis is at least as likely to be small feature maps."""
    if count == 1:
        return False
    channels, *sides = shape[-1 - count :]
    batched = len(shape) > count + 1
    if all(side == sides[0] for side in sides):  # (512, 1, 1), (8, 16, 3, 3), (1, 3, 4, 4)
        if batched and sides[0] == 4:
            return channels != 4
        return channels >= 64 or (channels in (16, 32) and (batched or sides[0] == 4))
    if not batched:
        return False
    if channels in (1, 3) and sides[-1] in (2, 4):  # (8, 3, 100, 4)
        return sides[0] >= 64
    # (8, 2048, 8, 4): as many channels as a network has, over tiny maps
    return all(side <= 8 and 16 * side <= channels for side in sides) and channels % 32 == 0


def _axes_fault(shape: Shape, count: int, given: Count | None) -> str:
    asks = f"{given.name}={given.value!r}" if given else "the op"
    if len(shape) < count:
        return (
            f"{asks} describes {count} spatial axes, more than shape {shape} has; "
            "give one value for each axis that the op runs along, and name them with axes="
        )
    fault = (
        f"axes is needed, since shape {shape} does not show which {count} axes are spatial: "
        f"{axes_advice(count)}"
    )
    if len(shape) == count + 1:
        fault += f", or axes={tuple(range(count))} for channels-last data without a batch"
    if not given and len(shape) == 3:
        fault += "; for a volume, pass axes=(0, 1, 2)"
    if not given and len(shape) > 3:
        fault += f"; for volumes, {axes_advice(3)}"
    if count > 2:
        fault += f"; if {asks} counts the batch or the channels, leave those out"
    return fault


def axes_advice(count: int) -> str:
    """The two usual spellings of `count` spatial axes, for an error message."""
    return (
        f"pass axes={tuple(range(1, count + 1))} for a channels-last batch, "
        f"or axes={tuple(range(-count, 0))} for channels-first data"
    )


def in_array_order(axes: tuple[int, ...], values: Sequence[T]) -> tuple[T, ...]:
    """Per-axis `values`, reordered to follow ``sorted(axes)``."""
    return tuple([values[axes.index(axis)] for axis in sorted(axes)])


def summed_dtype(name: str, dtype_name: str, dtype: Any, default: str) -> str:
    """The dtype of a result that is a sum of the array `name`'s elements."""
    result = default if dtype is None else parse_dtype("dtype", dtype)
    if result == "bool":
        if dtype is None:
            raise TypeError(
                f"{name} is bool, which cannot hold a weighted sum; pass dtype='float32' "
                f"where the function takes it, or convert {name} first"
            )
        raise TypeError("dtype must be a number type to hold a weighted sum, got bool")
    if dtype_name in REAL_PART and result not in REAL_PART:
        raise TypeError(f"dtype must be complex, since {name} is {dtype_name}, got {result}")
    return result


def items_of(x: object) -> list[Any]:
    """The images or arrays in a nest of lists. Rows of numbers are left whole."""
    if isinstance(x, list | tuple) and x and not np.isscalar(x[0]):
        return [item for part in x for item in items_of(part)]
    return [x]


def image_axes(given: Any, x: Array, axes: Axes, **per_axis_arguments: Any) -> Axes:
    """`axes`, or the rows and columns of Pillow images, which the shape of `x` may not show."""
    if axes is not None or ((count := given_count(**per_axis_arguments)) and count.axes != 2):
        return axes
    if image := next(filter(is_image, items_of(given)), None):
        rows = x.ndim - 2 - (len(image.getbands()) > 1)
        return rows, rows + 1
    stacks_planes = x.ndim == 3 and isinstance(given, list | tuple) and x.size
    if stacks_planes and isinstance(given[0], np.ndarray) and x.shape[2] <= MOST_CHANNELS:
        raise ValueError(
            f"axes is needed for a list of arrays of shape {x.shape[1:]}: pass axes=(1, 2) if "
            "they are grey images, or axes=(0, 1) if they are the rows of one image"
        )
    return None
