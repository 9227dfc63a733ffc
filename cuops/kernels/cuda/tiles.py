"""Which windows cover a position, for the kernels that fold and unpool."""

from typing import Any

from cuops.core.windows import Window, term_steps


def sliding_axis(window: Window) -> dict[str, Any]:
    """The struct SlidingAxis."""
    taps_on, windows_back = term_steps(window)
    return {
        "stride": window.stride,
        "dilation": window.dilation,
        "taps_on": taps_on,
        "windows_back": windows_back,
        "common": window.stride // taps_on,
        "inverse": pow(-taps_on, -1, windows_back),
        "before": window.before,
        "grid": window.grid,
        "taps": window.taps,
    }
