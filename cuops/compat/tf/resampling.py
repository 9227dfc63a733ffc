"""``tf.raw_ops.ScaleAndTranslate`` and its gradient."""

from cuops.arrays import Array
from cuops.compat.images import HEIGHT_AND_WIDTH, image_batch, image_size, pair
from cuops.ops.arguments import Ints, Reals, flag, one_of, reals
from cuops.ops.traceable import traceable
from cuops.plans.conventions.tensorflow import IMAGE_ELEMENTS, KERNEL_FILTERS, ScaleAndTranslate
from cuops.plans.resample import Resample
from cuops.run import run

_FLOAT32_UNDERFLOW = 2.0**-150  # the largest number that rounds to 0


@traceable("scale", "translation")
def scale_and_translate(
    images: Array,
    size: Ints,
    scale: Reals,
    translation: Reals,
    kernel_type: str | None = "lanczos3",
    antialias: bool | None = True,
    name: str | None = None,
) -> Array:
    """Resample images as ``tf.raw_ops.ScaleAndTranslate`` does, at its float32 positions.

    Output o samples the input at ``(o + 0.5 - translation) / scale``, and is 0 outside it.

    Args:
        images: Shape ``(batch, height, width, channels)``; floats, signed integers, uint8 or
            uint16.
        size: The result's height and width.
        scale: Two numbers above 0, for height and width.
        translation: Two numbers, in output pixels.
        kernel_type: ``lanczos1``, ``lanczos3``, ``lanczos5``, ``gaussian``, ``box``,
            ``triangle``, ``keyscubic`` or ``mitchellcubic``, in any letter case.
        antialias: Whether the kernel widens when shrinking.
        name: TensorFlow's label for the graph's node, which has no effect on the result.

    Returns:
        A float32 array of shape ``(batch, *size, channels)``.

    Example:
        >>> import numpy as np
        >>> row = np.array([0, 4, 8], np.uint8).reshape(1, 1, 3, 1)
        >>> scale_and_translate(row, (1, 6), (1, 2), (0, 0), "triangle").ravel()
        array([0., 1., 3., 5., 7., 8.], dtype=float32)
    """
    images = image_batch("images", images, IMAGE_ELEMENTS)
    target = image_size(size)
    rule = _rule(scale, translation, kernel_type, antialias)
    return run(Resample(rule, HEIGHT_AND_WIDTH, images.shape[1:3], target, "float32"), images)


@traceable("scale", "translation", arrays=2)
def scale_and_translate_grad(
    grads: Array,
    original_image: Array,
    scale: Reals,
    translation: Reals,
    kernel_type: str | None = "lanczos3",
    antialias: bool | None = True,
    name: str | None = None,
) -> Array:
    """The gradient of `scale_and_translate`, as ``tf.raw_ops.ScaleAndTranslateGrad``.

    Args:
        grads: float32, with the shape of the forward call's result.
        original_image: The forward call's input. Only its height and width are read.
        scale, translation, kernel_type, antialias: As in the forward call.
        name: TensorFlow's label for the graph's node, which has no effect on the result.

    Returns:
        A float32 array with the batch and channels of `grads` and the size of `original_image`.

    Example:
        >>> import numpy as np
        >>> grads, image = np.ones((1, 1, 6, 1), "f4"), np.zeros((1, 1, 3, 1), "f4")
        >>> scale_and_translate_grad(grads, image, (1, 2), (0, 0), "triangle").ravel()
        array([2., 2., 2.], dtype=float32)
    """
    grads = image_batch("grads", grads, ["float32"])
    source = image_batch("original_image", original_image, IMAGE_ELEMENTS).shape[1:3]
    rule = _rule(scale, translation, kernel_type, antialias)
    request = Resample(rule, HEIGHT_AND_WIDTH, source, grads.shape[1:3], "float32", transposed=True)
    return run(request, grads)


def _rule(
    scale: Reals, translation: Reals, kernel_type: str | None, antialias: bool | None
) -> ScaleAndTranslate:
    scales = reals("scale", pair("scale", scale), 2, positive=True)
    if min(scales) <= _FLOAT32_UNDERFLOW:
        raise ValueError(f"scale must be above 0 as a float32, got {scale!r}")
    return ScaleAndTranslate(
        scales,
        reals("translation", pair("translation", translation), 2),
        one_of("kernel_type", "lanczos3" if kernel_type is None else kernel_type, KERNEL_FILTERS),
        antialias is None or flag("antialias", antialias),
    )
