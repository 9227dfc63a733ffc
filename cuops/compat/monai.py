"""MONAI's sliding-window inference."""

import importlib
import operator
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from cuops.core.arguments import flag, integer, one_of, per_axis, reals
from cuops.core.arrays import Array, as_array, dtype_name_of, is_instance
from cuops.core.backends import forced_name
from cuops.core.dtypes import FLOATS
from cuops.core.shapes import AXIS_LIMIT, Shape
from cuops.core.traceable import traceable
from cuops.core.transfer import host_table
from cuops.core.windows import MOST_AXES, Edge
from cuops.patches.api import pad_bytes
from cuops.patches.grids import tile_starts
from cuops.patches.weights import outer_product
from cuops.tiling.grid import Grid
from cuops.tiling.job import visited
from cuops.tiling.kinds import Kind
from cuops.tiling.results import Blending, Collector, Prediction, note, prediction
from cuops.tiling.slabs import Source
from cuops.tiling.weights import TileWeights, blend_of, nearest_taps

__all__ = ["sliding_window_inference"]

_EDGES: dict[str, Edge] = {
    "constant": "constant",
    "reflect": "reflect",
    "replicate": "edge",
    "circular": "wrap",
}
_GAUSSIAN_FLOOR = 1e-3


@traceable(obstacle="it calls predictor in a loop; compile predictor itself instead")
def sliding_window_inference(
    inputs: Array,
    roi_size: Sequence[int] | int,
    sw_batch_size: int,
    predictor: Callable[..., Any],
    overlap: Sequence[float] | float = 0.25,
    mode: str = "constant",
    sigma_scale: Sequence[float] | float = 0.125,
    padding_mode: str = "constant",
    cval: float = 0.0,
    sw_device: Any = None,
    device: Any = None,
    progress: bool = False,
    roi_weight_map: Array | None = None,
    process_fn: Callable[..., Any] | None = None,
    buffer_steps: int | None = None,
    buffer_dim: int = -1,
    with_coord: bool = False,
    *args: Any,
    **kwargs: Any,
) -> Any:
    """``monai.inferers.sliding_window_inference``: run a model on windows, and blend its results.

    Sums run in at least float32, whatever the dtype. An element that receives no weight is 0,
    where MONAI has NaN.

    Args:
        inputs: An array of shape ``(N, C, ...)``, with 1, 2 or 3 spatial axes. A `MetaTensor`
            gives float32 results with its metadata.
        roi_size: The window: one length, or one for each spatial axis. None, 0 or less means the
            whole axis. A shorter axis is padded on both sides.
        sw_batch_size: The most windows in a call of `predictor`.
        predictor: Takes ``(windows, C, ...)``, and returns one array of as many axes, or a tuple
            or a dict of them. Each may have its own channels and its own resolution.
        overlap: The share of a window that the next one covers too, from 0 and under 1: one
            number, or one for each spatial axis.
        mode: The weights, ``"constant"`` or ``"gaussian"``.
        sigma_scale: The Gaussian's deviation as a share of the window, likewise.
        padding_mode: ``"constant"``, ``"reflect"``, ``"replicate"`` or ``"circular"``.
        cval: The constant.
        sw_device: The torch device for the windows, by default that of `inputs`.
        device: The torch device for the sums and the result, by default that of `inputs`.
        progress: Whether to show a bar, which needs tqdm.
        roi_weight_map: Weights of the window's shape, in place of those of `mode`.
        process_fn: Takes the tuple of predictions, the windows and the weights, and returns new
            predictions and weights. As in MONAI, the first batch's weights make the divisor. It
            needs tensors.
        buffer_steps: It has no effect, since only one layer of sums is ever held.
        buffer_dim: Nor has this.
        with_coord: Whether `predictor` also gets, for each window, its list of slices.
        args: More arguments for `predictor`.
        kwargs: More keywords for it. An array named ``condition`` is cut as `inputs` is.

    Returns:
        What `predictor` returns, for the whole of `inputs`. Floats get the dtype of float inputs.

    Example:
        >>> import numpy as np
        >>> sliding_window_inference(np.arange(6.0).reshape(1, 1, 6), 4, 2, lambda x: x + 1)
        array([[[1., 2., 3., 4., 5., 6.]]])
    """
    x, forced = as_array("inputs", inputs), forced_name()
    if not callable(predictor) or not (process_fn is None or callable(process_fn)):
        raise TypeError("predictor, and process_fn unless it is None, must be functions")
    is_tensor = is_instance(x, "torch", "Tensor")
    for name, value in {"sw_device": sw_device, "device": device, "process_fn": process_fn}.items():
        if value is not None and not is_tensor:
            raise TypeError(f"{name} must be None unless inputs is a torch tensor")
    grid = _grid(tuple(x.shape), roi_size, overlap)
    batch, with_coord = integer("sw_batch_size", sw_batch_size), flag("with_coord", with_coord)
    if buffer_steps is not None and buffer_steps > 0 and abs(buffer_dim) > len(grid.axes):
        raise ValueError(f"buffer_dim must name a spatial axis, got {buffer_dim}")
    weights = _weights(grid.patch, mode, sigma_scale, roi_weight_map)
    source = _source("inputs", x, grid, padding_mode, cval, forced)
    if (condition := kwargs.pop("condition", None)) is not None:
        condition = as_array("condition", condition)
        condition = _source("condition", condition, grid, padding_mode, cval, forced)
    bar = importlib.import_module("tqdm").tqdm if flag("progress", progress) else None

    home = x.device if is_tensor else None  # a MetaTensor is slow to say
    tensor = importlib.import_module("torch").Tensor if is_tensor else ()
    rank = x.ndim - 1

    def to(place: Any, y: Any) -> Any:
        if not isinstance(y, tensor):
            return y
        place = home if place is None else place
        return y if y.device == place else y.to(place)

    process = None if process_fn is None else _Processor(process_fn, weights, roi_weight_map)
    firsts: list[Prediction | None] = []
    collectors: list[Collector] = []
    for numbers in visited(grid, batch, bar):
        windows = source.tiles(numbers)
        windows = windows if sw_device is None else to(sw_device, windows)
        if condition is not None:
            kwargs["condition"] = to(sw_device, condition.tiles(numbers))
        coordinates = [[_slices(grid, number) for number in numbers]] if with_coord else []
        running = "predictor"
        try:
            own_keys, parts = _flattened(predictor(windows, *coordinates, *args, **kwargs))
            if process:
                running = "process_fn"
                parts = process(parts, windows)
        except Exception as error:
            note(error, running, grid.describe(numbers))
            raise
        if not collectors:
            keys, firsts = own_keys, [None] * len(parts)
        if own_keys != keys or not parts or len(parts) != len(firsts):
            raise ValueError(
                f"predictor must return the same outputs every time, and at least one, got "
                f"{own_keys or len(parts)} for {grid.describe(numbers)}"
            )
        ys = [
            prediction("predictor", to(device, part), grid, numbers, rank, firsts[number])
            for number, part in enumerate(parts)
        ]
        if not collectors:
            firsts = [y._replace(values=None) for y in ys]
            fitted = weights = process.weights if process else weights
            for y in ys:
                # MONAI resizes the weights of each output from those of the one before.
                fitted = (weights if y.tile[1:] == grid.patch else fitted).resized(y.tile[1:])
                kind = source.kind if device is None else y.kind
                collectors.append(_collector(inputs, x, kind, grid, y, fitted, batch, forced))
        for collector, y in zip(collectors, ys, strict=True):
            collector.add(y, numbers)
        del windows, parts, ys, y  # before the next batch is made
    results = [_like(inputs, collector.result()) for collector in collectors]
    if keys is not None:
        return dict(zip(keys, results, strict=True))
    return results[0] if len(results) == 1 else tuple(results)


