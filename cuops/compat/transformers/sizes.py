"""The rules for the size to which an image is resized, and for grids of tiles.

Each keeps the order of its original's float operations, since a last bit can move a side.
"""

import math
from collections.abc import Callable

from cuops.compat.transformers.settings import Settings
from cuops.compat.transformers.views import Size

#: From the settings and an image's height and width. A ValueError says what the image must be.
SizeRule = Callable[[Settings, int, int], Size]

_MOST_ASPECT = 200
_LONGEST_IDEFICS = 4096


def _oriented(h: float, w: float, short: int, long: int) -> Size:
    return (short, long) if h <= w else (long, short)


def up_to(size: Size, step: int) -> Size:
    return -(-size[0] // step) * step, -(-size[1] // step) * step


def _down_to(size: Size, step: int) -> Size:
    return size[0] // step * step, size[1] // step * step


def short_edge(h: int, w: int, edge: int) -> Size:
    return _oriented(h, w, edge, int(edge * max(h, w) / min(h, w)))


def long_edge(h: int, w: int, edge: int, rounding: Callable[[float], int] = round) -> Size:
    scale = edge / max(h, w)
    return rounding(h * scale), rounding(w * scale)


def _inside(h: int, w: int, height: int, width: int) -> Size:
    scale = min(height / h, width / w)
    return int(h * scale), int(w * scale)


def _bounded(s: Settings, h: int, w: int, may_stay: bool = True) -> Size:
    """The short side as asked, unless the long one then passes its limit."""
    (short, long), edge, limit = sorted((h, w)), s.size.shortest_edge, s.size.longest_edge
    if long / short * edge > limit:
        edge = limit * short / long
    if may_stay and short == round(edge):
        return h, w
    return _oriented(h, w, round(edge), int(edge * long / short))


def plain(s: Settings, h: int, w: int) -> Size:
    """What the keys of `size` say."""
    size = s.size
    if size.shortest_edge:
        return _bounded(s, h, w) if size.longest_edge else short_edge(h, w, size.shortest_edge)
    if size.max_height:
        return _inside(h, w, size.max_height, size.max_width)
    return size.height, size.width


def plain_up(s: Settings, h: int, w: int) -> Size:
    return up_to(plain(s, h, w), s.size_divisor or 1)


def short_up(s: Settings, h: int, w: int) -> Size:
    return up_to(short_edge(h, w, s.size.shortest_edge), s.size_divisor)


def own_down(s: Settings, h: int, w: int) -> Size:
    return _down_to((h, w), s.size_divisor)


def yolos(s: Settings, h: int, w: int) -> Size:
    return _down_to(_bounded(s, h, w, h <= w), 16) if s.size.shortest_edge else plain(s, h, w)


def levit(s: Settings, h: int, w: int) -> Size:
    edge = s.size.shortest_edge
    return short_edge(h, w, int(256 / 224 * edge)) if edge else plain(s, h, w)


def before_crop(s: Settings, h: int, w: int) -> Size:
    """So large that `size` is `crop_pct` of it."""
    size = s.size
    if s.crop_pct is None:
        return plain(s, h, w)
    if size.height != size.width:
        return int(size.height / s.crop_pct), int(size.width / s.crop_pct)
    return short_edge(h, w, int((size.shortest_edge or size.height) / s.crop_pct))


def vilt(s: Settings, h: int, w: int) -> Size:
    short = s.size.shortest_edge
    long, limit = short / min(h, w) * max(h, w), int(1333 / 800 * short)
    scale = min(limit / long, 1)
    sides = int(scale * short + 0.5), int(scale * long + 0.5)
    return _down_to(_oriented(h, w, *sides), s.size_divisor)


def least_change(s: Settings, h: int, w: int) -> Size:
    down, across, step = s.size.height / h, s.size.width / w, s.ensure_multiple_of
    if s.keep_aspect_ratio:
        down = across = min(down, across, key=lambda scale: abs(1 - scale))
    return round(down * h / step) * step, round(across * w / step) * step


def sam(s: Settings, h: int, w: int) -> Size:
    return long_edge(h, w, s.size.longest_edge, lambda length: int(length + 0.5))


def janus(s: Settings, h: int, w: int) -> Size:
    return long_edge(h, w, s.size.height, lambda length: max(round(length), s.min_size))


def aria(s: Settings, h: int, w: int) -> Size:
    short = min(long_edge(h, w, s.max_image_size, int))
    return _oriented(h, w, max(short, s.min_image_size), s.max_image_size)


def tvp(s: Settings, h: int, w: int) -> Size:
    edge = s.size.longest_edge
    return _oriented(h, w, int(edge * (min(h, w) / max(h, w))), edge) if edge else plain(s, h, w)


def shrunk(s: Settings, h: int, w: int) -> Size:
    height, width = s.size.height, s.size.width
    return (h, w) if h <= height and w <= width else _inside(h, w, height, width)


def thumbnail(s: Settings, h: int, w: int) -> Size:
    height, width = min(h, s.size.height), min(w, s.size.width)
    if h == w or (height, width) == (h, w):
        return height, width
    return (height, int(w * height / h)) if h > w else (int(h * width / w), width)


def pixtral(s: Settings, h: int, w: int) -> Size:
    edge, patch = s.size.longest_edge, s.patch_size
    rows, columns = (patch, patch) if isinstance(patch, int) else (patch["height"], patch["width"])
    excess = max(h / (edge or s.size.height), w / (edge or s.size.width), 1)
    return -(-int(h / excess) // rows) * rows, -(-int(w / excess) // columns) * columns


def by_aspect(h: int, w: int, edge: int) -> Size:
    """The long side at `edge`."""
    return (int(edge / (w / h)), edge) if h <= w else (edge, int(edge * (w / h)))


def _within(h: int, w: int, least: int, most: int) -> Size:
    h, w = by_aspect(h, w, most) if max(h, w) > most else (h, w)
    return max(h, least), max(w, least)


def idefics2(s: Settings, h: int, w: int) -> Size:
    size = s.size
    return (
        _within(h, w, size.shortest_edge, size.longest_edge)
        if size.longest_edge
        else plain(s, h, w)
    )


def idefics3(s: Settings, h: int, w: int) -> Size:
    if not (edge := s.size.longest_edge):
        return plain(s, h, w)
    short = by_aspect(h, w, edge)[h > w]
    return _within(*_oriented(h, w, max(short + short % 2, 1), edge), 1, _LONGEST_IDEFICS)


def _block(s: Settings) -> int:
    return int(s.patch_size * s.merge_size)


def by_area(
    s: Settings, h: int, w: int, frames: int = 1, most_aspect: float = _MOST_ASPECT
) -> Size:
    """Whole blocks of patches, with a number of pixels between the two "edges" of `size`."""
    if max(h, w) / min(h, w) > most_aspect:
        raise ValueError(f"must have an aspect ratio of at most {most_aspect}")
    step, least, most = _block(s), s.size.shortest_edge, s.size.longest_edge
    rows, columns = round(h / step), round(w / step)
    pixels = frames * rows * columns * step**2
    if pixels > most:
        excess = math.sqrt(frames * h * w / most)
        rows, columns = (max(int(side / excess / step), 1) for side in (h, w))
    elif pixels < least:
        lack = math.sqrt(least / (frames * h * w))
        rows, columns = (math.ceil(side * lack / step) for side in (h, w))
    return rows * step, columns * step


def glm(s: Settings, h: int, w: int) -> Size:
    scale = max(_block(s) / min(h, w), 1)
    return by_area(s, int(h * scale), int(w * scale), s.temporal_patch_size)


def paddle(s: Settings, h: int, w: int) -> Size:
    step = _block(s)
    if h < step:
        h, w = step, round(w * step / h)
    if w < step:
        h, w = round(h * step / w), step
    return by_area(s, h, w)


def ovis(s: Settings, h: int, w: int) -> Size:
    step, (short, long) = _block(s), sorted((h, w))
    if short < step:
        short, long = step, round(step / short * long)
    else:
        long = min(long, _MOST_ASPECT * short)
    return by_area(s, *_oriented(h, w, short, long), most_aspect=math.inf)


def siglip2(s: Settings, h: int, w: int) -> Size:
    """The largest scale that `max_num_patches` allows, to the precision of its bisection."""
    step, low, high = s.patch_size, 1e-5 / 10, 100.0

    def grid(scale: float) -> Size:
        return math.ceil(h * scale / step), math.ceil(w * scale / step)

    while high - low >= 1e-5:
        middle = (low + high) / 2
        fits = math.prod(grid(middle)) <= s.max_num_patches
        low, high = (middle, high) if fits else (low, middle)
    return grid(low)[0] * step, grid(low)[1] * step


def gemma4(s: Settings, h: int, w: int) -> Size:
    step, tokens = s.patch_size * s.pooling_kernel_size, s.max_soft_tokens
    scale = math.sqrt(tokens * step**2 / (h * w))
    short, long = (int(scale * side / step) for side in sorted((h, w)))
    if not short:
        short, long = 1, min(max(h, w) // min(h, w), tokens)
    return _oriented(h, w, short * step, long * step)


def grids(least: int, most: int) -> list[Size]:
    """The pairs whose product is within these bounds."""
    return [(a, b) for a in range(1, most + 1) for b in range(1, most // a + 1) if a * b >= least]


def nearest_grid(s: Settings, h: int, w: int, tile: Size, most_along: float = math.inf) -> Size:
    """The rows and columns nearest in aspect. Of equals, the last that the image half fills."""
    choices = [grid for grid in grids(s.min_patches, s.max_patches) if max(grid) <= most_along]
    errors = {grid: abs(w / h - grid[0] / grid[1]) for grid in sorted(choices, key=math.prod)}
    least = min(errors.values())
    first, *others = [grid for grid, error in errors.items() if error == least]
    filled = [grid for grid in others if 2 * h * w > math.prod(grid + tile)]
    columns, rows = [first, *filled][-1]
    return rows, columns


def pinpoint(s: Settings, h: int, w: int) -> tuple[Size, Size]:
    """The smallest canvas of those that keep the most pixels, and the image's size on it."""

    def merit(canvas: Size) -> Size:
        return min(math.prod(_inside(h, w, *canvas)), h * w), -math.prod(canvas)

    height, width = max(s.image_grid_pinpoints, key=merit)
    if width / w < height / h:
        return (height, width), (min(math.ceil(h * (width / w)), height), width)
    return (height, width), (height, min(math.ceil(w * (height / h)), width))


def mllama(s: Settings, h: int, w: int) -> tuple[Size, Size]:
    """The grid that enlarges the image least, or else shrinks it least, and its size on that."""
    side = s.size.height

    def cost(grid: Size) -> tuple[bool, float, int]:
        scale = min(grid[0] * side / h, grid[1] * side / w)
        return scale < 1, -scale if scale < 1 else scale, math.prod(grid)

    grid = min(grids(1, s.max_image_tiles), key=cost)
    height, width = min(max(h, side), grid[0] * side), min(max(w, side), grid[1] * side)
    if width / w < height / h:
        return grid, (min(int(h * (width / w)) or 1, height), width)
    return grid, (height, min(int(w * (height / h)) or 1, width))


def pan_and_scan(s: Settings, h: int, w: int) -> Size | None:
    """The size of the crops along an oblong image, if it has any."""
    (short, long), least = sorted((h, w)), s.pan_and_scan_min_crop_size
    count = min(max(min(int(long / short + 0.5), long // least), 2), s.pan_and_scan_max_num_crops)
    length = -(-long // count)
    if long / short < s.pan_and_scan_min_ratio_to_activate or min(short, length) < least:
        return None
    return _oriented(h, w, short, length)
