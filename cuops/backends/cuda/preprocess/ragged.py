"""The launch of ragged.cu. Nothing here loops over the outputs in Python."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cuops.backends.cuda import driver, sources
from cuops.backends.cuda.arrays import readable
from cuops.backends.cuda.driver import DeviceArray
from cuops.backends.cuda.kernels import C_TYPES, kernel
from cuops.backends.cuda.preprocess.batch import setup_of
from cuops.backends.cuda.preprocess.tiling import FILE, SHRINKS
from cuops.plans.base import AXIS_LIMIT
from cuops.plans.conventions import pillow
from cuops.plans.elements import STORAGE
from cuops.plans.preprocess import Preprocess

_ELEMENTS = frozenset({"uint8", "float16", "bfloat16", "float32"})
_MOST_CHANNELS = 4
#: The others need a sine, whose last bit on a device may not be the host's.
_PILLOW_METHODS = ("nearest", "box", "linear", "cubic", "mks2013", "mks2021")


def run_ragged(plan: Preprocess, images: Sequence[DeviceArray], out: DeviceArray) -> Sequence[int]:
    """Fill the outputs that the kernel can make, and return the numbers of the others."""
    count = len(plan.image_index)
    if not _serves(plan):
        return range(count)
    levels = plan.gain.tobytes() + plan.bias.tobytes() + plan.pad_value.tobytes()
    setup = setup_of(plan.rule, plan.size, plan.channels_first, plan.normalises, levels)
    records = _records(plan, setup.tilings)
    tiling = records["tiling"]
    tiles = tiling["count"].astype(np.int64)
    ends = np.add.accumulate(tiles)
    blocks = int(ends[-1])
    if not 0 < blocks < AXIS_LIMIT:
        return range(count)
    records["first_tile"] = ends - tiles
    images, places = _with_packed_rows(plan, images)  # this keeps any copies until the launch
    records["place"] = places.take(plan.image_index, axis=0)

    types = C_TYPES[plan.element], C_TYPES[plan.result]
    exact = isinstance(plan.rule, pillow.Resize)
    table = driver.upload_in_stream(records.view(np.uint8))
    kernel(FILE, "resize_ragged", *types, plan.channels, int(exact))(
        (blocks,),
        (sources.constant(FILE, "RAGGED_THREADS"),),
        (table, out, np.int32(count), setup.batch),
        shared_mem=int(tiling["shared_bytes"].max()),
    )
    remaining: list[int] = (tiles == 0).nonzero()[0].tolist()
    return remaining


def _serves(plan: Preprocess) -> bool:
    if plan.channels > _MOST_CHANNELS or not {plan.element, plan.result} <= _ELEMENTS:
        return False
    if isinstance(plan.rule, pillow.Resize):
        return plan.element == "uint8" and plan.rule.method in _PILLOW_METHODS
    return plan.like is None


def _records(plan: Preprocess, table: NDArray[Any]) -> NDArray[Any]:
    """Every field but those that say where the image and the tiles are."""
    records = np.empty(len(plan.image_index), sources.struct_dtype(FILE, "Record"))
    inputs = plan.image_sizes.take(plan.image_index, axis=0)
    edges, first_class = plan.boxes, 0
    if isinstance(plan.rule, pillow.Resize):
        edges = edges.astype(np.float32)
        first_class = ~plan.rule.height_first(inputs.T, plan.resized.T) * (len(table) // 2)
    starts = edges[:, 1::-1]
    lengths = edges[:, :1:-1] - starts
    box = records["box"]
    box["start"], box["length"], box["inputs"] = starts, lengths, inputs
    box["outputs"], records["corner"], records["flip"] = plan.resized, plan.corner, plan.flip
    shrinks = lengths / plan.resized
    classes = first_class + SHRINKS.searchsorted(np.maximum(shrinks[:, 0], shrinks[:, 1]))
    # As plain bytes, which NumPy copies without a look at each field.
    records["tiling"].view(table.dtype)[:] = table.take(classes)
    return records


def _with_packed_rows(
    plan: Preprocess, images: Sequence[DeviceArray]
) -> tuple[Sequence[DeviceArray], NDArray[np.int64]]:
    """The images, copied only where the kernel cannot read them, and each address and pitch."""
    layouts = _layouts(images)
    itemsize = STORAGE[plan.element].itemsize
    address, pitch, pixel_stride, channel_stride = layouts.T
    scattered = (pixel_stride != plan.channels * itemsize) & (plan.image_sizes[:, 1] > 1)
    if plan.channels > 1:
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
