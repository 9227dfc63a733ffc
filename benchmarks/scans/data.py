"""Synthetic inputs. Labels and gaps come in regions, as real ones do: that sets their cost."""

import numpy as np

from benchmarks.jobs import Array, Shape

_CELLS = 6  # along each axis


def noise(shape: Shape) -> Array:
    return np.random.default_rng(0).random(shape, np.float32)


def regions(shape: Shape, count: int) -> Array:
    """A uint8 volume of 216 cells with wavy walls, which share `count` labels."""
    labels = np.random.default_rng(0).permutation(_CELLS**3) % count
    z, y, x = np.ix_(*(np.linspace(0, _CELLS, n, endpoint=False) for n in shape))
    cells = (
        (along + 0.3 * np.sin(2 * across)).astype(int) % _CELLS
        for along, across in ((z, y), (y, x), (x, z))
    )
    return np.asarray(labels.astype(np.uint8).reshape([_CELLS] * 3)[tuple(cells)])


def waves(shape: Shape, wavelength: float) -> Array:
    """Smooth hills and hollows in float32, from -1 to 1."""
    down, across = (np.sin(np.arange(n) * 2 * np.pi / wavelength).astype("f4") for n in shape)
    return np.outer(down, across)


def gaps(shape: Shape) -> Array:
    """True in round holes about 70 pixels wide, which cover 14% of the raster."""
    return waves(shape, 200) > 0.61
