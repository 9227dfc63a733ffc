"""The job of a fused kernel: two adjacent axes of ``[count, row, column, channel]`` data."""

import math
from typing import NamedTuple

from cuops.backends.cuda.kernels import C_TYPES
from cuops.backends.protocol import Layout
from cuops.plans.bands import Band
from cuops.plans.elements import STORAGE

_LONGEST_ROW = 2**30  # leaves room for a tile's overhang in 32-bit offsets
_MOST_CHANNELS = 2**20


class Images(NamedTuple):
    batch: int
    rows: Band
    columns: Band
    channels: int
    source: Layout
    target: Layout

    @classmethod
    def of(
        cls, axes: tuple[int, ...], bands: dict[int, Band], source: Layout, target: Layout
    ) -> "Images":
        first, second = axes
        batch, channels = math.prod(source.shape[:first]), math.prod(source.shape[second + 1 :])
        return cls(batch, bands[first], bands[second], channels, source, target)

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

    @property
    def c_types(self) -> tuple[str, str]:
        return C_TYPES[self.source.element], C_TYPES[self.target.element]

    def shape_fields(self) -> dict[str, int]:
        """What the structs of both fused kernels hold."""
        return {
            "source_image": self.rows.input_size * self.source_pitch,
            "target_image": self.rows.output_size * self.target_pitch,
            "target_height": self.rows.output_size,
            "target_width": self.columns.output_size,
            "channels": self.channels,
        }


def holds_fours(layout: Layout, pitch: int) -> bool:
    """Whether runs of 4 elements, at multiples of `pitch` elements, are aligned words."""
    return pitch % 4 == 0 and layout.alignment % min(4 * STORAGE[layout.element].itemsize, 16) == 0
