"""`torch.nn.functional.interpolate`, on the CPU and on contiguous input."""

from functools import partial

import numpy as np

import cuops
from cuops.compat.torch import interpolate
from tests.agreement.images import draw
from tests.agreement.table import CLOSE, EQUAL, RECORDED_SEEDS, Library, Row, Trial, installed

LINEAR_MODES = {1: "linear", 2: "bilinear", 3: "trilinear"}


def torch_interpolate(x, **options):
    import torch

    return torch.nn.functional.interpolate(torch.from_numpy(x.copy()), **options).numpy()


def right_interpolate(x, **options):
    """torch's result, got around its wrong rows at an output width of 1."""
    sized = "size" in options
    width = options["size"][-1] if sized else int(x.shape[-1] * options["scale_factor"][-1])
    two_passes = options.get("antialias") or (x.dtype == "u1" and "nearest" not in options["mode"])
    if not two_passes or width > 1:
        return torch_interpolate(x, **options)
    key, keep = ("size", x.shape[2]) if sized else ("scale_factor", 1)
    down, across = options[key]
    column = torch_interpolate(x, **options | {key: (keep, across)})
    wide = torch_interpolate(column.repeat(2, axis=3), **options | {key: (down, 2 if sized else 1)})
    return wide[..., :1]


def _drawn(seed, dtype, mode):
    """A channels-first batch of one, a size, and torch's name for the mode."""
    dimensions = {"bilinear": 2, "bicubic": 2, "lanczos": 2}.get(mode, (2, 1, 2, 3, 2)[seed % 5])
    image, size, rng = draw(seed, dtype, dimensions)
    if dimensions == 2 and seed % 3 == 0 and seed not in RECORDED_SEEDS:
        size = (size[0], size[1] + 128)  # torch has other kernels for larger results
    mode = LINEAR_MODES[dimensions] if mode == "linear" else mode
    return np.moveaxis(image, -1, 0)[None], size, mode, rng


def _like(mode, dtype, flags, seed):
    x, size, mode, _ = _drawn(seed, dtype, mode)
    options = {"method": mode, "like": "torch", "axes": range(2, x.ndim), **flags}
    return Trial(
        x,
        lambda: cuops.resize(x, size, **options),
        lambda: right_interpolate(x, size=size, mode=mode, **flags),
    )


def _scaled(modes, dtype, seed):
    x, size, mode, rng = _drawn(seed, dtype, modes[seed // 5 % len(modes)])
    lengths = np.add(size, rng.uniform(0.01, 0.99, len(size)))
    factors = lengths / x.shape[2:]
    if seed % 4 == 0:  # round factors put samples on ties
        factors = np.ceil(factors * 10) / 10
    options = {"scale_factor": tuple(factors.tolist()), "mode": mode}
    options["recompute_scale_factor"] = (None, False, True)[rng.integers(3)]
    if mode.endswith(("linear", "cubic")):
        options["align_corners"] = (None, False, True)[rng.integers(3)]
    if mode in ("bilinear", "bicubic", "lanczos"):
        options["antialias"] = mode == "lanczos" or bool(rng.integers(2))
    return Trial(x, lambda: interpolate(x, **options), lambda: right_interpolate(x, **options))


def _like_row(mode, dtype, *flags):
    call = f'resize(x, size, method="{mode}", {"".join(f"{flag}=True, " for flag in flags)}'
    bar = EQUAL if dtype == "uint8" or "nearest" in mode else CLOSE
    trial = partial(_like, mode, dtype, dict.fromkeys(flags, True))
    return Row(", ".join((mode, *flags, dtype)), f'{call}like="torch")', bar, trial)


def _scaled_row(name, modes, dtype, bar):
    call = "compat.torch.interpolate(x, scale_factor=...)"
    return Row(f"{name} by a factor, {dtype}", call, bar, partial(_scaled, modes, dtype))


_NEAREST = ("nearest", "nearest-exact")
_FILTERS = ("bilinear", "bicubic", "lanczos")

ROWS = [
    *(_like_row(mode, dtype) for mode in _NEAREST for dtype in ("uint8", "float64")),
    *(
        _like_row(mode, dtype, *flags)
        for dtype, linear in (("uint8", "bilinear"), ("float32", "linear"))
        for mode, *flags in (
            (linear,),
            (linear, "align_corners"),
            ("bilinear", "antialias"),
            ("bicubic",),
            ("bicubic", "align_corners"),
            ("bicubic", "antialias"),
            ("lanczos", "antialias"),
        )
    ),
    _like_row("area", "float32"),
    _scaled_row("nearest modes", _NEAREST, "float32", EQUAL),
    _scaled_row("filters", _FILTERS, "uint8", EQUAL),
    _scaled_row("other modes", (*_FILTERS, "linear", "area"), "float32", CLOSE),
    _scaled_row("other modes", (*_FILTERS, "linear", "area"), "float64", CLOSE),
]

LIBRARIES = [Library("torch", installed("torch"), ROWS)]
