"""Take a photograph through every family of ops, and write a contact sheet."""

import argparse
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.cbook import get_sample_data
from PIL import Image

import cuops
from cuops.core import backends
from cuops.core.backends import home_of
from cuops.kernels.simd import library
from examples.pictures import TILE, Panel, Picture, contact_sheet, mosaic, read_rgb

CREDIT = "Grace Hopper. Photograph by the U.S. Navy, public domain, from Matplotlib"
BLOCK = 8  # the working copy's sides are multiples of this, so that every window fits
ZOOM = 2
WARM_CALLS = 10


def tour(photo: Picture) -> Iterator[Panel]:
    yield Panel("input", f"{photo.shape[1]} x {photo.shape[0]}", photo)
    fit = min(1, TILE / max(photo.shape[:2]))
    size = tuple(BLOCK * max(1, round(side * fit / BLOCK)) for side in photo.shape[:2])
    image, ms = timed(cuops.resize, cuops.to_device(photo), size, method="lanczos3", dtype="f4")
    note = f"lanczos3, to {size[1]} x {size[0]}: the working copy"
    yield Panel("resize", note, cuops.to_numpy(image), ms)
    for family in (zooming, patching, upsampling, pooling):
        yield from family(image)


def zooming(image: Any) -> Iterator[Panel]:
    size = height, width = image.shape[:2]
    view = (size, ZOOM, (-0.1 * height, -0.4 * width))
    zoomed, ms = timed(cuops.scale_and_translate, image, *view, method="cubic")
    yield Panel("scale_and_translate", f"cubic, scale {ZOOM}, shifted", cuops.to_numpy(zoomed), ms)
    grad, ms = timed(cuops.scale_and_translate_grad, zoomed, *view, method="cubic")
    note = "that view, sent back to its source"
    yield Panel("scale_and_translate_grad", note, cuops.to_numpy(grad) / ZOOM**2, ms)


def patching(image: Any) -> Iterator[Panel]:
    size = image.shape[:2]
    patch, stride = [side // 4 for side in size], [side // 8 for side in size]
    patches, ms = timed(cuops.extract_patches, image, patch, stride=stride)
    note = f"{patch[1]} x {patch[0]}, overlapping by half"
    yield Panel("extract_patches", note, mosaic(cuops.to_numpy(patches)), ms)
    total, ms = timed(cuops.fold_patches, patches, size, stride=stride)
    yield Panel("fold_patches", "sum / 4: edges get fewer patches", cuops.to_numpy(total) / 4, ms)
    mean, ms = timed(cuops.fold_patches, patches, size, stride=stride, reduce="mean")
    yield Panel("fold_patches", "mean: the image again", cuops.to_numpy(mean), ms)


def upsampling(image: Any) -> Iterator[Panel]:
    small, ms = timed(cuops.resize, image, scale=1 / BLOCK, method="area")
    yield Panel("resize", f"area, to 1/{BLOCK}", cuops.to_numpy(small), ms, share=1 / BLOCK)
    large, ms = timed(cuops.upsample_nearest, small, BLOCK)
    yield Panel("upsample_nearest", f"that thumbnail, times {BLOCK}", cuops.to_numpy(large), ms)


def pooling(image: Any) -> Iterator[Panel]:
    (values, indices), ms = timed(cuops.max_pool_with_argmax, image, 2)
    yield Panel("max_pool_with_argmax", "2 x 2: the values", cuops.to_numpy(values), ms, share=0.5)
    shades = cuops.to_numpy(indices) * (255 / 3)
    yield Panel("max_pool_with_argmax", "the indices, 0 (dark) to 3", shades, share=0.5)
    restored, ms = timed(cuops.max_unpool, values, indices, 2)
    yield Panel("max_unpool", "each maximum back in place, else 0", cuops.to_numpy(restored), ms)


def timed(op: Callable[..., Any], *arguments: Any, **options: Any) -> tuple[Any, float]:
    """The op's result, and the milliseconds of its fastest call after the first, which plans."""
    seconds = []
    for _ in range(1 + WARM_CALLS):
        start = time.perf_counter()
        result = op(*arguments, **options)
        if not isinstance(arguments[0], np.ndarray):
            import cupy

            cupy.cuda.runtime.deviceSynchronize()
        seconds.append(time.perf_counter() - start)
    return result, 1000 * min(seconds[1:])


def kernels_of(backend: str) -> str:
    if backend == "simd":
        return f"compiled SIMD kernels, the {library.load().name} build"
    if backend == "cuda":
        return "CUDA kernels"
    return "no compiled kernels" + (f": {problem}" if (problem := backends.simd_problem()) else "")


def main(argv: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser("python -m examples.demo", description=__doc__)
    parser.add_argument("image", nargs="?", type=Path, help=f"default: {CREDIT}")
    parser.add_argument("--output", type=Path, default=Path("demo.png"), help="default: demo.png")
    options = parser.parse_args(argv)
    path = options.image or Path(get_sample_data("grace_hopper.jpg", asfileobj=False))
    try:
        photo = read_rgb(path.expanduser())
    except (OSError, ValueError, Image.DecompressionBombError) as error:
        sys.exit(f"cannot read {path} as an image: {getattr(error, 'strerror', None) or error}")

    backend = backends.backend_for(home_of(cuops.to_device([0])), backends.forced_name()).name
    source = path.name if options.image else CREDIT
    print(f"image: {source}\nbackend: {backend} ({kernels_of(backend)})\n")
    panels = []
    for panel in tour(photo):
        panels.append(panel)
        if panel.milliseconds is not None:
            print(f"{panel.op:<25}{panel.milliseconds:8.2f} ms  {panel.note}")
    sheet = contact_sheet(f"cuops on the {backend} backend", source, panels)
    try:
        sheet.save(options.output)
    except (OSError, ValueError) as error:
        sys.exit(f"cannot write {options.output}: {error}")
    print(f"\nwrote {options.output}")


if __name__ == "__main__":
    main()
