"""From the images to a processor's keys and values: on a canvas, as tiles, or as patches."""

import itertools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from cuops.compat.transformers import sizes
from cuops.compat.transformers.images import Counts
from cuops.compat.transformers.settings import Settings
from cuops.compat.transformers.views import BLACK, ZERO, Size, View, drawn, mask, sources
from cuops.core.arrays import Array
from cuops.preprocessing.api import preprocess_patches

Outputs = dict[str, Any]
Layout = Callable[[Settings, list[View], Counts], Outputs]

_LEAST_STRETCHED = 384  # ConvNeXt crops under this size
_MOST_DOCLING_TILES = 16  # along a side
_BICUBIC = 3


def _resized(s: Settings, view: View) -> View:
    if not s.do_resize:
        return view
    try:
        size = s.rule(s, *view.size)
    except ValueError as error:
        raise ValueError(f"{view.name} {error}, got (height, width) = {view.size}") from None
    return view.resize(size, s.resample)


def _cropped(s: Settings, view: View) -> View:
    return view.cropped(s, _pair(s.crop_size)) if s.do_center_crop else view


def _fitted(s: Settings, views: Sequence[View]) -> list[View]:
    return [_cropped(s, _resized(s, view)) for view in views]


def _padded(s: Settings, views: list[View]) -> list[View]:
    """With zeros below and to the right, up to `pad_size` or the largest."""
    if not s.do_pad:
        return views
    height, width = _pair(s.pad_size) if s.pad_size else _sizes(views).max(axis=0).tolist()
    return [view.padded((height, width), ZERO) for view in views]


def _pair(size: Any) -> Size:
    return size.height or size.shortest_edge, size.width or size.shortest_edge


def _sizes(views: Sequence[View]) -> Any:
    return np.array([view.size for view in views])


def _mean_colour(s: Settings) -> list[int]:
    return [int(level * 255) for level in s.image_mean]


def _split(items: Any, counts: Sequence[int]) -> list[Any]:
    ends = itertools.accumulate(counts)
    return [items[end - count : end] for end, count in zip(ends, counts, strict=True)]


def _joined(groups: Sequence[Sequence[Any]]) -> list[Any]:
    return list(itertools.chain.from_iterable(groups))


def _by_sample(tiles: list[list[View]], counts: Counts) -> list[list[View]]:
    """From each image's tiles to each sample's. A flat list is one sample."""
    return list(map(_joined, _split(tiles, counts or [len(tiles)])))


def _filled(groups: list[list[View]], length: int = 0) -> list[list[View]]:
    """With tiles of zeros, up to `length` or the longest."""
    length, zeros = length or max(map(len, groups)), _joined(groups)[0].zeros()
    return [group + [zeros] * (length - len(group)) for group in groups]


def _grouped(s: Settings, groups: list[list[View]]) -> Array | list[Any]:
    """With one more axis, or as a list if the groups differ in shape."""
    batch, counts = drawn(s, _joined(groups)), list(map(len, groups))
    if isinstance(batch, list) or len(set(counts)) > 1:
        return _split(batch, counts)
    return batch.reshape(len(groups), -1, *batch.shape[1:])


# One output for each image.


def plain(s: Settings, images: list[View], counts: Counts) -> Outputs:
    return {"pixel_values": drawn(s, _padded(s, _fitted(s, images)))}


def masked(s: Settings, images: list[View], counts: Counts) -> Outputs:
    views = _fitted(s, images)
    canvases = _padded(s, views)
    masks = {"pixel_mask": mask(_sizes(views), canvases[0])} if s.do_pad else {}
    return {"pixel_values": drawn(s, canvases), **masks}


def oneformer(s: Settings, images: list[View], counts: Counts) -> Outputs:
    return {**masked(s, images, counts), "task_inputs": ["the task is panoptic"]}


def sam(s: Settings, images: list[View], counts: Counts) -> Outputs:
    resized = _sizes([_resized(s, image) for image in images])
    tables = {"original_sizes": _sizes(images), "reshaped_input_sizes": resized}
    return plain(s, images, counts) | tables


def pixtral(s: Settings, images: list[View], counts: Counts) -> Outputs:
    return {**plain(s, images, counts), "image_sizes": _sizes(_fitted(s, images))}


def frames(s: Settings, images: list[View], counts: Counts) -> Outputs:
    views = _padded(s, _fitted(s, images))
    return {"pixel_values": _grouped(s, _split(views, counts or [len(views)]))}


