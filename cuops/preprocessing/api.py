"""`preprocess`: from images of any sizes to a model's input."""

from collections.abc import Sequence
from typing import Any

from cuops.core.arguments import (
    Ints,
    Reals,
    integers,
    is_sequence,
    is_set,
)
from cuops.core.arrays import Array, dtype_name_of
from cuops.core.cache import cached_validation
from cuops.core.dispatch import run
from cuops.core.traceable import traceable
from cuops.core.tracing import AbstractArray
from cuops.preprocessing.files import holds_paths, opened
from cuops.preprocessing.fit import Fit, checked_fit, checked_sizes, fitted
from cuops.preprocessing.geometry import Geometry, Integers, checked_boxes, checked_flip
from cuops.preprocessing.images import Pixel, check_channels_last, checked_images
from cuops.preprocessing.modes import CHANNELS, checked_mode, holds_images, in_one_mode, show_batch
from cuops.preprocessing.plan import Preprocess, Unplanned
from cuops.preprocessing.values import Values, checked_values
from cuops.resample.arguments import Methods, resize_rule
from cuops.resample.pictures import image_sampling
from cuops.resample.plan import Rule


@traceable("boxes", "box_index", "resized", "corner", "flip", "rescale", "mean", "std", "pad_value")
def preprocess(
    images: Array | Sequence[Any],
    size: Ints,
    *,
    fit: str = "stretch",
    shortest_edge: int | None = None,
    resized: Any = None,
    corner: Any = None,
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
        images: An ``(N, H, W, C)`` array, or a list of paths, Pillow images and ``(H, W, C)``
            or ``(H, W)`` arrays. Their sizes may differ, but not their dtype, channels or device.
            Pillow decodes the paths on threads, and turns each picture upright.
        size: The ``(height, width)`` of every output.
        fit: ``"stretch"`` ignores the aspect ratio. ``"crop"`` keeps it and cuts out the centre.
            ``"pad"`` keeps it and centres the whole image on `pad_value`.
        shortest_edge: With ``fit="crop"``, the length to which the shorter side is resized before
            the cut. By default the least that covers `size`.
        resized: In place of `fit`, the ``(height, width)`` to which each output's image or box is
            resized, or one for all.
        corner: The ``(top, left)`` at which each resized image starts in its output, before the
            flip, or one for all. A negative value crops, and `pad_value` fills the rest. None
            centres it, and rounds half of an odd margin down. ``"rounded"`` rounds that to even, as
            torchvision's ``CenterCrop`` and Pillow's ``ImageOps.pad`` do.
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
    if holds_paths(images):
        images = opened(images)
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
    fitting, rule, values, fault = _checked_options(
        pixel,
        (size, fit, shortest_edge),
        (boxes is not None, resized is not None, corner is not None),
        (like, method, antialias),
        (rescale, mean, std, pad_value, channels_first, dtype),
    )
    arrays = images if isinstance(images, list) else [images]
    if sizes is None:  # under torch.compile, where the boxes and flips are checked when it runs
        rows: Any = boxes if is_sequence(boxes) else images
        count = rows.shape[0] if isinstance(rows, AbstractArray) else len(rows)
        return run(Unplanned(values.batch_shape(count, fitting.size), values.result), *arrays)
    if input_channels_first is None and not pictures:
        check_channels_last(sizes, pixel)
    if fault:  # only now, since a traced table has no values to judge
        raise ValueError(fault)
    has_boxes = boxes is not None
    boxes, index = checked_boxes(boxes, box_index, sizes, normalized_boxes)
    resized, corner = fitted("boxes" if has_boxes else "images", boxes, fitting, resized, corner)
    flip = checked_flip(flip, len(boxes))
    geometry = Geometry(fitting.size, sizes, index, has_boxes, boxes, resized, corner, flip)
    request = Preprocess(geometry, rule, values, dtype_name_of("images", pixel))
    batch = run(request, *arrays, out=out)
    if pictures:
        show_batch(request, like, pictures, batch)
    return batch


def fit_geometry(
    image_sizes: Any,
    size: Ints,
    *,
    fit: str = "stretch",
    shortest_edge: int | None = None,
    corner: Any = None,
) -> tuple[Integers, Integers]:
    """Where `preprocess` puts each image, so that boxes and masks can be mapped back.

    Along each axis, the position p of an output is ``(p - corner) * image_size / resized`` in its
    image. Positions count from the edge, as those of boxes do.

    Args:
        image_sizes: The ``(height, width)`` of each image.
        size, fit, shortest_edge, corner: As in `preprocess`.

    Returns:
        `resized` and `corner`, as `preprocess` takes them: two ``(M, 2)`` NumPy arrays of int64.

    Example:
        >>> resized, corner = fit_geometry([(480, 640), (500, 250)], (320, 320), fit="pad")
        >>> resized.tolist(), corner.tolist()
        ([[240, 320], [320, 160]], [[40, 0], [0, 80]])
    """
    fitting = checked_fit(integers("size", size, 2), fit, shortest_edge)
    boxes, _ = checked_boxes(None, None, checked_sizes("image_sizes", image_sizes, None), None)
    return fitted("image_sizes", boxes, fitting, None, corner)


@cached_validation
def _checked_options(
    pixel: Pixel,
    fit_arguments: tuple[Any, Any, Any],
    given: tuple[bool, bool, bool],
    sampling: tuple[Any, Any, Any],
    value_arguments: tuple[Any, ...],
) -> tuple[Fit, Rule, Values, str]:
    """The arguments that hold for the whole batch, and what is wrong with the values' numbers."""
    (size, name, shortest_edge), (has_boxes, has_resized, has_corner) = fit_arguments, given
    fit = checked_fit(integers("size", size, 2), name, shortest_edge, has_resized)
    (channels,), dtype_name = pixel.shape, dtype_name_of("images", pixel)
    rule = resize_rule("images", *sampling, False, (1, 1, channels), (0, 1), dtype_name)
    like = sampling[0] and sampling[0].lower()
    if has_boxes and rule.in_box(((0, 1), (0, 1))) is None:
        raise ValueError(f"like must be None, 'pillow' or 'pillow-12' with boxes, got {like!r}")
    pads = fit.name == "pad" or has_resized or has_corner
    return fit, rule, *checked_values(dtype_name, channels, rule.picks, like, pads, value_arguments)
