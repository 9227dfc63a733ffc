"""What `preprocess` does to the values: rounding, normalising, padding, and the result's layout."""

from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from cuops.core.arguments import flag, is_sequence, items, real, scalar
from cuops.core.dtypes import INTEGERS, REAL_PART, STORAGE, held_as, narrow, sum_dtype
from cuops.core.plans import Plan
from cuops.core.shapes import Shape
from cuops.preprocessing.images import channels_hint
from cuops.resample.arguments import resampled_dtype

_UNROUNDED = ("tensorflow", "jax")  # their resize returns floats
_WHITE = {"uint8": 255, "uint16": 65535}
_FAR_ABOVE_ONE = 16


@dataclass(frozen=True, eq=False)
class Values(Plan):
    """A resized pixel is rounded to `resized`, and then becomes ``pixel * gain + bias``.

    As a plan, it places one resized image in its output: ``run(pixels, out, top, left, flip)``.
    """

    primitive: ClassVar[str] = "place"

    resized: str  # dtype name
    result: str
    channels_first: bool
    normalises: bool
    gain: NDArray[np.float64]  # for each channel, like the next two
    bias: NDArray[np.float64]
    pad_value: NDArray[Any]  # before gain and bias, in float64 or the result's 64-bit integers
    #: What a crop reads past its image's edge, as the input's dtype stores it. None if none does.
    outside: NDArray[Any] | None = None

    @property
    def channels(self) -> int:
        return len(self.gain)

    @property
    def sums(self) -> str:
        """The float in which gain and bias are applied."""
        return sum_dtype(self.resized, self.result)

    def batch_shape(self, count: int, size: Shape) -> Shape:
        channels = self.channels
        return (count, channels, *size) if self.channels_first else (count, *size, channels)

    def pixels_last(self, batch: Any) -> Any:
        """A view of the result as ``(M, height, width, C)``."""
        return batch.transpose(0, 2, 3, 1) if self.channels_first else batch

    def of_channels(self, some: slice) -> Self:
        tables: dict[str, Any] = {
            name: x[some] for name, x in vars(self).items() if isinstance(x, np.ndarray)
        }
        return replace(self, **tables)

    @np.errstate(all="ignore")
    def pad_pixel(self) -> NDArray[Any]:
        """The pixel of the result that fills the padding."""
        if self.result in INTEGERS and self.pad_value.dtype == self.result:  # past float64's digits
            return self.pad_value
        values = self.pad_value * self.gain + self.bias
        if self.result == "bool":
            return np.asarray(values != 0)
        pixel = np.empty(self.channels, STORAGE[self.result])
        narrow(values, pixel, self.result)
        return pixel


@np.errstate(all="ignore")
def checked_values(
    dtype_name: str,
    channels: int,
    picks: bool,
    like: str | None,
    pads: bool,
    arguments: tuple[Any, ...],
) -> tuple[Values, str]:
    """The record, and what is wrong with the numbers in it, if anything."""
    rescale, mean, std, pad_value, channels_first, dtype = arguments
    channels_first = flag("channels_first", channels_first)
    factors = _per_channel("rescale", 1 if rescale is None else rescale, channels)
    means = _per_channel("mean", 0 if mean is None else mean, channels)
    deviations = _per_channel("std", 1 if std is None else std, channels)
    if not deviations.all():
        name = f"std[{(deviations == 0).argmax()}]" if is_sequence(std) else "std"
        raise ValueError(f"{name} must not be zero, got std={std!r}")
    padding = _per_channel("pad_value", pad_value, channels)
    normalises = not (rescale is None and mean is None and std is None)
    if dtype is None and normalises:
        dtype = "complex64" if dtype_name in REAL_PART else "float32"
    result = resampled_dtype(
        "images", dtype_name, dtype, picks=picks and not normalises, rounds=True
    )
    unrounded = not picks and (like in _UNROUNDED or dtype_name == "bool")
    resized = sum_dtype(dtype_name, result) if unrounded else REAL_PART.get(dtype_name, dtype_name)
    gain, bias = factors / deviations, -means / deviations
    values = Values(resized, result, channels_first, normalises, gain, bias, padding)
    padding, unheld = _padding(pad_value, values) if pads else (padding, "")
    fault = _units_fault(dtype_name, channels, rescale, mean, std) or unheld
    return replace(values, pad_value=padding), fault


