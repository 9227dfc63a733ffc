"""A real photograph: the astronaut Eileen Collins, by NASA, in the public domain."""

import skimage.data


def photograph():
    """A new (512, 512, 3) uint8 array, read from scikit-image's wheel."""
    return skimage.data.astronaut()
