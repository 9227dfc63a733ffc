"""Pool windows too large for a band: one at a time, each in pieces."""

import math

import numpy as np

from cuops.backends.host import HostArray, packed
from cuops.backends.numpy.boxes import box_slices
from cuops.backends.numpy.pooling.bands import bits_of
from cuops.backends.numpy.pooling.keys import keys_of
from cuops.backends.numpy.window_parts import by_window
from cuops.backends.protocol import Program
from cuops.backends.threads import for_each
from cuops.plans.base import Shape, ceil_div
from cuops.plans.pooling import Axis, Pooling

PIECE_ELEMENTS = 1 << 17


def has_large_windows(axes: tuple[Axis, ...]) -> bool:
    windows = [axis.window for axis in axes]
    return math.prod(min(w.taps, ceil_div(w.size, w.dilation)) for w in windows) > PIECE_ELEMENTS


def pool_large(plan: Pooling, element: str, kind: str) -> Program:
    """`kind` is that of the integers whose bits the elements are read as."""

    def run(x: HostArray, maxima: HostArray, places: HostArray) -> None:
        x, maxima = bits_of(x, kind), bits_of(maxima, kind)

        def work(output: Shape) -> None:
            region, first_index, steps = [], 0, []
            for (window, step, tap_step), at in zip(plan.axes, output, strict=True):
                (part,) = by_window(window, [at], range(window.taps))
                first, dilation = part.first_position(window), window.dilation
                region.append(slice(first, first + len(part.taps) * dilation, dilation))
                first_index += first * step + part.taps.start * tap_step
                steps.append(dilation * step + tap_step)
            bits = x[tuple(region)]
            best = _first_maximum(bits, element)
            maxima[output] = bits[best]
            places[output] = first_index + sum(map(int.__mul__, best, steps))

        outputs = list(np.ndindex(maxima.shape))
        for_each(work, outputs, input_bytes=x.nbytes, thread_bytes=32 * PIECE_ELEMENTS)

    return Program(run)


def _first_maximum(bits: HostArray, element: str) -> Shape:
    winners = []
    for piece in box_slices(bits.shape, PIECE_ELEMENTS):
        keys = keys_of(packed(bits[piece]), element)[0]
        inside = np.unravel_index(keys.argmax(), keys.shape)
        position = tuple(cut.start + int(at) for cut, at in zip(piece, inside, strict=True))
        winners.append((int(keys[inside]), position))
    return max(winners, key=lambda winner: winner[0])[1]
