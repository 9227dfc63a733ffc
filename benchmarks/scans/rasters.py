"""No-data, the maximum and alpha, beside rasterio, Pillow and the plain resize."""

from functools import partial
from typing import Any

import numpy as np
import rasterio
from PIL import Image
from rasterio.warp import Resampling, reproject

import cuops
from benchmarks.jobs import Array, Shape, Way
from benchmarks.scans.contest import Case, Contest, Setting
from benchmarks.scans.data import gaps, noise, waves
from cuops.core.host import thread_count

_NODATA = -9999
_SHAPE, _SIZE = (3001, 4001), (1000, 1334)
_CRS = "EPSG:32633"
_WARP_MB = 1024  # GDAL would warp in pieces, each with a scale of its own


def _terrain(shape: Shape) -> Array:
    return np.asarray(500 + 40 * waves(shape, 700) + noise(shape))


def _grid(shape: Shape, size: Shape) -> Any:
    """Of `size` pixels over the ground that `shape` has at one metre."""
    return rasterio.Affine(shape[1] / size[1], 0, 500_000, 0, -shape[0] / size[0], 4_000_000)


def _warp(x: Array, size: Shape, resampling: str, nodata: float | None) -> Way:
    def call() -> Any:
        return reproject(
            x,
            np.empty(size, x.dtype),
            src_transform=_grid(x.shape, x.shape),
            dst_transform=_grid(x.shape, size),
            src_crs=_CRS,
            dst_crs=_CRS,
            src_nodata=nodata,
            resampling=Resampling[resampling],
            num_threads=thread_count(),
            warp_mem_limit=_WARP_MB,
        )[0]

    return Way(call)


def _read(x: Array, size: Shape, resampling: str) -> Way:
    """GDAL's other resampler, from a dataset in memory."""
    layout = {"height": x.shape[0], "width": x.shape[1], "count": 1, "dtype": x.dtype}
    grid = {"crs": _CRS, "transform": _grid(x.shape, x.shape)}
    dataset = rasterio.open("", "w+", driver="MEM", nodata=_NODATA, **layout, **grid)
    dataset.write(x, 1)
    return Way(lambda: dataset.read(1, out_shape=size, resampling=Resampling[resampling]))


def _maximum(setting: Setting) -> Contest:
    heights, size = _terrain(setting.sized(*_SHAPE)), setting.sized(*_SIZE)
    resize = partial(cuops.resize, setting.placed(heights), size, method="area")
    peers = {"rasterio's warp": _warp(heights, size, "max", None)}
    return Contest(Way(partial(resize, reduce="max")), peers, {"plain": Way(resize)})


def _with_gaps(method: str, masked: bool, setting: Setting) -> Contest | None:
    if masked and not setting.on_host:
        return None
    heights, size = _terrain(setting.sized(*_SHAPE)), setting.sized(*_SIZE)
    missing = gaps(heights.shape)
    heights[missing] = _NODATA
    plain = partial(cuops.resize, setting.placed(heights), size, method=method)
    own = Way(partial(plain, nodata=_NODATA))
    if masked:
        call = partial(cuops.resize, np.ma.array(heights, mask=missing), size, method=method)
        own = Way(call, lambda result: result.filled(_NODATA))
    resampling = "average" if method == "area" else method
    peers = {
        "rasterio's warp": _warp(heights, size, resampling, _NODATA),
        "rasterio's read": _read(heights, size, resampling),
    }
    compared: Any = ...
    if method != "area" and setting.on_host:  # beside a gap, each of the three has its own rule
        compared = np.isfinite(cuops.resize(np.where(missing, np.nan, 0), size, method=method))
    return Contest(own, peers, {"plain": Way(plain)}, atol=0.01, compared=compared)


def _alpha(like: str | None, setting: Setting) -> Contest:
    shape, size = setting.sized(2160, 3840), setting.sized(1080, 1920)
    pixels = np.random.default_rng(0).integers(64, 192, (*shape, 4), np.uint8)
    pixels[..., 3] += 64
    image = Image.fromarray(pixels)
    plain = partial(cuops.resize, setting.placed(pixels), size, method="linear", like=like)
    pillow = Way(lambda: image.resize((size[1], size[0]), Image.Resampling.BILINEAR))
    # Pillow rounds to bytes four times, and then an alpha of one half doubles the error.
    atol = 0 if like else 5
    return Contest(Way(partial(plain, alpha=True)), {"Pillow": pillow}, {"plain": Way(plain)}, atol)


_RASTER = "3001×4001 float32 to a third"
CASES: dict[str, Case] = {
    f"max: {_RASTER}": _maximum,
    f"nodata, area: {_RASTER}": partial(_with_gaps, "area", False),
    f"nodata, cubic: {_RASTER}": partial(_with_gaps, "cubic", False),
    f"masked array, area: {_RASTER}": partial(_with_gaps, "area", True),
    "alpha, linear: 4K RGBA uint8 to half": partial(_alpha, None),
    "alpha like Pillow, linear: 4K RGBA uint8 to half": partial(_alpha, "pillow"),
}
