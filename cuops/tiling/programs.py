"""Run the three kernels on NumPy or CuPy arrays of any layout, wherever the backend is."""

import contextlib
import itertools
import math
from collections.abc import Iterator, Sequence

from cuops.core.backends import HOST, Backend, Buffer, Device, Layout, home_of, moved
from cuops.core.dispatch import allocate_aligned
from cuops.core.dtypes import REAL_PART
from cuops.core.plans import complex_parts, prepare
from cuops.core.shapes import Shape, with_sizes
from cuops.core.windows import MOST_AXES, Edge
from cuops.tiling.grid import Grid
from cuops.tiling.plan import ANCHORED, AddTiles, CutTiles, FinishTiles
from cuops.tiling.weights import Blend


class Cutter:
    """Cuts batches from an array whose tiles have this shape and dtype."""

    def __init__(
        self, backend: Backend, grid: Grid, tile: Shape, dtype_name: str, edge: Edge, fill: bytes
    ) -> None:
        self._device, self._axes = backend.device, grid.axes
        self._tile = _merged_shape(tile, grid.axes)
        layout = Layout(self._tile, dtype_name, 1)
        plan = CutTiles.of(grid, edge, fill)
        self._program = prepare(backend, plan, (layout, layout)) if math.prod(tile) else None

    def reads(self, stack: Buffer) -> bool:
        """Whether `prepared` would make no copy."""
        return home_of(stack) is self._device and _merged(stack, self._axes) is not None

    def prepared(self, stack: Buffer) -> Buffer:
        """A stack of items as `cut` takes it."""
        return _readable(stack, self._axes, self._device)

    def cut(self, source: Buffer, tiles: Buffer, first: int, corner: Sequence[int]) -> None:
        if not self._program:
            return
        corner = (0, 0, *corner)[-MOST_AXES:]
        if _is_plain(tiles, self._axes, self._device):
            self._program.run(source, tiles.reshape(len(tiles), *self._tile), first, corner)
            return
        with _filling(tiles, self._axes, self._device) as target:
            self._program.run(source, target, first, corner)


class Blender:
    """Holds the sums of `depth` rows. Tiles must come in order, and rows be finished in time."""

    def __init__(
        self,
        backend: Backend,
        blend: Blend,
        axes: Shape,
        tile: Shape,
        dtype_name: str,
        result: str,
        depth: int,
        whole: Buffer | None = None,
    ) -> None:
        """`whole` is a new array for the whole result, which may then hold its own sums."""
        self._device, self._axes = backend.device, axes
        self._is_complex = dtype_name in REAL_PART
        # That saves clearing the pages of a ring. A GPU's kernels take no array twice.
        self.is_in_place = is_in_place = (
            whole is not None
            and self._device is HOST
            and result == blend.sums
            and _is_plain(whole[None], axes, HOST)
        )
        depth = blend.lines[0].size if is_in_place else depth
        tile = (*tile, 2) if self._is_complex else tile
        dtype_name, result = (REAL_PART.get(name, name) for name in (dtype_name, result))
        self._tile = _merged_shape(tile, axes)
        sizes = [depth, *[line.size for line in blend.lines[1:]]]
        outer, *others = shape = _merged_shape(with_sizes(tile, axes, sizes), axes)
        if whole is not None and is_in_place:
            self._ring = whole.reshape(shape)
        else:
            outer *= 1 + (dtype_name in ANCHORED)
            self._ring = allocate_aligned(self._device, (outer, *others), blend.sums)
        if self._ring.size:
            tiles, ring = Layout(self._tile, dtype_name, 1), (shape, blend.sums, 1)
            self._add = prepare(backend, AddTiles(blend), (tiles, Layout(*ring)))
            self._finish = prepare(
                backend, FinishTiles(blend), (Layout(*ring), Layout(shape, result, 1))
            )

    def add(self, tiles: Buffer, first: int) -> None:
        if not self._ring.size:
            return
        if _is_plain(tiles, self._axes, self._device) and not self._is_complex:
            tiles = tiles.reshape(len(tiles), *self._tile)
        else:
            tiles = _readable(tiles, self._axes, self._device, self._is_complex)
        self._add.run(tiles, self._ring, first)

    def finish(self, slab: Buffer, row: int) -> None:
        if self._ring.size:
            with _filling(slab[None], self._axes, self._device, self._is_complex) as target:
                self._finish.run(self._ring, target[0], row)

    def finish_in_place(self, rows: slice) -> None:
        if self._ring.size:
            slab = self._ring[(slice(None),) * (1 + MOST_AXES - len(self._axes)) + (rows,)]
            self._finish.run(self._ring, slab, rows.start)


