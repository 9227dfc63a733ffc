"""Draw the README's picture from the real libraries' results."""

import argparse
from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np
import scipy.ndimage
import skimage
import tensorflow as tf
import torch
from matplotlib import colormaps
from PIL import Image, ImageDraw, ImageFont

import cuops
from examples.pictures import ACCENT, FAINT_INK, INK, PAPER, Picture

CREDIT = "Eileen Collins. NASA, public domain"
SIDE = 160
BRIGHTEST = 24  # levels of difference at the top of the colour scale
ROUNDING = 1e-3
WARNING = "#ffb066"
MARGIN, GAP, TOP, MAPS_LEFT = 20, 12, 46, 580
ROW = SIDE + 34


def results(photo: Picture) -> dict[str, Picture]:
    """Each library's bilinear resize, with its own defaults. Lower case gives its `like`."""
    size, zoom = (SIDE, SIDE), (SIDE / photo.shape[0], SIDE / photo.shape[1], 1)
    batch = torch.from_numpy(photo.transpose(2, 0, 1).copy())[None]
    planes = torch.nn.functional.interpolate(batch, size, mode="bilinear")[0]
    return {
        "OpenCV": cv2.resize(photo, size, interpolation=cv2.INTER_LINEAR),
        "torch": planes.permute(1, 2, 0).numpy(),
        "TensorFlow": tf.image.resize(photo, size, "bilinear").numpy(),
        "SciPy": scipy.ndimage.zoom(photo, zoom, order=1),
        "scikit-image": skimage.transform.resize(photo, size, order=1, preserve_range=True),
    }


def difference_map(first: Picture, second: Picture) -> tuple[Image.Image, float]:
    """Each pixel's largest difference, and the largest of all."""
    levels = abs(first.astype(np.float64) - second).max(axis=-1)
    colours = colormaps["magma"](levels / BRIGHTEST, bytes=True)
    return Image.fromarray(colours[..., :3]), float(levels.max())


def caption(most: float) -> str:
    if most >= ROUNDING:
        return f"up to {most:.3g} levels"
    return "float rounding" if most else "identical"


def hero(photo: Picture) -> Image.Image:
    theirs = results(photo)
    size = (MAPS_LEFT + len(theirs) * (SIDE + GAP) - GAP + MARGIN, TOP + 2 * ROW)
    sheet = Image.new("RGB", size, PAPER)
    draw = ImageDraw.Draw(sheet)

    def write(x: int, y: int, words: str, colour: str, size: int, anchor: str = "la") -> None:
        draw.text((x, y), words, colour, ImageFont.load_default(size), anchor, spacing=7)

    side, words_left = ROW + SIDE, MARGIN + 270 + MARGIN
    portrait = cuops.preprocess([photo], (side, 270), fit="crop", method="lanczos3")[0]
    sheet.paste(Image.fromarray(portrait), (MARGIN, TOP))
    write(MARGIN, 13, f"Bilinear, {len(photo)} to {SIDE} pixels", INK, 21)
    write(MARGIN, TOP + side + 8, CREDIT, FAINT_INK, 15)
    write(words_left, TOP + 22, "Same call,\ndifferent pixels", WARNING, 31)
    write(words_left, TOP + 106, "each library minus Pillow", FAINT_INK, 20)
    write(words_left, TOP + ROW + 22, "cuops.resize\nwith like=", ACCENT, 31)
    write(words_left, TOP + ROW + 106, "each library minus cuops", FAINT_INK, 20)

    pillow = np.asarray(Image.fromarray(photo).resize((SIDE, SIDE), Image.Resampling.BILINEAR))
    for column, (name, result) in enumerate(theirs.items()):
        left = MAPS_LEFT + column * (SIDE + GAP)
        write(left + SIDE // 2, 13, name, INK, 21, "ma")
        like = name.lower()
        ours = cuops.resize(photo, (SIDE, SIDE), method="linear", like=like, dtype=result.dtype)
        for top, other, colour in (TOP, pillow, WARNING), (TOP + ROW, ours, ACCENT):
            picture, most = difference_map(result, other)
            sheet.paste(picture, (left, top))
            write(left + SIDE // 2, top + SIDE + 6, caption(most), colour, 18, "ma")
            if most < ROUNDING:  # a black square alone looks like a missing picture
                write(left + SIDE // 2, top + SIDE // 2, f"{most:.1g}", colour, 36, "mm")
            print(f"{name} minus {'cuops' if other is ours else 'Pillow'}: {most:.3g}")
    return sheet


def main(argv: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser("python -m examples.hero", description=__doc__)
    parser.add_argument("--output", type=Path, default=Path("docs/hero.jpg"))
    hero(skimage.data.astronaut()).save(parser.parse_args(argv).output, quality=82, subsampling=0)


if __name__ == "__main__":
    main()
