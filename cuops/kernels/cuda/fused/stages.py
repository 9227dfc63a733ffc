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


class Stage(NamedTuple):
    bands: dict[int, Band]  # by axis
    source: Layout
    target: Layout
    rounding: Rounding
    ordered: bool  # as in `Arithmetic`

    @property
    def c_types(self) -> tuple[str, ...]:
        """Those of the source, the target and the sums."""
        sums = next(iter(self.bands.values())).weights.dtype.name
        return tuple(
            C_TYPES[name] for name in (self.source.dtype_name, self.target.dtype_name, sums)
        )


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
    missing = -band.output_size % multiple
    weights = np.pad(band.blocks(1, starts, quads * QUAD)[:, 0], ((0, missing), (0, 0)))
    return Windows(np.pad(starts, (0, missing), mode="edge"), weights.reshape(-1, quads, QUAD))
