"""SciPy's zoom and shift, and scikit-image's resize."""

import functools
import warnings

import numpy as np

import cuops
from cuops.compat import scipy, skimage
from cuops.resample.conventions.scipy import MODE_EDGES, ORDERS
from cuops.resample.conventions.skimage import SCIPY_MODES
from tests.agreement.images import draw
from tests.agreement.table import CLOSE, EQUAL, ONE_LEVEL, Bar, Library, Row, Trial, installed

_FLOAT32 = Bar("3e-7 of the range", 3e-7, relative=True)
_FLOAT64 = Bar("1e-13 of the range", 1e-13, relative=True)

#: Under this length, SciPy's prefilter starts inexactly in the mode that repeats the end sample.
SHORTEST_SYMMETRIC = 8
_SHORT_AXES = (
    f"above order 1, measured on axes of at least {SHORTEST_SYMMETRIC} samples. On shorter ones, "
    "channels included, SciPy's prefilter starts inexactly, by up to 6e-4 at order 3 and 1e-2 at "
    "order 5; cuops gives the exact spline."
)
_LAST_SAMPLE = (
    "leaves out the sizes at which SciPy's last position rounds past the end, so that it reads "
    "`cval` or the first sample; cuops reads the last."
)


def _quiet(function, *arguments, **options):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)
        return function(*arguments, **options)


def _drawn(seed, dtype):
    return draw(seed, dtype, {3: 1, 4: 3}.get(seed % 11, 2))


def _lengthened(image):
    return np.pad(image, [(0, max(SHORTEST_SYMMETRIC - n, 0)) for n in image.shape], "wrap")


def _like_scipy(method, dtype, seed):
    image, size, _ = _drawn(seed, dtype)

    def theirs():
        from scipy import ndimage

        # The default mode, but for the last sample that it can lose to rounding.
        factors, planes = np.divide(size, image.shape[:-1]), np.moveaxis(image, -1, 0)
        options = {"order": ORDERS[method], "mode": "mirror"}
        return np.stack([ndimage.zoom(plane, factors, **options) for plane in planes], axis=-1)

    def ours():
        return cuops.resize(image, size, method=method, like="scipy", axes=tuple(range(len(size))))

    return Trial(image, ours, theirs)


def _zoom(mode, seed):
    image, size, rng = _drawn(seed, "f8" if seed % 3 else "f4")
    image, order, grid_mode = image[..., 0], int(rng.integers(6)), bool(rng.integers(2))
    if MODE_EDGES[mode] == "symmetric" and order > 1:
        image = _lengthened(image)
    if mode in ("constant", "wrap") and not grid_mode:
        size = list(map(_without_overrun, image.shape, size))
    options = {
        "zoom": np.divide(size, image.shape),
        "output": (None, np.float32, np.float64)[rng.integers(3)],
        "order": order,
        "mode": mode,
        "cval": rng.choice([0, 0.75]),
        "prefilter": rng.random() < 0.75,
        "grid_mode": grid_mode,
    }

    def theirs():
        from scipy import ndimage

        return _quiet(ndimage.zoom, image, **options)

    data = np.append(image, options["cval"])
    return Trial(data, lambda: _quiet(scipy.zoom, image, **options), theirs)


def _shift(modes, seed):
    image, _, rng = _drawn(seed, "f8" if seed % 3 else "f4")
    image, order, mode = image[..., 0], int(rng.integers(6)), modes[rng.integers(len(modes))]
    if MODE_EDGES[mode] == "symmetric" and order > 1:
        image = _lengthened(image)
    shift = rng.normal(0, rng.choice([1, 10, 100]), image.ndim)
    options = {
        "shift": np.round(2 * shift) / 2 if rng.random() < 0.3 else shift,  # whole, or on a tie
        "output": (None, np.float32, np.float64)[rng.integers(3)],
        "order": order,
        "mode": mode,
        "cval": rng.choice([0, 0.75]),
        "prefilter": rng.random() < 0.75,
    }

    def theirs():
        from scipy import ndimage

        return ndimage.shift(image, **options)

    return Trial(np.append(image, options["cval"]), lambda: scipy.shift(image, **options), theirs)


def _shift_row(name, symmetric, bar, miss=""):
    modes = [mode for mode, edge in MODE_EDGES.items() if (edge == "symmetric") == symmetric]
    return Row(name, "compat.scipy.shift(x, ...)", bar, functools.partial(_shift, modes), miss)


