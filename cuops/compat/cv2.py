"""OpenCV's `resize`."""

from typing import Any

from cuops.core.arguments import Ints, flag, integer, integers, is_sequence, real, spatial_axes
from cuops.core.arrays import Array, as_array, as_out, dtype_name_of, to_backend_array
from cuops.core.dispatch import check_out_offered, check_together, overlaps, run
from cuops.core.dtypes import INTEGERS
from cuops.core.shapes import AXIS_LIMIT, Shape, with_sizes
from cuops.core.traceable import traceable
from cuops.resample.conventions.opencv import METHODS, Resize, ipp_takes
from cuops.resample.plan import Resample, Rule

__all__ = [
    "INTER_AREA",
    "INTER_CUBIC",
    "INTER_LANCZOS4",
    "INTER_LINEAR",
    "INTER_LINEAR_EXACT",
    "INTER_NEAREST",
    "INTER_NEAREST_EXACT",
    "resize",
]

INTER_NEAREST = 0
INTER_LINEAR = 1
INTER_CUBIC = 2
INTER_AREA = 3
INTER_LANCZOS4 = 4
INTER_LINEAR_EXACT = 5
INTER_NEAREST_EXACT = 6

_METHODS = {
    INTER_NEAREST: "nearest",
    INTER_LINEAR: "linear",
    INTER_CUBIC: "cubic",
    INTER_AREA: "area",
    INTER_LANCZOS4: "lanczos4",
    INTER_LINEAR_EXACT: "linear-exact",
    INTER_NEAREST_EXACT: "nearest-exact",
}
_AXES = (0, 1)


@traceable()
def resize(
    src: Array,
    dsize: Ints | None,
    dst: Array | None = None,
    fx: float | None = 0,
    fy: float | None = 0,
    interpolation: int | None = INTER_LINEAR,
    *,
    ipp: bool = True,
) -> Array:
    """Resize one image as the x86 wheel of OpenCV 5 does.

    Args:
        src: Shape ``(height, width)`` or ``(height, width, channels)``. A 1-D array is one row.
        dsize: The result's ``(width, height)``; or None or ``(0, 0)``, to use `fx` and `fy`.
        dst: An array to fill and return. As in OpenCV, one whose shape or dtype is not the
            result's is left alone, and a new array is returned.
        fx, fy: The factors for the width and the height, used only without a `dsize`.
        interpolation: One of the ``INTER_*`` constants; by default ``INTER_LINEAR``.
        ipp: False gives the pixels of a build without Intel's IPP, which are also those after
            ``cv2.ipp.setUseIPP(False)``.

    Returns:
        An array of the same dtype. A single channel loses its axis.

    Example:
        >>> import numpy as np
        >>> resize(np.array([[0, 100]], np.uint8), (4, 1))
        array([[  0,  25,  75, 100]], dtype=uint8)
    """
    x = _image(src)
    source, dtype_name = x.shape[:2], dtype_name_of("src", x)
    target, factors = _target(source, dsize, fx, fy)
    method = _method(interpolation)
    if source != target:  # else it is a copy, of any dtype
        _check_dtype(dtype_name, method)
    channels = x.shape[2] if x.ndim == 3 else 1
    ipp = flag("ipp", ipp) and ipp_takes(method, dtype_name, channels)
    rule = Resize(method, channels, factors, ipp)

    dst = as_out("dst", dst)
    out = _usable(dst, x, target)
    if out is not None and overlaps(to_backend_array("dst", out), [to_backend_array("src", x)]):
        x = _run(rule, x, source)
    result = _run(rule, x, target, out)
    return result if out is None else dst


def _run(rule: Rule, x: Array, target: Shape, out: Array | None = None) -> Array:
    return run(Resample(rule, _AXES, x.shape[:2], target, dtype_name_of("src", x)), x, out=out)


def _as_matrix(x: Array) -> Array:
    """A view with a height and a width, and a third axis only for several channels."""
    return x[:, :, 0] if x.shape[2:] == (1,) else x[(None,) * (2 - x.ndim) + (...,)]


def _image(src: object) -> Array:
    x = as_array("src", src)
    if x.ndim > 3:
        raise ValueError(
            f"src must have shape (height, width) or (height, width, channels), got {x.shape}; "
            "for a batch, call cuops.resize with like='opencv'"
        )
    if 0 in x.shape[:2]:
        raise ValueError(f"src must have a height and a width of at least 1, got {x.shape}")
    x = _as_matrix(x)
    spatial_axes(x.shape, _AXES)  # refuses an axis that is too long
    return x


def _target(source: Shape, dsize: Any, fx: Any, fy: Any) -> tuple[Shape, tuple[float, ...] | None]:
    """The result's height and width, and the factors if they chose it."""
    if dsize is not None:
        if not is_sequence(dsize) or len(dsize) != 2:
            raise ValueError(f"dsize must be (width, height) or None, got {dsize!r}")
        width, height = integers("dsize", dsize, 2, -AXIS_LIMIT)
        if width > 0 and height > 0:
            return (height, width), None
    factors = real("fy", 0 if fy is None else fy), real("fx", 0 if fx is None else fx)
    lengths = [size * factor for size, factor in zip(source, factors, strict=True)]
    if not all(0.5 < length < AXIS_LIMIT - 0.5 for length in lengths):
        raise ValueError(
            f"either dsize must be above 0, or fx and fy must take a height and width of {source} "
            f"to at least 1 and under 2**31, got dsize={dsize!r}, fx={fx!r}, fy={fy!r}"
        )
    return tuple(map(round, lengths)), factors


def _method(interpolation: Any) -> str:
    if interpolation is None:
        return _METHODS[INTER_LINEAR]
    if isinstance(interpolation, str):
        raise TypeError(
            f"interpolation must be an INTER_* constant, got {interpolation!r}; "
            "for a name, call cuops.resize with like='opencv'"
        )
    if (code := int(integer("interpolation", interpolation, -AXIS_LIMIT))) not in _METHODS:
        raise ValueError(f"interpolation must be an INTER_* constant, from 0 to 6, got {code}")
    return _METHODS[code]


def _check_dtype(dtype_name: str, method: str) -> None:
    if method.startswith("nearest") or dtype_name in METHODS[method]:
        return
    if dtype_name == "bool" or dtype_name in INTEGERS:
        raise TypeError(
            f"src must hold floats or {' or '.join(METHODS[method])} for "
            f"INTER_{method.upper().replace('-', '_')}, got {dtype_name}"
        )


def _usable(dst: Array | None, x: Array, target: Shape) -> Array | None:
    """A view of `dst` with the result's shape, if it can hold the result."""
    if dst is None:
        return None
    if isinstance(dst, int):
        raise TypeError(
            f"dst must be an array or None, got int {dst}; the third argument is not the "
            f"interpolation, so pass interpolation={dst} by keyword"
        )
    check_out_offered("dst", x)
    check_together("dst", dst, "src", x)
    out = _as_matrix(dst)
    if out.shape != with_sizes(x.shape, _AXES, target) or _dtype_name(out) != _dtype_name(x):
        return None
    if not getattr(to_backend_array("dst", dst).flags, "writeable", True):
        raise ValueError("dst must be writeable, got a read-only array")
    return out


def _dtype_name(x: Array) -> object:
    """Equal for both byte orders. torch's dtypes have no name."""
    return getattr(x.dtype, "name", x.dtype)
