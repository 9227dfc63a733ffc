"""`preprocess` in one launch, and the placing of outputs that it cannot make."""

import functools
import itertools
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from cuops.core.backends import Layout, Program, named
from cuops.core.dtypes import STORAGE
from cuops.core.shapes import AXIS_LIMIT, Shape, ceil_div
from cuops.kernels.cuda import driver, sources
from cuops.kernels.cuda.device import readable
from cuops.kernels.cuda.driver import DeviceArray
from cuops.kernels.cuda.launch import C_TYPES, SHARED_BYTES, WIDEST_ACCESS, kernel
from cuops.kernels.cuda.preprocess_extended import Extras, extensions, select
from cuops.preprocessing.geometry import Geometry
from cuops.preprocessing.plan import Preprocess, images_and_batch
from cuops.preprocessing.values import Values
from cuops.resample.primitives import LONGEST_FLOAT32_SUM, Sampler, never

_FILE = "preprocess.cu"

#: The largest shrink in each class. A last class, without tiles, takes the rest.
SHRINKS = 2 ** (np.arange(-4, 49) / 4)

#: Largest first. Wide tiles keep a warp's lanes busy, and high ones share the columns' weights.
#: A block has a thread for each row and each column.
_TILES = (
    (32, 128),
    (32, 64),
    (32, 32),
    (16, 32),
    (16, 16),
    (8, 16),
    (8, 8),
    (8, 4),
    (4, 2),
    (1, 1),
)

_ELEMENTS = frozenset({"uint8", "float16", "bfloat16", "float32"})
_NO_EXTRAS = Extras()
_AREAS = ("area", "mean")
#: The weights whose first pass is rounded, so that the order of the passes shows.
_STORED = ("integer", "short", "double")
_LONGEST_DOUBLE_SUM = 128  # one thread adds the square of this many taps
_LONGEST_BLOCK = 256  # along each axis; float32 holds the sum of its bytes
#: Past this, positions in float32 stray from their tiles, and looking at a whole axis is slow.
_LONGEST_SIDE = 2**16 - 1


def _family(sampler: Sampler) -> str:
    """Which of the kernel's samplers serves."""
    return "exact" if sampler.positions == "exact" else "edges" if sampler.from_edges else "taps"


def _number(group: str, name: str) -> int:
    return sources.constant(_FILE, f"{group}_{name}".upper().replace("-", "_"))


class _Job(NamedTuple):
    """What decides a `Tiling`, besides the sampler and the shrink."""

    size: Shape  # which the tiles cover
    channels: int  # that are filtered
    is_extended: bool


@functools.lru_cache(64)
def recipes(sampler: Sampler, job: _Job) -> NDArray[np.void]:
    """The `Recipe` of each class with rows first, and of each with columns first if that shows.

    They are plain bytes, which NumPy copies without a look at each field.
    """
    orders = (False, True) if sampler.weights in _STORED else (False,)
    table = np.zeros((len(orders), len(SHRINKS) + 1), sources.struct_dtype(_FILE, "Recipe"))
    table["positions"] = _number("positions", sampler.positions)
    table["weights"] = _number("weights", sampler.weights)
    table["filters"] = [
        sources.record(
            _FILE,
            "Filter",
            kind=_number("filter", "lanczos" if method.startswith("lanczos") else method),
            antialias=sampler.antialias,
            radius=radius,
        )
        for method, radius in zip(sampler.methods, sampler.radii, strict=True)
    ]
    for row, columns_first in zip(table["tiling"], orders, strict=True):
        for i, shrink in enumerate(SHRINKS.tolist()):
            if tiling := _largest(sampler, job, shrink, columns_first):
                row[i] = sources.record(_FILE, "Tiling", **tiling)
    return table.ravel().view((np.void, table.itemsize))


def _taps(sampler: Sampler, shrink: float) -> int:
    """A bound for both axes, with one to spare for the rounding of positions."""
    stretch, widths = max(shrink, 1), []
    for method, radius in zip(sampler.methods, sampler.radii, strict=True):
        widens = sampler.antialias and method != "nearest"
        widths.append(stretch + 1 if method in _AREAS else 2 * radius * (stretch if widens else 1))
    return int(max(widths)) + 2


