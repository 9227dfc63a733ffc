"""Pooling and unpooling as plain loops over elements, and random arguments for them."""

import itertools
from typing import NamedTuple

import numpy as np

CONVENTIONS = ("window", "spatial", "sample", "flat")


class Setup(NamedTuple):
    """One value for each spatial axis, in ascending order."""

    shape: tuple
    axes: tuple
    window: tuple
    stride: tuple
    dilation: tuple
    padding: tuple
    index: str

    @property
    def options(self):
        return {name: value for name, value in self._asdict().items() if name != "shape"}

    @property
    def size(self):
        return tuple(self.shape[axis] for axis in self.axes)

    @property
    def grid(self):
        grid = list(self.shape)
        for axis, taps, stride, dilation, padding in zip(*self[1:6], strict=True):
            grid[axis] = len(range(0, grid[axis] + sum(padding) - (taps - 1) * dilation, stride))
        return tuple(grid)

    def members(self, pooled):
        """The position and the index of each element of one window, in row-major order."""
        for number, taps in enumerate(itertools.product(*map(range, self.window))):
            position = list(pooled)
            for axis, tap, stride, dilation, padding in zip(
                self.axes, taps, *self[3:6], strict=True
            ):
                position[axis] = pooled[axis] * stride + tap * dilation - padding[0]
            if all(0 <= at < size for at, size in zip(position, self.shape, strict=True)):
                yield tuple(position), self._index(position, number)

    def _index(self, position, number):
        if self.index == "window":
            return number
        rank = len(self.shape)
        counted = {"spatial": self.axes, "sample": range(1, rank), "flat": range(rank)}
        index = 0
        for axis in counted[self.index]:
            index = index * self.shape[axis] + position[axis]
        return index

    def has_window_of_padding(self):
        return any(next(self.members(pooled), None) is None for pooled in np.ndindex(self.grid))


def interleaved_setup(index):
    """Another axis lies before, between and after all three spatial ones."""
    padding = ((1, 0), (0, 0), (1, 1))
    return Setup(
        (2, 2, 3, 2, 4, 2, 5, 3), (2, 4, 6), (2, 2, 3), (1, 2, 2), (1, 1, 1), padding, index
    )


def random_setup(rng, count=None, channels=None):
    """Axes before, between and after the spatial ones come and go, unless `channels` is given."""
    count = count or int(rng.integers(1, 4))

    def draw(low, high):
        return tuple(rng.integers(low, high, count, endpoint=True).tolist())

    shape, axes = rng.integers(1, 3, rng.integers(0, 3)).tolist(), []
    for size in draw(1, (30, 11, 5)[count - 1]):
        if axes and channels is None and rng.random() < 0.2:
            shape.append(2)
        axes.append(len(shape))
        shape.append(size)
    shape += [channels] if channels else rng.integers(1, 4, rng.integers(0, 3)).tolist()
    window = draw(1, 12 if count < 3 and rng.random() < 0.3 else 3)
    dilation = draw(1, 3 if rng.random() < 0.3 else 1)
    padding = tuple(
        tuple(rng.integers(0, taps + (rng.random() < 0.1), 2).tolist()) for taps in window
    )
    index = rng.choice([name for name in CONVENTIONS if name != "sample" or axes[0]])
    return Setup(tuple(shape), tuple(axes), window, draw(1, 3), dilation, padding, str(index))


def pool(x, setup):
    """The position of each maximum decides, so the values keep their bits."""
    with np.errstate(invalid="ignore"):
        numbers = x.astype(object if x.dtype.kind in "biu" else "f8")
    values = np.empty(setup.grid, x.dtype)
    indices = np.empty(setup.grid, "i4" if setup.index == "window" else "i8")
    for pooled in np.ndindex(setup.grid):
        members = list(setup.members(pooled))
        nans = [member for member in members if numbers[member[0]] != numbers[member[0]]]
        position, indices[pooled] = nans[0] if nans else max(members, key=lambda m: numbers[m[0]])
        values[(*pooled, None)] = x[(*position, None)]
    return values, indices


def unpool(values, indices, setup, reduce="last"):
    """The result, and the positions of the indices that name nothing."""
    out, bad = np.zeros(setup.shape, values.dtype), []
    for pooled in np.ndindex(values.shape):
        named = [at for at, index in setup.members(pooled) if index == int(indices[pooled])]
        if not named:
            bad.append(pooled)
        elif reduce == "sum":
            out[named[0]] += values[pooled]
        else:
            out[(*named[0], None)] = values[(*pooled, None)]
    return out, bad
