"""What one launch of a gather does, seen as images, and its windows of taps."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from cuops.core.backends import Layout
from cuops.core.shapes import ceil_div
from cuops.kernels.cuda.launch import (
    C_TYPES,
    Headroom,
)
from cuops.resample.primitives import Band


class Rounding(NamedTuple):
    """The struct of this name in packs.cuh."""

    between_shift: int
    final_shift: int
    ties_away: int
    between_float: int
    headroom: Headroom

    def fields(self) -> dict[str, Any]:
        return {**self._asdict(), "headroom": self.headroom._asdict()}


_SUM_NAMES = {np.dtype(name): name for name in ("int32", "float32", "float64")}


def sums_of(band: Band) -> str:
    """The name of the weights' dtype, which NumPy takes microseconds to spell."""
    return _SUM_NAMES[band.weights.dtype]


class Stage(NamedTuple):
    bands: dict[int, Band]  # by axis
    source: Layout
    target: Layout
    rounding: Rounding
    ordered: bool  # as in `Arithmetic`

    @property
    def c_types(self) -> tuple[str, ...]:
        """Those of the source, the target and the sums."""
        sums = sums_of(next(iter(self.bands.values())))
        return C_TYPES[self.source.dtype_name], C_TYPES[self.target.dtype_name], C_TYPES[sums]


_LONGEST_ROW = 2**30  # leaves room for a tile's overhang in 32-bit offsets
_MOST_CHANNELS = 2**20


class Images(NamedTuple):
    batch: int
    rows: Band
    columns: Band
    channels: int
    stage: Stage

    @classmethod
    def of(cls, stage: Stage) -> "Images":
        (first, rows), (second, columns) = stage.bands.items()
        shape = stage.source.shape
        return cls(math.prod(shape[:first]), rows, columns, math.prod(shape[second + 1 :]), stage)

    @property
    def source_pitch(self) -> int:
        return self.columns.input_size * self.channels

    @property
    def target_pitch(self) -> int:
        return self.columns.output_size * self.channels

    @property
    def rows_fit_32_bits(self) -> bool:
        longest = max(self.source_pitch, self.target_pitch)
        return longest < _LONGEST_ROW and self.channels < _MOST_CHANNELS

    def shape_fields(self) -> dict[str, Any]:
        """What the structs of both fused kernels hold."""
        return {
            "source_image": self.rows.input_size * self.source_pitch,
            "target_image": self.rows.output_size * self.target_pitch,
            "target_height": self.rows.output_size,
            "target_width": self.columns.output_size,
            "channels": self.channels,
            "rounding": self.stage.rounding.fields(),
        }


def gains(band: Band) -> NDArray[Any]:
    """For each output, the sum of the sizes of its weights. It may overflow, without a warning."""
    sums: NDArray[Any] = np.einsum("ot->o", np.abs(band.weights))
    return sums


QUAD = 4


class Windows(NamedTuple):
    starts: NDArray[np.int32]
    weights: NDArray[Any]  # the second axis counts quads

    @property
    def quads(self) -> int:
        return int(self.weights.shape[1])


def quads_from(band: Band, starts: NDArray[np.int32]) -> int:
    """How many quads hold every span, if the windows begin at `starts`."""
    return ceil_div(int((band.starts - starts).max()) + band.taps, QUAD)


def quad_windows(band: Band, starts: NDArray[np.int32], quads: int, multiple: int) -> Windows:
    """With ``[output, quad, tap]`` weights. Outputs of zero weight fill up to a `multiple`."""
    outputs, width = band.output_size, quads * QUAD
    filled = np.empty(ceil_div(outputs, multiple) * multiple, np.int32)
    filled[:outputs], filled[outputs:] = starts, starts[-1]
    weights = np.zeros((len(filled), quads, QUAD), band.weights.dtype)
    band.spread_into(weights.reshape(-1, width), starts)
    return Windows(filled, weights)
