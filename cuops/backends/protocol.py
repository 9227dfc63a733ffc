"""What a backend provides. The modules `numpy` and `cuda` each fill this protocol."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any, NamedTuple, Protocol

import numpy as np

from cuops.plans.base import Shape
from cuops.plans.clip import Clip
from cuops.plans.corners import Corners
from cuops.plans.gather import Gather
from cuops.plans.patches import ExtractPatches, FoldPatches
from cuops.plans.pooling import Picking, Pooling, Unpooling
from cuops.plans.preprocess import Preprocess
from cuops.plans.primitives import Repeat, Take
from cuops.plans.scatter import Scatter, Unscatter

#: The backend's own kind of array, with its element's storage dtype.
Buffer = Any


class Layout(NamedTuple):
    """All that a program knows of an array in advance."""

    shape: Shape
    element: str
    alignment: int  # a power of two, up to 16, that divides the address


class Program(NamedTuple):
    """A plan made ready for one backend and one set of layouts."""

    run: Callable[..., None]  # takes the inputs, then the outputs, and fills those
    table_bytes: int = 0  # what keeping it costs


class Backend(Protocol):
    """Array handling, and the primitives.

    A primitive takes a plan and the layouts of the inputs and outputs, does once whatever depends
    on those alone, and returns a program. A program's inputs have passed through `readable`. Its
    outputs are packed and not empty, and it may be running on several threads at once.
    """

    def device_of(self, x: Buffer) -> int:
        """The number of the device that holds `x`."""

    def on_device(self, device: int) -> AbstractContextManager[Any]:
        """Make `device` the one that allocates and runs."""

    def empty(self, shape: Shape, dtype: np.dtype[Any]) -> Buffer: ...

    def address(self, x: Buffer) -> int: ...

    def alignment(self, x: Buffer) -> int:
        """`Layout.alignment`, or 1 if no program of this backend depends on it."""

    def is_packed(self, x: Buffer) -> bool:
        """Whether `x` is row-major without gaps, aligned and in native byte order."""

    def readable(self, x: Buffer) -> Buffer:
        """`x` or a copy that programs can read: packed on CUDA, with any strides on NumPy."""

    def copy(self, source: Buffer, target: Buffer) -> None:
        """Copy between arrays of one shape and element, with any strides."""

    def from_numpy(self, x: np.ndarray[Any, Any]) -> Buffer: ...

    def to_numpy(self, x: Buffer) -> np.ndarray[Any, Any]: ...

    def is_capturing(self) -> bool:
        """Whether work goes into a graph, which may replay it at any time, and nothing may wait."""

    def retire_programs(self) -> None:
        """Wait until no program's tables are in use, so that they can be freed."""

    def preprocess(self, plan: Preprocess, images: Buffer | list[Buffer], out: Buffer) -> None:
        """Fill the packed `out`, which is not empty, from real images with any strides."""

    def blend_corners(self, plan: Corners, source: Layout, target: Layout) -> Program: ...

    def clip_to_range(self, plan: Clip, source: Layout, target: Layout) -> Program: ...

    def gather(self, plan: Gather, source: Layout, target: Layout) -> Program: ...

    def repeat(self, plan: Repeat, source: Layout, target: Layout) -> Program: ...

    def take(self, plan: Take, source: Layout, target: Layout) -> Program: ...

    def extract_patches(self, plan: ExtractPatches, source: Layout, target: Layout) -> Program: ...

    def fold_patches(self, plan: FoldPatches, source: Layout, target: Layout) -> Program: ...

    def max_pool(
        self, plan: Pooling, source: Layout, values: Layout, indices: Layout
    ) -> Program: ...

    def max_unpool(
        self, plan: Unpooling, source: Layout, index: Layout, target: Layout
    ) -> Program: ...

    def pick(self, plan: Picking, source: Layout, index: Layout, target: Layout) -> Program: ...

    def scatter(self, plan: Scatter, source: Layout, index: Layout, target: Layout) -> Program: ...

    def unscatter(
        self, plan: Unscatter, source: Layout, index: Layout, target: Layout
    ) -> Program: ...
