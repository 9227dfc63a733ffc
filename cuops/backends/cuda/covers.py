"""The host's part of covers.cuh."""

from typing import Any

from cuops.backends.cuda.rows import long_divisor
from cuops.plans.windows import Window, term_steps


def sliding_axis(window: Window) -> dict[str, Any]:
    """The struct SlidingAxis."""
    taps_on, windows_back = term_steps(window)
    return {
        "stride": long_divisor(window.stride),
        "dilation": long_divisor(window.dilation),
        "taps_on": long_divisor(taps_on),
        "windows_back": long_divisor(windows_back),
        "common": long_divisor(window.stride // taps_on),
        "inverse": pow(-taps_on, -1, windows_back),
        "before": window.before,
        "grid": window.grid,
        "taps": window.taps,
    }