def convnext(s: Settings, images: list[View], counts: Counts) -> Outputs:
    square = _pair(s.size)
    if s.do_resize and square[0] < _LEAST_STRETCHED:
        images = [_resized(s, image).cropped(s, square) for image in images]
    elif s.do_resize:
        images = [image.resize(square, s.resample) for image in images]
    return {"pixel_values": drawn(s, [_cropped(s, image) for image in images])}


def perceiver(s: Settings, images: list[View], counts: Counts) -> Outputs:
    if s.do_center_crop:
        down, across = s.size.height / s.crop_size.height, s.size.width / s.crop_size.width
        images = [
            x.cropped(s, (int(down * min(x.size)), int(across * min(x.size)))) for x in images
        ]
    return {"pixel_values": drawn(s, [_resized(s, image) for image in images])}


def llava(s: Settings, images: list[View], counts: Counts) -> Outputs:
    views = [image.squared(_mean_colour(s)) for image in images] if s.do_pad else images
    return {"pixel_values": drawn(s, _fitted(s, views))}


def _letterboxed(s: Settings, images: list[View]) -> list[View]:
    views = [_resized(s, image) for image in images]
    return [view.squared(s.background_color) for view in views] if s.do_pad else views


def letterbox(s: Settings, images: list[View], counts: Counts) -> Outputs:
    return {"pixel_values": drawn(s, _letterboxed(s, images))}


def two_letterboxes(s: Settings, images: list[View], counts: Counts) -> Outputs:
    names = ("size", "resample", "image_mean", "image_std", "background_color")
    fine = s.but(**{name: getattr(s, f"high_res_{name}") for name in names})
    views = _letterboxed(fine, images)
    return {**letterbox(s, views, counts), "high_res_pixel_values": drawn(fine, views)}


def dpt(s: Settings, images: list[View], counts: Counts) -> Outputs:
    views = [_resized(s, image) for image in images]
    if s.do_pad and s.size_divisor:
        views = [x.padded(sizes.up_to(x.size, s.size_divisor), ZERO, centred=True) for x in views]
    return {"pixel_values": drawn(s, views)}


def donut(s: Settings, images: list[View], counts: Counts) -> Outputs:
    def page(view: View) -> View:
        if s.do_resize:
            view = view.resize(sizes.short_edge(*view.size, min(_pair(s.size))), s.resample)
        if s.do_thumbnail:
            view = view.resize(sizes.thumbnail(s, *view.size), s.resample or _BICUBIC)
        return _cropped(s, view.padded(_pair(s.size), BLACK, centred=True) if s.do_pad else view)

    return {"pixel_values": drawn(s, list(map(page, images)))}


def eomt(s: Settings, images: list[View], counts: Counts) -> Outputs:
    views = [_resized(s, image) for image in images]
    if s.do_pad:
        height, width = s.size.shortest_edge, s.size.longest_edge or s.size.shortest_edge
        views = [x.padded((max(x.size[0], height), max(x.size[1], width)), BLACK) for x in views]
    return {"pixel_values": drawn(s, views), "patch_offsets": []}


def aria(s: Settings, images: list[View], counts: Counts) -> Outputs:
    views = [_resized(s, image) for image in images]
    canvases = [view.padded((s.max_image_size, s.max_image_size), BLACK) for view in views]
    masks = mask(_sizes(views), canvases[0], bool)
    return {"pixel_values": drawn(s, canvases), "pixel_mask": masks, "num_crops": np.array(1)}


def fuyu(s: Settings, images: list[View], counts: Counts) -> Outputs:
    counts, views = counts or [1] * len(images), [_resized(s, image) for image in images]
    before, after = (_sizes([x[0] for x in _split(y, counts) if x]) for y in (images, views))
    if s.do_pad:
        views = [view.padded(_pair(s.size), (int(s.padding_value),) * 3) for view in views]
    return {
        "images": _grouped(s, _split(views, counts)),
        "image_unpadded_heights": after[:, :1],
        "image_unpadded_widths": after[:, 1:],
        "image_scale_factors": after[:, :1] / before[:, :1],
        "image_sizes": before,
    }


# Several tiles for each image.


def _stretched_tiles(s: Settings, image: View, grid: Size, tile: Size) -> list[View]:
    return image.resize((grid[0] * tile[0], grid[1] * tile[1]), s.resample).tiles(tile)


def _tiles_and_whole(s: Settings, image: View, grid: Size) -> list[View]:
    whole = image.resize(_pair(s.size), s.resample)
    return [whole] if grid == (1, 1) else [*_stretched_tiles(s, image, grid, whole.size), whole]


