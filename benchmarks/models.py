"""Photos on their way to one model's input: through its processor, a letterbox, or from files."""

import shutil
import tempfile
import weakref
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

import cuops
from benchmarks.jobs import Array, Way
from benchmarks.photos import Photos
from cuops.core.host import for_each

GREY = 114  # around a letterbox
_GRAIN, _QUALITY = 6, 90  # which give a JPEG about two bits for each pixel


@dataclass(frozen=True)
class Processed(Photos):
    """As one of transformers' classes does it by default. `size` only tells what is cut off."""

    processor: str = ""  # the start of the class's name
    backend: str = "pil"

    def build(self) -> Any:
        import transformers

        suffix = "Pil" if self.backend == "pil" else ""
        return getattr(transformers, f"{self.processor}ImageProcessor{suffix}")()

    @staticmethod
    def read(result: Any) -> Array:
        """The pixels with their channels last. Rows of patches count as one image."""
        pixels = cuops.to_numpy(result["pixel_values"])
        return np.moveaxis(pixels, 1, -1) if pixels.ndim == 4 else pixels[None]


@dataclass(frozen=True)
class Files(Photos):
    @cached_property
    def paths(self) -> list[Path]:
        """JPEG files of smoothed noise, since plain noise decodes far more slowly than a photo."""
        from PIL import Image

        folder = tempfile.mkdtemp(prefix="cuops-benchmark-")
        weakref.finalize(self, shutil.rmtree, folder)
        paths = [Path(folder, f"{index}.jpg") for index in range(self.image[0])]
        for path, x in zip(paths, self.inputs(), strict=True):
            coarse = Image.fromarray(x[::_GRAIN, ::_GRAIN])
            coarse.resize((x.shape[1], x.shape[0])).save(path, quality=_QUALITY)
        return paths

    def comparisons(self) -> dict[str, Way]:
        from PIL import Image

        def decode(path: Path) -> None:
            with Image.open(path) as picture:
                picture.load()

        return {"decoding alone": Way(lambda: for_each(decode, self.paths))}
