"""`preprocess`: from images of any sizes to a model's input."""

from collections.abc import Sequence
from typing import Any

from cuops.arrays import Array
from cuops.interop.outline import Outline, Step
from cuops.ops.arguments import Ints, Reals, is_sequence, is_set
from cuops.ops.pictures import image_sampling, show_batch
from cuops.ops.preprocess_geometry import checked_boxes, checked_flip, fitted
from cuops.ops.preprocess_images import check_channels_last, checked_images
from cuops.ops.preprocess_modes import CHANNELS, checked_mode, holds_images, in_one_mode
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
    normalized_boxes: bool | None = None,
    flip: Any = None,
    method: Methods | None = None,
    antialias: bool | None = None,
    like: str | None = None,
    rescale: Reals | None = None,
    mean: Reals | None = None,
    std: Reals | None = None,
    pad_value: Reals = 0,
    mode: str | None = None,
    background: Ints = 255,
    input_channels_first: bool | None = None,
    channels_first: bool = False,
    dtype: Any = None,
    out: Array | None = None,
) -> Array:
    """Crop, resize, flip and normalise images of any sizes into one batch.

    Each resized pixel is rounded to the input's dtype, except under ``like="tensorflow"`` and
    ``like="jax"``. It and the padding then become ``(pixel * rescale - mean) / std``.

    Args:
        images: An ``(N, H, W, C)`` array, or a list of Pillow images and ``(H, W, C)`` or
            ``(H, W)`` arrays. Their sizes may differ, but not their dtype, channels or device.
        size: The ``(height, width)`` of every output.
        fit: ``"stretch"`` ignores the aspect ratio. ``"crop"`` keeps it and cuts out the centre.
            ``"pad"`` keeps it and centres the whole image on `pad_value`.
        shortest_edge: With ``fit="crop"``, the length to which the shorter side is resized before
            the cut. By default the least that covers `size`.
        boxes: One ``(left, top, right, bottom)`` for each output, in pixels, fractions allowed. A
            box takes the place of its image in `fit`. As with Pillow's ``box=``, the filter reads
            past the box and stops at the image's edge. `like` must be None or Pillow.
        box_index: The image that each box is in. By default each image has one, in order.
        normalized_boxes: True takes `boxes` as fractions of their image's sides, and False as
            pixels. None takes pixels, but refuses boxes that all lie within 0 to 1.
        flip: For each output, or for all, whether to mirror it left to right.
        method, antialias, like: As in `resize`.
        rescale, mean, std: One number, or one for each channel. For uint8 and uint16, a `mean` and
            `std` in other units than the rescaled pixels are refused. ``rescale=1`` insists.
        pad_value: One number, or one for each channel, in the input's units. The result must be
            able to hold it.
        mode: The Pillow mode, such as ``"RGB"``, to which each Pillow image is converted first.
            None keeps a batch that is all L, LA, RGB, RGBA, I, I;16 or F, unless `mean` or `std`
            has three values. Mode 1 becomes L, what is ambiguous is refused, and the rest is RGB.
        background: The grey or ``(red, green, blue)``, from 0 to 255, behind transparency that the
            mode cannot hold.
        input_channels_first: True takes ``(C, H, W)`` arrays or an ``(N, C, H, W)`` batch. None
            refuses shapes that look like those, and False takes them as channels-last.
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
    mode, pictures = checked_mode(mode), None
    if holds_images(images):
        sampling = like, method, antialias
        pictures = images = in_one_mode(images, mode, background, (mean, std), sampling)
        method, antialias = image_sampling(images, *sampling)
    planar = is_set("input_channels_first", input_channels_first)
    images, sizes, pixel = checked_images(images, planar)
    if mode and pixel.shape != (CHANNELS[mode],):
        raise ValueError(
            f"mode={mode!r} converts only Pillow images, got arrays with {pixel.shape[0]} "
            "channels; pass PIL.Image.fromarray(image) for each, or leave mode out"
        )
    fit, shortest_edge, options, fault = checked_options(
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
    if input_channels_first is None and not pictures:
        check_channels_last(sizes, pixel)
    if fault:  # only now, since a traced table has no values to judge
        raise ValueError(fault)
    boxes, image_index = checked_boxes(boxes, box_index, sizes, normalized_boxes)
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
    batch = run_preprocess(plan, images, out)
    if pictures:
        show_batch(plan, pictures, batch)
    return batch


def _traced_result(images: Any, boxes: Any, options: dict[str, Any]) -> Outline:
    """Only the result's shape is known. The boxes and flips are checked when the op runs."""
    rows = boxes if is_sequence(boxes) else images
    count = rows.shape[0] if isinstance(rows, Outline) else len(rows)
    shape = batch_shape(count, options["size"], options["channels"], options["channels_first"])
    inputs = images if isinstance(images, list) else [images]
    return Step(None, inputs, [(shape, options["result"])]).outlines()[0]
