"""Extract patches: ``out[o, t] = padded[o * stride - before + t * dilation]`` along each axis.

A tile takes the part of the padded image that it shows, so the padding is never built whole.
"""

import numpy as np

from cuops.backends.host import HostArray
from cuops.backends.numpy.take import taken
from cuops.backends.numpy.tiles import Tile, for_each_tile, shape_of, table_bytes, tiles_of, whole
from cuops.backends.numpy.windows import patches_view, starts_of
from cuops.backends.protocol import Layout, Program
from cuops.plans.elements import STORAGE
from cuops.plans.padding import inputs_at
from cuops.plans.patches import ExtractPatches
from cuops.plans.windows import Window


def extract_patches(plan: ExtractPatches, source: Layout, target: Layout) -> Program:
    dtype, cut = STORAGE[source.element], plan.axes[-1] + 1
    fill = np.frombuffer(plan.fill * (dtype.itemsize // len(plan.fill)), dtype).reshape(())
    if 0 in source.shape:
        return Program(lambda x, out: np.copyto(out, fill))
    element_bytes = dtype.itemsize + table_bytes(w.grid * w.taps for w in plan.windows)

    def patches(x: HostArray, tile: Tile) -> HostArray:
        places, inputs, windows = {}, {}, {}
        for axis, window, taps in zip(plan.axes, plan.windows, tile[cut:], strict=False):
            places[axis], windows[axis] = _shown(window, tile[axis], taps)
            inputs[axis] = inputs_at(places[axis], window.size, plan.pad_mode)
        padded = taken(x, tile[:cut] + tile[cut + len(plan.axes) :], inputs)
        outside = {axis: places[axis] != inputs[axis] for axis in plan.axes}
        if plan.pad_mode == "constant" and any(map(np.any, outside.values())):
            padded = padded.copy()
            for axis in plan.axes:
                padded.swapaxes(0, axis)[outside[axis]] = fill
        return patches_view(padded, windows)

    def run(x: HostArray, out: HostArray) -> None:
        work = tiles_of(whole(out.shape), element_bytes)
        for_each_tile(lambda tile: np.copyto(out[tile], patches(x, tile)), work, x.nbytes)

    return Program(run)


def _shown(window: Window, windows: slice, taps: slice) -> tuple[HostArray, Window]:
    """Positions that hold some taps of some windows, and the same windows over those positions."""
    grid, count = shape_of((windows, taps))
    starts = starts_of(window, windows) + taps.start * window.dilation
    size = (grid - 1) * window.stride + (count - 1) * window.dilation + 1
    if size <= grid * count:
        return starts[0] + np.arange(size), window._replace(
            size=size, taps=count, before=0, grid=grid
        )
    # The gaps may be huge, so they are left out.
    places = np.add.outer(starts, np.arange(count) * window.dilation).reshape(-1)
    return places, Window(len(places), count, count, 1, 0, grid)
