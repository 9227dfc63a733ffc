import numpy as np
import pytest

import cuops
from cuops.compat import onnx
from tests.samples import DTYPES, any_bits, assert_same_bits, noise

CROP = {"coordinate_transformation_mode": "tf_crop_and_resize"}


def resize(x, *inputs, **attributes):
    return cuops.to_numpy(onnx.resize(cuops.to_device(x), *inputs, **attributes))


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_nearest_keeps_every_bit(dtype):
    x = any_bits((2, 3), dtype)
    assert_same_bits(resize(x, [], [], [4, 3], mode=b"nearest"), x.repeat(2, axis=0))


def test_a_size_is_the_float32_product():
    assert resize(noise((10,)), scales=np.float32([0.7])).shape == (7,)


def test_axes_order_the_other_inputs(backend):
    x, options = noise((5, 2, 7)), {"mode": "cubic", **CROP}
    whole = resize(x, [0.1, 0, 0.3, 0.9, 1, 0.6], sizes=[8, 2, 4], **options)
    assert_same_bits(resize(x, [0.3, 0.1, 0.6, 0.9], sizes=[4, 8], axes=[-1, 0], **options), whole)


def test_samples_move_along_an_axis_that_keeps_its_size(backend):
    ramp = np.arange(3, dtype="f4")
    cropped = resize(ramp, [0, 0.5], sizes=[3], mode="linear", **CROP)
    np.testing.assert_array_equal(cropped, [0, 0.5, 1])
    np.testing.assert_allclose(resize(ramp, scales=[1.25], mode="linear"), [0, 0.7, 1.5], 1e-6)


@pytest.mark.parametrize(
    ("dtype", "fill", "options"),
    [
        ("f4", 0.1, {"mode": "cubic"}),
        ("f4", np.nan, {"mode": "cubic"}),
        ("u1", 200, {"mode": "nearest"}),
        ("u1", 200, {"mode": "cubic", "antialias": 1}),
    ],
)
def test_outside_the_input_is_exactly_the_extrapolation_value(backend, dtype, fill, options):
    x, roi = noise((9, 9), dtype), [-0.2, 0.1, 0.9, 1.2]
    expected = resize(x, roi, sizes=[5, 6], **options, **CROP)
    expected[0] = expected[:, -1] = fill
    result = resize(x, roi, sizes=[5, 6], extrapolation_value=fill, **options, **CROP)
    np.testing.assert_array_equal(result[0], expected[0])
    np.testing.assert_array_equal(result[:, -1], expected[:, -1])
    np.testing.assert_allclose(result, expected, atol=1e-6)


def test_empty_results(backend):
    assert resize(noise((0, 4)), sizes=[0, 2]).shape == (0, 2)
    assert resize(noise((3, 4)), scales=[1, 0.1], mode="linear").shape == (3, 0)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"sizes": None}, "either scales or sizes"),
        ({"scales": [1, 2]}, "either scales or sizes"),
        ({"sizes": [2]}, "sizes must have 2 values"),
        ({"sizes": None, "scales": [1, 0]}, "scales must be finite and above 0"),
        ({"sizes": None, "scales": [1, 1e300]}, "scales must keep each axis shorter"),
        ({"axes": [0, -2]}, "axes must name distinct axes"),
        ({"mode": "area"}, "mode must be one of"),
        ({"nearest_mode": "round"}, "nearest_mode must be one of"),
        ({"keep_aspect_ratio_policy": "fit"}, "keep_aspect_ratio_policy must be one of"),
        ({"antialias": 1}, "antialias must be 0"),
        (CROP, "roi must have 4 values"),
        (CROP | {"roi": [0, 0, 1, 1], "extrapolation_value": np.inf}, "extrapolation_value must"),
    ],
)
def test_bad_arguments_are_named(options, message):
    with pytest.raises(ValueError, match=message):
        resize(noise((4, 4)), **{"sizes": [3, 3]} | options)


def test_what_the_input_cannot_give_is_refused():
    with pytest.raises(ValueError, match="sizes must be 0 along the empty axes"):
        resize(noise((0, 4)), sizes=[1, 4])
    with pytest.raises(TypeError, match="X must hold numbers"):
        resize(noise((4,), bool), sizes=[2], mode="linear")
    with pytest.raises(ValueError, match="extrapolation_value must be 0"):
        resize(noise((4,), bool), [0, 2], sizes=[2], extrapolation_value=1, **CROP)
    with pytest.raises(ValueError, match="extrapolation_value must be in the range of uint8"):
        resize(noise((4,), "u1"), [0, 2], sizes=[2], extrapolation_value=np.nan, **CROP)


@pytest.mark.parametrize(
    ("dtype", "lost", "held"), [("u1", 0.5, 1.0), ("f2", 1e6, 6e4), ("i8", 2**53 + 1, 2**53)]
)
def test_an_extrapolation_value_is_never_changed(dtype, lost, held):
    def outside(value):
        crop = {"coordinate_transformation_mode": "tf_crop_and_resize"}
        return resize(np.ones(3, dtype), [0, 2], sizes=[2], extrapolation_value=value, **crop)[1]

    with pytest.raises(ValueError, match="extrapolation_value"):
        outside(lost)
    assert outside(held) == held