def _largest(
    sampler: Sampler, job: _Job, shrink: float, columns_first: bool
) -> dict[str, int] | None:
    size, channels, is_extended = job
    entry_bytes = 16 if is_extended else 8  # a window, and an offset in the result
    taps, is_double = _taps(sampler, shrink), sampler.weights == "double"
    if taps > (_LONGEST_DOUBLE_SUM if is_double else LONGEST_FLOAT32_SUM):
        return None
    if sampler.weights == "ones" and shrink > _LONGEST_BLOCK:
        return None
    is_direct = is_double or (_family(sampler) == "taps" and sampler.methods[0] not in _AREAS)
    for most_rows, most_columns in _TILES:
        down, across = ceil_div(size[0], most_rows), ceil_div(size[1], most_columns)
        height, width = min(size[0], most_rows), ceil_div(size[1], across)
        rows, columns = (math.ceil((n - 1) * shrink) + taps + 1 for n in (height, width))
        weight_bytes, line_bytes, middle_bytes = (8 if is_double else 4) * taps, 0, 0
        if columns_first and not is_direct:
            weight_bytes, line_bytes = 16 * _quads(taps), 16 * _quads(columns) * channels
            middle_bytes = 4 * _quads(rows) * width * channels
        elif not is_direct:  # a lane stores the sums of four pixels, or of LANE_BYTES
            elements = _rounded_up(columns, 4) * channels
            line_bytes = 4 * _rounded_up(elements, sources.constant(_FILE, "LANE_BYTES"))
        parts = {  # each is where the part of that many bytes ends
            "row_weights": sources.constant(_FILE, "HEADER_BYTES") + entry_bytes * (height + width),
            "column_weights": height * weight_bytes,
            "lines": width * weight_bytes,
            "middle": sources.constant(_FILE, "RAGGED_THREADS") // 32 * line_bytes,
            "shared_bytes": middle_bytes,
        }
        ends = itertools.accumulate(map(_rounded_up, parts.values()))
        offsets = dict(zip(parts, ends, strict=True))
        if offsets["shared_bytes"] <= SHARED_BYTES and down * across < 2**31:
            tiles = {"height": height, "width": width, "across": across, "count": down * across}
            path = {"columns_first": columns_first, "is_direct": is_direct}
            return {**tiles, **offsets, **path, "line_bytes": line_bytes}
    return None


def _quads(inputs: int) -> int:
    """The most aligned groups of four that this many adjacent inputs touch."""
    return (inputs + 6) // 4


def _rounded_up(count: int, unit: int = WIDEST_ACCESS) -> int:
    return ceil_div(count, unit) * unit


@functools.lru_cache(64)
def _batch(
    size: Shape, strides: Shape, normalises: bool, levels: bytes, extras: Extras
) -> NDArray[Any]:
    """The struct `Batch`.

    `strides` are of channels and pixels. `levels` holds the gains, the biases and the padding.
    """
    gain, bias, padding = np.frombuffer(levels).reshape(3, -1)
    channels, (height, width) = len(gain), size
    with np.errstate(all="ignore"):
        bias = np.where(bias == 0, -0.0, bias)  # which leaves the sign of a zero alone
        gain, bias, padding = np.array([gain, bias, padding * gain + bias], np.float32)
    return sources.record(
        _FILE,
        "Batch",
        channel_stride=strides[0],
        pixel_stride=strides[1],
        output_stride=height * width * channels,
        height=height,
        width=width,
        normalises=normalises,
        gain=gain,
        bias=bias,
        padding=padding,
        channels=channels,
        **extras._asdict(),
    )


def preprocess(plan: Preprocess, source: Layout, target: Layout) -> Program | None:
    sampler, values = plan.rule.sampler(plan.dtype_name), plan.values
    if sampler is None or values.channels > sources.constant(_FILE, "MOST_CHANNELS"):
        return None
    if not {plan.dtype_name, values.result} <= _ELEMENTS:
        return None

    def run(*arrays: DeviceArray) -> None:
        if remaining := run_ragged(plan, sampler, *images_and_batch(arrays)):
            plan.fill_one_by_one(named("cuda"), arrays, remaining)

    return Program(run)


def run_ragged(
    plan: Preprocess, sampler: Sampler, images: Sequence[DeviceArray], out: DeviceArray
) -> Sequence[int]:
    """Fill the outputs that the kernel can make, and return the numbers of the others."""
    geometry, values, count = plan.geometry, plan.values, len(plan.geometry.image_index)
    images, places = _aligned(images, STORAGE[plan.dtype_name].itemsize)  # keeps any copies alive
    places = places.take(geometry.image_index, axis=0)
    extras = select(plan, places)
    channels = len(extras.reads) if extras else values.channels
    size = _TILES[0] if plan.patches else geometry.size  # `_cover` then lays out full tiles
    records = _records(geometry, sampler, _Job(size, channels, extras is not None))
    tiling = records["recipe"]["tiling"]
    blocks = _cover(plan, tiling) if plan.patches else tiling["count"].astype(np.int64)
    ends = np.add.accumulate(blocks)
    if not 0 < ends[-1] < AXIS_LIMIT:
        return range(count)
    records["first_tile"], records["place"] = ends - blocks, places

    table = records.view(np.uint8)
    variant: list[str | int] = [
        C_TYPES[plan.dtype_name],
        C_TYPES[values.result],
        channels,
        _number("sampler", _family(sampler)),
    ]
    if extras:
        table = np.concatenate([table, extensions(plan).view(np.uint8)])
        variant.append(1)
    levels = values.gain.tobytes() + values.bias.tobytes() + values.pad_value.tobytes()
    batch = _batch(geometry.size, _strides(plan), values.normalises, levels, extras or _NO_EXTRAS)
    kernel(_FILE, "resize_ragged", *variant)(
        (int(ends[-1]),),
        (sources.constant(_FILE, "RAGGED_THREADS"),),
        (driver.upload_in_stream(table), out, np.int32(count), batch),
        shared_mem=int(tiling["shared_bytes"].max()),
    )
    remaining: list[int] = (blocks == 0).nonzero()[0].tolist()
    return remaining