def got_ocr2(s: Settings, images: list[View], counts: Counts) -> Outputs:
    if s.crop_to_patches and s.max_patches > 1:
        grids = [sizes.nearest_grid(s, *image.size, _pair(s.size)) for image in images]
        tiles = [_tiles_and_whole(s, *pair) for pair in zip(images, grids, strict=True)]
    else:
        tiles = [[_resized(s, image)] for image in images]
    lengths = np.array(list(map(len, tiles)))
    return {"pixel_values": drawn(s, _joined(tiles)), "num_patches": lengths}


def ovis2(s: Settings, images: list[View], counts: Counts) -> Outputs:
    return {**plain(s, images, counts), "grids": np.ones((len(images), 2), np.int64)}


def docling(s: Settings, images: list[View], counts: Counts) -> Outputs:
    grids = [(1, 1)] * len(images)
    if s.crop_to_patches and s.max_patches > 1:
        grids = [sizes.nearest_grid(s, *x.size, _pair(s.size), _MOST_DOCLING_TILES) for x in images]
    tiles = [_tiles_and_whole(s, *pair) for pair in zip(images, grids, strict=True)]
    samples = _by_sample(tiles, counts)
    return {
        "pixel_values": _grouped(s, _filled(samples)),
        "pixel_attention_mask": _leading(list(map(len, samples)), max(map(len, samples)), bool),
        **_rows_and_columns(grids, counts),
    }


def _leading(lengths: Any, total: int, dtype: Any) -> Any:
    """For each of `lengths`, that many ones and then zeros."""
    return (np.arange(total) < np.asarray(lengths)[..., None]).astype(dtype)


def _rows_and_columns(grids: list[Size], counts: Counts) -> Outputs:
    rows, columns = (_split(list(x), counts or [len(grids)]) for x in zip(*grids, strict=True))
    return {"rows": rows, "cols": columns}


def deepseek_ocr2(s: Settings, images: list[View], counts: Counts) -> Outputs:
    tile, edge = (s.tile_size, s.tile_size), s.size.height if s.crop_to_patches else s.tile_size
    wholes = [image.resize(sizes.long_edge(*image.size, edge), s.resample) for image in images]
    tiles = [
        _stretched_tiles(s, image, sizes.nearest_grid(s, *image.size, tile), tile)
        if s.crop_to_patches and max(image.size) > s.tile_size
        else []
        for image in images
    ]
    return {
        "pixel_values": drawn(s, [whole.squared(s.background_color) for whole in wholes]),
        "num_local_patches": np.array(list(map(len, tiles))),
        **({"pixel_values_local": drawn(s, _joined(tiles))} if any(tiles) else {}),
    }


def gemma3(s: Settings, images: list[View], counts: Counts) -> Outputs:
    def crops(image: View) -> list[View]:
        size = sizes.pan_and_scan(s, *image.size) if s.do_pan_and_scan else None
        return image.tiles(size) if size else []

    views = [_resized(s, view) for image in images for view in (image, *crops(image))]
    return {"pixel_values": drawn(s, views), "num_crops": np.array([len(crops(x)) for x in images])}


def llava_next(s: Settings, images: list[View], counts: Counts, alone: Any = None) -> Outputs:
    """Only the images that are `alone` in their sample are tiled, by default all."""
    side = _pair(s.crop_size or s.size)[0]

    def tiles(image: View, is_alone: bool) -> list[View]:
        if not is_alone:
            return [image.squared(_mean_colour(s))]
        canvas, size = sizes.pinpoint(s, *image.size)
        placed = image.resize(size, s.resample).padded(canvas, BLACK, centred=True)
        return [image.resize(_pair(s.size), s.resample), *placed.tiles((side, side))]

    groups = [_fitted(s, x) for x in map(tiles, images, alone or itertools.repeat(True))]
    pixels = _grouped(s, _filled(groups) if s.do_pad else groups)
    return {"pixel_values": pixels, "image_sizes": _sizes(images)}


def onevision(s: Settings, images: list[View], counts: Counts) -> Outputs:
    counts = list(filter(None, counts or [1] * len(images)))
    alone = [count == 1 for count in counts for _ in range(count)]
    return {**llava_next(s, images, counts, alone), "batch_num_images": np.array(counts)}


def _idefics(s: Settings, tiles: list[list[View]], counts: Counts) -> Outputs:
    samples = _by_sample(tiles, counts)
    if not s.do_pad:
        return {"pixel_values": _grouped(s, samples)}
    canvases = _filled(_split(_padded(s, _joined(samples)), list(map(len, samples))))
    shown = [(0, 0) if view.is_blank else view.size for view in _joined(_filled(samples))]
    masks = mask(shown, canvases[0][0]).reshape(len(samples), -1, *canvases[0][0].size)
    return {"pixel_values": _grouped(s, canvases), "pixel_attention_mask": masks}


