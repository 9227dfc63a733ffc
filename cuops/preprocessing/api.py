"""`preprocess` and `preprocess_patches`: from images of any sizes to a model's input."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from cuops.core.arguments import Ints, Reals, flag, is_sequence
from cuops.core.arrays import Array
from cuops.core.dispatch import run
from cuops.core.traceable import traceable
from cuops.core.tracing import AbstractArray
from cuops.preprocessing.fit import checked_fit, checked_sizes, fitted
from cuops.preprocessing.geometry import (
    Geometry,
    Integers,
    checked_boxes,
    checked_flip,
    whole_boxes,
    whole_images,
)
from cuops.preprocessing.images import frame_counts
from cuops.preprocessing.inputs import checked_inputs
from cuops.preprocessing.patch_layout import checked_layout
from cuops.preprocessing.plan import Preprocess, Unplanned
from cuops.preprocessing.values import with_outside
from cuops.resample.arguments import Methods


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
    crop_first: bool = False,
    flip: Any = None,
    channel_order: Any = None,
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
            past the box and stops at the image's edge. `like` must be None or Pillow, unless
            `crop_first` is set.
        box_index: The image that each box is in. By default each image has one, in order. With
            `resized` or `corner` it may come without `boxes`, and names each output's whole image.
        normalized_boxes: True takes `boxes` as fractions of their image's sides, and False as
            pixels. None takes pixels, but refuses boxes that all lie within 0 to 1.
        crop_first: Cut each box out before the filter runs, as ``RandomResizedCrop`` does, under
            any `like`. Its edges must be whole pixels. It may pass the image's edge, where it
            reads `pad_value`, which the images' dtype must then be able to hold.
        flip: For each output, or for all, whether to mirror it left to right.
        channel_order: The input channel that each channel of the result reads: ``(2, 1, 0)`` turns
            BGR to RGB, and ``(0, 0, 0)`` grey to three channels. `rescale`, `mean`, `std` and
            `pad_value` follow the result's order.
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
        One output for each box or each entry of `box_index`, and else for each image, in the same
        kind of array as the images and on the same device.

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
    fitting = checked_fit(size, fit, shortest_edge, resized is not None)
    is_placed = resized is not None or corner is not None
    inputs = checked_inputs(
        images,
        (mode, background, input_channels_first, channel_order),
        (like, method, antialias),
        (rescale, mean, std, pad_value, channels_first, dtype),
        pads=is_placed or fitting.name == "pad",
    )
    sizes, values, cuts = inputs.sizes, inputs.values, flag("crop_first", crop_first)
    has_boxes = boxes is not None and not cuts
    if has_boxes and inputs.rule.in_box(((0, 1), (0, 1))) is None:
        raise ValueError(
            f"like must be None, 'pillow' or 'pillow-12' with boxes, got {like!r}; to cut "
            "whole-pixel boxes out before the filter, pass crop_first=True"
        )
    if boxes is None and box_index is not None and not is_placed:
        raise ValueError(
            f"box_index must be None without boxes, resized or corner, got {box_index!r}"
        )
    if sizes is None:  # under torch.compile, where the boxes and flips are checked when it runs
        rows: Any = next(filter(is_sequence, (boxes, box_index)), images)
        count = rows.shape[0] if isinstance(rows, AbstractArray) else len(rows)
        return run(
            Unplanned(values.batch_shape(count, fitting.size), values.result), *inputs.arrays
        )
    crops = None
    if boxes is None:
        name = "images" if box_index is None else "outputs"
        boxes, index = whole_images(box_index, sizes)
    else:
        name = "boxes"
        boxes, index = checked_boxes(boxes, box_index, sizes, normalized_boxes, cuts)
        if cuts:
            crops = boxes.astype(np.int64)
            boxes = whole_boxes(crops[:, :1:-1] - crops[:, 1::-1])
    resized, corner = fitted(name, boxes, fitting, resized, corner)
    flip = checked_flip(flip, len(boxes))
    geometry = Geometry(fitting.size, sizes, index, has_boxes, boxes, resized, corner, flip, crops)
    if crops is not None and (passes := geometry.passes_edge).any():
        values = with_outside(values, pad_value, inputs.dtype_name, int(passes.argmax()))
    request = Preprocess(geometry, inputs.rule, values, inputs.dtype_name, inputs.channel_order)
    return inputs.run(request, out)


@traceable(obstacle="its grid is a NumPy array; call it outside the compiled function")
def preprocess_patches(
    images: Array | Sequence[Any],
    resized: Any,
    patch: int,
    *,
    merge: int = 1,
    frames: int = 1,
    order: str = "CTHW",
    pad_to: int | None = None,
    channel_order: Any = None,
    method: Methods | None = None,
    antialias: bool | None = None,
    like: str | None = None,
    rescale: Reals | None = None,
    mean: Reals | None = None,
    std: Reals | None = None,
    mode: str | None = None,
    background: Ints = 255,
    input_channels_first: bool | None = None,
    dtype: Any = None,
    out: Array | None = None,
) -> tuple[Array, Integers]:
    """Resize and normalise images or clips of any sizes into packed rows of patches.

    The values are those of `preprocess`. An image's rows run over ``(t, gh / merge, gw / merge,
    merge, merge)``, and the images follow one another. Dask arrays are refused.

    Args:
        images: As in `preprocess`. An item of the list may also be a ``(T, H, W, C)`` clip, and an
            ``(N, T, H, W, C)`` array is a batch of clips.
        resized: The ``(height, width)`` to which each image or clip is resized, or one for all.
            Both must be multiples of ``patch * merge``.
        patch: The side of a patch, in pixels.
        merge: The side, in patches, of the blocks whose rows stay together.
        frames: How many consecutive frames a row holds. A still image, or the last frame of a
            clip, is repeated to fill it.
        order: The order of a row's channel, time, height and width axes. With one frame it may
            leave out time, as ``"HWC"`` does.
        pad_to: Give each image this many rows, with zeros after its own.
        channel_order, method, antialias, like, rescale, mean, std, mode, background, dtype: As in
            `preprocess`.
        input_channels_first: As in `preprocess`. With True, a clip is ``(T, C, H, W)``.
        out: An array to fill with the patches.

    Returns:
        The patches, in the same kind of array as the images and on the same device: ``(rows,
        row)``, or ``(M, pad_to, row)``, where a row has ``C * frames * patch * patch`` values. And
        the grid, an ``(M, 3)`` NumPy array of int64 with each image's ``(t, gh, gw)``.

    Example:
        >>> import numpy as np
        >>> photo, clip = np.zeros((480, 640, 3), np.uint8), np.zeros((5, 90, 160, 3), np.uint8)
        >>> patches, grid = preprocess_patches(
        ...     [photo, clip], [(56, 84), (28, 56)], 14, merge=2, frames=2, rescale=1 / 255
        ... )
        >>> patches.shape, grid.tolist()
        ((48, 1176), [[1, 4, 6], [3, 2, 4]])
    """
    inputs = checked_inputs(
        images,
        (mode, background, input_channels_first, channel_order),
        (like, method, antialias),
        (rescale, mean, std, 0, False, dtype),
        clips=True,
    )
    assert inputs.sizes is not None  # it is never traced
    resized = checked_sizes("resized", resized, len(inputs.sizes))
    lengths = frame_counts(inputs.arrays, isinstance(images, list | tuple))
    arguments = patch, merge, frames, order, pad_to
    layout, grid = checked_layout(resized, lengths, inputs.values.channels, arguments)
    geometry = Geometry.stretching(*(x.repeat(lengths, axis=0) for x in (inputs.sizes, resized)))
    request = Preprocess(
        geometry, inputs.rule, inputs.values, inputs.dtype_name, inputs.channel_order, layout
    )
    return inputs.run(request, out), grid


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
    fitting = checked_fit(size, fit, shortest_edge, False)
    boxes = whole_boxes(checked_sizes("image_sizes", image_sizes, None))
    return fitted("image_sizes", boxes, fitting, None, corner)
