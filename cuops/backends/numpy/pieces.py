"""Cut an array into pieces that are each one run of its row-major elements."""

import itertools

from cuops.plans.base import Shape, ceil_div

Piece = tuple[slice, ...]


def pieces(shape: Shape, most_elements: int) -> list[Piece]:
    """Slices for every axis, with bounds, of pieces of about one size that cover the array."""
    steps, room = [], max(most_elements, 1)
    for size in reversed(shape):
        steps.append(ceil_div(size, ceil_div(size, room)))
        room = max(room // size, 1)
    cuts = [
        [slice(start, min(start + step, size)) for start in range(0, size, step)]
        for size, step in zip(shape, reversed(steps), strict=True)
    ]
    return list(itertools.product(*cuts))
