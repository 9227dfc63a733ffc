"""`scale_and_translate` where torch or JAX traces, maps or differentiates its two arguments."""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self, cast

from cuops.core.arguments import Axes, Reals, is_sequence, per_axis, real, spatial_axes
from cuops.core.arrays import Array
from cuops.core.dispatch import run
from cuops.core.dtypes import middle_dtype
from cuops.core.parameters import Replanned, is_varied, joined
from cuops.core.plans import Chain, Plan
from cuops.core.request import Request, Results
from cuops.core.shapes import Shape
from cuops.resample.padding import Fill, filled_plan
from cuops.resample.plan import Resample, Rule
from cuops.resample.primitives import Gather
from cuops.resample.slopes import with_outside
from cuops.resample.spans import Spans, numbered, picking_spans

#: ``"scale"`` or ``"translation"``, and the number of a spatial axis in the array's order.
Place = tuple[str, int]


class Movable(Rule):
    """A rule with a scale and a translation for each axis."""

    #: Whether a scale may be 0 or negative.
    mirrors: ClassVar[bool] = False

    scales: tuple[float, ...]
    translations: tuple[float, ...]
    #: The constant past the ends of the input, unless it is 0.
    fill: Fill | None = None

    @abstractmethod
    def slope_spans(self, place: Place, source: Shape, target: Shape) -> Spans:
        """The derivative of that axis's `spans` with respect to the number at `place`."""

    def moved(
        self, places: Sequence[Place], values: Sequence[float], source: Shape, target: Shape
    ) -> "Movable":
        """The rule with these numbers, which are checked, at `places`."""
        numbers = {"scale": list(self.scales), "translation": list(self.translations)}
        for (name, index), value in zip(places, values, strict=True):
            numbers[name][index] = real(name, value, positive=name == "scale" and not self.mirrors)
        scales, translations = map(tuple, numbers.values())
        fields: Any = self
        rule: Movable = replace(fields, scales=scales, translations=translations)
        return rule


@dataclass(frozen=True)
class Slope(Rule):
    """The derivative of `rule`'s result with respect to the number at `place`."""

    rule: Movable
    place: Place

    def spans(self, source: Shape, target: Shape) -> tuple[Spans, ...]:
        rule = replace(self.rule, kept=self.kept)
        spans = list(rule.spans(source, target))
        spans[self.place[1]] = rule.slope_spans(self.place, source, target)
        return tuple(spans)

    def plan(
        self, axes: tuple[int, ...], source: Shape, target: Shape, dtype_name: str, result: str
    ) -> Plan:
        if self.rule.fill is None:
            return super().plan(axes, source, target, dtype_name, result)
        # A gather adds its constant as if its weights summed to 1, and slopes sum to 0. So the
        # other axes go first, while this one gets the constant as an input at each end.
        spans, index = list(self.spans(source, target)), self.place[1]
        axis, size, middle = (axes[index],), source[index], middle_dtype(dtype_name, result)
        slopes = Gather(axis, (with_outside(spans[index]),))
        spans[index] = picking_spans(numbered(range(-1, size + 1)), size)
        others = filled_plan(axes, tuple(spans), dtype_name, middle, self.rule.fill, False)
        return Chain(others, middle, slopes, axis, (size + 2,))

    def linear_part(self) -> Rule:
        return replace(self, rule=cast(Movable, self.rule.linear_part()))

    def span_size(self, index: int, step: float) -> float:
        if self.rule.fill and index == self.place[1]:  # each piece would pad the whole axis
            return 0
        return self.rule.span_size(index, step) + 2

    @property
    def wraps(self) -> bool:
        return self.rule.wraps


@dataclass(frozen=True)
class Moving(Request):
    """`request` with a parameter at each of `places`, or its slope along the one numbered `by`."""

    request: Resample
    places: tuple[Place, ...]
    by: int | None = None

    @property
    def has_parameters(self) -> bool:
        return True

    def results(self, shape: Shape) -> Results:
        return self.request.results(shape)

    def plan(self, shape: Shape, dtype_name: str) -> Plan:
        return Replanned(lambda values: self._at(values).plan(shape, dtype_name))

    def derivative_plan(self, shape: Shape, dtype_name: str, transposed: bool) -> Plan:
        return Replanned(
            lambda values: self._at(values).derivative_plan(shape, dtype_name, transposed)
        )

    def _at(self, values: Sequence[float]) -> Resample:
        sizes = self.request.source, self.request.target
        rule = cast(Movable, self.request.rule).moved(self.places, values, *sizes)
        return replace(
            self.request, rule=rule if self.by is None else Slope(rule, self.places[self.by])
        )

    def slope(self, index: int, *, widens: bool = True) -> Request:
        if self.by is not None:
            names = " and ".join(dict.fromkeys(self.places[i][0] for i in (self.by, index)))
            raise TypeError(
                f"scale_and_translate has no second derivative with respect to {names}; use "
                "first derivatives, as gradient descent and Gauss-Newton do"
            )
        is_short = widens and self.request.result in ("float16", "bfloat16")
        request = replace(self.request, result="float32") if is_short else self.request
        return Moving(request, self.places, index)

    def in_32_bits(self, shape: Shape) -> Self:
        return replace(self, request=self.request.in_32_bits(shape))

    def keeps_channels(self, rank: int) -> bool:
        return self.request.keeps_channels(rank)

    def channels_last(self, dtype_name: str) -> Request | None:
        moved = self.request.channels_last(dtype_name)
        return moved and replace(self, request=cast(Resample, moved))


class _Unknown(float):
    """Stands in for a parameter while the other arguments are checked."""

    def __repr__(self) -> str:
        return "<varied>"


_UNKNOWN = _Unknown(2)  # a last scale of 1 would seem to count the channels


def moves(scale: Reals, translation: Reals) -> bool:
    return is_varied("scale", scale) or is_varied("translation", translation)


def run_moving(
    request_at: Callable[[Reals, Reals], Resample],
    name: str,
    given: Any,
    x: Array,
    scale: Reals,
    translation: Reals,
    axes: Axes,
    out: Array | None = None,
) -> Array:
    """`run`, where `as_array` made `x` of `given`, and `request_at` checks the other arguments."""
    arguments: dict[str, Any] = {"scale": scale, "translation": translation}
    known = {argument: _known(argument, value) for argument, value in arguments.items()}
    request = request_at(*known.values())
    named = request.axes if axes is None else spatial_axes(x.shape, axes)
    places, parameters = [], []
    for argument, value in arguments.items():
        for position, number in enumerate(per_axis(argument, known[argument], len(named))):
            if number is _UNKNOWN:
                places.append((argument, request.axes.index(named[position])))
                parameters.append((argument, value[position] if is_sequence(value) else value))
    return run(Moving(request, tuple(places)), *joined(name, given, x, parameters), out=out)


def _known(name: str, value: Any) -> Reals:
    if not is_varied(name, value):
        return value
    if isinstance(value, tuple | list):
        return [_UNKNOWN if hasattr(v, "ndim") and is_varied(name, v) else v for v in value]
    return [_UNKNOWN] * len(value) if value.ndim else _UNKNOWN