def _grid(shape: Shape, roi_size: Any, overlap: Any) -> Grid:
    count, sizes = len(shape) - 2, shape[2:]
    if not 1 <= count <= MOST_AXES or 0 in shape:
        raise ValueError(
            f"inputs must have the shape (N, C, ...) with 1, 2 or 3 spatial axes, and not be "
            f"empty, got {shape}"
        )
    patch = [
        0 if length is None else integer("roi_size", length, -AXIS_LIMIT)
        for length in per_axis("roi_size", roi_size, count)
    ]
    patch = [p if p > 0 else n for p, n in zip(patch, sizes, strict=True)]
    shares = reals("overlap", overlap, count)
    if not all(0 <= share < 1 for share in shares):
        raise ValueError(f"overlap must be at least 0 and under 1, got {overlap!r}")
    starts = [
        tile_starts(n, p, max(int(p * (1 - share)), 1), "flush")
        for n, p, share in zip(sizes, patch, shares, strict=True)
    ]
    return Grid(tuple(range(1, count + 1)), sizes, tuple(patch), tuple(starts), shape[0])


def _weights(patch: Shape, mode: Any, sigma_scale: Any, roi_weight_map: Any) -> TileWeights:
    if roi_weight_map is not None:
        return _table("roi_weight_map", roi_weight_map, patch)
    if one_of("mode", mode, ("constant", "gaussian")) == "constant":
        return TileWeights(tuple(map(np.ones, patch)))
    scales = reals("sigma_scale", sigma_scale, len(patch), positive=True)
    with np.errstate(all="ignore"):
        profiles = [
            np.exp(-0.5 * ((np.arange(p) - (p - 1) / 2) / (p * scale)) ** 2)
            for p, scale in zip(patch, scales, strict=True)
        ]
    return TileWeights(tuple(profiles), _GAUSSIAN_FLOOR)


def _table(name: str, weights: Any, patch: Shape) -> TileWeights:
    table = host_table(name, weights)
    if table.shape not in (patch, (1, *patch), (1, 1, *patch)):
        raise ValueError(
            f"{name} must have the window's shape, {patch}, or {(1, 1, *patch)}, got {table.shape}"
        )
    return TileWeights.of_table(name, table.reshape(patch))


