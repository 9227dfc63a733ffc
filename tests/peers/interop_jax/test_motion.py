"""A `scale` and a `translation` that JAX traces, maps or differentiates."""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import cuops
from cuops.compat import jax as drop_in
from tests.peers.interop_jax.arrays import assert_close, assert_same, sample

SHAPE, RESULT = (7, 9, 2), (8, 6, 2)
SCALE, SHIFT = np.float32([1.3, 0.6]), np.float32([-0.7, 0.45])

#: Both sides of 1, and the kinks: at rest, and with taps on the peak and the ends of a wide filter.
VIEWS = [(SCALE, SHIFT), ((1, 1), (0, 0)), ((0.5, 2), (0.25, 0.5)), ((1, 0.5), (2, 0))]


@pytest.fixture(autouse=True, scope="module")
def _quick_compiler():
    before = jax.config.read("jax_disable_most_optimizations")
    jax.config.update("jax_disable_most_optimizations", True)
    yield
    jax.config.update("jax_disable_most_optimizations", before)


def view(x, scale, shift, method="cubic", antialias=True, module=drop_in):
    """With the axes out of order."""
    return module.scale_and_translate(x, RESULT, (1, 0), scale, shift, method, antialias)


def loss(x, scale, shift, **options):
    return jnp.sum(view(x, scale, shift, **options) ** 2)


def own_loss(x, scale, shift, **options):
    return jnp.sum(cuops.scale_and_translate(x, (6, 8), scale, shift, axes=(1, 0), **options) ** 2)


# Compiled, since that is quicker than compiling each of JAX's steps.
gradients = jax.jit(jax.grad(loss, (0, 1, 2)), static_argnames=("method", "antialias", "module"))


@pytest.mark.parametrize(
    ("method", "antialias"),
    [
        ("linear", True),
        ("linear", False),
        ("cubic-pytorch", False),
        ("lanczos3", True),
        ("area", True),
    ],
)
def test_the_gradients_are_those_of_jax_image(method, antialias):
    x, options = sample(SHAPE), {"method": method, "antialias": antialias}
    for numbers in np.float32(VIEWS):
        expected = gradients(x, *numbers, module=jax.image, **options)
        assert_close(jax.grad(loss, (0, 1, 2))(x, *numbers, **options), expected, 1e-4)
        if method != "cubic-pytorch":
            assert_close(jax.grad(own_loss, (0, 1, 2))(x, *numbers, **options), expected, 1e-4)


def test_one_scalar_for_all_axes_and_a_tuple_with_a_number():
    x, options = sample(SHAPE), {"method": "cubic"}
    actual = jax.jit(jax.grad(lambda s, t: own_loss(x, s, (2, t), **options), (0, 1)))(0.8, 0.3)
    _, scale, shift = gradients(x, *np.float32([[0.8, 0.8], [2, 0.3]]), module=jax.image)
    assert_close(actual, (scale.sum(), shift[1]), 1e-4)


def test_a_negative_scale_has_them_too():
    arguments = sample(SHAPE), -SCALE, SHIFT + 7
    assert_close(gradients(*arguments), gradients(*arguments, module=jax.image), 1e-4)


def test_a_mirrored_area_has_the_slopes_of_the_flipped_image():
    def flipped(x, scale, shift):
        return loss(x[::-1, ::-1], -scale, shift + scale * np.float32([9, 7]), method="area")

    arguments = sample(SHAPE), -SCALE, SHIFT + 7.03
    expected = jax.jit(jax.grad(flipped, (0, 1, 2)))(*arguments)
    assert_close(jax.grad(loss, (0, 1, 2))(*arguments, method="area"), expected, 1e-4)


def test_new_values_are_not_compiled_again(backend):
    x, traces = sample(SHAPE), []

    @jax.jit
    def step(scale, shift):
        traces.append(None)
        return view(x, scale, shift), jax.grad(loss, (0, 1, 2))(x, scale, shift)

    for scale, shift in np.float32(VIEWS[:2]):
        y, slopes = step(scale, shift)
        assert_same(y, view(x, scale, shift))
        assert_close(slopes, gradients(x, scale, shift, module=jax.image), 1e-4)
    assert len(traces) == 1


@pytest.mark.parametrize("transform", [jax.jacfwd, jax.jacrev])
def test_jacobians_with_a_numpy_image(transform):
    x = np.asarray(sample(SHAPE))
    jacobians = jax.jit(transform(partial(view, x), (0, 1)))(SCALE, SHIFT)
    actual = [np.tensordot(2 * view(x, SCALE, SHIFT), each, 3) for each in jacobians]
    assert_close(actual, gradients(x, SCALE, SHIFT, module=jax.image)[1:], 1e-4)


