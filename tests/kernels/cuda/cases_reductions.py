"""Calls that reach votes, extremes and means: whole windows, passes, and shared taps."""

import cuops
from tests.kernels.cuda.cases import Case
from tests.samples import noise

VARIANTS = {
    "vote": [{"u32", "u64"}],
    "vote_by_slots": [],
    "window_extreme": [{"float", "double"}],
    "weighted_mean": [{"float", "double"}],
    "block_mean": [{"0", "1"}],
}


def _case(name, function, shape, dtype, size, tolerance=0, labels=0, **options):
    def call():
        x = (noise(shape, "u1") % labels).astype(dtype) if labels else noise(shape, dtype)
        return function(cuops.to_device(x), size, **options)

    return Case(name, call, tolerance)


_RESIZE, _BLOCKS = cuops.resize, cuops.downsample

CASES = [
    _case("a vote", _RESIZE, (25, 31, 2), "u1", (11, 14), labels=5, reduce="vote", nodata=3),
    _case("a vote of IDs", _BLOCKS, (15, 14, 13), "i8", (2, 2, 2), reduce="vote", padding="cover"),
    _case("a vote of floats", _RESIZE, (40, 37), "f4", (3, 2), labels=4, reduce="vote"),
    _case("a vote of noise", _RESIZE, (48, 64), "i4", (2, 2), reduce="vote", method="area"),
    _case("a maximum", _BLOCKS, (49, 55, 2), "f2", 2, reduce="max"),
    _case("a long minimum", _RESIZE, (9, 300), "i8", (4, 3), reduce="min"),
    _case("no-data", _RESIZE, (45, 51), "f4", (37, 30), 1e-5, 5, method="cubic", nodata=0),
    _case("alpha", _RESIZE, (15, 21, 4), "f4", (17, 9), 1e-5, alpha=True),
    _case("Pillow's alpha", _RESIZE, (15, 21, 4), "u1", (9, 8), alpha=True, like="pillow"),
    _case("an exact mean", _BLOCKS, (49, 55, 2), "i8", 2, padding="cover"),
    _case("an exact mean of long blocks", _BLOCKS, (9, 300), "u2", (4, 140), padding="cover"),
    _case("a mean of floats", _BLOCKS, (25, 31, 3), "f4", (2, 3)),
]
