"""A real photograph: Grace Hopper, by the U.S. Navy, in the public domain."""

import numpy as np
from matplotlib.cbook import get_sample_data
from PIL import Image


def photograph():
    """A new (600, 512, 3) uint8 array, read from Matplotlib's wheel."""
    return np.array(Image.open(get_sample_data("grace_hopper.jpg", asfileobj=False)))
