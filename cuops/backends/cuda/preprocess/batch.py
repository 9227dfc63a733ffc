"""What all the outputs of one launch of ragged.cu share."""

import functools
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from cuops.backends.cuda import sources
from cuops.backends.cuda.preprocess.tiling import FILE, Reach, tilings
from cuops.plans.base import Shape
from cuops.plans.conventions import native, pillow
from cuops.plans.filters import FILTERS
from cuops.plans.resample import Rule


class Setup(NamedTuple):
    """What does not depend on the images' sizes or on the boxes."""

    batch: NDArray[Any]
    tilings: NDArray[Any]


@functools.lru_cache(64)
def setup_of(
    rule: Rule, size: Shape, channels_first: bool, normalises: bool, levels: bytes
) -> Setup:
    """`levels` holds the gains, the biases and the padding."""
    gain, bias, padding = np.frombuffer(levels).reshape(3, -1)
    channels = len(gain)
    with np.errstate(over="ignore", invalid="ignore"):
        bias = np.where(bias == 0, -0.0, bias)  # which leaves the sign of a zero alone
        gain, bias, padding = np.array([gain, bias, padding * gain + bias], np.float32)
    if isinstance(rule, pillow.Resize):
        filters = [_filter(rule.method, rule.radius, not rule.picks)] * 2
    else:
        assert isinstance(rule, native.Resize)
        filters = [_own_filter(method, rule.antialias) for method in rule.methods]
    height, width = size
    batch = sources.record(
        FILE,
        "Batch",
        channel_stride=height * width if channels_first else 1,
        pixel_stride=1 if channels_first else channels,
        output_stride=height * width * channels,
        height=height,
        width=width,
        moves=rule.picks and not normalises,
        row_filter=filters[0][0],
        column_filter=filters[1][0],
        gain=gain,
        bias=bias,
        padding=padding,
    )
    reach = Reach(*map(max, filters[0][1], filters[1][1]))
    table = tilings(size, channels, reach)
    return Setup(batch, table.view((np.void, table.itemsize)))


def _own_filter(method: str, antialias: bool) -> tuple[dict[str, Any], Reach]:
    if method == "nearest":
        return _filter(method, 0.5, False)
    if method == "area":
        return _filter(method, 0.5, True)[0], Reach(0.5, 0.5)
    kind = "lanczos" if method.startswith("lanczos") else method
    return _filter(kind, FILTERS[method].radius, antialias)


def _filter(kind: str, radius: float, antialias: bool) -> tuple[dict[str, Any], Reach]:
    number = sources.constant(FILE, f"FILTER_{kind.upper()}")
    fields = {"kind": number, "antialias": antialias, "radius": radius}
    return fields, Reach(0, radius) if antialias else Reach(radius, 0)
