"""A real photograph: Grace Hopper, by the U.S. Navy, in the public domain."""

import io

import numpy as np
from matplotlib.cbook import get_sample_data
from PIL import Image


def photograph():
    """A new (600, 512, 3) uint8 array, read from Matplotlib's wheel."""
    return np.array(Image.open(get_sample_data("grace_hopper.jpg", asfileobj=False)))


def through_jpeg(image):
    """As Pillow saves it at quality 95, with colour at half the resolution."""
    file = io.BytesIO()
    Image.fromarray(np.asarray(image)).save(file, "JPEG", quality=95)
    return np.asarray(Image.open(file))
