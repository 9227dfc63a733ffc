"""scikit-image's `transform.resize`: a blur, SciPy's zoom, and a clip to the input's range."""

from dataclasses import dataclass, replace

import numpy as np

from cuops.core.dtypes import INTEGERS
from cuops.core.plans import Chain, Plan, Take
from cuops.core.shapes import Shape
from cuops.resample.conventions.scipy import ORDERS, Zoom
from cuops.resample.conventions.settings import Settings
from cuops.resample.cutting import narrowed
from cuops.resample.plan import Rule
from cuops.resample.primitives import Clip, Clipped, Gather
from cuops.resample.spans import Spans, identity_spans, numbered, unchecked_spans

SCIPY_MODES = {
    "constant": "grid-constant",
    "edge": "nearest",
    "symmetric": "reflect",
    "reflect": "mirror",
    "wrap": "grid-wrap",
}


def spline_zoom(order: int, mode: str, cval: float, sigmas: tuple[float, ...]) -> Zoom:
    return Zoom(order, SCIPY_MODES[mode], cval, grid_mode=True, sigmas=sigmas, ties_away=False)


def default_sigmas(source: Shape, target: tuple[float, ...]) -> tuple[float, ...]:
    return tuple([(n / m - 1) / 2 if n > m else 0.0 for n, m in zip(source, target, strict=True)])


def blurs_by_default(order: int, dtype_name: str) -> bool:
    return dtype_name != "bool" and not (order == 0 and dtype_name in INTEGERS)


@dataclass(frozen=True)
class ResizeImages(Rule):
    """The default mode with `preserve_range`, where each image has its own range."""

    order: int
    antialias: bool
    batch_axes: int
    clip: bool = True

    @property
    def picks(self) -> bool:
        return self.order == 0 and not self.antialias

    def spans(self, source: Shape, target: Shape) -> tuple[Spans, ...]:
        return self._zoom(source, target).spans(source, target)

    def span_size(self, index: int, step: float) -> float:
        return self._zoom((round(step * 1000),), (1000,)).span_size(0, step)

    def linear_part(self) -> Rule:
        return replace(self, clip=False)

    def reads_whole_image(self, source: Shape, target: Shape, dtype_name: str) -> bool:
        return self.order > 1 and source != target  # lower orders stay inside any range

    def plan(
        self, axes: tuple[int, ...], source: Shape, target: Shape, dtype_name: str, result: str
    ) -> Plan:
        plan = self._zoom(source, target).plan(axes, source, target, dtype_name, result)
        overshoots = isinstance(plan, Gather) and self.order > 1
        return Clipped(plan, Clip(self.batch_axes)) if self.clip and overshoots else plan

    def depends_on_layout(self, dtype_name: str, result: str) -> bool:
        return True  # the leading axes count its ranges

    @property
    def joins_channels(self) -> bool:
        return True  # it clips to the range of all of them

    def _zoom(self, source: Shape, target: Shape) -> Zoom:
        sigmas = default_sigmas(source, target) if self.antialias else ()
        return replace(spline_zoom(self.order, "reflect", 0.0, sigmas), kept=self.kept)


@dataclass(frozen=True)
class ResizeArray(Rule):
    """Any mode, with the range of the whole array."""

    zoom: Zoom
    clip: bool
    normalises: bool  # integers become floats from 0 to 1, or from -1 if they have a sign

    def spans(self, source: Shape, target: Shape) -> tuple[Spans, ...]:
        return replace(self.zoom, kept=self.kept).spans(source, target)

    def span_size(self, index: int, step: float) -> float:
        return self.zoom.span_size(index, step)

    def linear_part(self) -> Rule:
        return self.zoom.linear_part()

    def plan(
        self, axes: tuple[int, ...], source: Shape, target: Shape, dtype_name: str, result: str
    ) -> Plan:
        gain = 1 / np.iinfo(dtype_name).max if self.normalises else 1.0
        cval = self.zoom.cval if self.zoom.mode == "grid-constant" else None
        zoom = replace(self.zoom, kept=self.kept)
        if self.normalises and (zoom.fill or dtype_name.startswith("int")):
            # Neither cval nor the step from the least integer to -1 scales with the weights.
            if self.kept:
                rest = zoom.plan(axes, source, target, result, result)
                plan = _after_normalising(rest, axes, source, gain, dtype_name, result)
                return Clipped(plan, Clip(0, gain, -1.0, cval)) if self.clip else plan
            rest = replace(self, normalises=False).plan(axes, source, target, result, result)
            return Chain(_normalising(axes[0], source[0], gain), result, rest, axes, source)
        plan = zoom.plan(axes, source, target, dtype_name, result)
        if self.normalises:
            plan = _scaled(plan, gain)
        # Even weights that cannot overshoot may round 1.0 up, which `img_as_ubyte` would refuse.
        if not self.clip or (isinstance(plan, Take) and (zoom.picks or not self.kept)):
            return plan
        return Clipped(plan, Clip(0, gain, cval=cval))


def _normalising(axis: int, size: int, gain: float) -> Plan:
    return Clipped(_scaled(Gather((axis,), (identity_spans(size),)), gain), Clip(0, gain, -1.0))


def _after_normalising(
    plan: Plan, axes: tuple[int, ...], source: Shape, gain: float, dtype_name: str, result: str
) -> Plan:
    """`plan` on a normalised copy of just the inputs that it reads."""
    tables = []
    for axis, size in zip(axes, source, strict=True):
        plan, inputs = narrowed(plan, axis)
        tables.append(numbered(range(size)[inputs]).astype(np.int32))
    copy = Chain(Take(axes, tuple(tables)), dtype_name, _normalising(axes[0], len(tables[0]), gain))
    return Chain(copy, result, plan, axes, tuple(map(len, tables)))


def _scaled(plan: Plan, gain: float) -> Plan:
    if isinstance(plan, Chain):
        return replace(plan, second=_scaled(plan.second, gain))
    assert isinstance(plan, Gather)  # integers become floats, so this is no take
    first, *others = plan.spans
    scaled = unchecked_spans(first.starts, first.weights * gain, first.input_size)
    return replace(plan, spans=(scaled, *others))


def like(settings: Settings) -> Rule:
    settings.refuse_align_corners()
    dtype_name, antialias = settings.dtype_name, settings.antialias
    order = settings.method_among(ORDERS, "nearest" if dtype_name == "bool" else "linear")
    antialias = blurs_by_default(order, dtype_name) if antialias is None else antialias
    return ResizeImages(order, antialias, settings.batch_axes)