def _strides(plan: Preprocess) -> Shape:
    """Of the result's channels and pixels."""
    if plan.patches:
        return plan.patches.channel_stride, plan.patches.x_strides[-1]
    values = plan.values
    return (math.prod(plan.geometry.size), 1) if values.channels_first else (1, values.channels)


def _cover(plan: Preprocess, tiling: NDArray[Any]) -> NDArray[np.int64]:
    """Count the tiles of outputs that differ in size. Return their blocks, with those for zeros."""
    assert plan.patches
    (height, width), has_tiles = plan.geometry.resized.T, tiling["count"] > 0
    tiling["across"] = across = -(-width // np.maximum(tiling["width"], 1))
    tiling["count"] = tiles = -(-height // np.maximum(tiling["height"], 1)) * across * has_tiles
    runs = -(-plan.patches.zeros[1] // sources.constant(_FILE, "ZEROS_PER_BLOCK"))
    blocks: NDArray[np.int64] = tiles + runs * has_tiles
    return blocks


def _records(geometry: Geometry, sampler: Sampler, job: _Job) -> NDArray[Any]:
    """Every field but those that say where the image and the tiles are."""
    records = np.empty(len(geometry.image_index), sources.struct_dtype(_FILE, "Record"))
    inputs, outputs = geometry.input_sizes, geometry.resized
    edges = geometry.boxes.astype(np.float32) if sampler.from_edges else geometry.boxes
    starts = edges[:, 1::-1]
    lengths = edges[:, :1:-1] - starts
    box = records["box"]
    box["start"], box["length"], box["inputs"], box["outputs"] = starts, lengths, inputs, outputs
    records["corner"], records["flip"] = geometry.corner, geometry.flip
    shrinks = lengths / outputs
    classes = SHRINKS.searchsorted(np.maximum(shrinks[:, 0], shrinks[:, 1]))
    if sampler.positions != "exact" and sampler.weights != "integer":
        sides = np.maximum(inputs, outputs)
        if sides.max() > _LONGEST_SIDE:
            classes[sides.max(axis=1) > _LONGEST_SIDE] = len(SHRINKS)

    def chosen(sampler: Sampler) -> Any:
        table, rows = recipes(sampler._replace(rows_first=never), job), classes
        if sampler.weights in _STORED:
            rows = rows + np.where(sampler.rows_first(inputs.T, outputs.T), 0, len(table) // 2)
        return table.take(rows)

    usual = chosen(sampler)
    for applies, other in sampler.exceptions:
        if np.count_nonzero(some := applies(inputs.T, outputs.T)):
            np.copyto(usual, chosen(other), where=some)
    records["recipe"].view(usual.dtype)[:] = usual
    return records


def _aligned(
    images: Sequence[DeviceArray], itemsize: int
) -> tuple[Sequence[DeviceArray], NDArray[np.int64]]:
    """The images, copied only where their elements are not aligned, and their `_places`."""
    places = _places(images)
    if itemsize == 1 or not np.count_nonzero(stray := places & (itemsize - 1)):
        return images, places
    if isinstance(images, list):
        images = [readable(x) if s.any() else x for x, s in zip(images, stray, strict=True)]
    else:
        images = readable(images)
    return images, _places(images)


def _places(images: Any) -> NDArray[np.int64]:
    """The address and the three strides of each image."""
    if isinstance(images, list):
        numbers = []
        for x in images:
            numbers.append(x.data.ptr)
            numbers += x.strides
        return np.fromiter(numbers, np.int64, len(numbers)).reshape(-1, 4)
    places = np.empty((len(images), 4), np.int64)
    places[:, 0] = images.data.ptr + np.arange(len(images)) * images.strides[0]
    places[:, 1:] = images.strides[1:]
    return places


_PLACE_FILE = "preprocess_finish.cu"


def place(plan: Values, target: Layout) -> Program:
    tables = plan.gain, plan.bias, plan.pad_pixel()
    levels = driver.upload_in_stream(np.concatenate([table.view(np.uint8) for table in tables]))
    types = (C_TYPES[dtype_name] for dtype_name in (plan.resized, plan.result, plan.sums))
    function = kernel(_PLACE_FILE, "place_pixels", *types)
    height, width = target.shape[1:] if plan.channels_first else target.shape[:2]
    threads = sources.constant(_PLACE_FILE, "PLACE_THREADS")
    across = ceil_div(width, threads)

    def run(pixels: DeviceArray, out: DeviceArray, top: int, left: int, flip: bool) -> None:
        placement = sources.record(
            _PLACE_FILE,
            "Placement",
            channel_stride=height * width if plan.channels_first else 1,
            pixel_stride=1 if plan.channels_first else plan.channels,
            blocks_across=across,
            width=width,
            channels=plan.channels,
            flip=flip,
            normalises=plan.normalises,
            top=top,
            left=left,
            source_height=pixels.shape[0],
            source_width=pixels.shape[1],
        )
        function((height * across,), (threads,), (pixels, out, levels, placement))

    return Program(run)