@pytest.mark.parametrize("in_axes", [(None, 0, 0), (0, None, None)])
def test_vmap_gives_each_item_its_own(backend, in_axes):
    batches = np.asarray(sample((2, *SHAPE))), *np.float32(VIEWS[:2]).swapaxes(0, 1)
    arguments = [x if axis == 0 else x[0] for x, axis in zip(batches, in_axes, strict=True)]
    mapped = jax.jit(jax.vmap(jax.grad(loss, (0, 1, 2)), in_axes))(*arguments)
    for i in range(2):
        item = [x[i if axis == 0 else 0] for x, axis in zip(batches, in_axes, strict=True)]
        assert_close([np.asarray(y)[i] for y in mapped], gradients(*item), 1e-4)


def test_nested_maps_under_a_gradient():
    x, (scales, shifts) = sample(SHAPE), np.float32(VIEWS[:2]).swapaxes(0, 1)

    def total(scales, shifts):
        return jax.vmap(jax.vmap(partial(loss, x), (None, 0)), (0, None))(scales, shifts).sum()

    pairs = np.array([[gradients(x, s, t)[1:] for t in shifts] for s in scales])
    expected = pairs[:, :, 0].sum(1), pairs[:, :, 1].sum(0)
    assert_close(jax.jit(jax.grad(total, (0, 1)))(scales, shifts), expected, 1e-4)


def test_a_gradient_through_scan_and_checkpoint():
    x, shifts = sample(SHAPE), np.stack([SHIFT, -SHIFT])

    def total(scale, shifts):
        step = jax.checkpoint(lambda so_far, shift: (so_far + loss(x, scale, shift), None))
        return jax.lax.scan(step, 0.0, shifts)[0]

    each = np.array([gradients(x, SCALE, shift)[1:] for shift in shifts])
    actual = jax.jit(jax.grad(total, (0, 1)))(SCALE, shifts)
    assert_close(actual, (each[:, 0].sum(0), each[:, 1]), 1e-4)


@pytest.mark.parametrize(("inner", "outer"), [(0, 1), (1, 0)])
def test_mixed_second_derivatives_are_right(inner, outer):
    x, direction = np.asarray(sample(SHAPE)), np.asarray(sample(SHAPE, seed=1))

    def along(gain, scale):
        return loss(x + gain * direction, scale, SHIFT)

    after, before = (gradients(y, SCALE, SHIFT)[1] for y in (x + direction, x - direction))
    actual = jax.jit(jax.jacrev(jax.grad(along, inner), outer))(0.0, SCALE)
    assert_close(actual, (after - before) / 2, 1e-3)  # it is quadratic in the gain


def test_other_second_derivatives_are_refused():
    with pytest.raises(TypeError, match="no second derivative with respect to translation;"):
        jax.jit(jax.hessian(loss, 2))(sample(SHAPE), SCALE, SHIFT)


@pytest.mark.parametrize("dtype", ["uint8", "bfloat16", "complex64"])
def test_images_of_other_dtypes(dtype):
    x = np.abs(np.asarray(sample(SHAPE)) * 20).astype("uint8")
    phase = 0.6 + 0.8j if dtype == "complex64" else 1

    def total(x, scale):
        return jnp.abs(view(x, scale, SHIFT)).astype("f4").sum()

    slopes = jax.jit(jax.grad(total, 1))
    assert_close(slopes((x * phase).astype(dtype), SCALE), slopes(x.astype("f4"), SCALE), 1e-4)


def test_a_slope_does_not_overflow_float16():
    @jax.jit
    @partial(jax.grad, argnums=1)
    def slope(x, scale):
        y = drop_in.scale_and_translate(x, (400,), (0,), scale, [0.3], "linear", False)
        return y[350].astype("f4")

    x = np.arange(400, dtype="f2") % 2 * 1000  # output 350 lies at 350.2 / scale, where x falls
    assert_close(slope(x, np.ones(1)), np.float32([350200]))


def test_a_traced_scale_of_zero_is_refused():
    with pytest.raises(jax.errors.JaxRuntimeError, match="scale must be finite and above 0"):
        jax.jit(own_loss)(sample(SHAPE), 0, 0).block_until_ready()


@pytest.mark.parametrize(
    ("scale", "error", "message"),
    [
        (np.ones(3), ValueError, "scale must have one value for each of the 2"),
        (np.ones((2, 2)), TypeError, "scale takes real numbers"),
        (np.ones(2, bool), TypeError, "scale takes real numbers"),
        (np.ones(2, "c8"), TypeError, "scale takes real numbers"),
        (np.array([1, np.nan]), jax.errors.JaxRuntimeError, "scale must be finite"),
    ],
)
def test_a_bad_traced_scale_is_refused(scale, error, message):
    with pytest.raises(error, match=message):
        jax.jit(view)(sample(SHAPE), scale, SHIFT).block_until_ready()
