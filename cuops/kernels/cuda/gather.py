"""Weighted sums: the two inner axes in one fused launch where that works, the rest one by one."""

import itertools
import math
from collections.abc import Callable, Iterator, Sequence

from cuops.core.axis_cache import per_axis
from cuops.core.backends import Layout, Program
from cuops.core.dtypes import sum_dtype
from cuops.core.plans import in_turn, temporary_layout, together
from cuops.core.shapes import AXIS_LIMIT, Shape, ceil_div, with_sizes
from cuops.kernels.cuda import sources
from cuops.kernels.cuda.device import empty
from cuops.kernels.cuda.fused.bytes import shrink_bytes
from cuops.kernels.cuda.fused.enlarge import enlarge
from cuops.kernels.cuda.fused.linear import enlarge_linear
from cuops.kernels.cuda.fused.maps import shrink_maps
from cuops.kernels.cuda.fused.mma import multiply_bytes
from cuops.kernels.cuda.fused.shrink import shrink
from cuops.kernels.cuda.fused.splines import resample_splines
from cuops.kernels.cuda.fused.stages import Images, Rounding, Stage, gains, sums_of
from cuops.kernels.cuda.launch import Headroom, fills_device, holds_fours, kernel, launch, scale_for
from cuops.resample.primitives import Band, Gather, scaled_bands

Groups = Sequence[tuple[int, ...]]  # the axes of each launch


def gather(plan: Gather, source: Layout, target: Layout) -> Program | None:
    if source.strides and len(plan.axes) != 2:  # only the fused kernels read views
        return None
    dtype_names = source.dtype_name, target.dtype_name
    bands = plan.bands("int32" if plan.fits_int32(*dtype_names) else plan.sums(*dtype_names))
    if _may_fuse(plan, bands, source, target):
        groups = [*[(axis,) for axis in plan.axes[:-2]], plan.axes[-2:]]
        if fused := _launches(_stages(groups, bands, plan, source, target), plan):
            return fused
    if source.strides:
        return None
    return _launches(_stages([(axis,) for axis in bands], bands, plan, source, target), plan)


def _may_fuse(plan: Gather, bands: dict[int, Band], source: Layout, target: Layout) -> bool:
    if len(bands) < 2 or math.prod(source.shape[plan.axes[-2] + 1 : plan.axes[-1]]) != 1:
        return False
    rows, columns = bands[plan.axes[-2]], bands[plan.axes[-1]]
    if rows.biases is not None or columns.biases is not None:
        return False
    arithmetic, sums = plan.arithmetic, rows.weights.dtype
    if arithmetic.stored_passes:
        stores_floats = arithmetic.ordered and target.dtype_name == "float32"
        return (sums == "int32" or stores_floats) and len(bands) == 2
    narrow = sum_dtype(source.dtype_name, target.dtype_name) == "float32"
    return sums != "float64" or (arithmetic.precise and narrow)


def _stages(
    groups: Groups, bands: dict[int, Band], plan: Gather, source: Layout, target: Layout
) -> list[Stage]:
    arithmetic, sums = plan.arithmetic, sums_of(bands[groups[0][0]])
    stored, bits = bool(arithmetic.stored_passes), arithmetic.weight_bits
    if not stored and len(groups) > 1:
        groups = sorted(groups, key=lambda axes: _lateness(axes, bands))
    between, room = target.dtype_name if stored else sums, Headroom()
    if plan.needs_headroom(source.dtype_name):
        slack = plan.slack(sums)
        scales = {axis: scale_for(_gain(bands[axis]), slack) for axes in groups for axis in axes}
        room = Headroom.of(math.prod(scales.values()), slack, target.dtype_name)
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


@per_axis
def _gain(band: Band) -> float:
    gain = float(gains(band).max())
    return gain if band.biases is None else 2 * gain + 1  # a fill has the weight that is missing


