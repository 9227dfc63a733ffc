"""Run a function on overlapping tiles, and blend what it returns."""

import math
from collections.abc import Callable, Iterable
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from cuops.core.arguments import (
    Axes,
    Ints,
    Reals,
    given_count,
    image_axes,
    in_array_order,
    integer,
    one_of,
    per_axis,
    real,
    spatial_axes,
)
from cuops.core.arrays import Array, as_array, is_instance, library_of
from cuops.core.backends import forced_name
from cuops.core.shapes import AXIS_LIMIT, Shape
from cuops.core.traceable import traceable
from cuops.core.windows import PAD_MODES, Edge, Padding, Sliding, sliding
from cuops.patches.api import pad_bytes, patch_weights
from cuops.patches.grids import GRIDS, tile_starts, tile_stride
from cuops.tiling.grid import Grid
from cuops.tiling.job import Job, visited
from cuops.tiling.kinds import adapter_of, is_store, read_dtype_name
from cuops.tiling.results import (
    Collector,
)
from cuops.tiling.slabs import Source, checked_target
from cuops.tiling.weights import TileWeights


@traceable(arrays=2, obstacle="it calls fn in a loop; compile fn itself instead")
def map_patches(
    fn: Callable[[Any], Any],
    x: Array,
    patch: Ints,
    *,
    stride: Reals | None = None,
    padding: Padding = "flush",
    pad_mode: str = "constant",
    pad_value: complex = 0,
    weights: str | Array | None = "gaussian",
    min_weight: float = 0.0,
    batch: int = 1,
    finish: Callable[[Any], Any] | None = None,
    progress: Callable[[Any], Iterable[Any]] | None = None,
    axes: Axes = None,
    out: Array | None = None,
) -> Array:
    """Run `fn` on overlapping tiles along 1, 2 or 3 axes, and blend its results by a weighted mean.

    Only the sums of one layer of tiles are held, along the first spatial axis. So with an `out` on
    disk, memory does not grow with that axis. The result does not depend on `batch`.

    Args:
        fn: Takes up to `batch` tiles, stacked on a new first axis, as a new array of the kind of
            `x`. A tile holds the whole of every axis that is not spatial. It returns as many tiles
            with as many axes, in any kind of array. It may change the dtype and the lengths of the
            other axes, and scale each spatial axis by a whole factor, up or down.
        x: An array of any dtype, or anything that slices like one, such as an array of Zarr or
            HDF5, which is read a slab at a time and gives NumPy tiles. For a Dask array the result
            is lazy, and `fn` and `finish` are first called now, on a tile of zeros.
        patch: A tile's length: one number, or one for each spatial axis.
        stride: The distance between tiles, at most `patch` and by default half of it. Under
            ``"spread"`` it is an upper bound, and may be a fraction.
        padding: ``"flush"`` moves the last tile back to end at the edge, as MONAI does, and
            ``"spread"`` spaces the tiles evenly, as nnU-Net does. Both pad only an axis that is
            shorter than the patch, on both sides. Or any padding of `extract_patches` under which
            the tiles cover `x`.
        pad_mode: What the padding holds, as for `extract_patches`.
        pad_value: The constant. It must fit the dtype of `x`.
        weights: ``"gaussian"``, ``"hann"``, None for equal weights, or an array of the patch's
            shape, as for `fold_patches`. They are resized by nearest to fit what `fn` returns.
        min_weight: A floor under the weights, once they are multiplied over the axes. MONAI's
            Gaussian has 1e-3.
        batch: The most tiles in a call of `fn`. Only the last call gets fewer.
        finish: Takes each slab of the blended result, and returns what to keep of it, such as its
            argmax. It may change the dtype, and change or drop the other axes. It must treat each
            position by itself, since a slab may have any length.
        progress: Wraps the sized iterable of batches, as `tqdm.tqdm` does.
        axes: The spatial axes. Needed unless `x` has no others, or ends in at most 4 channels.
        out: An array to fill and return, or anything that takes slices as one does. It must have
            the result's shape and dtype, and not overlap `x`.

    Returns:
        An array of the kind of `x`, with the dtype that `finish` or else `fn` returns. Integers are
        rounded once. An element that receives no weight is 0.

    Example:
        >>> map_patches(lambda tiles: tiles * 2, [1, 2, 3, 4, 5, 6, 7], 4)
        array([ 2,  4,  6,  8, 10, 12, 14])
        >>> first = lambda tiles: tiles[:, :1].repeat(4, axis=1)
        >>> map_patches(first, [0.0, 1, 2, 3, 4, 5], 4, weights=None)
        array([0., 0., 1., 1., 2., 2.])
    """
    for name, function in {"fn": fn, "finish": finish, "progress": progress}.items():
        if not callable(function) and (function is not None or name == "fn"):
            raise TypeError(f"{name} must be a function, got {type(function).__name__}")
    if not is_store(x):
        given, x = x, as_array("x", x)
        if x is not given:
            axes = image_axes(given, x, axes, patch=patch, stride=stride)
    fill = pad_bytes(pad_value, read_dtype_name("x", x))
    grid = _grid(tuple(x.shape), patch, stride, padding, axes)
    job = Job(
        fn,
        grid,
        cast(Edge, one_of("pad_mode", pad_mode, PAD_MODES)),
        fill,
        _weights(weights, min_weight, grid.patch),
        integer("batch", batch),
        finish,
        forced_name(),
    )
    if is_instance(x, "dask.array", "Array"):
        return adapter_of(library_of(x)).lazily(job, x, progress, out)
    target = None if out is None else checked_target(out, x)
    source = Source("x", x, grid, job.edge, fill, job.forced)
    first = collector = None
    for numbers in visited(grid, job.batch, progress):
        y = job.predict(source.tiles(numbers), numbers, first)
        if collector is None:
            first = y._replace(values=None)
            collector = Collector(job.blending(y, numbers), source.kind, y, finish, target)
        collector.add(y, numbers)
        del y  # before the next batch is made
    assert collector
    result = collector.result()
    return result if out is None else out


