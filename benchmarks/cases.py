"""What is measured."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from benchmarks.jobs import Job
from benchmarks.photos import Photos

FULL_HD, HALF_HD, MODEL = (1080, 1920), (540, 960), (224, 224)
PHOTOS = (4, *FULL_HD, 3)
# A result that grows is one image on a CPU. Peers that loop over a batch get blocks that the
# allocator recycles, so with a whole batch as our result only we would pay for fresh pages.
PHOTO, HALF_PHOTO = (1, *FULL_HD, 3), (1, *HALF_HD, 3)
FEATURES = (4, 256, 256, 64)
VOLUME = (1, 256, 256, 256, 1)
GPU_BYTES = 192 << 20
METHODS = ("linear", "cubic", "lanczos3")


class Case(NamedTuple):
    name: str
    job: Job
    floor: float | None = None  # the least speed on a CPU, as a multiple of the fastest peer's
    floor_peer: str | None = None  # or of this one's

    def on(self, device: str) -> Job:
        """On a GPU the batch grows until the image on its larger side outgrows any L2 cache."""
        if device == "cpu" or self in (SMALL_IMAGE, FIRST_CALL) or isinstance(self.job, Photos):
            return self.job
        pixels = max(math.prod(self.job.spatial), math.prod(self.job.size))
        image_bytes = pixels * self.job.image[-1] * np.dtype(self.job.dtype).itemsize
        return self.job.with_batch(-(-GPU_BYTES // image_bytes))


def _shrinks(dtype: str, label: str, size: tuple[int, int]) -> list[Case]:
    floors = dict.fromkeys(METHODS, 1.0) if dtype == "float32" else {"cubic": 0.2}
    return [
        Case(
            f"{method} 1080p RGB {dtype} to {label}",
            Job("resize", PHOTOS, dtype, size, method),
            floors.get(method),
        )
        for method in METHODS
    ]


def _nearest(image: tuple[int, ...], dtype: str) -> Job:
    return Job("nearest", image, dtype, (2 * image[1], 2 * image[2]), "nearest", window=2)


def _windows(name: str, image: tuple[int, ...], window: int, stride: int) -> list[Case]:
    return [
        Case(f"{kind} {name}", Job(kind, image, "float32", window=window, stride=stride), 1.5)
        for kind in ("patches", "fold")
    ]


def _model_input() -> list[Case]:
    photos = Photos("photos", (64, 960, 1280, 3), "uint8", MODEL, "linear")
    crops = replace(photos, image=(256, 640, 640, 3), random_crops=True)
    pillow, halves = replace(photos, like="pillow"), (0.5,) * 3
    centred = replace(pillow, method="cubic", shortest_edge=256)
    models = {
        "ViT": replace(pillow, mean=halves, std=halves, model="google/vit-base-patch16-224"),
        "DINOv2": replace(centred, model="facebook/dinov2-small"),
        "ResNet-50": replace(centred, model="microsoft/resnet-50"),
    }
    return [
        *(
            Case(f"preprocess 64 photos for {name}", job, 1.5, "transformers")
            for name, job in models.items()
        ),
        Case("preprocess 64 photos, linear", photos),
        Case("preprocess 256 random crops, linear", crops),
        Case("preprocess 256 random crops, like Pillow", replace(crops, like="pillow")),
    ]


def _tiling() -> list[Case]:
    tiles = Job("tile", VOLUME, "float32", window=64, stride=32)
    return [
        Case("cut a 256³ volume into 64³ tiles", tiles, 1.0),
        *(
            Case(f"blend 64³ tiles, {name}", replace(tiles, kind="blend", method=name.lower()), 1.0)
            for name in ("Gaussian", "Hann")
        ),
    ]


CASES = (
    *_shrinks("float32", "224", MODEL),
    *_shrinks("float32", "half", HALF_HD),
    *_shrinks("uint8", "224", MODEL),
    *_shrinks("uint8", "half", HALF_HD),
    *(
        Case(
            f"like Pillow, cubic 1080p RGB to {label}",
            Job("resize", PHOTOS, "uint8", size, "cubic", "pillow"),
            1.0,
        )
        for label, size in (("224", MODEL), ("half", HALF_HD))
    ),
    Case("linear x2 RGB float32", Job("resize", HALF_PHOTO, "float32", FULL_HD, "linear"), 0.4),
    Case("linear x2 RGB uint8", Job("resize", HALF_PHOTO, "uint8", FULL_HD, "linear")),
    Case(
        "cubic 1080p channels-first float32 to 224",
        Job("resize", PHOTOS, "float32", MODEL, "cubic", channels_first=True),
        1.0,
    ),
    Case(
        "linear 64-channel float16 to half",
        Job("resize", FEATURES, "float16", (128, 128), "linear"),
    ),
    Case(
        "linear 64-channel channels-first float16 to half",
        Job("resize", FEATURES, "float16", (128, 128), "linear", channels_first=True),
    ),
    Case(
        "linear 256³ float32 volume to half",
        Job("resize", VOLUME, "float32", (128,) * 3, "linear"),
        1.0,
    ),
    Case(
        "gradient of cubic 1080p RGB to 224", Job("gradient", PHOTO, "float32", MODEL, "cubic"), 3.0
    ),
    Case(
        "gradient of linear 1080p RGB to half",
        Job("gradient", PHOTO, "float32", HALF_HD, "linear"),
        3.0,
    ),
    *_windows("16x16 RGB float32", (64, *MODEL, 3), 16, 16),
    *_windows("3x3 overlapping RGB float32", (16, *MODEL, 3), 3, 1),
    Case(
        "patches 16x16 RGB uint8",
        Job("patches", (256, *MODEL, 3), "uint8", window=16, stride=16),
        1.5,
    ),
    Case("pool 2x2 64-channel float32", Job("pool", FEATURES, "float32", window=2, stride=2), 0.4),
    Case(
        "unpool 2x2 64-channel float32", Job("unpool", FEATURES, "float32", window=2, stride=2), 0.8
    ),
    Case(
        "unpool 2x2 64-channel float32, unchecked",
        Job("unpool", FEATURES, "float32", window=2, stride=2, check=False),
        0.8,
    ),
    Case("nearest x2 RGB float32", _nearest(HALF_PHOTO, "float32"), 0.8),
    Case("nearest x2 RGB uint8", _nearest(HALF_PHOTO, "uint8"), 0.8),
    Case("nearest x2 64-channel float32", _nearest((1, 128, 128, 64), "float32"), 0.8),
    *_model_input(),
    *_tiling(),
)

SMALL_IMAGE = Case(
    "warm call, 32x32 RGB float32 to 16x16",
    Job("resize", (1, 32, 32, 3), "float32", (16, 16), "linear"),
)
FIRST_CALL = Case(
    "first call, 1080p RGB float32 to 224",
    Job("resize", (1, *FULL_HD, 3), "float32", MODEL, "cubic"),
)
