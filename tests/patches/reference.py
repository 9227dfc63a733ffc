"""Patches by their definition, and random calls to compare with it."""

import math
from typing import NamedTuple

import numpy as np
from hypothesis import strategies as st


class Call(NamedTuple):
    """An image's shape, and a value for each of its ascending spatial axes."""

    shape: tuple
    axes: tuple
    patch: tuple
    stride: tuple
    dilation: tuple
    padding: tuple  # of (before, after)

    @property
    def size(self):
        return tuple(self.shape[axis] for axis in self.axes)

    @property
    def options(self):
        return {name: getattr(self, name) for name in ("stride", "dilation", "padding", "axes")}


def call_of(shape, axes, patch, stride=1, dilation=1, padding=0):
    """A `Call` in which a number stands for every axis."""
    patch, stride, dilation, padding = (
        (value,) * len(axes) if isinstance(value, int) else value
        for value in (patch, stride, dilation, padding)
    )
    padding = tuple((p, p) if isinstance(p, int) else p for p in padding)
    return Call(shape, axes, patch, stride, dilation, padding)


def sources(call):
    """For each element of the patches, its flat position in the image, or -1 in the padding."""
    index = np.arange(math.prod(call.shape)).reshape(call.shape)
    for axis, taps, stride, dilation, (before, after) in zip(*call[1:], strict=True):
        size = call.shape[axis]
        starts = np.arange(-before, size + after - (taps - 1) * dilation, stride)
        reads = starts[:, None] + dilation * np.arange(taps)
        outside = np.full((*index.shape[:axis], 1, *index.shape[axis + 1 :]), -1)
        reads[(reads < 0) | (reads >= size)] = size
        index = np.moveaxis(np.concatenate([index, outside], axis).take(reads, axis), axis + 1, -1)
    count = len(call.axes)
    return np.moveaxis(index, range(-count, 0), [call.axes[-1] + 1 + i for i in range(count)])


def extracted(x, call, pad_value=0):
    return np.append(x.ravel(), np.array([pad_value], x.dtype))[sources(call)]


def folded(patches, call, sums, mean=False):
    """Add in the dtype `sums`, one tap after another."""
    count = len(call.axes)
    taps = [call.axes[-1] + 1 + i for i in range(count)]
    where, terms = (np.moveaxis(a, taps, range(count)).ravel() for a in (sources(call), patches))
    where, terms = where[where >= 0], terms[where >= 0]
    total = np.zeros(math.prod(call.shape), sums)
    np.add.at(total, where, terms.astype(sums))
    if mean:
        total /= np.bincount(where, minlength=total.size).clip(1).astype(sums)
    return total.reshape(call.shape)


@st.composite
def calls(draw):
    """One to three spatial axes anywhere among others, with any window."""
    count = draw(st.integers(1, 3))
    shape, axes = [], []
    for _ in range(count):
        shape += draw(st.sampled_from([[], [], [2], [3]]))
        axes.append(len(shape))
        shape.append(draw(st.integers(1, (70, 20, 8)[count - 1])))
    shape += draw(st.sampled_from([[], [1], [3], [4], [2, 4], [16]]))

    def each(values):
        return tuple(draw(values) for _ in axes)

    pad = st.sampled_from([0, 0, 1, 2, 5])
    return Call(
        tuple(shape),
        tuple(axes),
        each(st.integers(1, (9, 5, 3)[count - 1])),
        each(st.integers(1, 4)),
        each(st.sampled_from([1, 1, 1, 2, 3, 4])),
        each(st.tuples(pad, pad)),
    )
