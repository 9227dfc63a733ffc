"""Fills and cuts that need only a device's strided copy, and so work on every backend."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cuops.core.backends import Buffer, Device


def clear(device: Device, target: Buffer) -> None:
    _fill(device, np.zeros(1, target.dtype), target)


def _fill(device: Device, pixel: NDArray[Any], target: Buffer) -> None:
    if target.size:
        device.copy(np.broadcast_to(device.from_numpy(pixel), target.shape), target)


def cut(
    device: Device,
    image: Buffer,
    box: Sequence[int],
    channel_order: Sequence[int] | None,
    outside: NDArray[Any] | None,
) -> Buffer:
    """Those channels of the box, which reads `outside` past the image's edge. It may be a view."""
    left, top, right, bottom = box
    inside = image[max(top, 0) : max(bottom, 0), max(left, 0) : max(right, 0)]
    size = bottom - top, right - left
    if channel_order is None and inside.shape[:2] == size:
        return inside
    channels = image.shape[2] if channel_order is None else len(channel_order)
    result = device.empty((*size, channels), image.dtype.newbyteorder("="))
    if inside.shape[:2] != size:
        assert outside is not None
        _fill(device, outside, result)
    covered = result[max(-top, 0) :, max(-left, 0) :][: inside.shape[0], : inside.shape[1]]
    if channel_order is None:
        device.copy(inside, covered)
    for to, channel in enumerate(channel_order or ()):
        device.copy(inside[..., channel], covered[..., to])
    return result