def idefics2(s: Settings, images: list[View], counts: Counts) -> Outputs:
    def quarters(image: View) -> list[View]:
        rows, columns = ([(0, n // 2), (n // 2, n - n // 2)] for n in image.size)
        if min(image.size) < 2:
            raise ValueError(f"{image.name} is too narrow to be split: it has {image.size} pixels")
        return [image.window((top, left), (h, w)) for top, h in rows for left, w in columns]

    parts = [[*quarters(image), image] if s.do_image_splitting else [image] for image in images]
    return _idefics(s, [[_resized(s, view) for view in views] for views in parts], counts)


def idefics3(s: Settings, images: list[View], counts: Counts) -> Outputs:
    side, tiles, grids = s.max_image_size["longest_edge"], [], []
    for image in images:
        view = _resized(s, image)
        if s.do_image_splitting:
            size = sizes.by_aspect(*view.size, max(sizes.up_to(view.size, side)))
            view = view.resize(sizes.up_to(size, side), s.resample)
        if is_split := s.do_image_splitting and max(view.size) > side:
            view = view.settled()  # the tiles and the whole share it
        whole = view.resize((side, side), s.resample)
        tiles.append([*view.tiles(whole.size), whole] if is_split else [whole])
        grids.append((view.size[0] // side, view.size[1] // side) if is_split else (0, 0))
    tables = _rows_and_columns(grids, counts) if s.return_row_col_info else {}
    return _idefics(s, tiles, counts) | tables


def mllama(s: Settings, images: list[View], counts: Counts) -> Outputs:
    counts, most, side = counts or [len(images)], s.max_image_tiles, s.size.height
    tiles, numbers = [], []
    for image in images:
        grid, size = sizes.mllama(s, *image.size)
        canvas = image.resize(size, s.resample).padded((grid[0] * side, grid[1] * side), BLACK)
        tiles.append(canvas.tiles((side, side)))
        numbers.append(sizes.grids(1, most).index(grid) + 1)
    is_image = _leading(counts, max(counts), bool)
    ids, lengths = np.zeros(is_image.shape, np.int64), np.ones(is_image.shape, np.int64)
    ids[is_image], lengths[is_image] = numbers, list(map(len, tiles))
    pixels: Array = _grouped(s, _filled(_by_sample(_filled(tiles, most), counts)))
    return {
        "pixel_values": pixels.reshape(*ids.shape, most, *pixels.shape[2:]),
        "aspect_ratio_ids": ids,
        "aspect_ratio_mask": _leading(lengths, most, np.int64),
        "num_tiles": _split(list(map(len, tiles)), counts),
    }


# Rows of patches.


def _patches(s: Settings, images: list[View], **layout: Any) -> tuple[Array, Any]:
    views = [_resized(s, image) for image in images]
    options = {"input_channels_first": False, **s.sampling(s.resample), **s.values()[0], **layout}
    return preprocess_patches(sources(s, views), _sizes(views), s.patch_size, **options)


def packed(s: Settings, images: list[View], counts: Counts) -> Outputs:
    merge, order = 1 if s.row_by_row else s.merge_size, s.order or "CTHW"
    rows, grid = _patches(s, images, merge=merge, frames=s.temporal_patch_size, order=order)
    if s.square_patches:
        rows = rows.reshape(len(rows), -1, s.patch_size, s.patch_size)
    return {"pixel_values": rows, "image_grid_thw": grid}


def video_llama3(s: Settings, images: list[View], counts: Counts) -> Outputs:
    return {**packed(s, images, counts), "image_merge_sizes": np.full(len(images), s.merge_size)}


def siglip2(s: Settings, images: list[View], counts: Counts) -> Outputs:
    rows, grid = _patches(s, images, order="HWC", pad_to=s.max_num_patches)
    masks = _leading(grid.prod(axis=1), s.max_num_patches, np.int32)
    return {"pixel_values": rows, "pixel_attention_mask": masks, "spatial_shapes": grid[:, 1:]}


def gemma4(s: Settings, images: list[View], counts: Counts) -> Outputs:
    pooled = s.pooling_kernel_size**2
    rows, grid = _patches(s, images, order="HWC", pad_to=s.max_soft_tokens * pooled)
    lengths = grid.prod(axis=1)
    positions = np.stack(np.divmod(np.arange(rows.shape[1]), grid[:, 2:])[::-1], axis=-1)
    positions[~_leading(lengths, rows.shape[1], bool)] = -1
    tables = {"image_position_ids": positions, "num_soft_tokens_per_image": lengths // pooled}
    return {"pixel_values": rows, **tables}
