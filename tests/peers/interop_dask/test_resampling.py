"""A chunked resampling equals the one in memory."""

from functools import partial

import numpy as np
import pytest

import cuops
from cuops.compat import cv2, onnx, scipy, skimage, tf, tflite
from tests.peers.interop_dask.lazy import computed, lazy, random_chunks
from tests.pillow_reference import pillow_resize, ramps
from tests.samples import DTYPES, any_bits, assert_same_bits, noise

pytestmark = pytest.mark.usefixtures("_both_graphs")


def like(library, method=None, **options):
    return partial(cuops.resize, like=library, method=method, **options)


def by_factors(fx, fy, x, size):
    return cv2.resize(x, None, fx=fx, fy=fy, interpolation=cv2.INTER_AREA)


def batched(function, **options):
    return lambda x, size: function(x[None], size, **options)[0]


def zoom(x, size, **options):
    return scipy.zoom(x, (size[0] / x.shape[0], size[1] / x.shape[1], 1), **options)


def scattered(x, size):
    rng = np.random.default_rng(0)
    spans = [
        cuops.Spans(rng.integers(0, n - 3, m), rng.random((m, 4)) * (rng.random((m, 4)) < 0.5), n)
        for n, m in zip(x.shape, size, strict=False)
    ]
    return cuops.gather_spans(x, spans)


def shifted(function, **options):
    return partial(function, scale=(0.6, 1.7), translation=(9.25, -20), **options)


EXACT = {
    "nearest": ("f4", partial(cuops.resize, method="nearest")),
    "repeat": ("c8", lambda x, size: cuops.upsample_nearest(x, (2, 3))),
    "shifted nearest": ("i2", shifted(cuops.scale_and_translate, method="nearest")),
    **{f"pillow {m}": ("u1", like("pillow", m)) for m in ("nearest", "box", "linear", "lanczos")},
    "pillow 12": ("u1", like("pillow-12")),
    "pillow uint16": ("u2", like("pillow")),
    "pillow int32": ("i4", like("pillow")),
    "pillow to float": ("u1", like("pillow", dtype="f4")),
    **{f"opencv {m}": ("u1", like("opencv", m)) for m in ("linear", "cubic", "lanczos4")},
    "opencv exact": ("i2", like("opencv", "linear-exact")),
    "opencv to float": ("u1", like("opencv", dtype="f8")),
    "opencv halves": ("u1", partial(by_factors, 1 / 2, 1 / 2)),
    "opencv cut blocks": ("u2", partial(by_factors, 1 / 3, 1 / 4)),
    "torch bytes": ("u1", like("torch", "cubic", antialias=True)),
    "tflite": ("u1", like("tflite")),
    "tflite int8": ("i1", like("tflite", align_corners=True)),
    "xnnpack": ("u1", batched(tflite.resize_bilinear, variant="xnnpack")),
    "wrapped picks": ("u1", partial(zoom, order=0, mode="grid-wrap", grid_mode=True)),
}
CLOSE = {
    **{m: ("f4", partial(cuops.resize, method=m)) for m in ("linear", "lanczos5", "area")},
    "one axis": ("f4", lambda x, size: cuops.resize(x, (size[0], x.shape[1]))),
    "three axes": ("f8", lambda x, size: cuops.resize(x, (*size, 5))),
    "no antialias": ("f4", partial(cuops.resize, antialias=False, align_corners=True)),
    "bytes": ("u1", cuops.resize),
    "complex": ("c16", cuops.resize),
    "gradient": ("f4", cuops.resize_grad),
    "nearest gradient": ("f4", partial(cuops.resize_grad, method="nearest")),
    "opencv gradient": ("f4", partial(cuops.resize_grad, like="opencv")),
    "repeat gradient": ("f4", lambda x, size: cuops.upsample_nearest_grad(x[:36, :40], (3, 4))),
    "shifted": ("f4", shifted(cuops.scale_and_translate, method="cubic")),
    "shifted gradient": ("f4", shifted(cuops.scale_and_translate_grad)),
    "scattered": ("f4", scattered),
    **{name: ("f4", like(name)) for name in ("torch", "tensorflow", "jax", "scipy", "opencv")},
    "tf area": ("f4", batched(tf.resize_area)),
    "onnx crop": (
        "f4",
        lambda x, size: onnx.resize(
            x,
            (-0.5, 0.2, 0, 0.7, 1.6, 1),
            None,
            (*size, 3),
            mode="linear",
            coordinate_transformation_mode="tf_crop_and_resize",
            extrapolation_value=7,
        ),
    ),
    "wrapped": ("f8", partial(zoom, order=1, mode="grid-wrap", grid_mode=True)),
    "wrapped spline": ("f4", partial(zoom, order=2, mode="grid-wrap")),
    "filled": ("f4", partial(zoom, order=1, mode="grid-constant", cval=3, grid_mode=True)),
    "filled by parts": ("c8", partial(zoom, mode="grid-constant", cval=1 + 2j, grid_mode=True)),
    "clipped": ("f4", like("scikit-image", "cubic")),
    "clipped images": (
        "f4",
        lambda x, size: like("scikit-image", "cubic")(x[None], size, axes=(2, 3)),
    ),
    "clipped to complex": ("f4", like("scikit-image", "cubic", dtype="c8")),
    "clipped complex": ("c8", like("scikit-image", "cubic")),
    "clipped with cval": ("f8", partial(skimage.resize, order=3, mode="constant", cval=-0.1)),
    "clipped twice": ("i1", partial(skimage.resize, order=3, mode="wrap")),
    "clipped bytes": ("u1", partial(skimage.resize, order=3)),
}


