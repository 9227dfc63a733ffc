"""The structs of padding.cuh."""

import math
from typing import Any

from cuops.backends.cuda import sources
from cuops.plans.base import AXIS_LIMIT
from cuops.plans.padding import Edge
from cuops.plans.windows import Sweep

_FILE = "padding.cuh"
#: An axis or a pixel that is longer has no padding within it, so any length may stand for it.
_LONGEST = AXIS_LIMIT - 1


def mode_number(edge: Edge) -> int:
    return 0 if edge == "constant" else sources.constant(_FILE, f"PAD_{edge.upper()}")


def padded_axis_record(size: int, edge: Edge) -> dict[str, int]:
    """The struct PaddedAxis."""
    size = min(size, _LONGEST)
    return {"lap": max(size - (edge == "reflect"), 1), "last": size - 1}


def padded_row_record(sweep: Sweep, width: int, item: int, edge: Edge) -> dict[str, Any]:
    """The struct PaddedRow, for words of `width` elements of `item` bytes."""
    unit, last = math.gcd(width, sweep.inner), sweep.windows[-1]
    return {
        "pixels": padded_axis_record(last.size, edge),
        "pixel_units": min(sweep.inner // unit, _LONGEST),
        "before": last.before,
        "unit_bytes": unit * item,
    }
