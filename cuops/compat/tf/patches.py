"""TensorFlow's patch extraction."""

import math

from cuops.arrays import Array, element_of
from cuops.compat.tf.windows import batch_of, spatial, windows_of
from cuops.interop import is_instance
from cuops.ops.arguments import Ints
from cuops.ops.traceable import traceable
from cuops.plans.patches import ExtractPatches
from cuops.plans.windows import Window
from cuops.run import run


@traceable()
def extract_patches(
    images: Array, sizes: Ints, strides: Ints, rates: Ints, padding: str, name: str | None = None
) -> Array:
    """Extract patches as ``tf.image.extract_patches`` does.

    Args:
        images: An array of shape ``(N, H, W, C)``, of any dtype.
        sizes: ``[1, rows, columns, 1]``, the size of a patch.
        strides: ``[1, rows, columns, 1]``, the distance between patches.
        rates: ``[1, rows, columns, 1]``, the distance between the taps of a patch.
        padding: ``"VALID"``, or ``"SAME"``, which pads with zeros.
        name: TensorFlow's name for the op. It has no effect.

    Returns:
        An array of shape ``(N, gh, gw, rows * columns * C)``. Under ``"VALID"``, a patch that is
        too large gives an empty grid, or an error if it is so by two strides or more.

    Example:
        >>> import numpy as np
        >>> images = np.arange(8).reshape(1, 2, 4, 1)
        >>> extract_patches(images, [1, 2, 2, 1], [1, 2, 2, 1], [1, 1, 1, 1], "VALID")
        array([[[[0, 1, 4, 5],
                 [2, 3, 6, 7]]]])
    """
    images = batch_of("images", images, 2)
    slide = spatial("sizes", sizes, 2), spatial("strides", strides, 2), spatial("rates", rates, 2)
    return _patches("images", images, windows_of(images, "sizes and rates", *slide, padding))


@traceable()
def extract_volume_patches(
    input: Array, ksizes: Ints, strides: Ints, padding: str, name: str | None = None
) -> Array:
    """Extract patches as ``tf.extract_volume_patches`` does.

    Args:
        input: An array of shape ``(N, D, H, W, C)``, of any dtype.
        ksizes: ``[1, planes, rows, columns, 1]``, the size of a patch.
        strides: ``[1, planes, rows, columns, 1]``, the distance between patches.
        padding: ``"VALID"``, or ``"SAME"``, which pads with zeros. Unlike in `extract_patches`,
            it also centres patches that do not reach across the volume.
        name: TensorFlow's name for the op. It has no effect.

    Returns:
        An array of shape ``(N, gd, gh, gw, planes * rows * columns * C)``.

    Example:
        >>> import numpy as np
        >>> line = np.arange(8).reshape(1, 1, 1, 8, 1)
        >>> extract_volume_patches(line, [1, 1, 1, 2, 1], [1, 1, 1, 4, 1], "SAME").tolist()
        [[[[[1, 2], [5, 6]]]]]
    """
    x = batch_of("input", input, 3)
    slide = spatial("ksizes", ksizes, 3), spatial("strides", strides, 3), 1
    windows = windows_of(x, "ksizes", *slide, padding)
    return _patches("input", x, tuple(map(_centred, windows)) if padding == "SAME" else windows)


def _centred(window: Window) -> Window:
    spare = window.size - (window.grid - 1) * window.stride - window.extent
    return window._replace(before=-(spare // 2)) if spare > 0 else window


def _patches(name: str, x: Array, windows: tuple[Window, ...]) -> Array:
    cut = len(windows) + 1
    if is_instance(x, "dask.array", "Array"):
        x = x.rechunk({cut: -1})  # channels become the fastest part of one axis, in unequal chunks
    patches = run(ExtractPatches(tuple(range(1, cut)), windows, element_of(name, x)), x)
    return patches.reshape(*patches.shape[:cut], math.prod(patches.shape[cut:]))