def with_outside(values: Values, pad_value: Any, dtype_name: str, box: int) -> Values:
    """For a call in which the crop of this `box` passes its image's edge."""
    held = [held_as(number, dtype_name) for number in _exact(pad_value, values.channels)]
    pixel = [value for value in held if value is not None]
    if len(pixel) < len(held):
        raise ValueError(
            f"pad_value must be a value that the images' {dtype_name} can hold, since boxes[{box}] "
            f"passes its image's edge and is cut out first, got {pad_value!r}"
        )
    return replace(values, outside=np.array(pixel, STORAGE[dtype_name]).reshape(-1))


def _exact(pad_value: Any, channels: int) -> list[Any]:
    """A number for each channel, with all the digits that it came with."""
    numbers = items("pad_value", pad_value) if is_sequence(pad_value) else [pad_value] * channels
    return [scalar("pad_value", number) for number in numbers]


def _units_fault(dtype_name: str, channels: int, rescale: Any, mean: Any, std: Any) -> str:
    """A `mean` and `std` for pixels from 0 to 1 must meet such pixels, and only those."""
    if dtype_name not in _WHITE or not channels:
        return ""
    given = [_per_channel("mean", value, channels) for value in (mean, std) if value is not None]
    levels, white = np.abs(np.ravel(given)), _WHITE[dtype_name]
    got = f"got mean={mean!r} and std={std!r}"
    if rescale is None:
        if (levels <= 1).all() and (levels % 1).any():
            return (
                f"rescale is needed for {dtype_name} images with a mean and std for pixels from "
                f"0 to 1, {got}; pass rescale=1 / {white}, or rescale=1 to keep pixels up "
                f"to {white}"
            )
    elif levels.max(initial=0) > _FAR_ABOVE_ONE and (
        abs(_per_channel("rescale", rescale, channels)).max() <= 2 / white
    ):
        return (
            f"mean and std must be in the units that rescale={rescale!r} gives, {got}; leave "
            f"rescale out if they are for pixels up to {white}, or, to insist, divide both by it "
            "and pass rescale=1"
        )
    return ""


def _padding(given: Any, values: Values) -> tuple[NDArray[Any], str]:
    """The plan's `pad_value`, and the fault if the result cannot hold it."""
    padding, result = values.pad_value, values.result
    if not values.normalises:
        numbers = _exact(given, len(padding))
    elif result in INTEGERS:  # quantised, so the padding rounds and saturates as pixels do
        return padding, ""
    else:
        numbers = (padding * values.gain + values.bias).tolist()
    held = [held_as(number, result) for number in numbers]
    if any(value is None for value in held):
        return padding, (
            f"pad_value must be a value that the result's {result} can hold, got {given!r}; "
            "pass another, or a dtype that holds it"
        )
    return np.array(held, result) if result in ("int64", "uint64") else padding, ""


def _per_channel(name: str, value: Any, channels: int) -> NDArray[np.float64]:
    if not is_sequence(value):
        return np.full(channels, real(name, value))
    if getattr(value, "ndim", 1) > 1:
        raise TypeError(
            f"{name} must be one number, or one for each channel, got shape "
            f"{tuple(value.shape)}; pass {name}.flatten()"
        )
    if len(value) != channels:
        hint = channels_hint(channels) if len(value) == 3 else ""
        raise ValueError(
            f"{name} must be one number, or one for each of the {channels} channels, got {value!r}"
            f"{hint}"
        )
    numbers = enumerate(items(name, value))
    return np.array([real(f"{name}[{c}]", item) for c, item in numbers], np.float64)
