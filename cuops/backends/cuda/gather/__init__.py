"""Gather spans: the two inner axes in one fused launch where that works, the rest one by one."""

import math
from collections.abc import Sequence

from cuops.backends.cuda.arrays import empty
from cuops.backends.cuda.driver import DeviceArray
from cuops.backends.cuda.gather.axis import gather_axis
from cuops.backends.cuda.gather.enlarge import enlarge
from cuops.backends.cuda.gather.images import Images
from cuops.backends.cuda.gather.shrink import shrink
from cuops.backends.cuda.kernels import WIDEST_ACCESS
from cuops.backends.protocol import Layout, Program
from cuops.plans.bands import Band, band_of
from cuops.plans.base import with_sizes
from cuops.plans.elements import STORAGE
from cuops.plans.primitives import Gather


def gather(plan: Gather, source: Layout, target: Layout) -> Program:
    sums = plan.sums(source.element, target.element)
    bands = {axis: band_of(spans, sums) for axis, spans in zip(plan.axes, plan.spans, strict=True)}
    alone = [(axis,) for axis in plan.axes]
    fusable = sums == "float32" and len(alone) > 1
    if fusable and math.prod(source.shape[plan.axes[-2] + 1 : plan.axes[-1]]) == 1:
        fused = _chain([*alone[:-2], plan.axes[-2:]], bands, source, target, sums)
        if fused is not None:
            return fused
    program = _chain(alone, bands, source, target, sums)
    assert program is not None  # one axis always has a kernel
    return program


def _chain(
    stages: Sequence[tuple[int, ...]],
    bands: dict[int, Band],
    source: Layout,
    target: Layout,
    sums: str,
) -> Program | None:
    """A launch for each stage's axes, the strongest shrink first; None if a pair cannot fuse."""
    # Among shrinks of about one strength the outer axis goes first, since its loads are wider.
    stages = sorted(
        stages, key=lambda axes: _growth([bands[a] for a in axes]) * 2 ** (axes[0] == max(bands))
    )
    layouts = [source]
    for axes in stages[:-1]:
        shape = with_sizes(layouts[-1].shape, axes, [bands[axis].output_size for axis in axes])
        layouts.append(Layout(shape, sums, WIDEST_ACCESS))
    programs = []
    for axes, before, after in zip(stages, layouts, [*layouts[1:], target], strict=True):
        if len(axes) == 1:
            programs.append(gather_axis(bands[axes[0]], axes[0], before, after))
        elif fused := _fused(Images.of(axes, bands, before, after)):
            programs.append(fused)
        else:
            return None
    return programs[0] if len(programs) == 1 else _in_turn(programs, layouts[1:])


def _growth(bands: Sequence[Band]) -> float:
    return math.prod(band.output_size / band.input_size for band in bands)


def _fused(images: Images) -> Program | None:
    if not images.rows_fit_32_bits:
        return None
    if _growth([images.rows]) <= 1:
        return shrink(images) or enlarge(images)
    return enlarge(images) or shrink(images)


def _in_turn(programs: Sequence[Program], middles: Sequence[Layout]) -> Program:
    def run(x: DeviceArray, out: DeviceArray) -> None:
        # The memory pool is ordered by stream, so a middle may be dropped while it is being read.
        for program, layout in zip(programs, middles, strict=False):
            middle = empty(layout.shape, STORAGE[layout.element])
            program.run(x, middle)
            x = middle
        programs[-1].run(x, out)

    return Program(run, sum(program.table_bytes for program in programs))
