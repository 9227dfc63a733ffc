"""Patches need packed inputs. A large strided one is packed a slab at a time, never whole.

A slab is the same op on a box of the output, with the windows cropped to the input that it reads.
"""

import dataclasses
import math
from collections.abc import Callable, Iterator
from typing import Any, TypeAlias, TypeVar

from cuops.backends.host import HostArray, is_row_major, packed
from cuops.backends.numpy.boxes import Slices, boxes, slices
from cuops.backends.numpy.patches.padding import elements_read
from cuops.backends.numpy.window_parts import cropped, windows_touching
from cuops.backends.protocol import Layout, Program
from cuops.plans.base import Shape, with_sizes
from cuops.plans.patches import ExtractPatches, FoldPatches
from cuops.plans.windows import Window, exchanged, most_terms

_SLAB_BYTES = 4 << 20

Plan = TypeVar("Plan", ExtractPatches, FoldPatches)
#: The windows, the part of the input and the part of the output.
Slab: TypeAlias = tuple[tuple[Window, ...], Slices, Slices]


def for_any_strides(
    prepare: Callable[[Plan, Layout, Layout], Program],
    slabs: Callable[[Plan, Shape, int], Iterator[Slab]],
    plan: Plan,
    source: Layout,
    target: Layout,
) -> Program:
    """`prepare` makes programs for packed inputs."""
    whole = prepare(plan, source, target)

    def run(x: HostArray, out: HostArray) -> None:
        if is_row_major(x) or x.nbytes <= _SLAB_BYTES:
            whole.run(packed(x), out)
            return
        for windows, read, written in slabs(plan, x.shape, _SLAB_BYTES // x.itemsize):
            part, result = x[read], out[written]
            layouts = source._replace(shape=part.shape), target._replace(shape=result.shape)
            prepare(_of_slab(plan, windows, read), *layouts).run(packed(part), result)

    return Program(run, whole.table_bytes)


def _of_slab(plan: Plan, windows: tuple[Window, ...], read: Slices) -> Plan:
    changes: dict[str, Any] = {"windows": windows}
    if isinstance(plan, FoldPatches) and plan.weights:
        changes["weights"] = plan.weights.cropped(read[plan.axes[-1] + 1 :][: len(windows)])
    return dataclasses.replace(plan, **changes)


def image_slabs(plan: ExtractPatches, shape: Shape, elements: int) -> Iterator[Slab]:
    grid = with_sizes(shape, plan.axes, [window.grid for window in plan.windows])
    cut = plan.axes[-1] + 1
    cells = elements // math.prod(min(window.stride, window.size) for window in plan.windows)
    # The axes behind the taps stay whole, so that the output's part is packed.
    for box in boxes(grid[:cut], cells // math.prod(grid[cut:])):
        read, windows = list(box), []
        for axis, window in zip(plan.axes, plan.windows, strict=True):
            read[axis] = elements_read(window, box[axis], plan.pad_mode)
            windows.append(_between(window, box[axis], read[axis]))
        yield tuple(windows), slices(read), slices(box)


def patch_slabs(plan: FoldPatches, shape: Shape, elements: int) -> Iterator[Slab]:
    ((image, _),) = plan.results(shape)
    cut = plan.axes[-1] + 1
    for box in boxes(image, elements // math.prod(map(most_terms, plan.windows))):
        read, taps, windows = list(box), [], []
        for axis, window in zip(plan.axes, plan.windows, strict=True):
            read[axis] = windows_touching(
                cropped(window, box[axis]), range(window.grid), range(window.taps)
            )
            own = _between(window, read[axis], box[axis])
            reached = windows_touching(exchanged(own), range(own.taps), range(max(own.grid, 1)))
            taps.append(reached or range(1))  # a window has a tap, even if it is outside
            before = own.before - taps[-1].start * own.dilation
            windows.append(own._replace(taps=len(taps[-1]), before=before))
        yield tuple(windows), slices([*read[:cut], *taps, *read[cut:]]), slices(box)


def _between(window: Window, grid: range, image: range) -> Window:
    """Some of the windows, over a stretch of the image."""
    before = window.before + image.start - grid.start * window.stride
    return window._replace(size=len(image), before=before, grid=len(grid))