def _lateness(axes: tuple[int, ...], bands: dict[int, Band]) -> float:
    """The strongest shrink goes first. Among near equals the outer axis does: it loads wider."""
    growth = math.prod(bands[axis].output_size / bands[axis].input_size for axis in axes)
    return 2 * growth if axes[0] == max(bands) else growth


def _launches(stages: Sequence[Stage], plan: Gather) -> Program | None:
    """None if no fused kernel can take a pair of axes."""
    programs = []
    for stage in stages:
        program = gather_axis(stage) if len(stage.bands) == 1 else _fused(stage, plan)
        if program is None:
            return None
        programs.append(program)
    return in_turn(empty, programs, [stage.target for stage in stages[:-1]])


def _fused(stage: Stage, plan: Gather) -> Program | None:
    images = Images.of(stage)
    if images is None:
        return None
    kernels: Sequence[Callable[[Images], Program | None]]
    order = plan.arithmetic.stored_passes
    if order and order[0] == plan.axes[0]:
        kernels = [shrink]
    elif plan.arithmetic.ordered:
        kernels = [enlarge_linear, enlarge]
    elif images.rows.output_size <= images.rows.input_size:
        if images.in_source_order() is None:  # the last resort would be slower than a copy
            return None
        floats = [shrink_maps, shrink, resample_splines, enlarge]
        kernels = [multiply_bytes, shrink_bytes, enlarge] if order else floats
    elif order:
        kernels = [enlarge_linear, enlarge, multiply_bytes, shrink_bytes]
    else:
        kernels = [enlarge_linear, resample_splines, enlarge, shrink]
    return next(filter(None, (prepare(images) for prepare in kernels)), None)


_FILE = "gather_axis.cu"
_LONG_SPAN = 64


def gather_axis(stage: Stage) -> Program:
    ((axis, band),), source, target = stage.bands.items(), stage.source, stage.target
    outer, inner = math.prod(source.shape[:axis]), math.prod(source.shape[axis + 1 :])
    threads, warp = sources.constant(_FILE, "AXIS_THREADS"), sources.constant(_FILE, "WARP")
    few_threads = not fills_device(outer * band.output_size * inner // warp)
    if band.taps > _LONG_SPAN and (inner < warp or few_threads) and not stage.ordered:
        pack, per_block, weights = 1, threads // warp, band.weights
        function = kernel(_FILE, "gather_long_spans", *stage.c_types)
    else:
        pack = 4 if holds_fours(source, inner) and holds_fours(target, inner) else 1
        per_block, weights = threads, band.weights.T
        function = kernel(_FILE, "gather_axis", *stage.c_types, pack, int(stage.ordered))
    tables = band.starts, weights, band.biases
    launches = []
    for (image, output, first_pack), box in _boxes((outer, band.output_size, inner // pack)):
        shape = sources.record(
            _FILE,
            "AxisShape",
            source_origin=image * band.input_size * inner + first_pack * pack,
            target_origin=image * band.output_size * inner + first_pack * pack,
            source_stride=band.input_size * inner,
            target_stride=band.output_size * inner,
            inner=inner,
            box_inner=box[2],
            box_outputs=box[1],
            box_size=math.prod(box),
            first_output=output,
            output_size=band.output_size,
            taps=band.taps,
            rounding=stage.rounding.fields(),
        )
        grid = (ceil_div(math.prod(box), per_block),)
        launches.append(launch(function, grid, (threads,), *tables, shape))
    return launches[0] if len(launches) == 1 else together(launches)


def _boxes(shape: Shape) -> Iterator[tuple[Shape, Shape]]:
    """The corners and sizes of boxes that cover `shape`, each of fewer than 2**31 elements."""
    extents: list[int] = []
    for size in reversed(shape):
        extents.insert(0, min(size, (AXIS_LIMIT - 1) // math.prod(extents)))
    for corner in itertools.product(*map(range, [0] * len(shape), shape, extents)):
        yield corner, tuple(min(e, n - c) for e, n, c in zip(extents, shape, corner, strict=True))
