"""What is measured."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from benchmarks.calls import CALLS
from benchmarks.jobs import Job
from benchmarks.models import Files, Processed
from benchmarks.photos import Photos

FULL_HD, HALF_HD, MODEL = (1080, 1920), (540, 960), (224, 224)
PHOTOS = (4, *FULL_HD, 3)
# A result that grows is one image on a CPU. Peers that loop over a batch get blocks that the
# allocator recycles, so with a whole batch as our result only we would pay for fresh pages.
PHOTO, HALF_PHOTO = (1, *FULL_HD, 3), (1, *HALF_HD, 3)
FEATURES = (4, 256, 256, 64)
VOLUME = (1, 256, 256, 256, 1)
GPU_BYTES = 192 << 20
_MIXED = (960, 1280, 3)  # the largest of mixed photos
METHODS = ("linear", "cubic", "lanczos3")


class Case(NamedTuple):
    name: str
    job: Job
    also: str | None = None  # a peer whose time the page shows even if another is faster
    grows: bool = True
    needs: tuple[str, ...] = ()  # the peers without which it is left out

    def on(self, device: str) -> Job:
        """On a GPU the batch grows until the image on its larger side outgrows any L2 cache."""
        if device == "cpu" or not self.grows or isinstance(self.job, Photos):
            return self.job
        pixels = max(math.prod(self.job.spatial), math.prod(self.job.size))
        image_bytes = pixels * self.job.image[-1] * np.dtype(self.job.dtype).itemsize
        return self.job.with_batch(-(-GPU_BYTES // image_bytes))


def _shrinks(dtype: str, label: str, size: tuple[int, int]) -> list[Case]:
    return [
        Case(
            f"{method} 1080p RGB {dtype} to {label}",
            Job("resize", PHOTOS, dtype, size, method),
        )
        for method in METHODS
    ]


def _nearest(image: tuple[int, ...], dtype: str) -> Job:
    return Job("nearest", image, dtype, (2 * image[1], 2 * image[2]), "nearest", window=2)


def _windows(name: str, image: tuple[int, ...], window: int, stride: int) -> list[Case]:
    return [
        Case(f"{kind} {name}", Job(kind, image, "float32", window=window, stride=stride))
        for kind in ("patches", "fold")
    ]


def _model_input() -> list[Case]:
    photos = Photos("photos", (64, *_MIXED), "uint8", MODEL, "linear")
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
            Case(f"preprocess 64 photos for {name}", job, "transformers")
            for name, job in models.items()
        ),
        Case("preprocess 64 photos, linear", photos),
        Case("preprocess 256 random crops, linear", crops),
        Case("preprocess 256 random crops, like Pillow", replace(crops, like="pillow")),
    ]


def _processors(backend: str) -> list[Case]:
    four = Processed("processor", (4, *_MIXED), "uint8", backend=backend)
    jobs = {
        "CLIP": replace(four, processor="CLIP", image=(16, *_MIXED), size=MODEL, shortest_edge=224),
        "DETR": replace(four, processor="Detr"),
        "Qwen2-VL": replace(four, processor="Qwen2VL"),
    }
    label, others = ("Pillow", ()) if backend == "pil" else (backend, (backend,))
    needs = ("transformers", *others)
    return [
        Case(f"model: {name}, {job.image[0]} photos, {label} backend", job, needs=needs)
        for name, job in jobs.items()
    ]


def _tiling() -> list[Case]:
    tiles = Job("tile", VOLUME, "float32", window=64, stride=32)
    return [
        Case("cut a 256³ volume into 64³ tiles", tiles),
        *(
            Case(f"blend 64³ tiles, {name}", replace(tiles, kind="blend", method=name.lower()))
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
        )
        for label, size in (("224", MODEL), ("half", HALF_HD))
    ),
    Case("linear x2 RGB float32", Job("resize", HALF_PHOTO, "float32", FULL_HD, "linear")),
    Case("linear x2 RGB uint8", Job("resize", HALF_PHOTO, "uint8", FULL_HD, "linear")),
    Case(
        "cubic 1080p channels-first float32 to 224",
        Job("resize", PHOTOS, "float32", MODEL, "cubic", channels_first=True),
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
    ),
    Case("gradient of cubic 1080p RGB to 224", Job("gradient", PHOTO, "float32", MODEL, "cubic")),
    Case(
        "gradient of linear 1080p RGB to half",
        Job("gradient", PHOTO, "float32", HALF_HD, "linear"),
    ),
    *_windows("16x16 RGB float32", (64, *MODEL, 3), 16, 16),
    *_windows("3x3 overlapping RGB float32", (16, *MODEL, 3), 3, 1),
    Case(
        "patches 16x16 RGB uint8",
        Job("patches", (256, *MODEL, 3), "uint8", window=16, stride=16),
    ),
    Case("pool 2x2 64-channel float32", Job("pool", FEATURES, "float32", window=2, stride=2)),
    Case("unpool 2x2 64-channel float32", Job("unpool", FEATURES, "float32", window=2, stride=2)),
    Case(
        "unpool 2x2 64-channel float32, unchecked",
        Job("unpool", FEATURES, "float32", window=2, stride=2, check=False),
    ),
    Case("nearest x2 RGB float32", _nearest(HALF_PHOTO, "float32")),
    Case("nearest x2 RGB uint8", _nearest(HALF_PHOTO, "uint8")),
    Case("nearest x2 64-channel float32", _nearest((1, 128, 128, 64), "float32")),
    *_model_input(),
    *_tiling(),
)

#: With the calls that people commonly make, at the sizes that they make them.
GPU_CASES = (*CASES, *(Case(name, job, grows=False) for name, job in CALLS.items()))

_BYTES = Job("resize", PHOTOS, "uint8", MODEL, "cubic")
_ODD = Job("resize", (4, 1067, 1601, 3), "uint8", (333, 499), "cubic")
_LOADED = replace(_BYTES, image=(32, 500, 500, 3), method="linear", new_shapes=True, in_worker=True)

#: With the calls that only a CPU gets, or that only there have a peer.
CPU_CASES = (
    *CASES,
    *(
        Case(
            f"like OpenCV, {method} 1080p RGB to {label}",
            replace(_BYTES, size=size, method=method, like="opencv"),
        )
        for method in ("linear", "cubic")
        for label, size in (("224", MODEL), ("640x360", (360, 640)))
    ),
    Case("cubic 1601x1067 RGB uint8 to 499x333", _ODD),
    Case("cubic 1601x1067 RGB float32 to 499x333", replace(_ODD, dtype="float32")),
    Case("cubic 1601x1067 cropped view to 499x333", replace(_ODD, margin=37)),
    Case("one worker: cubic 1080p RGB uint8 to 224", replace(_BYTES, in_worker=True)),
    Case("one worker: 32 new shapes, linear", _LOADED),
    Case("one worker: 32 new shapes, like Pillow", replace(_LOADED, like="pillow")),
)

_LETTERBOX = Photos(
    "letterbox", (16, *_MIXED), "uint8", (640, 640), "linear", "opencv", mean=(0,) * 3, std=(1,) * 3
)
_FILES = Files("files", (32, *_MIXED), "uint8", MODEL, "cubic", "pillow", shortest_edge=224)

#: For each device, the whole way from photos to what a model takes.
MODEL_CASES = {
    "cpu": (
        *_processors("pil"),
        *_processors("torchvision"),
        Case("model: YOLO's letterbox, 16 photos", _LETTERBOX),
        Case("model: 32 JPEG paths to 224", _FILES),
    ),
    "cuda": tuple(_processors("torchvision")),
}

SMALL_IMAGE = Case(
    "warm call, 32x32 RGB float32 to 16x16",
    Job("resize", (1, 32, 32, 3), "float32", (16, 16), "linear"),
    "torch",
    grows=False,
)
FIRST_CALL = Case(
    "first call, 1080p RGB float32 to 224",
    Job("resize", (1, *FULL_HD, 3), "float32", MODEL, "cubic"),
    grows=False,
)