def _grid(shape: Shape, patch: Ints, stride: Any, padding: Padding, axes: Axes) -> Grid:
    axes = spatial_axes(shape, axes, given_count(patch=patch, stride=stride, padding=padding))
    count, sizes = len(axes), [shape[axis] for axis in axes]
    if isinstance(padding, str):
        padding = one_of("padding", padding, (*GRIDS, "cover", "same", "valid"))
    name = padding if isinstance(padding, str) and padding in GRIDS else None
    slides = sliding("patch", patch, 1, 1, 0 if name else padding, count)
    if 0 in sizes:
        raise ValueError(f"x must not be empty along its spatial axes, {axes}, got shape {shape}")
    starts = []
    for size, slide, step in zip(sizes, slides, per_axis("stride", stride, count), strict=True):
        if step is None:
            step = max(slide.taps / 2 if name == "spread" else slide.taps // 2, 1)
        step = tile_stride(step, slide.taps, str(padding))
        if size + 2 * slide.taps >= AXIS_LIMIT:
            raise ValueError(f"patch must keep a padded axis shorter than 2**31, got {patch!r}")
        if name:
            starts.append(tile_starts(size, slide.taps, step, name))
        else:
            starts.append(_even_starts(size, slide._replace(stride=int(step)), padding))
    taps = [slide.taps for slide in slides]
    if math.prod(taps) * math.prod(shape) // math.prod(sizes) >= 2**56:
        raise MemoryError(f"a tile of patch={patch!r} from shape {shape} cannot be allocated")
    return Grid(tuple(sorted(axes)), *[in_array_order(axes, v) for v in (sizes, taps, starts)])  # type: ignore[arg-type]


def _even_starts(size: int, slide: Sliding, padding: Padding) -> NDArray[np.int64]:
    """Those of `extract_patches`, without the tiles that hold only padding."""
    window = slide.over(size)
    starts = np.arange(window.grid, dtype=np.int64) * window.stride - window.before
    starts = starts[(starts > -window.taps) & (starts < size)]
    if not len(starts) or starts[-1] + window.taps < size:
        raise ValueError(
            f"padding must let the tiles cover x, got {padding!r}, which leaves the end of an axis "
            f"of {size} under patch={window.taps} and stride={window.stride}; pass 'flush'"
        )
    return starts


def _weights(weights: Any, min_weight: Any, patch: Shape) -> TileWeights:
    floor = real("min_weight", min_weight)
    if floor < 0:
        raise ValueError(f"min_weight must not be negative, got {min_weight!r}")
    if weights is None:
        return TileWeights(tuple(map(np.ones, patch)))
    factors = patch_weights(weights, patch, mean=False).arrays()
    if isinstance(weights, str):
        return TileWeights(tuple(factors), floor)
    return TileWeights.of_table("weights", factors[0], floor)
