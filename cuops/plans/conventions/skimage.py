"""scikit-image's `transform.resize`: a blur, SciPy's zoom, and a clip to the input's range."""

from dataclasses import dataclass, replace

import numpy as np

from cuops.plans.base import Plan, Shape
from cuops.plans.clip import Clip, Clipped
from cuops.plans.conventions.scipy import Zoom
from cuops.plans.conventions.settings import Settings
from cuops.plans.conventions.splines import ORDERS
from cuops.plans.elements import INTEGERS
from cuops.plans.gather import Gather
from cuops.plans.primitives import Chain, Take
from cuops.plans.resample import Rule
from cuops.plans.spans import Spans, identity_spans, unchecked_spans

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


def blurs_by_default(order: int, element: str) -> bool:
    return element != "bool" and not (order == 0 and element in INTEGERS)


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

    def linear_part(self) -> Rule:
        return replace(self, clip=False)

    def reads_whole_image(self, source: Shape, target: Shape, element: str) -> bool:
        return self.order > 1 and source != target  # lower orders stay inside any range

    def plan(
        self, axes: tuple[int, ...], source: Shape, target: Shape, element: str, result: str
    ) -> Plan:
        plan = self._zoom(source, target).plan(axes, source, target, element, result)
        overshoots = isinstance(plan, Gather) and any(s.weights.min() < 0 for s in plan.spans)
        return Clipped(plan, Clip(self.batch_axes)) if self.clip and overshoots else plan

    def _zoom(self, source: Shape, target: Shape) -> Zoom:
        sigmas = default_sigmas(source, target) if self.antialias else ()
        return spline_zoom(self.order, "reflect", 0.0, sigmas)


@dataclass(frozen=True)
class ResizeArray(Rule):
    """Any mode, with the range of the whole array."""

    zoom: Zoom
    clip: bool
    normalises: bool  # integers become floats from 0 to 1, or from -1 if they have a sign

    def spans(self, source: Shape, target: Shape) -> tuple[Spans, ...]:
        return self.zoom.spans(source, target)

    def linear_part(self) -> Rule:
        return self.zoom.linear_part()

    def plan(
        self, axes: tuple[int, ...], source: Shape, target: Shape, element: str, result: str
    ) -> Plan:
        gain = 1 / np.iinfo(element).max if self.normalises else 1.0
        if self.normalises and (self.zoom.fill or element.startswith("int")):
            # Neither cval nor the step from the least integer to -1 scales with the weights.
            scale = _scaled(Gather(axes[:1], (identity_spans(source[0]),)), gain)
            rest = replace(self, normalises=False).plan(axes, source, target, result, result)
            return Chain(Clipped(scale, Clip(0, gain, floor=-1.0)), result, rest, axes, source)
        plan = self.zoom.plan(axes, source, target, element, result)
        if self.normalises:
            plan = _scaled(plan, gain)
        # Even weights that cannot overshoot may round 1.0 up, which `img_as_ubyte` would refuse.
        if not self.clip or isinstance(plan, Take):
            return plan
        cval = self.zoom.cval if self.zoom.mode == "grid-constant" else None
        return Clipped(plan, Clip(0, gain, cval=cval))


def _scaled(plan: Plan, gain: float) -> Plan:
    if isinstance(plan, Chain):
        return replace(plan, second=_scaled(plan.second, gain))
    assert isinstance(plan, Gather)  # integers become floats, so this is no take
    first, *others = plan.spans
    scaled = unchecked_spans(first.starts, first.weights * gain, first.input_size)
    return replace(plan, spans=(scaled, *others))


def like(settings: Settings) -> Rule:
    settings.refuse_align_corners()
    element, antialias = settings.element, settings.antialias
    order = settings.method_among(ORDERS, "nearest" if element == "bool" else "linear")
    antialias = blurs_by_default(order, element) if antialias is None else antialias
    return ResizeImages(order, antialias, settings.batch_axes)
