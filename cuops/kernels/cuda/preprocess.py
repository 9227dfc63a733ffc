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
from cuops.preprocessing.plan import Preprocess, images_and_batch
from cuops.preprocessing.values import Values
from cuops.resample.primitives import LONGEST_FLOAT32_SUM, Sampler, never

_FILE = "preprocess.cu"

#: The largest shrink in each class. A last class, without tiles, takes the rest.
SHRINKS = 2 ** (np.arange(-4, 49) / 4)

#: Largest first. Wide tiles keep a warp's lanes busy, and high ones share the columns' weights.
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


class Support(NamedTuple):
    """How far a filter reads on each side, in inputs: at a shrink s, ``fixed + radius * s``."""

    fixed: float
    radius: float


@functools.lru_cache(64)
def tilings(size: Shape, channels: int, reach: Support) -> NDArray[Any]:
    """The `Tiling` of each class with rows first, and then of each with columns first."""
    none = np.zeros((), sources.struct_dtype(_FILE, "Tiling"))
    table = []
    for columns_first in (False, True):
        for shrink in SHRINKS.tolist():
            tiling = _largest(size, channels, reach, shrink, columns_first)
            table.append(none if tiling is None else sources.record(_FILE, "Tiling", **tiling))
        table.append(none)
    return np.array(table)


def _largest(
    size: Shape, channels: int, reach: Support, shrink: float, columns_first: bool
) -> dict[str, int] | None:
    # One tap and one input to spare, for the rounding of positions.
    taps = int(2 * (reach.fixed + reach.radius * max(shrink, 1))) + 2
    if taps > LONGEST_FLOAT32_SUM:
        return None
    for most_rows, most_columns in _TILES:
        down, across = ceil_div(size[0], most_rows), ceil_div(size[1], most_columns)
        height, width = min(size[0], most_rows), ceil_div(size[1], across)
        rows, columns = (math.ceil((n - 1) * shrink) + taps + 1 for n in (height, width))
        if columns_first:
            weight_bytes, line_bytes = 16 * _quads(taps), 16 * _quads(columns) * channels
            middle_bytes = 4 * _quads(rows) * width * channels
        else:
            line = _rounded_up(columns * channels, sources.constant(_FILE, "LANE_BYTES"))
            weight_bytes, line_bytes, middle_bytes = 4 * taps, 4 * line, 0
        parts = {  # each is where the part of that many bytes ends
            "row_weights": 8 * (height + width),
            "column_weights": height * weight_bytes,
            "lines": width * weight_bytes,
            "middle": sources.constant(_FILE, "RAGGED_THREADS") // 32 * line_bytes,
            "shared_bytes": middle_bytes,
        }
        ends = itertools.accumulate(map(_rounded_up, parts.values()))
        offsets = dict(zip(parts, ends, strict=True))
        if offsets["shared_bytes"] <= SHARED_BYTES and down * across < 2**31:
            tiles = {"height": height, "width": width, "across": across, "count": down * across}
            return {**tiles, **offsets, "columns_first": columns_first, "line_bytes": line_bytes}
    return None


def _quads(inputs: int) -> int:
    """The most aligned groups of four that this many adjacent inputs touch."""
    return (inputs + 6) // 4


def _rounded_up(count: int, unit: int = WIDEST_ACCESS) -> int:
    return ceil_div(count, unit) * unit


class Setup(NamedTuple):
    """What does not depend on the images' sizes or on the boxes."""

    batch: NDArray[Any]
    tilings: NDArray[Any]


@functools.lru_cache(64)
def setup_of(
    sampler: Sampler,
    picks: bool,
    size: Shape,
    channels_first: bool,
    normalises: bool,
    levels: bytes,
) -> Setup:
    """`levels` holds the gains, the biases and the padding."""
    gain, bias, padding = np.frombuffer(levels).reshape(3, -1)
    channels = len(gain)
    with np.errstate(all="ignore"):
        bias = np.where(bias == 0, -0.0, bias)  # which leaves the sign of a zero alone
        gain, bias, padding = np.array([gain, bias, padding * gain + bias], np.float32)
    filters = [_axis_filter(*axis, sampler.antialias) for axis in zip(*sampler[:2], strict=True)]
    height, width = size
    batch = sources.record(
        _FILE,
        "Batch",
        channel_stride=height * width if channels_first else 1,
        pixel_stride=1 if channels_first else channels,
        output_stride=height * width * channels,
        height=height,
        width=width,
        moves=picks and not normalises,
        row_filter=filters[0][0],
        column_filter=filters[1][0],
        gain=gain,
        bias=bias,
        padding=padding,
    )
    reach = Support(*map(max, filters[0][1], filters[1][1]))
    table = tilings(size, channels, reach)
    return Setup(batch, table.view((np.void, table.itemsize)))


def _axis_filter(method: str, radius: float, antialias: bool) -> tuple[dict[str, Any], Support]:
    if method == "nearest":
        return _filter(method, 0.5, False)
    if method == "area":
        return _filter(method, 0.5, True)[0], Support(0.5, 0.5)
    kind = "lanczos" if method.startswith("lanczos") else method
    return _filter(kind, radius, antialias)


def _filter(kind: str, radius: float, antialias: bool) -> tuple[dict[str, Any], Support]:
    number = sources.constant(_FILE, f"FILTER_{kind.upper()}")
    fields = {"kind": number, "antialias": antialias, "radius": radius}
    return fields, Support(0, radius) if antialias else Support(radius, 0)


