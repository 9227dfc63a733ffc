"""Checks for the arguments of a sliding window, shared by patches and pooling."""

from collections.abc import Sequence
from typing import Any, NamedTuple, TypeAlias

from cuops.ops.arguments import Ints, is_sequence, one_of, per_axis, whole, wholes
from cuops.plans.base import AXIS_LIMIT
from cuops.plans.windows import Window, cover_padding, dilated, same_padding, slide

Padding: TypeAlias = str | int | Sequence[int | Sequence[int]] | Any

MOST_AXES = 3

_RULES = {"same": same_padding, "cover": cover_padding}


class Sliding(NamedTuple):
    """One axis's checked arguments, before they meet the axis's length."""

    taps: int
    stride: int
    dilation: int
    padding: tuple[int, int] | str  # or the name of a rule

    def around(self, size: int) -> tuple[int, int]:
        """The padding before and after an axis of length `size`."""
        if isinstance(self.padding, str):
            return _RULES[self.padding](size, dilated(self.taps, self.dilation), self.stride)
        return self.padding

    def over(self, size: int) -> Window:
        padding = self.around(size)
        if size + padding[0] + padding[1] >= AXIS_LIMIT:
            raise ValueError(
                f"padding must keep an axis shorter than 2**31, got {padding} around {size}"
            )
        return slide(size, self.taps, self.stride, self.dilation, padding)


def sliding(
    name: str, taps: Ints, stride: Ints, dilation: Ints, padding: Padding, count: int
) -> tuple[Sliding, ...]:
    """The window of each of `count` axes. `name` is the argument that gave `taps`."""
    if count > MOST_AXES:
        raise ValueError(
            f"{name} and axes must describe 1, 2 or 3 spatial axes, got {count} with {name}="
            f"{taps!r}; leave the batch and the channels out of every per-axis argument"
        )
    checked = tuple(
        map(
            Sliding,
            wholes(name, taps, count),
            wholes("stride", stride, count),
            wholes("dilation", dilation, count),
            paddings(padding, count),
        )
    )
    for axis in checked:
        if dilated(axis.taps, axis.dilation) >= AXIS_LIMIT:
            raise ValueError(
                f"{name} and dilation must span fewer than 2**31 elements, "
                f"got {taps!r} and {dilation!r}"
            )
    return checked


def paddings(padding: Padding, count: int) -> tuple[tuple[int, int] | str, ...]:
    if isinstance(padding, str):
        name = one_of("padding", padding, ("valid", *_RULES))
        return ((0, 0) if name == "valid" else name,) * count
    return explicit_paddings(padding, count)


def explicit_paddings(padding: Padding, count: int) -> tuple[tuple[int, int], ...]:
    """(before, after) for each axis, from an int or an int or pair for each."""
    return tuple([_pair(item) for item in per_axis("padding", padding, count)])


def _pair(item: Any) -> tuple[int, int]:
    if not is_sequence(item):
        item = (item, item)
    elif len(item) != 2:
        raise ValueError(f"padding takes an int or (before, after) for each axis, got {item!r}")
    return whole("padding", item[0], 0), whole("padding", item[1], 0)
