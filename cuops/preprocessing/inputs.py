"""What `preprocess` and `preprocess_patches` both do with their images and their channels."""

from typing import Any, NamedTuple

from cuops.core.arguments import integer, is_sequence, is_set, items
from cuops.core.arrays import Array, dtype_name_of
from cuops.core.cache import cached_validation
from cuops.core.dispatch import run
from cuops.core.shapes import edges
from cuops.preprocessing.files import holds_paths, opened
from cuops.preprocessing.images import (
    Pixel,
    Sizes,
    check_channels_last,
    checked_images,
    frame_counts,
    holds_images,
)
from cuops.preprocessing.modes import (
    CHANNELS,
    checked_mode,
    checked_pictures,
    in_one_mode,
    show_batch,
)
from cuops.preprocessing.plan import Preprocess
from cuops.preprocessing.values import Values, checked_values
from cuops.resample.arguments import resize_rule
from cuops.resample.pictures import image_sampling
from cuops.resample.plan import Rule


class Inputs(NamedTuple):
    """The checked images, and how their pixels are resized and become values."""

    arrays: list[Array]  # one batch, or one for each image or clip
    sizes: Sizes
    pictures: list[Any] | None  # the images, if any is Pillow's
    like: str | None
    dtype_name: str
    channel_order: tuple[int, ...] | None
    rule: Rule
    values: Values

    def run(self, request: Preprocess, out: Array | None) -> Array:
        pictures = []
        if self.pictures:  # they may be refused, which must leave `out` as it was
            firsts = edges(frame_counts(self.arrays, True).tolist())
            numbered = zip(firsts, self.pictures, strict=False)
            pictures = checked_pictures(request, self.like, numbered)
        result = run(request, *self.arrays, out=out)
        if pictures:
            show_batch(request, self.like, pictures, result)
        return result


def checked_inputs(
    images: Any,
    reading: tuple[Any, Any, Any, Any],
    sampling: tuple[Any, Any, Any],
    value_arguments: tuple[Any, ...],
    *,
    pads: bool = False,
    clips: bool = False,
) -> Inputs:
    """`sampling` is `like`, `method` and `antialias`. The values' are as in `checked_values`."""
    mode, background, input_channels_first, channel_order = reading
    mode, order, pictures = checked_mode(mode), _checked_order(channel_order), None
    if holds_paths(images):
        images = opened(images)
    if holds_images(images):
        # Three means ask for RGB, unless they are for a repeated grey or for alpha.
        statistics = value_arguments[1:3] if order is None or max(order) in (1, 2) else ()
        pictures = images = in_one_mode(images, mode, background, statistics, sampling)
        sampling = sampling[0], *image_sampling(images, *sampling)
    planar = is_set("input_channels_first", input_channels_first)
    images, sizes, pixel = checked_images(images, planar, clips)
    if mode and pixel.shape != (CHANNELS[mode],):
        raise ValueError(
            f"mode={mode!r} converts only Pillow images, got arrays with {pixel.shape[0]} "
            "channels; pass PIL.Image.fromarray(image) for each, or leave mode out"
        )
    order, rule, values, fault = _checked_options(pixel, order, sampling, pads, value_arguments)
    if sizes is not None:  # a traced call has no values to judge
        if input_channels_first is None and not pictures:
            check_channels_last(sizes, pixel)
        if fault:
            raise ValueError(fault)
    arrays, like = images if isinstance(images, list) else [images], sampling[0]
    return Inputs(
        arrays, sizes, pictures, like, dtype_name_of("images", pixel), order, rule, values
    )


def _checked_order(order: Any) -> tuple[int, ...] | None:
    if order is None:
        return None
    if not is_sequence(order):
        raise TypeError(
            f"channel_order must be a sequence of channels, such as (2, 1, 0), got {order!r}"
        )
    if not len(order):
        raise ValueError(f"channel_order must name at least one channel, got {order!r}")
    numbers = enumerate(items("channel_order", order))
    return tuple([integer(f"channel_order[{c}]", item, 0) for c, item in numbers])


@cached_validation
def _checked_options(
    pixel: Pixel,
    order: tuple[int, ...] | None,
    sampling: tuple[Any, Any, Any],
    pads: bool,
    value_arguments: tuple[Any, ...],
) -> tuple[tuple[int, ...] | None, Rule, Values, str]:
    """The arguments that hold for the whole batch, and what is wrong with the values' numbers."""
    (channels,), dtype_name = pixel.shape, dtype_name_of("images", pixel)
    if order is not None:
        for c, channel in enumerate(order):
            if channel >= channels:
                raise ValueError(
                    f"channel_order[{c}] must be under the images' number of channels, "
                    f"{channels}, got {channel}"
                )
        channels, order = len(order), None if order == tuple(range(channels)) else order
    rule = resize_rule("images", *sampling, False, (1, 1, channels), (0, 1), dtype_name)
    like = sampling[0] and sampling[0].lower()
    values, fault = checked_values(dtype_name, channels, rule.picks, like, pads, value_arguments)
    return order, rule, values, fault