def _source(name: str, x: Array, grid: Grid, padding_mode: Any, cval: Any, forced: str) -> Source:
    if (x.shape[0], *x.shape[2:]) != (grid.items, *grid.sizes):
        raise ValueError(
            f"{name} must have the batch and the spatial shape of inputs, got {tuple(x.shape)}"
        )
    edge = _EDGES[one_of("padding_mode", padding_mode, _EDGES)]
    is_filled = edge == "constant" and any(map(operator.lt, grid.sizes, grid.patch))
    try:
        fill = pad_bytes(cval if is_filled else 0, dtype_name_of(name, x))
    except ValueError:
        raise ValueError(f"cval must fit the dtype of {name}, {x.dtype}, got {cval!r}") from None
    return Source(name, x, grid, edge, fill, forced)


def _slices(grid: Grid, number: int) -> list[slice]:
    """Where a window lies in the padded inputs."""
    item, starts = grid.locate(number)[0], [max(start, 0) for start in grid.origin(number)]
    spatial = [slice(s, s + p) for s, p in zip(starts, grid.patch, strict=True)]
    return [slice(item, item + 1), slice(None), *spatial]


def _flattened(y: Any) -> tuple[list[Any] | None, tuple[Any, ...]]:
    if isinstance(y, Mapping):
        return sorted(y), tuple([y[key] for key in sorted(y)])
    return None, tuple(y) if isinstance(y, (tuple, list)) else (y,)


class _Processor:
    """Calls `process_fn`. The first weights are the blend's, and later ones scale the values."""

    def __init__(self, function: Callable[..., Any], weights: TileWeights, given: Any) -> None:
        self._function, self.weights, self._given = function, weights, given
        self._first: Any = None

    def __call__(self, parts: tuple[Any, ...], windows: Any) -> tuple[Any, ...]:
        patch = tuple(windows.shape[2:])
        if self._first is None:
            table = self.weights.table
            if table is None:
                table = np.maximum(outer_product(self.weights.profiles), self.weights.floor)
            shape = patch if self._given is None else np.shape(self._given)
            self._map = windows.new_tensor(table.reshape(shape))
        parts, weights = self._function(parts, windows, self._map)
        name = "the weights from process_fn"
        if self._first is None:
            self.weights = _table(name, weights, patch)
            self._first = weights.reshape(patch).clone()
            self._has_zeros = not self._first.all()
            return tuple(parts)
        if weights.numel() != self._first.numel() or weights.requires_grad:
            _table(name, weights, patch)  # which says what is wrong
        weights = weights.reshape(patch)
        if self._has_zeros and weights[self._first == 0].any():
            raise ValueError(f"{name} must be zero wherever those of its first call were")
        ratio = (weights / self._first).masked_fill(self._first == 0, 0)
        fitted, scaled = ratio, []
        for part in parts:
            fitted = ratio if part.shape[2:] == patch else _nearest(fitted, part.shape[2:])
            scaled.append((part * fitted.to(part.device)).to(part.dtype))
        return tuple(scaled)


def _nearest(weights: Any, shape: Shape) -> Any:
    for axis, m in enumerate(shape):
        weights = weights[(*[slice(None)] * axis, nearest_taps(weights.shape[axis], m).tolist())]
    return weights


def _collector(
    inputs: Any,
    x: Array,
    kind: Kind,
    grid: Grid,
    y: Prediction,
    weights: TileWeights,
    batch: int,
    forced: str,
) -> Collector:
    """An output may have any resolution. MONAI rounds its starts down, and its crop to nearest."""
    sizes, starts = [], []
    for n, p, q, at in zip(grid.sizes, grid.patch, y.tile[1:], grid.starts, strict=True):
        before = round(-int(at[0]) * (q / p))
        sizes.append(n * q // p if n >= p else round((n - int(at[0])) * (q / p)) - before)
        starts.append(at * q // p if n >= p else np.array([-before], np.int64))
    if 0 in sizes:
        raise ValueError(
            f"predictor must leave at least one element along each axis, got windows of shape "
            f"{y.tile} from roi_size={grid.patch}, for inputs of shape {tuple(x.shape)}"
        )
    grid = replace(grid, sizes=tuple(sizes), patch=y.tile[1:], starts=tuple(starts))
    own = "float32" if _has_metadata(inputs) else dtype_name_of("inputs", x)
    result = own if own in FLOATS and y.dtype_name in FLOATS else y.dtype_name
    blend = blend_of(grid, weights, y.dtype_name, result)
    return Collector(Blending(grid, blend, y.tile, y.dtype_name, result, batch, forced), kind, y)


def _has_metadata(x: Any) -> bool:
    return is_instance(x, "monai.data", "MetaTensor")


def _like(inputs: Any, y: Array) -> Array:
    return type(inputs)(y).copy_meta_from(inputs) if _has_metadata(inputs) else y
