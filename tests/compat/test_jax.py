"""What `compat.jax` does beyond the recorded outputs."""

import numpy as np
import pytest

import cuops
from cuops.compat import jax
from tests.agreement.rows_jax import FILTERS
from tests.samples import assert_same_bits, noise


def test_every_axis_can_change(backend):
    x = noise((4, 5, 3))
    expected = cuops.resize(x, (7, 2, 6), method="cubic")
    np.testing.assert_allclose(jax.resize(x, (7, 2, 6), "tricubic"), expected, atol=1e-5)


@pytest.mark.parametrize("shape", [(), (3,), (0, 2)])
def test_an_unchanged_shape_is_promoted(shape):
    x = np.full(shape, 7, "u1")
    assert_same_bits(jax.resize(x, shape, "lanczos3"), x.astype("f4"))
    assert_same_bits(jax.resize(x, shape, "nearest"), x)
    assert_same_bits(jax.scale_and_translate(x, shape, (), [], [], "linear"), x.astype("f4"))


def test_narrowed_integers_saturate():
    x = np.array([2**40, -(2**40), 2**24 + 1])
    assert_same_bits(jax.resize(x, (3,), "nearest"), np.int32([2**31 - 1, -(2**31), 2**24 + 1]))


@pytest.mark.parametrize("method", FILTERS)
def test_a_negative_scale_mirrors(method):
    x = noise((6, 2))
    forward, mirrored = (
        jax.scale_and_translate(x, (12, 2), [0], [scale], [shift], method, False)
        for scale, shift in [(2, 0), (-2, 12)]
    )
    np.testing.assert_allclose(mirrored, forward[::-1], atol=1e-6)


@pytest.mark.parametrize("method", FILTERS)
@pytest.mark.parametrize("antialias", [False, True])
@pytest.mark.parametrize(("scale", "shift"), [(0, 0), (1e-30, 0), (1, 1e30), (1, -1e300), (1, 50)])
def test_samples_far_outside_are_zero(scale, shift, antialias, method):
    result = jax.scale_and_translate(noise((6,)), (4,), [0], [scale], [shift], method, antialias)
    assert result.tolist() == [0] * 4


def test_methods_by_name_and_by_member():
    x = noise((7,))
    member = jax.ResizeMethod.from_string("bicubic-pytorch")
    assert member is jax.ResizeMethod.CUBIC_PYTORCH
    actual = jax.resize(x, (5,), member, False, ("high", None))
    assert_same_bits(actual, jax.resize(x, (5,), "cubic-pytorch", False))


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"shape": (3,)}, ValueError, "shape must have a length"),
        ({"shape": 3}, TypeError, "shape must be a sequence"),
        ({"shape": (3, 9)}, ValueError, "shape must equal .* outside spatial_dims"),
        ({"spatial_dims": [2]}, ValueError, "spatial_dims"),
        ({"spatial_dims": [0, -2]}, ValueError, "spatial_dims"),
        ({"scale": [1, 1]}, ValueError, "scale must have one value"),
        ({"translation": [np.nan]}, ValueError, "translation must be finite"),
        ({"method": "nearest"}, ValueError, "method must interpolate"),
        ({"method": "gaussian"}, ValueError, "method must be one of"),
        ({"precision": "exact"}, ValueError, "precision must be one of"),
    ],
)
def test_bad_arguments_are_named(options, error, message):
    good = {"shape": (3, 4), "spatial_dims": [0], "scale": [1], "translation": [0]}
    with pytest.raises(error, match=message):
        jax.scale_and_translate(noise((4, 4)), **{**good, "method": "linear", **options})
