"""What `resize_ragged` is told of crops, chosen channels and rows of patches.

A crop inside its image and evenly spaced channels are only a view, which every variant reads. The
rest needs an EXTENDED one.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from cuops.core.shapes import Shape
from cuops.kernels.cuda import sources
from cuops.preprocessing.plan import Preprocess

_FILE = "preprocess.cu"


class Extras(NamedTuple):
    """The fields of `Batch` that only an EXTENDED kernel reads."""

    reads: Shape = ()
    picks: Shape = ()
    outside: Shape = ()
    patch: int = 1
    block: int = 1
    pixel_steps: Shape = ()
    patch_steps: Shape = ()
    block_step: int = 0
    copy_stride: int = 0


def select(plan: Preprocess, places: NDArray[np.int64]) -> Extras | None:
    """Move each output's `places` to what it reads, and say what else the kernel must know."""
    geometry, values = plan.geometry, plan.values
    if geometry.crops is not None:
        places[:, 0] += (np.maximum(geometry.crops[:, 1::-1], 0) * places[:, 1:3]).sum(axis=1)
    is_plain = values.outside is None and plan.patches is None
    if is_plain and plan.channel_order is None:
        return None
    order = plan.channel_order or range(values.channels)
    bits = [0] * len(order)
    if values.outside is not None:
        bits = values.outside.view(f"u{values.outside.itemsize}").tolist()
    # A channel is filtered once, unless its copies differ past the edge.
    wanted = list(zip(order, bits, strict=True))
    reads = sorted(set(wanted))
    step = order[1] - order[0] if len(order) > 1 else 1
    if is_plain and len(reads) == len(order) and (np.diff(order) == step).all():
        places[:, 0] += order[0] * places[:, 3]
        places[:, 3] *= step
        return None
    channels, outside = zip(*reads, strict=True)
    places[:, 0] += channels[0] * places[:, 3]
    offsets = tuple([c - channels[0] for c in channels])
    return _with_layout(plan, Extras(offsets, tuple(map(reads.index, wanted)), outside))


def _with_layout(plan: Preprocess, extras: Extras) -> Extras:
    if (layout := plan.patches) is None:
        pixel = 1 if plan.values.channels_first else plan.values.channels
        return extras._replace(pixel_steps=(plan.geometry.size[1] * pixel, pixel))
    (_, line, row), (block, patch, pixel) = layout.y_strides, layout.x_strides
    return extras._replace(
        patch=layout.patch,
        block=layout.patch * layout.merge,
        pixel_steps=(row, pixel),
        patch_steps=(line - layout.patch * row, patch - layout.patch * pixel),
        block_step=block - layout.merge * patch,
        copy_stride=layout.frame_stride,
    )


def extensions(plan: Preprocess) -> NDArray[Any]:
    """The `Extension` of each output."""
    geometry, layout = plan.geometry, plan.patches
    table = np.zeros(len(geometry.image_index), sources.struct_dtype(_FILE, "Extension"))
    inside, sizes = table["inside"], geometry.image_sizes.take(geometry.image_index, axis=0)
    if geometry.crops is None:
        inside[:, 2:] = sizes
    else:
        starts, ends = geometry.crops[:, 1::-1], geometry.crops[:, :1:-1]
        inside[:, :2] = np.maximum(-starts, 0)
        inside[:, 2:] = np.minimum(ends, sizes) - np.maximum(starts, 0)
    if layout is None:
        height, width = table["size"] = geometry.size
        table["start"] = np.arange(len(table)) * (height * width * plan.values.channels)
        table["copies"] = 1
    else:
        band, line, _ = layout.y_strides
        table["size"], table["start"] = geometry.resized, layout.starts
        table["band_step"], table["copies"] = band - layout.merge * line, layout.copies
        table["first_zero"], table["zeros"] = layout.zeros
    return table
