"""Derivatives and batches under each convention, and for each kind of plan."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import cuops
from cuops.compat import cv2, onnx, scipy, skimage, tflite
from cuops.core.dispatch import run
from cuops.core.request import Derivative
from cuops.resample.conventions.libraries import LIBRARIES
from cuops.resample.conventions.scipy import MODE_EDGES
from cuops.resample.conventions.skimage import SCIPY_MODES
from tests.contracts.derivatives.checks import check_batched, check_derivative, recorded, signed
from tests.samples import BFLOAT16, assert_same_bits, noise

CONVENTIONS = [
    (like, method)
    for like in (None, *LIBRARIES)
    for method in ("nearest", "linear", "cubic")
    if (like, method) != ("tflite", "cubic")
]
sizes = st.tuples(st.integers(1, 14), st.integers(1, 14))


@given(st.sampled_from([c for c in CONVENTIONS if c != ("scikit-image", "cubic")]), sizes, sizes)
@pytest.mark.parametrize("function", [cuops.resize, cuops.resize_grad])
def test_derivative_under_any_convention(backend, function, convention, source, target):
    like, method = convention
    x = noise((2, *source, 3), "f8")
    check_derivative(recorded(function, x, target, like=like, method=method))


@pytest.mark.parametrize(("like", "method"), CONVENTIONS)
@pytest.mark.parametrize("dtype", ["u1", "f4"])
def test_batched_keeps_a_librarys_arithmetic(backend, like, method, dtype):
    x = noise((2, 9, 12, 3), dtype)
    whole_sums = method == "nearest" or like in ("pillow", "pillow-12", "opencv", "tflite", "torch")
    call = recorded(cuops.resize, x, (13, 7), like=like, method=method)
    check_batched(call, float_sums=not whole_sums)


@pytest.mark.parametrize("channels", [1, 2, 3, 5])
@pytest.mark.parametrize("factor", [1 / 2, 1 / 3])
def test_batched_opencv_blocks_keep_their_channel_count_and_cut_borders(backend, channels, factor):
    x = noise((11, 14, channels), "u1")
    options = {"fx": factor, "fy": factor, "interpolation": cv2.INTER_AREA}
    check_batched(recorded(cv2.resize, x, None, **options))


@pytest.mark.parametrize("like", ["pillow", "opencv", "tflite", "torch"])
def test_batched_rounds_and_then_converts(backend, like):
    x = noise((9, 12, 3), "u1")
    check_batched(recorded(cuops.resize, x, (5, 7), like=like, method="linear", dtype="f4"))


@pytest.mark.parametrize("variant", ["optimized", "reference", "xnnpack"])
def test_batched_corners(backend, variant):
    x = noise((2, 5, 6, 3), "i1")
    check_batched(recorded(tflite.resize_bilinear, x, (8, 4), variant=variant))


@pytest.mark.parametrize("dtype", ["f8", "i2"])
@pytest.mark.parametrize("mode", ["constant", "wrap"])
def test_each_item_is_clipped_to_its_own_range(backend, dtype, mode):
    x = noise((20, 9), dtype)
    check_batched(recorded(skimage.resize, x, (31, 14), order=3, mode=mode, cval=0.25))


@pytest.mark.parametrize("mode", MODE_EDGES)
@pytest.mark.parametrize("order", [0, 1, 3])
@pytest.mark.filterwarnings("ignore:.*grid_mode")
def test_zoom_drops_its_fill(backend, mode, order):
    x = noise((300, 5), "f8")  # long enough for a wrapped cubic to get margins
    call = recorded(scipy.zoom, x, (1.1, 2), order=order, mode=mode, cval=3.0, grid_mode=True)
    check_derivative(call)
    check_batched(call, (2,))


@pytest.mark.parametrize("mode", MODE_EDGES)
@pytest.mark.parametrize("order", [0, 1, 3])
@pytest.mark.parametrize("shift", [(2.25, -1), (-120.5, 19.25), (1e6, 0)])
def test_shift_drops_its_fill(mode, order, shift):
    call = recorded(scipy.shift, noise((300, 5), "f8"), shift, order=order, mode=mode, cval=3.0)
    check_derivative(call)
    check_batched(call, (2,))


@pytest.mark.parametrize("mode", MODE_EDGES)
def test_a_long_shift_has_a_gradient(mode):
    """Outputs far apart read one input, so its transposed spans would pass the limit on tables."""
    check_derivative(recorded(scipy.shift, noise((40_000,), "f8"), 15_000.5, order=1, mode=mode))


@pytest.mark.parametrize("method", ["nearest", "cubic"])
def test_scale_and_translate_drops_its_pad_value(method):
    options = {"method": method, "pad_mode": "constant", "pad_value": 1 - 2j}
    call = recorded(cuops.scale_and_translate, noise((6, 7), "c16"), (9, 8), 1, 1.25, **options)
    check_derivative(call)
    check_batched(call)


def test_a_long_wrapped_axis_has_a_gradient():
    """Its spans alone would be a dense matrix, past the limit on tables."""
    x = noise((40_000,), "f8")
    check_derivative(recorded(scipy.zoom, x, 1.5, order=1, mode="grid-wrap", grid_mode=True))


def test_a_complex_fill(backend):
    x = noise((6, 7), "c16")
    call = recorded(scipy.zoom, x, 1.5, mode="grid-constant", cval=1 + 2j, grid_mode=True)
    check_derivative(call)
    check_batched(call)


@pytest.mark.parametrize("mode", ["nearest", "linear", "cubic"])
@pytest.mark.parametrize("fill", [7.0, np.nan])
def test_onnx_extrapolation_has_no_tangent(backend, mode, fill):
    x, region = noise((1, 2, 6, 7), "f8"), (0, 0, -0.3, 0.1, 1, 1, 0.9, 1.4)
    options = {"mode": mode, "coordinate_transformation_mode": "tf_crop_and_resize"}
    arguments = x, region, None, (1, 2, 8, 5)
    call = recorded(onnx.resize, *arguments, extrapolation_value=fill, **options)
    assert_same_bits(run(call.derivative, x), onnx.resize(*arguments, **options))
    if fill == fill:
        check_derivative(call)


@pytest.mark.parametrize("mode", SCIPY_MODES)
@pytest.mark.parametrize("order", [1, 3])
def test_the_clip_passes_gradients_through(backend, mode, order):
    x, options = noise((30, 9), "f8"), {"order": order, "mode": mode, "cval": -1}
    clipped = recorded(skimage.resize, x, (21, 14), **options)
    unclipped = recorded(skimage.resize, x, (21, 14), clip=False, **options)
    check_derivative(unclipped)
    cotangent = signed((21, 14), "f8", 1)
    assert_same_bits(run(clipped.derivative, x), run(unclipped.derivative, x))
    assert_same_bits(*[run(c.derivative.transpose(), cotangent) for c in (clipped, unclipped)])


def test_like_scikit_image_has_the_tangent_of_its_unclipped_spline(backend):
    x = noise((8, 9), "f8").round()
    call = recorded(cuops.resize, x, (13, 14), like="scikit-image", method="cubic")
    expected = skimage.resize(x, (13, 14), order=3, clip=False)
    assert expected.max() > 1.01
    np.testing.assert_allclose(run(call.derivative, x), expected, rtol=0, atol=1e-13)


@pytest.mark.parametrize("method", ["nearest", "cubic"])
@pytest.mark.parametrize(
    "dtypes", ["f2 f2", "f2 f4", "f4 f8", "f8 f4", "f8 c16", "f4 c16", "c8 c8", "c8 c16"]
)
def test_changes_of_dtype(backend, method, dtypes):
    dtype_name, result = dtypes.split()
    x = noise((2, 6, 8, 3), dtype_name)
    check_derivative(recorded(cuops.resize, x, (9, 5), method=method, dtype=result))


def test_bfloat16_rounds_once(backend):
    options = {"order": 1, "mode": "grid-wrap", "grid_mode": True}
    cotangent = noise((60, 45), BFLOAT16)
    request = recorded(scipy.zoom, noise((40, 30), "f4"), 1.5, **options)
    exact = run(request.derivative.transpose(), cotangent.astype("f4"))
    narrow = Derivative(request.request, (40, 30), "bfloat16", transposed=True)
    assert_same_bits(run(narrow, cotangent.astype("f4")), exact.astype(BFLOAT16))
