"""A computation, described apart from any library, and one library's way to do it."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
Shape: TypeAlias = tuple[int, ...]
Kind: TypeAlias = Literal[
    "resize",
    "gradient",
    "nearest",
    "patches",
    "fold",
    "pool",
    "unpool",
    "tile",
    "blend",
    "photos",
    "processor",
    "letterbox",
    "files",
    "nearest gradient",
    "pool gradient",
    "zoom",
    "skimage",  # the last two through cuops.compat
]

SHORTEST_SHARE = 0.6  # of the sides of an image, where each has a new shape


@dataclass(frozen=True)
class Job:
    """Shapes are ``(batch, *spatial, channels)``, whichever layout cuops is given."""

    kind: Kind
    image: Shape  # the input of the forward op
    dtype: str
    size: Shape = ()  # of a resized image
    method: str = ""  # or the weights of a blend
    like: str | None = None
    antialias: bool | None = None  # by default it does, except like OpenCV or torch
    window: int = 0  # or the factor of nearest
    stride: int = 0
    padding: int = 0  # of pooling
    index_dtype: str = "int32"
    check: bool = True
    channels_first: bool = False
    margin: int | tuple[Shape, ...] = 0  # cuops gets a view, cropped as np.pad would pad it
    permuted: bool = False  # cuops gets a view of memory that has its channels at the other end
    reversed_channels: bool = False  # cuops gets a view, as of BGR pixels
    new_shapes: bool = False  # each image of each call is cut to its own
    in_worker: bool = False  # on one thread of a forked process

    @property
    def spatial(self) -> Shape:
        return self.image[1:-1]

    @property
    def grid(self) -> Shape:
        reach = self.window - 2 * self.padding
        return tuple((side - reach) // self.stride + 1 for side in self.spatial)

    @property
    def is_tiling(self) -> bool:
        return self.kind in ("tile", "blend")

    @property
    def enlarges(self) -> bool:
        """Then antialiasing changes nothing, and libraries without it compute the same."""
        return all(new >= old for new, old in zip(self.size, self.spatial, strict=True))

    @property
    def antialiases(self) -> bool:
        by_default = self.like not in ("opencv", "torch")
        return by_default if self.antialias is None else self.antialias

    @property
    def tolerance(self) -> float:
        """The largest difference from a peer that is still the same result."""
        if (self.like, self.method) == ("opencv", "cubic"):
            return 1  # both sum in float32, in their own orders, so a near tie can differ
        is_moved = self.kind in ("nearest", "patches", "tile", "pool", "unpool")
        if is_moved or self.like in ("pillow", "opencv"):
            return 0
        # Peers round bytes between their passes, and keep coordinates in float32.
        return {"uint8": 2, "int16": 1, "float16": 4e-3, "float32": 1e-3}[self.dtype]

    def input_layouts(self) -> list[tuple[Shape, str]]:
        batch, channels = self.image[0], self.image[-1]
        if self.kind in ("gradient", "nearest gradient"):
            return [((batch, *self.size, channels), self.dtype)]
        if self.kind in ("fold", "blend"):
            return [((batch, *self.grid, *[self.window] * len(self.grid), channels), self.dtype)]
        if self.kind in ("unpool", "pool gradient"):
            return [((batch, *self.grid, channels), t) for t in (self.dtype, self.index_dtype)]
        return [(self.image, self.dtype)]

    def input_bytes(self) -> float:
        layouts = self.input_layouts()
        share = ((1 + SHORTEST_SHARE) / 2) ** 2 if self.new_shapes else 1
        return share * sum(math.prod(shape) * np.dtype(dtype).itemsize for shape, dtype in layouts)

    def inputs(self) -> list[Array]:
        """Noise. Bytes keep to the middle of their range, where no peer clamps between passes."""
        rng = np.random.default_rng(0)
        arrays = []
        for shape, dtype in self.input_layouts():
            if dtype.startswith("float"):
                arrays.append(rng.random(shape, np.float32).astype(dtype, copy=False))
            elif dtype == self.dtype:
                arrays.append(rng.integers(64, 192, shape, np.dtype(dtype)))
            else:
                arrays.append(self._window_indices(rng, shape).astype(dtype))
        return arrays

    def _window_indices(self, rng: np.random.Generator, shape: Shape) -> Array:
        """None of them points into the padding."""
        down, across = rng.integers(0, self.window, (2, *shape), np.int8)
        for offsets, side in zip((down.swapaxes(1, 2), across), self.spatial, strict=True):
            starts = np.arange(offsets.shape[2])[:, None] * self.stride - self.padding
            offsets[...] = offsets.clip(-starts, side - 1 - starts)
        return np.asarray(down * self.window + across)

    def comparisons(self) -> "dict[str, Way]":
        """Other work that is timed beside this, and is no peer."""
        return {}

    def with_batch(self, batch: int) -> "Job":
        return replace(self, image=(batch, *self.image[1:]))

    def shrunk(self, factor: int) -> "Job":
        """A toy: one image, with every spatial length divided by about `factor`."""
        spatial = [max(side // factor // 16, 1) * 16 for side in self.spatial]
        lengths = zip(self.size, spatial, self.spatial, strict=False)
        size = tuple(max(new * side // old, 2) for new, side, old in lengths)
        toy = replace(self, image=(1, *spatial, self.image[-1]), size=size)
        if self.is_tiling:
            return replace(toy, window=self.window // factor, stride=self.stride // factor)
        return toy


def _nothing(_: Any) -> None:
    pass


class Way(NamedTuple):
    call: Callable[[], Any]  # what is timed; its inputs are in the library's own form already
    read: Callable[[Any], Array] = np.asarray  # its result, in the job's layout
    wait: Callable[[Any], None] = _nothing  # for work outside the default stream
    prepare: Callable[[int], None] = _nothing  # makes the inputs of that many calls, untimed


def outputs_of(result: Any) -> tuple[Any, ...]:
    """The arrays that a call of cuops returned."""
    if isinstance(result, dict):
        return tuple(result.values())
    return result if isinstance(result, tuple) else (result,)


def spatial_indices(job: Job, window_indices: Array) -> Array:
    """Unpooling's indices, counted over the image's height and width."""
    down, across = np.divmod(window_indices.astype(np.int64), job.window)
    rows, columns = (np.arange(length) * job.stride - job.padding for length in job.grid)
    return np.asarray((rows[:, None, None] + down) * job.spatial[1] + columns[:, None] + across)


def each_image(convert: Callable[[Any], Any], images: list[Any], shape: Shape) -> Way:
    """For libraries that take one image at a time."""
    return Way(
        lambda: [convert(image) for image in images],
        lambda results: np.stack([np.asarray(result) for result in results]).reshape(shape),
    )


def resized_shape(job: Job) -> Shape:
    return (job.image[0], *job.size, job.image[-1])
