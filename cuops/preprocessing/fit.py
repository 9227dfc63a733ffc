"""The size to which each box is resized, and where that starts in its output."""

from typing import Any, NamedTuple

import numpy as np

from cuops.core.arguments import integer, integers, one_of
from cuops.core.shapes import AXIS_LIMIT, Shape
from cuops.preprocessing.geometry import Boxes, Integers, on_host

_FITS = ("stretch", "crop", "pad")


class Fit(NamedTuple):
    """The arguments that hold for the whole batch."""

    size: Shape
    name: str
    shortest_edge: int | None


def checked_fit(size: Any, fit: Any, shortest_edge: Any, has_resized: bool) -> Fit:
    size, fit = integers("size", size, 2), one_of("fit", fit, _FITS)
    if has_resized and fit != "stretch":
        raise ValueError(f"fit must be left out with resized, which takes its place, got {fit!r}")
    if shortest_edge is not None:
        shortest_edge = integer("shortest_edge", shortest_edge)
        if fit != "crop":
            raise ValueError(
                f"shortest_edge must be None unless fit='crop', got {shortest_edge} "
                f"with fit={fit!r}"
            )
    return Fit(size, fit, shortest_edge)


def fitted(
    name: str, boxes: Boxes, fit: Fit, resized: Any, corner: Any
) -> tuple[Integers, Integers]:
    """`Geometry.resized` and `Geometry.corner`, from the arguments of those names."""
    target = np.array(fit.size, np.int64)[:, None]  # axes first: NumPy is slow over rows of two
    if resized is not None:
        lengths = checked_sizes("resized", resized, len(boxes)).T
    elif fit.name == "stretch":
        lengths = target.repeat(len(boxes), axis=1)
    else:
        sides = np.subtract(boxes.T[:1:-1], boxes.T[1::-1], order="C")
        with np.errstate(over="ignore"):
            pads, edge = fit.name == "pad", fit.shortest_edge
            lengths = _inside(sides, target) if pads else _covering(name, sides, target, edge)
    return lengths.T.copy(), _corners(corner, lengths, target).T.copy()


def checked_sizes(name: str, value: Any, count: int | None) -> Integers:
    sizes = _pairs(name, value, count, "(height, width)")
    if (bad := (sizes < 1) | (sizes >= AXIS_LIMIT)).any():
        m = bad.any(axis=1).argmax()
        raise ValueError(
            f"{name}[{m}] must have a height and width from 1 to under 2**31, "
            f"got {tuple(sizes[m].tolist())}"
        )
    return sizes.astype(np.int64)


def _pairs(name: str, value: Any, count: int | None, pair: str) -> Integers:
    """Of any integer dtype. With a `count`, one pair may stand for all."""
    table = on_host(name, value, "iu", "integers")
    if table.shape == (0,):
        table = table.reshape(0, 2)
    elif table.shape == (2,) and count is not None:
        table = table[None].repeat(count, axis=0)
    if table.shape[1:] != (2,) or count not in (None, len(table)):
        wanted = "for each image" if count is None else f"or one for each of the {count} outputs"
        raise ValueError(f"{name} must be one {pair} {wanted}, got shape {table.shape}")
    return table


def _corners(corner: Any, lengths: Integers, target: Integers) -> Integers:
    margins = target - lengths
    if corner is None:  # half of an odd margin is rounded toward zero
        return (margins + (margins < 0)) >> 1
    if isinstance(corner, str):
        one_of("corner", corner, ("rounded",))
        return np.rint(margins / 2).astype(np.int64)
    given = _pairs("corner", corner, lengths.shape[1], "(top, left)").T
    if (bad := (given >= target) | (given <= -lengths)).any():
        m = bad.any(axis=0).argmax()
        size, resized, at = (tuple(x.tolist()) for x in (target[:, 0], lengths[:, m], given[:, m]))
        raise ValueError(
            f"corner[{m}] must leave some of the image, resized to {resized}, inside size, "
            f"{size}, got (top, left) = {at}"
        )
    return given.astype(np.int64)


def _inside(sides: Boxes, target: Integers) -> Integers:
    # Each side's length if the other fills the output. Multiplying first keeps ties exact.
    lengths = np.minimum(np.rint(sides * target[::-1] / sides[::-1]), target)
    return np.asarray(np.maximum(lengths, 1), np.int64)


def _covering(name: str, sides: Boxes, target: Integers, shortest_edge: int | None) -> Integers:
    short = np.minimum(*sides)
    is_short = sides == short
    edge: Any = shortest_edge
    if shortest_edge is None:
        edge = np.maximum(*np.where(is_short, target, np.ceil(target * short / sides)))
    # Sides with fractions round, which must not leave a length just under its bound.
    least = np.maximum(edge, target) if shortest_edge is None else edge
    lengths = np.where(is_short, edge, np.maximum(np.floor(edge * sides / short), least))
    if (bad := (lengths < target) | (lengths >= AXIS_LIMIT)).any():
        m = bad.any(axis=0).argmax()
        raise ValueError(
            f"{name}[{m}] must be resized to at least size, {tuple(target[:, 0].tolist())}, and "
            f"under 2**31 for fit='crop', got ({lengths[0, m]:.0f}, {lengths[1, m]:.0f}) "
            f"with shortest_edge={shortest_edge}"
        )
    return np.asarray(lengths, np.int64)
