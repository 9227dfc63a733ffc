"""What a call with `like=` asks of a library, and how to refuse what the library lacks."""

import math
from collections.abc import Collection, Mapping
from typing import NamedTuple, TypeVar

from cuops.core.arguments import MOST_CHANNELS
from cuops.core.dtypes import INTEGERS
from cuops.core.shapes import Shape
from cuops.resample.filters import METHOD_ALIASES

T = TypeVar("T")


def is_stack(shape: Shape, axes: tuple[int, ...]) -> bool:
    """Whether the one axis before the spatial ones could count either images or channels."""
    return len(shape) == len(axes) + 1 and 0 not in axes and bool(shape[0] > MOST_CHANNELS)


class Settings(NamedTuple):
    name: str  # of the argument that is the array
    like: str
    method: str | None  # in lower case
    antialias: bool | None
    align_corners: bool
    shape: Shape  # of the array; read only the axes that are not spatial
    axes: tuple[int, ...]  # ascending
    dtype_name: str

    def method_among(self, methods: Mapping[str, T], default: str) -> T:
        """Look the method up by the library's name for it, or by one of our other spellings."""
        name = (default if self.method is None else self.method).replace("_", "-")
        for spelling in (name, METHOD_ALIASES.get(name, name)):
            if spelling in methods:
                return methods[spelling]
        raise self._refusal("method", f"one of {', '.join(map(repr, methods))}", self.method)

    def require_axes(self, *counts: int) -> None:
        if len(self.axes) not in counts:
            wanted = f"{' or '.join(map(str, counts))} axes, as must size,"
            raise self._refusal("axes", wanted, self.axes)

    def require_antialias(self, value: bool) -> None:
        """The library has no choice of `antialias` for this method."""
        if self.antialias not in (None, value):
            raise self._refusal("antialias", f"{value} or None for this method", self.antialias)

    def refuse_align_corners(self) -> None:
        if self.align_corners:
            raise self._refusal("align_corners", "False for this method", True)

    def require_integers(self, integers: Collection[str]) -> None:
        """Floats of any width are taken, but only the integers that the library can round."""
        if self.dtype_name in INTEGERS and self.dtype_name not in integers:
            raise TypeError(
                f"{self.name} must hold {' or '.join(['floats', *integers])} for this method "
                f"under like={self.like!r}, got {self.dtype_name}"
            )

    @property
    def batch_axes(self) -> int:
        """How many leading axes count images.

        The channels follow the spatial axes, or else lie just before them. A stack counts as
        grey images, and `resize` refuses it where that choice matters.
        """
        if is_stack(self.shape, self.axes):
            return 1
        has_last_channels = self.axes[-1] + 1 < len(self.shape)
        return self.axes[0] if has_last_channels else max(self.axes[0] - 1, 0)

    @property
    def channels(self) -> int:
        others = range(self.batch_axes, len(self.shape))
        return math.prod([self.shape[axis] for axis in others if axis not in self.axes])

    def _refusal(self, name: str, wanted: str, value: object) -> ValueError:
        return ValueError(f"{name} must be {wanted} under like={self.like!r}, got {value!r}")
