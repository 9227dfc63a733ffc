"""TensorFlow's patch extraction."""

from cuops.arrays import Array, as_array, element_of
from cuops.ops.arguments import Ints, is_sequence, spatial_axes, wholes
from cuops.ops.windows import sliding
from cuops.plans.patches import ExtractPatches
from cuops.run import run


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
    images = as_array("images", images)
    if images.ndim != 4:
        raise ValueError(f"images must have shape (N, H, W, C), got {images.shape}")
    if not isinstance(padding, str) or padding not in ("VALID", "SAME"):
        raise ValueError(f"padding must be 'VALID' or 'SAME', got {padding!r}")
    taps = _spatial("sizes", sizes)
    slides = sliding(
        "sizes", taps, _spatial("strides", strides), _spatial("rates", rates), padding, 2
    )
    axes = spatial_axes(images.shape, (1, 2), 2)
    windows = tuple(slide.over(images.shape[a]) for slide, a in zip(slides, axes, strict=True))
    if padding == "VALID" and any(w.extent >= w.size + 2 * w.stride for w in windows):
        raise ValueError(
            f"sizes and rates must give a patch that fits images of shape {images.shape} "
            f"under 'VALID' padding, got {sizes!r} and {rates!r}"
        )
    patches = run(ExtractPatches(axes, windows, element_of("images", images)), images)
    return patches.reshape(*patches.shape[:3], taps[0] * taps[1] * images.shape[3])


def _spatial(name: str, value: Ints) -> tuple[int, ...]:
    """The rows and columns of ``[1, rows, columns, 1]``."""
    numbers = wholes(name, value, len(value)) if is_sequence(value) else ()  # type: ignore[arg-type]
    if len(numbers) != 4 or (numbers[0], numbers[3]) != (1, 1):
        raise ValueError(f"{name} must be [1, rows, columns, 1], got {value!r}")
    return numbers[1:3]