def _without_overrun(size, outputs):
    """The next length at which SciPy's last position does not round past the end."""
    while outputs > 1 and (outputs - 1) * ((size - 1) / (outputs - 1)) > size - 1:
        outputs += 1
    return outputs


def _like_skimage(method, dtype, seed, antialias=None):
    image, size, _ = _drawn(seed, dtype)

    def ours():
        options = {"method": method, "antialias": antialias, "axes": tuple(range(len(size)))}
        return cuops.resize(image, size, like="scikit-image", **options)

    def theirs():
        from skimage import transform

        options = {"preserve_range": True, "anti_aliasing": antialias}
        result = transform.resize(image, size, ORDERS[method], **options)
        return result if result.dtype == image.dtype else np.rint(result).astype(dtype)

    return Trial(image, ours, theirs)


def _transform(name, mode, seed):
    image, size, rng = _drawn(seed, ("u1", "f4", "i1", "f8", "u2", "f2", "i2")[seed // 2 % 7])
    order, is_float = int(rng.integers(6)), image.dtype.kind == "f"
    if mode == "symmetric" and order > 1:
        image = _lengthened(image)
    options = {
        "order": order,
        "mode": mode,
        "cval": rng.choice([0, 0.75]),
        "clip": rng.random() < 0.75,
        "preserve_range": rng.random() < 0.3,
        "anti_aliasing": (None, False, True)[rng.integers(3 if order or is_float else 2)],
        "anti_aliasing_sigma": rng.uniform(0, 2, image.ndim) if rng.random() < 0.3 else None,
    }
    if name == "rescale":
        size, options["channel_axis"] = np.divide(size, image.shape[:-1]), seed % image.ndim
        image = np.moveaxis(image, -1, options["channel_axis"])

    def theirs():
        from skimage import transform

        return _quiet(getattr(transform, name), image, size, **options)

    normalised = order and not (is_float or options["preserve_range"])
    data = np.append(image / np.iinfo(image.dtype).max if normalised else image, options["cval"])
    return Trial(data, lambda: _quiet(getattr(skimage, name), image, size, **options), theirs)


def _like_rows(like, trial):
    def row(method, dtype, bar):
        call = f'resize(x, size, method="{method}", like="{like}")'
        return Row(f"{method} {dtype}", call, bar, functools.partial(trial, method, dtype))

    return [
        row("nearest", "uint8", EQUAL),
        row("nearest", "bool", EQUAL),
        *[row(method, "float32", _FLOAT32) for method in list(ORDERS)[1:]],
        row("cubic", "float64", _FLOAT64),
        row("linear", "uint8", ONE_LEVEL),
        *[row("cubic", dtype, ONE_LEVEL) for dtype in ("uint8", "int16", "int32")],
    ]


def _drop_in_row(name, module, mode, trial):
    call = f'compat.{module}.{name}(x, ..., mode="{mode}")'
    scipy_mode = SCIPY_MODES[mode] if module == "skimage" else mode
    miss = _SHORT_AXES if MODE_EDGES[scipy_mode] == "symmetric" else ""
    miss = _LAST_SAMPLE if scipy_mode in ("constant", "wrap") else miss
    bar = CLOSE if miss == _SHORT_AXES else _FLOAT32
    return Row(f"{name}, {mode}", call, bar, functools.partial(trial, mode), miss)


LIBRARIES = [
    Library(
        "SciPy",
        installed("scipy"),
        [
            *_like_rows("scipy", _like_scipy),
            *[_drop_in_row("zoom", "scipy", mode, _zoom) for mode in MODE_EDGES],
            _shift_row("shift, reflect and grid-mirror", True, CLOSE, _SHORT_AXES),
            _shift_row("shift, the other modes", False, _FLOAT32),
        ],
    ),
    Library(
        "scikit-image",
        installed("scikit-image"),
        [
            *_like_rows("scikit-image", _like_skimage),
            Row(
                "nearest float32",
                'resize(x, size, method="nearest", antialias=False, like="scikit-image")',
                EQUAL,
                functools.partial(_like_skimage, "nearest", "float32", antialias=False),
            ),
            *[
                _drop_in_row(name, "skimage", mode, functools.partial(_transform, name))
                for name, modes in (("resize", SCIPY_MODES), ("rescale", ["reflect"]))
                for mode in modes
            ],
        ],
    ),
]
