"""`compat.jax` against JAX: long axes, dtypes, signatures and a defect."""

import inspect

import jax
import numpy as np
import pytest

import cuops
from cuops.compat import jax as ours
from tests.agreement.rows_jax import FILTERS
from tests.samples import DTYPES, noise


def assert_close(actual, expected):
    np.testing.assert_allclose(actual, np.asarray(expected), rtol=0, atol=1e-5, strict=True)


@pytest.mark.parametrize("method", ["nearest", *FILTERS])
@pytest.mark.parametrize(
    ("length", "size", "antialias"), [(4000, 3001, False), (1920, 224, True), (701, 2000, False)]
)
def test_long_axes(length, size, antialias, method):
    x = noise((length, 2))
    actual = cuops.resize(x, size, method=method, antialias=antialias, like="jax", axes=0)
    assert_close(actual, jax.image.resize(x, (size, 2), method, antialias))


@pytest.mark.parametrize("method", FILTERS)
def test_scale_and_translate_on_a_long_axis(method):
    view = np.float32([[0.7503], [-17.3]])
    arguments = noise((2000,)), (1501,), (0,), *view, method, False
    assert_close(ours.scale_and_translate(*arguments), jax.image.scale_and_translate(*arguments))


@pytest.mark.parametrize("method", ["nearest", "linear"])
@pytest.mark.parametrize("shape", [(4,), (8,), (0,)])
def test_the_same_dtypes_come_back(shape, method):
    for dtype in DTYPES:
        x = np.ones(4, dtype)
        expected = jax.eval_shape(lambda x: jax.image.resize(x, shape, method), x)
        actual = ours.resize(x, shape, method)
        assert (actual.shape, actual.dtype) == (expected.shape, expected.dtype)


@pytest.mark.parametrize("name", ["resize", "scale_and_translate"])
def test_the_same_arguments_and_defaults(name):
    def defaults(module):
        parameters = inspect.signature(getattr(module, name)).parameters
        return {key: parameter.default for key, parameter in parameters.items()}

    got, want = defaults(ours), defaults(jax.image)
    assert jax.lax.Precision(got["precision"]) == want["precision"]
    assert list((got | {"precision": want["precision"]}).items()) == list(want.items())


def test_jaxs_own_enums_are_taken():
    x = noise((7,))
    assert len(ours.ResizeMethod) == len(jax.image.ResizeMethod)
    for member in jax.image.ResizeMethod:
        twin = ours.ResizeMethod[member.name]
        assert twin.value == member.value
        for precision in jax.lax.Precision:
            actual = ours.resize(x, (5,), member, False, precision)
            np.testing.assert_array_equal(actual, ours.resize(x, (5,), twin, False))


def test_jax_loses_a_mirrored_area_and_we_do_not():
    arguments = noise((4,)), (4,), (0,), np.float32([-1]), np.float32([4]), "area"
    assert not jax.image.scale_and_translate(*arguments).any()
    assert_close(ours.scale_and_translate(*arguments), arguments[0][::-1])
