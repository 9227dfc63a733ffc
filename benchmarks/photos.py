"""Photos of mixed sizes, on their way to a normalised channels-first batch."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import repeat
from typing import Any

import numpy as np

from benchmarks.jobs import Array, Job, Shape

RESCALE = 1 / 255
_DRAWS = 4096  # more calls than a case gets, so that drawing boxes is never timed


@dataclass(frozen=True)
class Photos(Job):
    """`image` holds their number, and the sides of which each has a third to all."""

    mean: tuple[float, ...] = (0.485, 0.456, 0.406)
    std: tuple[float, ...] = (0.229, 0.224, 0.225)
    shortest_edge: int | None = None  # then the centre is cut out
    random_crops: bool = False  # one from each photo
    model: str | None = None  # whose image processor does the same

    @property
    def tolerance(self) -> float:
        return 2 * RESCALE / min(self.std)

    def sizes(self) -> Array:
        most = np.array(self.spatial)
        return np.random.default_rng(0).integers(most // 3, most + 1, (self.image[0], 2))

    def input_layouts(self) -> list[tuple[Shape, str]]:
        return [((*size, self.image[-1]), self.dtype) for size in self.sizes().tolist()]

    def input_bytes(self) -> float:
        """Only the pixels that the result shows."""
        if self.random_crops:
            boxes = self._draw_boxes(np.random.default_rng(0))
            pixels = (boxes[..., 2:] - boxes[..., :2]).prod(axis=-1).mean(axis=0)
        else:
            kept = [np.prod(np.divide(self.size, self.resized(*size))) for size in self.sizes()]
            pixels = self.sizes().prod(axis=1) * kept
        return float(pixels.sum() * self.image[-1])

    def shrunk(self, factor: int) -> "Photos":
        return replace(self, image=(2, *super().shrunk(factor).image[1:]))

    def resized(self, height: int, width: int) -> Shape:
        if self.shortest_edge is None:
            return self.size
        return tuple(self.shortest_edge * side // min(height, width) for side in (height, width))

    def centre(self, resized: Shape) -> tuple[slice, ...]:
        corner = [(whole - kept) // 2 for whole, kept in zip(resized, self.size, strict=True)]
        return tuple(slice(at, at + kept) for at, kept in zip(corner, self.size, strict=True))

    def boxes(self) -> Iterator[Any]:
        """New ones for every call, so that no cache serves them; the same for every library."""
        if not self.random_crops:
            yield from repeat(None)
        rng = np.random.default_rng(0)
        while True:
            yield from self._draw_boxes(rng)

    def box_lists(self) -> Iterator[list[list[int]]]:
        """The same for a loop, with whole photos where there are no crops."""
        whole = [[0, 0, width, height] for height, width in self.sizes().tolist()]
        return (whole if boxes is None else boxes.tolist() for boxes in self.boxes())

    def _draw_boxes(self, rng: np.random.Generator) -> Array:
        """As in training: 8 to 100% of the area, stretched by up to a third, in whole pixels."""
        sides, shape = self.sizes()[:, ::-1], (_DRAWS, self.image[0], 1)
        area, stretch = rng.uniform(0.08, 1, shape), (4 / 3) ** rng.uniform(-1, 1, shape)
        shares = np.sqrt(area * np.concatenate([stretch, 1 / stretch], axis=-1)).clip(max=1)
        lengths = np.ceil(shares * sides).astype(np.int64)
        corners = rng.integers(0, sides - lengths + 1)
        return np.concatenate([corners, corners + lengths], axis=-1)
