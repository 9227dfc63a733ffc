"""`preprocess`: from images of any sizes to a model's input."""

from collections.abc import Sequence
from typing import Any

from cuops.arrays import Array
from cuops.interop.outline import Outline, Step
from cuops.ops.arguments import Ints, Reals, is_sequence
from cuops.ops.preprocess_geometry import checked_boxes, checked_flip, fitted
from cuops.ops.preprocess_images import checked_images, warn_if_channels_first
from cuops.ops.preprocess_options import checked_options
from cuops.ops.sampling import Methods
from cuops.ops.traceable import traceable
from cuops.plans.preprocess import Preprocess, batch_shape
from cuops.run import run_preprocess


@traceable("boxes", "box_index", "flip", "rescale", "mean", "std", "pad_value")
def preprocess(
    images: Array | Sequence[Array],
    size: Ints,
    *,
    fit: str = "stretch",
    shortest_edge: int | None = None,
    boxes: Any = None,
    box_index: Any = None,
    flip: Any = None,
    method: Methods | None = None,
    antialias: bool | None = None,
    like: str | None = None,
    rescale: Reals | None = None,
    mean: Reals | None = None,
    std: Reals | None = None,
    pad_value: Reals = 0,
    channels_first: bool = False,
    dtype: Any = None,
    out: Array | None = None,
) -> Array:
    """Crop, resize, flip and normalise images of any sizes into one batch.

    Each resized pixel is rounded to the input's dtype, except under ``like="tensorflow"`` and
    ``like="jax"``. It and the padding then become ``(pixel * rescale - mean) / std``.

    Args:
        images: An ``(N, H, W, C)`` array, or a list of ``(H, W, C)`` arrays or Pillow images. Their
            sizes may differ, but not their dtype, number of channels or device.
        size: The ``(height, width)`` of every output.
        fit: ``"stretch"`` ignores the aspect ratio. ``"crop"`` keeps it and cuts out the centre.
            ``"pad"`` keeps it and centres the whole image on `pad_value`.
        shortest_edge: With ``fit="crop"``, the length to which the shorter side is resized before
            the cut. By default the least that covers `size`.
        boxes: One ``(left, top, right, bottom)`` for each output, in pixels, fractions allowed. A
            box takes the place of its image in `fit`. As with Pillow's ``box=``, the filter reads
            past the box and stops at the image's edge. `like` must be None or Pillow.
        box_index: The image that each box is in. By default, box m is in image m.
        flip: For each output, or for all, whether to mirror it left to right.
        method, antialias, like: As in `resize`.
        rescale, mean, std: One number, or one for each channel.
        pad_value: One number, or one for each channel, in the input's units.
        channels_first: Return ``(M, C, height, width)`` instead of ``(M, height, width, C)``.
        dtype: The result's dtype. By default float32 if `rescale`, `mean` or `std` is given, and
            else that of the images.
        out: An array to fill and return.

    Returns:
        One output for each box, or without `boxes` for each image, in the same kind of array as the
        images and on the same device.

    Example:
        >>> import numpy as np
        >>> photos = [np.zeros((480, 640, 3), np.uint8), np.zeros((500, 333, 3), np.uint8)]
        >>> batch = preprocess(photos, (224, 224), fit="crop", rescale=1 / 255, channels_first=True)
        >>> batch.shape, batch.dtype
        ((2, 3, 224, 224), dtype('float32'))
        >>> preprocess(np.ones((1, 2, 2, 1), np.uint8), (2, 4), fit="pad", pad_value=9)[0, :, :, 0]
        array([[9, 1, 1, 9],
               [9, 1, 1, 9]], dtype=uint8)
    """
    images, sizes, pixel = checked_images(images)
    fit, shortest_edge, options = checked_options(
        pixel,
        size,
        fit,
        shortest_edge,
        boxes is not None,
        (like, method, antialias),
        (rescale, mean, std, pad_value),
        channels_first,
        dtype,
    )
    if sizes is None:
        return _traced_result(images, boxes, options)
    warn_if_channels_first(sizes, pixel)
    boxes, image_index = checked_boxes(boxes, box_index, sizes)
    name = "boxes" if options["has_boxes"] else "images"
    resized, corner = fitted(name, boxes, options["size"], fit, shortest_edge)
    plan = Preprocess(
        image_sizes=sizes,
        image_index=image_index,
        boxes=boxes,
        resized=resized,
        corner=corner,
        flip=checked_flip(flip, len(boxes)),
        **options,
    )
    return run_preprocess(plan, images, out)


def _traced_result(images: Any, boxes: Any, options: dict[str, Any]) -> Outline:
    """Only the result's shape is known. The boxes and flips are checked when the op runs."""
    rows = boxes if is_sequence(boxes) else images
    count = rows.shape[0] if isinstance(rows, Outline) else len(rows)
    shape = batch_shape(count, options["size"], options["channels"], options["channels_first"])
    inputs = images if isinstance(images, list) else [images]
    return Step(None, inputs, [(shape, options["result"])]).outlines()[0]
