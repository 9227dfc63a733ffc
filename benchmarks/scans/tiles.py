"""Tiled inference with a model that costs next to nothing, beside MONAI."""

import importlib
from functools import partial
from typing import Any

import numpy as np
from monai.inferers import sliding_window_inference

import cuops
import cuops.compat.monai
from benchmarks.jobs import Shape, Way
from benchmarks.scans.contest import Case, Contest, Setting
from benchmarks.scans.data import noise

_BATCH = 4


def _inference(shape: Shape, tile: int, classes: int, drop_in: bool, setting: Setting) -> Contest:
    library = importlib.import_module("torch" if setting.on_host else "cupy")
    shape, patch = setting.sized(*shape), setting.sized(*[tile] * len(shape))
    x = library.asarray(noise((1, 1, *shape)))
    gains = library.asarray(noise((classes, *[1] * len(shape))))
    scores = library.asarray(np.ones((_BATCH, classes, *patch), np.float32))

    def model(tiles: Any) -> Any:  # fresh pages would cost more than the blending
        return library.multiply(tiles, gains, out=scores[: len(tiles)])

    def sliding(function: Any) -> Way:
        return Way(lambda: function(x, patch, _BATCH, model, overlap=0.5, mode="gaussian")[0])

    options: dict[str, Any] = {"min_weight": 1e-3, "batch": _BATCH, "axes": range(1, x.ndim - 1)}
    own = Way(partial(cuops.map_patches, model, x[0], patch, **options))
    if drop_in:
        own = sliding(cuops.compat.monai.sliding_window_inference)
    return Contest(own, {"MONAI": sliding(sliding_window_inference)}, atol=1e-5)


_JOBS = {
    "96³ tiles of 192×160×160, 14 classes": ((192, 160, 160), 96, 14),
    "96³ tiles of 240³, 1 class": ((240, 240, 240), 96, 1),
    "256² tiles of 3000², 3 classes": ((3000, 3000), 256, 3),
}
CASES: dict[str, Case] = {
    f"{call}: {name}": partial(_inference, *job, call != "map_patches")
    for name, job in _JOBS.items()
    for call in ("map_patches", "MONAI's drop-in")
}
