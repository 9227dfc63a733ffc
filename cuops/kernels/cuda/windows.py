"""The launches of cuda_src/windows.cuh: which axes go together, and boxes of bounded workspace."""

import itertools
import math
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from cuops.core.backends import Layout, Program
from cuops.core.dtypes import HostArray
from cuops.core.shapes import AXIS_LIMIT, Shape, ceil_div, packed_strides, with_sizes
from cuops.kernels.cuda import sources
from cuops.kernels.cuda.device import empty
from cuops.kernels.cuda.driver import DeviceArray, Kernel
from cuops.kernels.cuda.launch import fills_device, launch
from cuops.kernels.cuda.views import axis_runs
from cuops.resample.primitives import Band

_FILE = "windows.cuh"
THREADS = sources.constant(_FILE, "WINDOW_THREADS")
NEAR_AXES = sources.constant(_FILE, "NEAR_AXES")
_STRIP = sources.constant(_FILE, "STRIP")
WARP = sources.constant(_FILE, "WARP")
WORKSPACE_BYTES = 32 << 20  # passed only if the partials of a single output do

_OUTPUT_COST = 6  # of finding a window and storing its total, in taps
_LONG_WALK = 64  # taps, for a thread of a launch that leaves most of the device idle


class Blocks(NamedTuple):
    """Spans that lie side by side and need no tables. The last may be short."""

    taps: int
    input_size: int
    output_size: int


Reduced = dict[int, Band | Blocks]  # by axis, from the innermost loop or the first pass
Box = Sequence[range]  # of each axis


class Placed(NamedTuple):
    """An array, or a workspace that holds a box of one."""

    strides: Shape  # in elements
    corner: Shape
    is_workspace: bool = False

    @classmethod
    def whole(cls, layout: Layout) -> "Placed":
        return cls(tuple([run.stride for run in axis_runs(layout)]), (0,) * len(layout.shape))

    @classmethod
    def holding(cls, box: Box) -> "Placed":
        strides = packed_strides(tuple(map(len, box)), 1)
        return cls(strides, tuple([part.start for part in box]), True)


def in_cheap_order(bands: dict[int, Band]) -> Reduced:
    """The strongest shrink goes first, and among equals the outer axis, which reads whole rows."""
    order = sorted(bands, key=lambda axis: bands[axis].output_size / bands[axis].input_size)
    return {axis: bands[axis] for axis in order}