def results(call, dtype, seed, convert=np.asarray, most=4):
    rng = np.random.default_rng(seed)
    x, size = noise((39, 47, 3), dtype, seed), tuple(rng.integers(1, 80, 2).tolist())
    chunks = random_chunks(rng, x.shape, most) if seed else (16, 20, 2)
    return computed(call(lazy(x, chunks, convert), size)), call(x, size)


def assert_close(actual, expected):
    assert actual.dtype == expected.dtype
    step = 1 if expected.dtype.kind in "iu" else 40 * np.finfo(expected.dtype).eps
    scale = 1 if expected.dtype.kind in "iu" else max(np.nanmax(np.abs(expected)), 1)
    np.testing.assert_allclose(actual + 0.0, expected + 0.0, rtol=0, atol=step * scale)


@pytest.mark.parametrize(("dtype", "call"), EXACT.values(), ids=EXACT)
def test_integer_and_picking_plans_keep_every_byte(dtype, call):
    for seed in range(4):
        assert_same_bits(*results(call, dtype, seed))


@pytest.mark.parametrize(("dtype", "call"), CLOSE.values(), ids=CLOSE)
def test_float_sums_agree_within_rounding(dtype, call):
    for seed in range(4):
        assert_close(*results(call, dtype, seed))


@pytest.mark.parametrize("name", ["nearest", "opencv cut blocks", "shifted", "clipped with cval"])
def test_cupy_chunks_stay_on_the_gpu(cuda_backend, name):
    dtype, call = (EXACT | CLOSE)[name]
    check = assert_same_bits if name in EXACT else assert_close
    check(*results(call, dtype, 0, cuops.to_device))


def test_a_chunk_of_nan_is_no_part_of_the_range(backend):
    x = (noise((4, 40)) > 0.5).astype("f4")
    x[:, :8] = np.nan
    call = partial(skimage.resize, output_shape=(4, 90), order=1, mode="constant", cval=np.nan)
    assert_close(computed(call(lazy(x, (4, 8)))), call(x))
    x = np.pad(x[:, 8:], ((0, 0), (0, 96)), "reflect")
    x[:, :8] = np.nan
    y = computed(skimage.resize(lazy(x, (4, (8, 120))), (4, 200), order=3))
    assert (np.nanmin(y), np.nanmax(y)) == (0, 1)


@pytest.mark.parametrize("dtype", ["u2", "i4"])
@pytest.mark.parametrize("method", ["box", "bilinear", "lanczos"])
def test_pillows_ties_fall_the_same_way_in_any_chunks(method, dtype):
    x = ramps((60, 72, 2), dtype)
    for size in (10, 12), (90, 108):
        for chunks in (17, 31, 1), (60, 9, 2):
            actual = computed(like("pillow", method)(lazy(x, chunks), size))
            assert_same_bits(actual, pillow_resize(x, size, method))


def test_chunks_of_one_element():
    x = noise((9, 7), "u1")
    call = like("pillow", "lanczos")
    for size in (2, 3), (12, 9):
        assert_same_bits(computed(call(lazy(x, 1), size)), call(x, size))


def test_nan_reaches_only_the_outputs_that_weigh_it():
    x = noise((30, 30))
    x[9, 10], x[20, 19] = np.nan, np.inf
    actual, expected = computed(cuops.resize(lazy(x, 10), (17, 41))), cuops.resize(x, (17, 41))
    np.testing.assert_allclose(actual, expected, atol=1e-6)


@pytest.mark.parametrize("dtype", [*DTYPES, np.dtype(">u2")], ids=str)
def test_every_dtype_moves_unchanged(dtype):
    x = any_bits((12, 10), dtype)
    call = partial(cuops.scale_and_translate, size=(30, 7), scale=0.7, translation=(15, 0))
    assert_same_bits(computed(call(lazy(x, 5), method="nearest")), call(x, method="nearest"))


def test_an_empty_batch_gives_an_empty_result():
    y = cuops.resize(lazy(noise((0, 8, 8, 3)), (0, 4, 4, 3)), (4, 4))
    assert computed(y).shape == (0, 4, 4, 3)