def ring_depth(blend: Blend, per_layer: int, batch: int) -> int:
    """The most rows that the tiles of one launch reach, if launches take `batch` each."""
    size, patch, starts, *_ = blend.lines[0]
    # Batches start at the multiples of this in a layer.
    latest = per_layer - math.gcd(per_layer, batch)
    later = min((latest + batch - 1) // per_layer, len(starts) - 1)
    return min(int((starts[later:] - starts[: len(starts) - later]).max()) + patch, size)


def _merged_shape(shape: Shape, axes: Shape) -> Shape:
    outer = math.prod([shape[axis] for axis in range(axes[-1]) if axis not in axes])
    spatial = (1, 1, *[shape[axis] for axis in axes])[-MOST_AXES:]
    return outer, *spatial, math.prod(shape[axes[-1] + 1 :])


def _is_plain(stack: Buffer, axes: Shape, device: Device) -> bool:
    """Whether a reshape is all that it needs. Most batches are so, and small ones feel the rest."""
    return axes[-1] - axes[0] < len(axes) and home_of(stack) is device and device.is_packed(stack)


def _ordered(stack: Buffer, axes: Shape) -> Buffer:
    """The view with the spatial axes side by side."""
    if axes[-1] - axes[0] < len(axes):
        return stack
    before = [axis + 1 for axis in range(axes[-1]) if axis not in axes]
    return stack.transpose(0, *before, *[a + 1 for a in axes], *range(axes[-1] + 2, stack.ndim))


def _merged(stack: Buffer, axes: Shape, parts: bool = False) -> Buffer | None:
    """The view that kernels take, if there is one. With `parts` it is of a complex array's."""
    home = home_of(stack)
    if not stack.dtype.isnative:
        return None
    if home is not HOST and math.gcd(home.address(stack), *stack.strides) % stack.itemsize:
        return None
    stack = complex_parts(stack) if parts else stack
    ordered, end = _ordered(stack, axes), axes[-1] + 2
    for group in (slice(1, end - len(axes)), slice(end, None)):
        runs = [
            run
            for run in zip(ordered.shape[group], ordered.strides[group], strict=True)
            if run[0] > 1
        ]
        if any(slow != n * fast for (_, slow), (n, fast) in itertools.pairwise(runs)):
            return None
    return ordered.reshape(len(stack), *_merged_shape(stack.shape[1:], axes))


def _staging(stack: Buffer, axes: Shape, device: Device, parts: bool) -> tuple[Buffer, Buffer]:
    """A new array in the kernels' order of axes, and the view of it that they take."""
    packed = device.empty(_ordered(stack, axes).shape, stack.dtype.newbyteorder("="))
    shape = (*stack.shape[1:], 2) if parts else stack.shape[1:]
    real = complex_parts(packed) if parts else packed
    return packed, real.reshape(len(stack), *_merged_shape(shape, axes))


def _readable(stack: Buffer, axes: Shape, device: Device, parts: bool = False) -> Buffer:
    stack = moved(stack, device)
    if (merged := _merged(stack, axes, parts)) is None:
        packed, merged = _staging(stack, axes, device, parts)
        device.copy(_ordered(stack, axes), packed)
    return merged


@contextlib.contextmanager
def _filling(stack: Buffer, axes: Shape, device: Device, parts: bool = False) -> Iterator[Buffer]:
    """Lend what a kernel can fill in place of `stack`: itself, if its last two axes are packed."""
    home = home_of(stack)
    is_near = home is device and _ordered(stack, axes) is stack
    merged = _merged(stack, axes, parts) if is_near else None
    if merged is not None and _has_packed_rows(merged):
        yield merged
        return
    packed, merged = _staging(stack, axes, device, parts)
    yield merged
    home.copy(moved(packed, home), _ordered(stack, axes))


def _has_packed_rows(x: Buffer) -> bool:
    (columns, inner), (pixel, item) = x.shape[-2:], x.strides[-2:]
    return (inner == 1 or item == x.itemsize) and (columns == 1 or pixel == inner * x.itemsize)  # type: ignore[no-any-return]
