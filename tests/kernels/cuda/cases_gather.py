import numpy as np

import cuops
from tests.kernels.cuda.cases import Case
from tests.samples import BFLOAT16, NUMBERS, noise

_NARROW = {"u8", "i8", "u16", "i16", "__half", "__nv_bfloat16", "float"}
_ALL = _NARROW | {"int", "u32", "i64", "u64", "double"}

VARIANTS = {
    "gather_axis": [_ALL | {"Bool"}, _ALL, {"float", "double", "int"}, {"1", "4"}, {"0", "1"}],
    "gather_long_spans": [_ALL | {"Bool"}, _ALL, {"float", "double", "int"}],
    "resize_shrink": [
        _NARROW | {"Bool"},
        _NARROW,
        {"float", "double", "int"},
        {"2", "4", "6", "10"},
        {"0", "1", "2", "3", "4"},
        {"1", "4"},
        {"1"},
    ],
    "resize_enlarge": [_NARROW | {"Bool"}, _NARROW, {"float", "double", "int"}],
}


def _resize(shape, size, source="f4", method="cubic", axes=(1, 2), offset=0, **options):
    source = np.dtype(source)
    result = np.dtype(options.get("dtype", source))

    def call():
        flat = noise(offset + np.prod(shape), source)
        flat = (
            flat >> 8 * (source.itemsize - 2)
            if source.kind in "iu" and source.itemsize > 2
            else flat
        )
        x = cuops.to_device(flat)[offset:].reshape(shape)
        return cuops.resize(x, size, method=method, axes=axes, **options)

    # Sums agree within rounding, which can tip the last place of a narrow result.
    last_place = {"float16": 2.0**-10, "bfloat16": 2.0**-7}.get(result.name, 2e-6)
    tolerance = 1 if result.kind in "iu" else last_place * (255 if source == "u1" else 1)
    if options.get("like") == "pillow":  # integer weights, or sums in order
        tolerance = 0
    name = f"{source}{list(shape)}+{offset}-{method}-{list(size)}{options or ''}"
    return Case(name.replace(" ", ""), call, tolerance)


_REAL = [(dtype, {}) for dtype in NUMBERS if dtype.kind != "c"] + [("?", {"dtype": "f4"})]
_FUSED = [(dtype, {}) for dtype in ("u1", "i1", "u2", "i2", "f2", BFLOAT16, "f4")] + _REAL[-1:]


def _permuted(shape, order, size, axes, dtype):
    def call():
        x = cuops.to_device(noise(shape, dtype)).transpose(order)
        return cuops.resize(x, size, axes=axes)

    return Case(f"{shape}-as-{order}".replace(" ", ""), call, 1 if dtype == "u1" else 1e-5)


CASES = [
    *(_resize((20, 28, 3), (9,), d, axes=(0,), **options) for d, options in _REAL),
    _resize((3, 41, 7), (90,), axes=(1,)),
    _resize((3, 41, 8), (17,), axes=(1,), offset=1),
    *(_resize((3, 200, 2), (5,), d, axes=(1,), **options) for d, options in _REAL),
    *(_resize((1, 20, 28, 3), (9, 14), d, **options) for d, options in _FUSED),
    *(_resize((1, 20, 28, 3), (30, 41), d, **options) for d, options in _FUSED),
    # Shrinking: several tiles, strips and batches, each with a ragged end.
    _resize((2, 150, 700, 3), (67, 301), "u1", "linear"),
    _resize((2, 61, 401, 3), (19, 100), "u1", "lanczos3", dtype="f4"),
    _resize((1, 45, 1200, 1), (21, 500), "f4", "lanczos5"),
    _resize((3, 20, 256, 1), (10, 128), "f2", "linear"),  # a row that just fills its tile
    _resize((2, 45, 90, 2), (21, 203), offset=1),
    _resize((2, 45, 300, 4), (21, 70), "u1"),
    _resize((3, 40, 600, 1), (20, 300), "u1"),  # planes of bytes
    _resize((2, 30, 150, 20), (11, 37), "f2"),
    _resize((1, 30, 50, 8), (11, 37), "u1", "linear", dtype="f4"),  # the tightest for registers
    _resize((2, 30, 50, 5), (11, 37)),
    _resize((2, 300, 400, 3), (19, 23), "u1", "linear", antialias=False),
    # Enlarging: aligned and ragged rows, narrow planes, many channels, and columns that shrink.
    _resize((2, 37, 100, 3), (101, 236), "u1"),
    _resize((2, 37, 100, 3), (101, 235)),
    _resize((2, 37, 100, 3), (101, 236), "u1", "linear"),
    _resize((9, 7, 5, 1), (70, 13)),
    _resize((1, 9, 11, 20), (21, 30), "f2"),
    _resize((1, 9, 300, 3), (21, 30)),
    # Integer weights and int sums: rows first, enlarging, one axis, and long spans.
    _resize((2, 150, 60, 3), (31, 52), "u1", like="pillow"),
    _resize((2, 37, 50, 3), (101, 135), "u1", like="pillow"),
    _resize((2, 37, 52, 3), (20, 52), "u1", like="pillow"),
    _resize((2, 5, 300, 3), (5, 7), "u1", like="pillow"),
    # Ordered, unfused sums at ratios with many ties: packs, single values, and long spans.
    _resize((2, 60, 72, 4), (10, 12), "u2", "box", like="pillow"),
    _resize((2, 30, 42, 3), (45, 63), "i4", "linear", like="pillow"),
    _resize((2, 40, 700, 1), (40, 10), "u2", "box", like="pillow"),
    # Fused sums in double: Pillow's two orders, and splines with few slots or with long spans.
    _resize((2, 150, 400, 3), (31, 352), "f4", "mks2021", like="pillow"),
    _resize((1, 90, 31, 4), (21, 30), "f4", like="pillow"),
    _resize((1, 90, 31, 5), (21, 30), "f4", "lanczos3", like="pillow"),
    _resize((1, 90, 31, 3), (21, 30), "f4", "mks2021", like="pillow"),
    _resize((2, 150, 300, 3), (31, 23), "f4", "lanczos3", like="pillow"),
    _resize((2, 37, 50, 3), (101, 135), "f4", like="pillow"),
    _resize((2, 45, 90, 1), (21, 40), "u1", "linear", like="scipy"),
    _resize((1, 130, 90, 2), (65, 45), "f2", like="scipy"),
    # Permuted views: into planes, of many channels, and from planes.
    _permuted((2, 45, 300, 3), (0, 3, 1, 2), (21, 72), (2, 3), "u1"),
    _permuted((2, 30, 50, 6), (0, 3, 1, 2), (11, 37), (2, 3), "f4"),
    _permuted((2, 3, 45, 300), (0, 2, 3, 1), (21, 70), (1, 2), "f4"),
    # A volume, and an image too strongly shrunk to fuse.
    _resize((20, 22, 24), (9, 10, 11), axes=(0, 1, 2)),
    _resize((1, 400, 900, 3), (4, 4), "u1", "linear"),
]
