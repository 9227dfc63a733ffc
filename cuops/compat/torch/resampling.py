"""`torch.nn.functional.interpolate`."""

import math
from typing import Any

from cuops.arrays import Array, as_array, element_of
from cuops.compat.torch.dispatch import torch_function
from cuops.ops.arguments import Ints, Reals, is_sequence, is_set, one_of, reals, wholes
from cuops.ops.sampling import resampled_axes
from cuops.plans.base import AXIS_LIMIT, Shape
from cuops.plans.conventions.torch import FILTERED, NEAREST, Interpolate
from cuops.plans.elements import INTEGERS
from cuops.plans.resample import Resample
from cuops.run import run

#: Each mode's method, and the ranks of input that it takes.
_MODES = {
    "nearest": ("nearest", (3, 4, 5)),
    "nearest-exact": ("nearest-exact", (3, 4, 5)),
    "area": ("area", (3, 4, 5)),
    "linear": ("linear", (3,)),
    "bilinear": ("linear", (4,)),
    "trilinear": ("linear", (5,)),
    "bicubic": ("cubic", (4,)),
    "lanczos": ("lanczos3", (4,)),
}


def _in_float32(device: str, given: dict[str, Any]) -> bool:
    mode = str(given.get("mode", "nearest")).lower()
    if device == "cuda":
        return mode not in ("area", "lanczos")
    return mode == "area" and given["input"].ndim == 5


@torch_function(_in_float32)
def interpolate(
    input: Array,
    size: Ints | None = None,
    scale_factor: Reals | None = None,
    mode: str = "nearest",
    align_corners: bool | None = None,
    recompute_scale_factor: bool | None = None,
    antialias: bool = False,
) -> Array:
    """Resize as torch does on the CPU: nearest and uint8 bit for bit, and floats within rounding.

    Args:
        input: Shape ``(batch, channels, *spatial)``, with 1 to 3 spatial axes. The nearest modes
            take any dtype. The others take floats, and for two axes all but area take uint8.
        size: The result's length along each spatial axis.
        scale_factor: Instead of `size`, a factor that gives it: ``floor(length * factor)``.
        mode: ``"nearest"``, ``"nearest-exact"`` or ``"area"``; ``"linear"`` for one axis;
            ``"bilinear"``, ``"bicubic"`` or ``"lanczos"`` for two; ``"trilinear"`` for three.
        align_corners: Put the first and last outputs on the first and last inputs. For the linear
            modes and bicubic.
        recompute_scale_factor: Place the samples by the ratio of the sizes, not by `scale_factor`.
        antialias: Widen the filter when shrinking. For bilinear and bicubic; lanczos needs it.

    Returns:
        An array of the same dtype, with shape ``(batch, channels, *size)``.

    Example:
        >>> interpolate([[[0.0, 4.0]]], scale_factor=2, mode="linear")
        array([[[0., 1., 3., 4.]]])
    """
    x = as_array("input", input)
    mode, element = one_of("mode", mode, _MODES), element_of("input", x)
    method, ranks = _MODES[mode]
    if x.ndim not in ranks:
        raise ValueError(
            f"input must have {' or '.join(map(str, ranks))} axes for mode={mode!r}, of which the "
            f"first two are batch and channels, got shape {tuple(x.shape)}; add missing ones with "
            "input[None], or pick the mode for this number of spatial axes"
        )
    if x.ndim == 3 and is_sequence(size) and len(size) == 2:  # type: ignore[arg-type]
        raise ValueError(
            f"size must have one value for input of shape {tuple(x.shape)}, which is (batch, "
            f"channels, length), got {size!r}; for one (C, H, W) image, pass input[None]"
        )
    axes, source = resampled_axes("input", x.shape, range(2, x.ndim), None)
    filters_image = method in FILTERED and x.ndim == 4
    _check_element(element, mode, filters_image)
    recompute = is_set("recompute_scale_factor", recompute_scale_factor)
    least = 0 if mode == "area" else 1
    target, factors = _target(source, size, scale_factor, recompute, least)
    rule = Interpolate(
        method,
        _antialias(antialias, mode, filters_image),
        _align_corners(align_corners, mode),
        element,
        factors,
    )
    return run(Resample(rule, axes, source, target, element), x)


def _check_element(element: str, mode: str, filters_image: bool) -> None:
    if mode in NEAREST or (filters_image and element == "uint8"):
        return
    if element == "bool" or element in INTEGERS:
        raise TypeError(
            f"input must hold floats{' or uint8' * filters_image} for mode={mode!r}, got {element}"
        )


def _antialias(value: bool, mode: str, filters_image: bool) -> bool:
    antialias = is_set("antialias", value)
    if (antialias and not filters_image) or (mode == "lanczos" and not antialias):
        raise ValueError(f"antialias must be {not antialias} for mode={mode!r}, got {value!r}")
    return antialias


def _align_corners(value: bool | None, mode: str) -> bool:
    aligned = is_set("align_corners", value)
    if value is not None and (mode in NEAREST or mode == "area"):
        raise ValueError(f"align_corners must be None for mode={mode!r}, got {value!r}")
    if aligned and mode == "lanczos":
        raise ValueError(f"align_corners must be False or None for mode='lanczos', got {value!r}")
    return aligned


def _target(
    source: Shape, size: Ints | None, scale_factor: Reals | None, recompute: bool, least: int
) -> tuple[Shape, tuple[float, ...] | None]:
    """The result's spatial sizes, and the factors if they place the samples."""
    if (size is None) == (scale_factor is None):
        raise ValueError(
            "interpolate takes either size or scale_factor, "
            f"got size={size!r}, scale_factor={scale_factor!r}"
        )
    if size is not None:
        if recompute:
            raise ValueError("recompute_scale_factor must be False or None with size, got True")
        return wholes("size", size, len(source), least), None
    factors = reals("scale_factor", scale_factor, len(source), positive=True)
    lengths = [length * factor for length, factor in zip(source, factors, strict=True)]
    if not all(least <= length < AXIS_LIMIT for length in lengths):
        raise ValueError(
            f"scale_factor must make each of the sizes {source} at least {least} and under 2**31, "
            f"got {scale_factor!r}"
        )
    return tuple([math.floor(length) for length in lengths]), None if recompute else factors
