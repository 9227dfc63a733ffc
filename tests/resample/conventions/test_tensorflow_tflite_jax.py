"""`like=` for TensorFlow, LiteRT and JAX: layouts, gradients, dtypes and refusals."""

import numpy as np
import pytest

import cuops
from cuops import compat
from tests.agreement import rows_jax, rows_tensorflow
from tests.samples import DTYPES, any_bits, assert_same_bits, noise

LIBRARIES = ["tensorflow", "tflite", "jax"]
SETTINGS = [
    *(
        {"like": like, "method": method, "antialias": antialias}
        for like, methods in [
            ("tensorflow", rows_tensorflow.METHODS),
            ("jax", ["nearest", *rows_jax.FILTERS]),
        ]
        for method in methods
        for antialias in (False, True)
    ),
    *(
        {"like": "tflite", "method": method, "align_corners": aligned}
        for method in ("linear", "nearest")
        for aligned in (False, True)
    ),
]

every_library = pytest.mark.parametrize("like", LIBRARIES)


@pytest.mark.parametrize("options", SETTINGS, ids=lambda options: str([*options.values()]))
def test_the_gradient_is_the_adjoint(options):
    for seed in range(8):
        height, width, *size = np.random.default_rng(seed).integers(1, 20, 4).tolist()
        x, grad = noise((height, width, 2), "f8", seed), noise((*size, 2), "f8", seed + 1)
        forward = np.vdot(cuops.resize(x, size, **options), grad)
        backward = np.vdot(x, cuops.resize_grad(grad, (height, width), **options))
        assert forward == pytest.approx(backward, rel=1e-12)


@every_library
def test_each_plane_of_any_layout_gets_its_own_result(like, backend):
    x = noise((2, 5, 9, 7))
    planes = [[cuops.resize(plane, (6, 11), like=like) for plane in image] for image in x]
    np.testing.assert_allclose(cuops.resize(x, (11, 6), like=like, axes=(3, 2)), planes, atol=1e-6)


@pytest.mark.parametrize(("like", "antialias"), [("tensorflow", False), ("jax", True)])
def test_the_defaults_are_the_librarys(like, antialias):
    x = noise((20, 20))
    default = cuops.resize(x, (6, 7), like=like)
    assert_same_bits(
        default, cuops.resize(x, (6, 7), method="bilinear", antialias=antialias, like=like)
    )
    assert abs(default - cuops.resize(x, (6, 7), antialias=not antialias, like=like)).max() > 0.1


@every_library
@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_nearest_keeps_every_bit(like, dtype):
    x = any_bits((6, 4), dtype)
    actual = cuops.resize(x, (2, 8), method="nearest", like=like)
    assert_same_bits(actual, x[1::3].repeat(2, axis=1))


@pytest.mark.parametrize("like", ["tensorflow", "jax"])
def test_integers_round_to_even_unless_a_float_is_asked_for(like, backend):
    x = np.array([[0, 2, 4]], "u1")
    assert cuops.resize(x, (1, 6), like=like).tolist() == [[0, 0, 2, 2, 4, 4]]
    assert cuops.resize(x, (1, 6), like=like, dtype="f4").tolist() == [[0, 0.5, 1.5, 2.5, 3.5, 4]]


@pytest.mark.parametrize("dtype", ["u1", "i1", "i2"])
def test_a_float_result_is_litert_s_integers(dtype):
    x = noise((1, 5, 7, 3), dtype)
    expected = compat.tflite.resize_bilinear(x, (9, 4), half_pixel_centers=True)
    assert_same_bits(cuops.resize(x, (9, 4), like="tflite", dtype="f4"), expected.astype("f4"))


@every_library
def test_complex_parts_are_resized_apart(like):
    x = noise((5, 7), "c16")
    real, imaginary = (cuops.resize(part, (9, 4), like=like) for part in (x.real, x.imag))
    np.testing.assert_allclose(cuops.resize(x, (9, 4), like=like), real + 1j * imaginary)


@pytest.mark.parametrize(
    ("like", "options", "name"),
    [
        ("tensorflow", {"method": "lanczos1"}, "method"),
        ("tensorflow", {"method": "box"}, "method"),
        ("tensorflow", {"align_corners": True}, "align_corners"),
        ("tensorflow", {"size": (2, 2, 2)}, "axes"),
        ("tflite", {"method": "cubic"}, "method"),
        ("tflite", {"antialias": True}, "antialias"),
        ("tflite", {"size": (2, 2, 2)}, "axes"),
        ("jax", {"method": "gaussian"}, "method"),
        ("jax", {"align_corners": True}, "align_corners"),
    ],
)
def test_what_the_library_lacks_is_refused(like, options, name):
    with pytest.raises(ValueError, match=f"{name} must be .* under like='{like}'"):
        cuops.resize(noise((4, 4, 3)), **{"size": (2, 2), **options}, like=like)


@pytest.mark.parametrize(("like", "dtype"), [("tensorflow", "uint32"), ("tflite", "uint16")])
def test_integers_that_the_library_lacks_are_refused(like, dtype):
    with pytest.raises(TypeError, match=f"x must hold floats.*got {dtype}"):
        cuops.resize(noise((4, 4), dtype), (2, 2), like=like)
