"""The real Pillow: the installed release in this process, and 12.3 in a worker."""

import functools
import multiprocessing
import sys
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np

from tests.samples import noise

FILTERS_12 = ("nearest", "box", "bilinear", "hamming", "bicubic", "lanczos")
FILTERS = (*FILTERS_12, "mks2013", "mks2021")

_FOLDER_12 = Path(__file__).parents[1] / ".venv-peers" / "pillow-12"


def pillow_resize(image, size, method, box=None, reducing_gap=None):
    """Of a (height, width, channels) array. `box` is (left, top, right, bottom)."""
    from PIL import Image  # late, so that the worker can choose its release

    def resized(pixels, mode):
        source = Image.frombytes(mode, pixels.shape[1::-1], pixels.tobytes())
        result = source.resize(size[::-1], Image.Resampling[method.upper()], box, reducing_gap)
        return np.asarray(result).reshape(*size, -1)

    if image.dtype == "u1" and image.shape[2] in (3, 4):  # CMYK has four channels and no alpha
        return resized(image, "RGB" if image.shape[2] == 3 else "CMYK")
    mode = {"uint8": "L", "uint16": "I;16", "int32": "I", "float32": "F"}[image.dtype.name]
    return np.dstack([resized(plane, mode) for plane in image.transpose(2, 0, 1)])


def noise_for_pillow(shape, dtype, seed=0):
    """With room for overshoot in int32, where Pillow leaves a sum that overflows undefined."""
    x = noise(shape, dtype, seed)
    return x >> 2 if x.dtype == "i4" else x


def ramps(shape, dtype):
    """Steps of 1 from a random level, so that a sum centred between two pixels is a tie."""
    rows, columns = np.ogrid[: shape[0], : shape[1]]
    levels = noise_for_pillow((shape[0], 1, shape[2]), dtype) // 2
    levels[shape[0] // 2 :] = levels[-1]
    return (levels + (rows + columns)[..., None] % 30000).astype(dtype)


def pillow_12_resize(*arguments):
    return _worker().submit(pillow_resize, *arguments).result()


def pillow_12_version():
    return _worker().submit(_version_in, _FOLDER_12).result()


@functools.cache
def _worker():
    worker = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))
    version = worker.submit(_version_in, _FOLDER_12).result()
    assert version.startswith("12.3."), f"`make test-peers` installs Pillow 12.3 in {_FOLDER_12}"
    return worker


def _version_in(folder):
    sys.path.insert(0, str(folder))
    import PIL

    return PIL.__version__