def separable(
    function: Kernel,
    reduced: Reduced,
    layouts: Sequence[Layout],
    constants: Sequence[Any],
    total_bytes: int,
    *,
    ordered: bool = False,
    has_alpha: bool = False,
) -> Program:
    """Run a kernel of `reduce_windows`. If `ordered`, no two threads share a line's taps."""
    source, target = layouts[0], layouts[len(layouts) // 2]
    is_whole = _takes_one_pass(reduced, source.shape, target.shape)
    passes = [reduced] if is_whole else [{axis: along} for axis, along in reduced.items()]
    extents = box_extents(passes, target.shape, total_bytes)
    stages = [_stages(passes, box) for box in boxes(target.shape, extents)]
    sizes = [max(map(_size, column)) for column in zip(*stages, strict=True)]
    lanes = []
    for group, size in zip(passes, sizes, strict=True):
        (axis, along), *others = group.items()
        is_narrow = math.prod(source.shape[axis + 1 :]) < WARP or not _fills(size)
        shares = along.taps > _LONG_WALK and is_narrow and not others and not ordered
        lanes.append(WARP if shares else 1)
    shapes, channels = [], source.shape[-1] if has_alpha else 0
    for own in stages:
        places = [Placed.whole(source), *map(Placed.holding, own[:-1]), Placed.whole(target)]
        for i, (group, box) in enumerate(zip(passes, own, strict=True)):
            strip = _strip_axis(group, box[: len(box) - has_alpha], places[i])
            shape = windows(group, box, places[i], places[i + 1], [lanes[i]], channels, strip)
            shapes.append((i, shape))
    programs = []
    for i, group in enumerate(passes):
        threads = lanes[i] * max(int(shape["size"]) for _, shape in shapes[i :: len(passes)])
        grid = (ceil_div(threads, THREADS),)
        programs.append(launch(function, grid, (THREADS,), *tables(group), *constants))

    def run(*arrays: DeviceArray) -> None:
        x, mask, out, out_mask = with_masks(arrays)
        middles = [(empty((size * total_bytes,), np.dtype("u1")), None) for size in sizes[:-1]]
        ends = [(x, mask), *middles, (out, out_mask)]
        for i, shape in shapes:
            programs[i].run(*ends[i], *ends[i + 1], shape)

    return Program(run, sum(p.table_bytes for p in programs) + sum(s.nbytes for _, s in shapes))


def with_masks(arrays: Sequence[DeviceArray]) -> Sequence[DeviceArray | None]:
    return arrays if len(arrays) == 4 else (arrays[0], None, arrays[1], None)


def _fills(outputs: int) -> bool:
    return fills_device(outputs // (THREADS * _STRIP))


def _strip_axis(reduced: Reduced, box: Box, source: Placed) -> int | None:
    """The axis that strips cover with the least waste, other than that of the innermost loop."""

    def is_in_reach(axis: int) -> bool:
        inputs = reduced[axis].input_size if axis in reduced else len(box[axis])
        return inputs * abs(source.strides[axis]) < AXIS_LIMIT

    axes = [a for a in range(len(box)) if a != next(iter(reduced)) and is_in_reach(a)]
    return min(axes, key=lambda a: ceil_div(len(box[a]), _STRIP) / len(box[a]), default=None)


def _takes_one_pass(reduced: Reduced, source: Shape, target: Shape) -> bool:
    taps, outputs = math.prod(along.taps for along in reduced.values()), math.prod(target)
    if len(reduced) > NEAR_AXES or (taps > _LONG_WALK and not _fills(outputs)):
        return False
    size, cost = math.prod(source), 0
    for along in reduced.values():
        size = size // along.input_size * along.output_size
        cost += size * (along.taps + _OUTPUT_COST)
    return outputs * (taps + _OUTPUT_COST) <= cost


def box_extents(passes: Sequence[Reduced], shape: Shape, total_bytes: int) -> Shape:
    """Halve the box of outputs until each launch and the partials between them fit."""
    extents, first = shape, min(min(group) for group in passes)
    while True:
        sizes, box = [math.prod(extents)], extents
        for group in passes[:0:-1]:
            box = with_sizes(box, list(group), [_widest(group[a], box[a]) for a in group])
            sizes.append(math.prod(box))
        fits = max(sizes) < AXIS_LIMIT and sum(sizes[1:]) * total_bytes <= WORKSPACE_BYTES
        if fits or sizes[0] == 1:
            return extents
        # A cut between images repeats no work.
        axis = next((a for a in range(first) if extents[a] > 1), extents.index(max(extents)))
        extents = with_sizes(extents, [axis], [ceil_div(extents[axis], 2)])


def boxes(shape: Shape, extents: Shape) -> Iterator[Box]:
    cuts = [
        [range(at, min(at + extent, size)) for at in range(0, size, extent)]
        for size, extent in zip(shape, extents, strict=True)
    ]
    return itertools.product(*cuts)


def _size(box: Box) -> int:
    return math.prod(map(len, box))


def _widest(along: Band | Blocks, outputs: int) -> int:
    if isinstance(along, Blocks):
        return min(outputs * along.taps, along.input_size)
    low, high = along.windows(outputs)
    return int((high - low).max())


def _inputs(along: Band | Blocks, outputs: range) -> range:
    if isinstance(along, Blocks):
        start = min(outputs.start * along.taps, along.input_size - along.taps)
        return range(start, min(outputs.stop * along.taps, along.input_size))
    starts = along.starts[outputs.start : outputs.stop]
    return range(int(starts.min()), int(starts.max()) + along.taps)


def _stages(passes: Sequence[Reduced], box: Box) -> list[Box]:
    """What each pass must fill, for the last to fill `box`."""
    stages = [box]
    for group in passes[:0:-1]:
        box = [_inputs(group[a], part) if a in group else part for a, part in enumerate(box)]
        stages.insert(0, box)
    return stages


def tables(reduced: Reduced) -> list[HostArray]:
    """All starts, and all weights after a 1 for any missing near axis. Blocks have neither."""
    bands = [along for along in reduced.values() if isinstance(along, Band)]
    if not bands:
        return []
    weights = [np.ones(1, bands[0].weights.dtype), *[band.weights.ravel() for band in bands]]
    return [np.concatenate([band.starts for band in bands]), np.concatenate(weights)]


_UNUSED = dict.fromkeys(("source_stride", "target_stride", "first", "starts", "weights"), 0)
_UNUSED |= {"inputs": 1, "inner": 1, "outputs": 1, "taps": 1, "lanes": 0}


def windows(
    reduced: Reduced,
    box: Box,
    source: Placed,
    target: Placed,
    lanes: Sequence[int] = (),
    channels: int = 0,
    strip: int | None = None,
) -> HostArray:
    """The struct `Windows`.

    `lanes` share the near axes' taps, `channels` end in an alpha, and strips lie along `strip`.
    """
    counts = [ceil_div(len(p), _STRIP) if a == strip else len(p) for a, p in enumerate(box)]
    fields = [
        _UNUSED
        | {
            "source_stride": source.strides[axis],
            "target_stride": target.strides[axis],
            "first": part.start,
            "inner": math.prod(counts[axis + 1 :]),
            "outputs": counts[axis],
        }
        for axis, part in enumerate(box)
    ]
    starts, weights = 0, 1
    for (axis, along), count in zip(reduced.items(), [*lanes, *[1] * len(box)], strict=False):
        own, first = fields[axis], box[axis].start
        own.update(inputs=along.input_size, taps=along.taps, lanes=count.bit_length() - 1)
        if isinstance(along, Band):
            own.update(starts=starts + first, weights=weights + first * along.taps)
            starts, weights = starts + along.output_size, weights + along.weights.size
    axes = [fields[axis] for axis in reduced]
    far_taps = math.prod(axis["taps"] for axis in axes[NEAR_AXES:])
    axes += [_UNUSED] * (NEAR_AXES - len(axes))
    others = [a for a in range(len(box) - bool(channels)) if a not in reduced and counts[a] > 1]
    passing = _merged([fields[axis] for axis in others])
    if channels:
        passing.append(fields[-1] | {"inputs": channels})
    walked, most = len(axes) + len(passing), sources.constant(_FILE, "WINDOW_AXES")
    if walked > most:
        raise ValueError(
            f"x must have at most {most} axes that cannot be merged on CUDA, got {walked}; "
            "reshape it to fewer axes, or pass a NumPy array"
        )
    read = [0 if axis in reduced else part.start for axis, part in enumerate(box)]
    return sources.record(
        _FILE,
        "Windows",
        source_origin=_offset(source, read),
        target_origin=_offset(target, [part.start for part in box]),
        size=math.prod(counts),
        near=min(len(reduced), NEAR_AXES),
        reduced=len(axes),
        count=walked,
        far_taps=far_taps,
        reads_partials=source.is_workspace,
        writes_partials=target.is_workspace,
        strip_level=list(reduced).index(strip) if strip in reduced else 0,
        strip_outputs=1 if strip is None else len(box[strip]),
        strip=_UNUSED if strip is None else fields[strip],
        axes=axes + passing,
    )


def _offset(array: Placed, place: Sequence[int]) -> int:
    steps = zip(place, array.corner, array.strides, strict=True)
    return sum((at - corner) * stride for at, corner, stride in steps)


def _merged(axes: Sequence[dict[str, int]]) -> list[dict[str, int]]:
    runs: list[dict[str, int]] = []
    steps = "source_stride", "target_stride", "inner"
    for axis in axes:
        if runs and all(runs[-1][step] == axis[step] * axis["outputs"] for step in steps):
            runs[-1] = axis | {"outputs": runs[-1]["outputs"] * axis["outputs"]}
        else:
            runs.append(axis)
    return runs