def preprocess(plan: Preprocess, source: Layout, target: Layout) -> Program | None:
    sampler = plan.rule.sampler(plan.dtype_name)
    if sampler is None or not _serves(plan, sampler):
        return None

    def run(*arrays: DeviceArray) -> None:
        if remaining := run_ragged(plan, sampler, *images_and_batch(arrays)):
            plan.fill_one_by_one(named("cuda"), arrays, remaining)

    return Program(run)


_ELEMENTS = frozenset({"uint8", "float16", "bfloat16", "float32"})
_MOST_CHANNELS = 4
#: The others need a sine, whose last bit on a device may not be the host's.
_EXACT_METHODS = ("nearest", "box", "linear", "cubic", "mks2013", "mks2021")


def run_ragged(
    plan: Preprocess, sampler: Sampler, images: Sequence[DeviceArray], out: DeviceArray
) -> Sequence[int]:
    """Fill the outputs that the kernel can make, and return the numbers of the others."""
    count = len(plan.geometry.image_index)
    levels = (
        plan.values.gain.tobytes() + plan.values.bias.tobytes() + plan.values.pad_value.tobytes()
    )
    setup = setup_of(
        sampler._replace(rows_first=never),
        plan.rule.picks,
        plan.geometry.size,
        plan.values.channels_first,
        plan.values.normalises,
        levels,
    )
    records = _records(plan, sampler, setup.tilings)
    tiling = records["tiling"]
    tiles = tiling["count"].astype(np.int64)
    ends = np.add.accumulate(tiles)
    blocks = int(ends[-1])
    if not 0 < blocks < AXIS_LIMIT:
        return range(count)
    records["first_tile"] = ends - tiles
    images, places = _with_packed_rows(plan, images)  # this keeps any copies until the launch
    records["place"] = places.take(plan.geometry.image_index, axis=0)

    types = C_TYPES[plan.dtype_name], C_TYPES[plan.values.result]
    table = driver.upload_in_stream(records.view(np.uint8))
    kernel(_FILE, "resize_ragged", *types, plan.values.channels, int(sampler.from_edges))(
        (blocks,),
        (sources.constant(_FILE, "RAGGED_THREADS"),),
        (table, out, np.int32(count), setup.batch),
        shared_mem=int(tiling["shared_bytes"].max()),
    )
    remaining: list[int] = (tiles == 0).nonzero()[0].tolist()
    return remaining


def _serves(plan: Preprocess, sampler: Sampler) -> bool:
    if (
        plan.values.channels > _MOST_CHANNELS
        or not {plan.dtype_name, plan.values.result} <= _ELEMENTS
    ):
        return False
    if sampler.from_edges:
        return sampler.weights == "integer" and sampler.methods[0] in _EXACT_METHODS
    return True


def _records(plan: Preprocess, sampler: Sampler, table: NDArray[Any]) -> NDArray[Any]:
    """Every field but those that say where the image and the tiles are."""
    records = np.empty(len(plan.geometry.image_index), sources.struct_dtype(_FILE, "Record"))
    inputs = plan.geometry.image_sizes.take(plan.geometry.image_index, axis=0)
    edges, first_class = plan.geometry.boxes, 0
    if sampler.from_edges:
        edges = edges.astype(np.float32)
        first_class = ~sampler.rows_first(inputs.T, plan.geometry.resized.T) * (len(table) // 2)
    starts = edges[:, 1::-1]
    lengths = edges[:, :1:-1] - starts
    box = records["box"]
    box["start"], box["length"], box["inputs"] = starts, lengths, inputs
    box["outputs"], records["corner"], records["flip"] = (
        plan.geometry.resized,
        plan.geometry.corner,
        plan.geometry.flip,
    )
    shrinks = lengths / plan.geometry.resized
    classes = first_class + SHRINKS.searchsorted(np.maximum(shrinks[:, 0], shrinks[:, 1]))
    # As plain bytes, which NumPy copies without a look at each field.
    records["tiling"].view(table.dtype)[:] = table.take(classes)
    return records


def _with_packed_rows(
    plan: Preprocess, images: Sequence[DeviceArray]
) -> tuple[Sequence[DeviceArray], NDArray[np.int64]]:
    """The images, copied only where the kernel cannot read them, and each address and pitch."""
    layouts = _layouts(images)
    itemsize = STORAGE[plan.dtype_name].itemsize
    address, pitch, pixel_stride, channel_stride = layouts.T
    scattered = (pixel_stride != plan.values.channels * itemsize) & (
        plan.geometry.image_sizes[:, 1] > 1
    )
    if plan.values.channels > 1:
        scattered |= channel_stride != itemsize
    if itemsize > 1:
        scattered |= (address | pitch) % itemsize != 0
    if np.count_nonzero(scattered):
        if isinstance(images, list):
            images = [readable(x) if s else x for x, s in zip(images, scattered, strict=True)]
        else:
            images = readable(images)
        layouts = _layouts(images)
    return images, layouts[:, :2]


def _layouts(images: Any) -> NDArray[np.int64]:
    """The address and the three strides of each image."""
    if isinstance(images, list):
        numbers = []
        for x in images:
            numbers.append(x.data.ptr)
            numbers += x.strides
        return np.fromiter(numbers, np.int64, len(numbers)).reshape(-1, 4)
    layouts = np.empty((len(images), 4), np.int64)
    layouts[:, 0] = images.data.ptr + np.arange(len(images)) * images.strides[0]
    layouts[:, 1:] = images.strides[1:]
    return layouts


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
