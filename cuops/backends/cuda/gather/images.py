"""The job of a fused kernel: two adjacent axes of ``[count, row, column, channel]`` data."""

import math
from typing import Any, NamedTuple

from cuops.backends.cuda.gather.stage import Stage
from cuops.plans.bands import Band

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
