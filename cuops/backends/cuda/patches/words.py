"""Count a sweep in the widest words that the kernels for patches can move."""

from cuops.backends.cuda.kernels import access_bytes
from cuops.plans.windows import Sweep, Window

#: Positions under this leave room for a tile's overhang in 32 bits.
SHORT_AXIS = 2**30


def span(window: Window) -> int:
    """A bound on every position, step and length along the axis, padding included."""
    return window.size + abs(window.before) + window.grid * window.stride + window.extent


def in_words(sweep: Sweep, most: int) -> tuple[int, Sweep]:
    """The elements in a word, a power of two up to `most`, and the sweep counted in such words."""
    *others, last = sweep.windows
    if last.dilation > 1 or span(last) * sweep.inner >= SHORT_AXIS:
        width = access_bytes(most, sweep.inner)
        return width, sweep._replace(inner=sweep.inner // width)
    # The taps of a patch row lie side by side with their channels, so a word may cross pixels.
    runs = {
        name: getattr(last, name) * sweep.inner for name in ("size", "taps", "stride", "before")
    }
    width = access_bytes(most, *runs.values())
    last = last._replace(**{name: run // width for name, run in runs.items()})
    return width, Sweep(sweep.outer, (*others, last), 1)
