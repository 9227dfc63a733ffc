"""The structs of padding.cuh."""

import math
from typing import Any, NamedTuple

import numpy as np

from cuops.backends.cuda import sources
from cuops.backends.cuda.kernels import WIDEST_ACCESS
from cuops.plans.base import AXIS_LIMIT
from cuops.plans.padding import Edge
from cuops.plans.windows import Sweep, Window

_FILE = "padding.cuh"
#: An axis or a pixel that is longer has no padding within it, so any length may stand for it.
_LONGEST = AXIS_LIMIT - 1


class Outside(NamedTuple):
    """What a tap outside the image reads."""

    fill: bytes
    edge: Edge
    row: dict[str, Any]  # the struct PaddedRow

    @property
    def repeats(self) -> int:
        return int(self.edge != "constant")

    def fields(self, windows: list[Window]) -> dict[str, Any]:
        """The fields that both kernels' shapes have for it."""
        bits = np.frombuffer(self.fill * (WIDEST_ACCESS // len(self.fill)), np.uint32)
        axes = [_padded_axis_record(window.size, self.edge) for window in reversed(windows)]
        padding = {"axis": axes, "row": self.row, "mode": _mode_number(self.edge)}
        return {"fill": {"bits": bits}, "padding": padding}


def _mode_number(edge: Edge) -> int:
    return 0 if edge == "constant" else sources.constant(_FILE, f"PAD_{edge.upper()}")


def _padded_axis_record(size: int, edge: Edge) -> dict[str, int]:
    """The struct PaddedAxis."""
    size = min(size, _LONGEST)
    return {"lap": max(size - (edge == "reflect"), 1), "last": size - 1}


def padded_row_record(sweep: Sweep, width: int, item: int, edge: Edge) -> dict[str, Any]:
    """The struct PaddedRow, for words of `width` elements of `item` bytes."""
    unit, last = math.gcd(width, sweep.inner), sweep.windows[-1]
    return {
        "pixels": _padded_axis_record(last.size, edge),
        "pixel_units": min(sweep.inner // unit, _LONGEST),
        "before": last.before,
        "unit_bytes": unit * item,
    }
