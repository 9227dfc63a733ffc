"""What one launch of a gather does, seen as images, and its windows of taps."""

import functools
import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from cuops.core.backends import Layout, Program
from cuops.core.dtypes import STORAGE
from cuops.core.shapes import Shape, ceil_div
from cuops.kernels.cuda.launch import C_TYPES, Headroom, access_bytes
from cuops.kernels.cuda.views import Run, as_runs, axis_runs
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


class Strides(NamedTuple):
    """The struct of this name in strides.cuh, with the pitch of the rows."""

    planes: int
    image: int
    plane: int
    pitch: int
    pixel: int
    channel: int

    @classmethod
    def of(cls, axes: list[Run], outer: Shape, spatial: Shape, inner: Shape) -> "Strides | None":
        """From an array's axes, and which of them count images and channels."""
        images, channels = (
            as_runs([axes[a] for a in outer], 2),
            as_runs([axes[a] for a in inner], 1),
        )
        if images is None or channels is None:
            return None
        steps = [*images, *[axes[a] for a in spatial], *channels]
        return cls(images[1].size, *[run.stride for run in steps])

    def fields(self) -> dict[str, int]:
        return {name: value for name, value in self._asdict().items() if name != "pitch"}


class Images(NamedTuple):
    """A stage's arrays as ``[image, row, column, channel]``, in the order of one of the two.

    That one has dense rows, and planes that are equally far apart. The other may be `permuted`.
    """

    batch: int
    rows: Band
    columns: Band
    channels: int
    stage: Stage
    source: Strides
    target: Strides

    @classmethod
    def of(cls, stage: Stage) -> "Images | None":
        """In the target's order."""
        (first, second), every = stage.bands, range(len(stage.source.shape))
        return cls._ordered(stage, tuple(every[:first]), tuple(every[second + 1 :]))

    def in_source_order(self) -> "Images | None":
        """None if the source's rows have gaps in any order."""
        stage, axes = self.stage, axis_runs(self.stage.source)
        if not stage.source.strides:
            return self
        others = [a for a, run in enumerate(axes) if a not in stage.bands and run.size > 1]
        others.sort(key=lambda a: -axes[a].stride)
        inner = tuple([a for a in others if axes[a].stride < self.source.pixel])
        images = self._ordered(stage, tuple(others[: len(others) - len(inner)]), inner)
        if images is None or images.source.planes != images.batch:
            return None
        return images if images.has_dense_rows(images.source) else None

    @classmethod
    def _ordered(cls, stage: Stage, outer: Shape, inner: Shape) -> "Images | None":
        spatial, shape = tuple(stage.bands), stage.source.shape
        source, target = (Strides.of(axis_runs(x), outer, spatial, inner) for x in stage[1:3])
        if source is None or target is None or min(source) < 0:
            return None
        batch, channels = (math.prod([shape[a] for a in axes]) for axes in (outer, inner))
        rows, columns = stage.bands.values()
        # Offsets within a row, and from one row to the next, have 32 bits.
        reach = columns.input_size * source.pixel + channels * source.channel
        longest = max(reach, columns.output_size * channels, source.pitch, target.pitch)
        if longest >= _LONGEST_ROW or channels >= _MOST_CHANNELS:
            return None
        return cls(batch, rows, columns, channels, stage, source, target)

    def has_dense_rows(self, strides: Strides) -> bool:
        return strides.pixel == self.channels and (self.channels == 1 or strides.channel == 1)

    @property
    def permutes_target(self) -> bool:
        return not self.has_dense_rows(self.target) or self.target.planes != self.batch

    def source_alignment(self, *lengths: int) -> int:
        """The bytes to which all rows of a source with dense rows, and `lengths`, are aligned."""
        layout, steps = self.stage.source, (self.source.plane, self.source.pitch, *lengths)
        item = STORAGE[layout.dtype_name].itemsize
        return access_bytes(layout.alignment, *[step * item for step in steps])

    def shape_fields(self) -> dict[str, Any]:
        """What the structs of the fused kernels hold."""
        return {
            "source_pitch": self.source.pitch,
            "target_pitch": self.target.pitch,
            "target_height": self.rows.output_size,
            "target_width": self.columns.output_size,
            "channels": self.channels,
            "rounding": self.stage.rounding.fields(),
        }

    def reading_fields(self) -> dict[str, Any]:
        """For a kernel that follows the target."""
        strides = {"source": self.source.fields(), "target_image": self.target.plane}
        return self.shape_fields() | strides

    def writing_fields(self) -> dict[str, Any]:
        """For a kernel that follows the source."""
        strides = {"target": self.target.fields(), "source_image": self.source.plane}
        return self.shape_fields() | strides


def follows_source(
    planner: Callable[[Images], Program | None],
) -> Callable[[Images], Program | None]:
    """Mark the planner of a kernel that streams whole rows."""

    @functools.wraps(planner)
    def plan(images: Images) -> Program | None:
        ordered = images.in_source_order()
        return ordered and planner(ordered)

    return plan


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
