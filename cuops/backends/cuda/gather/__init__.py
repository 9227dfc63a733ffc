"""Gather spans: the two inner axes in one fused launch where that works, the rest one by one."""

import math
from collections.abc import Callable, Sequence

import numpy as np

from cuops.backends.chain import in_turn, temporary_layout
from cuops.backends.cuda.arrays import empty
from cuops.backends.cuda.gather.axis import gather_axis
from cuops.backends.cuda.gather.enlarge import enlarge
from cuops.backends.cuda.gather.images import Images
from cuops.backends.cuda.gather.shrink import shrink
from cuops.backends.cuda.gather.shrink_bytes import shrink_bytes
from cuops.backends.cuda.gather.stage import Rounding, Stage
from cuops.backends.cuda.headroom import Headroom, scale_for
from cuops.backends.protocol import Layout, Program
from cuops.plans.bands import Band
from cuops.plans.base import with_sizes
from cuops.plans.elements import sum_element
from cuops.plans.gather import Gather, scaled_bands

Groups = Sequence[tuple[int, ...]]  # the axes of each launch


def gather(plan: Gather, source: Layout, target: Layout) -> Program:
    elements = source.element, target.element
    bands = plan.bands("int32" if plan.fits_int32(*elements) else plan.sums(*elements))
    alone = [(axis,) for axis in bands]
    if _may_fuse(plan, bands, source, target):
        groups = [*[(axis,) for axis in plan.axes[:-2]], plan.axes[-2:]]
        if fused := _launches(_stages(groups, bands, plan, source, target), plan):
            return fused
    program = _launches(_stages(alone, bands, plan, source, target), plan)
    assert program is not None  # one axis always has a kernel
    return program


def _may_fuse(plan: Gather, bands: dict[int, Band], source: Layout, target: Layout) -> bool:
    if len(bands) < 2 or math.prod(source.shape[plan.axes[-2] + 1 : plan.axes[-1]]) != 1:
        return False
    rows, columns = bands[plan.axes[-2]], bands[plan.axes[-1]]
    if rows.biases is not None or columns.biases is not None:
        return False
    arithmetic, sums = plan.arithmetic, rows.weights.dtype
    if arithmetic.stored_passes:
        stores_floats = arithmetic.ordered and target.element == "float32"
        return (sums == "int32" or stores_floats) and len(bands) == 2
    narrow = sum_element(source.element, target.element) == "float32"
    return sums != "float64" or (arithmetic.precise and narrow)


def _stages(
    groups: Groups, bands: dict[int, Band], plan: Gather, source: Layout, target: Layout
) -> list[Stage]:
    arithmetic, sums = plan.arithmetic, bands[groups[0][0]].weights.dtype.name
    stored, bits = bool(arithmetic.stored_passes), arithmetic.weight_bits
    if not stored:
        groups = sorted(groups, key=lambda axes: _lateness(axes, bands))
    between, room = target.element if stored else sums, Headroom()
    if plan.needs_headroom(source.element):
        slack = plan.slack(sums)
        scales = {axis: scale_for(_gain(bands[axis]), slack) for axes in groups for axis in axes}
        room = Headroom.of(math.prod(scales.values()), slack, target.element)
        bands = scaled_bands(bands, scales)
    stages = []
    for axes in groups:
        is_last = axes == groups[-1]
        shape = with_sizes(source.shape, axes, [bands[axis].output_size for axis in axes])
        result = target if is_last else temporary_layout(shape, between)
        final_shift = bits if stored else bits * len(bands) * is_last
        back = room if is_last else Headroom()
        rounding = Rounding(bits * stored, final_shift, arithmetic.ties_away, stored, back)
        own_bands = {axis: bands[axis] for axis in axes}
        stages.append(Stage(own_bands, source, result, rounding, arithmetic.ordered))
        source = result
    return stages


@np.errstate(all="ignore")
def _gain(band: Band) -> float:
    gain = float(np.abs(band.weights).sum(axis=1).max())
    return gain if band.biases is None else 2 * gain + 1  # a fill has the weight that is missing


def _lateness(axes: tuple[int, ...], bands: dict[int, Band]) -> float:
    """The strongest shrink goes first. Among near equals the outer axis does: it loads wider."""
    growth = math.prod(bands[axis].output_size / bands[axis].input_size for axis in axes)
    return 2 * growth if axes[0] == max(bands) else growth


def _launches(stages: Sequence[Stage], plan: Gather) -> Program | None:
    """None if no fused kernel can take a pair of axes."""
    programs = []
    for stage in stages:
        program = gather_axis(stage) if len(stage.bands) == 1 else _fused(Images.of(stage), plan)
        if program is None:
            return None
        programs.append(program)
    return in_turn(empty, programs, [stage.target for stage in stages[:-1]])


def _fused(images: Images, plan: Gather) -> Program | None:
    if not images.rows_fit_32_bits:
        return None
    kernels: Sequence[Callable[[Images], Program | None]]
    order = plan.arithmetic.stored_passes
    if order and order[0] == plan.axes[0]:
        kernels = [shrink]
    elif plan.arithmetic.ordered:
        kernels = [enlarge]
    elif images.rows.output_size <= images.rows.input_size:
        kernels = [shrink_bytes if order else shrink, enlarge]
    else:
        kernels = [enlarge, shrink_bytes if order else shrink]
    return next(filter(None, (prepare(images) for prepare in kernels)), None)
