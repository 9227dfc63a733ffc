"""The demo's pictures: reading one, and laying many out on a labelled sheet."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageFont, ImageOps

import cuops

Picture: TypeAlias = NDArray[Any]  # (height, width, 3), from 0 to 255

TILE = 320  # pixels along a panel's longer side
NO_DATA = 1e38  # rasters mark missing values with NaN, or with the ends of float32
COLUMNS = 4
MARGIN, HEADER, CAPTION = 20, 84, 66
PAPER, MAT, INK, FAINT_INK, ACCENT = "#16181d", "#23262e", "#f2f3f5", "#a3a9b5", "#8fd460"


class Panel(NamedTuple):
    op: str
    note: str
    picture: Picture
    milliseconds: float | None = None
    share: float = 1  # of the tile's side, so that a smaller result looks smaller


def read_rgb(path: Path) -> Picture:
    """The file as upright 8-bit RGB, with white behind anything transparent."""
    with Image.open(path) as file:
        image = ImageOps.exif_transpose(file)
    if image.mode in ("I", "F"):
        image = _stretched(np.asarray(image, np.float64))
    return np.asarray(cuops.preprocess([image], image.size[::-1], mode="RGB", method="nearest")[0])


def _stretched(grey: NDArray[Any]) -> Image.Image:
    """Values with no fixed range, from black for the least to white for the greatest."""
    valid = abs(grey) < NO_DATA
    least, greatest = (grey[valid].min(), grey[valid].max()) if valid.any() else (0, 0)
    shades = (grey - least) * (255 / (greatest - least)) if least < greatest else 128
    return _as_image(np.where(valid, shades, 0))


def mosaic(patches: NDArray[Any]) -> Picture:
    """A (rows, columns, height, width, 3) grid of patches as one picture, with gaps."""
    gap = max(1, max(patches.shape[2:4]) // 12)
    spaced = np.pad(patches, [(0, 0), (0, 0), (0, gap), (0, gap), (0, 0)], constant_values=255)
    rows, columns, height, width, _ = spaced.shape
    return spaced.swapaxes(1, 2).reshape(rows * height, columns * width, 3)[:-gap, :-gap]


def contact_sheet(title: str, subtitle: str, panels: Sequence[Panel]) -> Image.Image:
    tiles = [_fitted(panel) for panel in panels]
    height = max(tile.height for tile in tiles)
    rows = -(-len(panels) // COLUMNS)
    size = (MARGIN + COLUMNS * (TILE + MARGIN), HEADER + rows * (height + CAPTION))
    sheet = Image.new("RGB", size, PAPER)
    draw = ImageDraw.Draw(sheet)
    draw.text((MARGIN, 14), title, INK, ImageFont.load_default(28))
    draw.text((MARGIN, 52), subtitle, FAINT_INK, ImageFont.load_default(15))
    for index, (panel, tile) in enumerate(zip(panels, tiles, strict=True)):
        row, column = divmod(index, COLUMNS)
        left, top = MARGIN + column * (TILE + MARGIN), HEADER + row * (height + CAPTION)
        sheet.paste(MAT, (left, top, left + TILE, top + height))
        sheet.paste(tile, (left + (TILE - tile.width) // 2, top + (height - tile.height) // 2))
        _caption(draw, left, top + height + 7, panel)
    return sheet


def _caption(draw: ImageDraw.ImageDraw, left: int, top: int, panel: Panel) -> None:
    large, small = ImageFont.load_default(17), ImageFont.load_default(15)
    draw.text((left, top), panel.op, INK, large)
    draw.text((left, top + 23), panel.note, FAINT_INK, small)
    if panel.milliseconds is not None:
        draw.text((left + TILE, top), f"{panel.milliseconds:.2f} ms", ACCENT, large, anchor="ra")


def _fitted(panel: Panel) -> Image.Image:
    image = _as_image(panel.picture)
    zoom = TILE * panel.share / max(image.size)
    size = (max(1, round(image.width * zoom)), max(1, round(image.height * zoom)))
    # Enlarging repeats pixels, so that the sheet shows the op's own values.
    return image.resize(size, Image.Resampling.NEAREST if zoom >= 1 else Image.Resampling.LANCZOS)


def _as_image(values: NDArray[Any]) -> Image.Image:
    return Image.fromarray(np.clip(values, 0, 255).round().astype(np.uint8))
