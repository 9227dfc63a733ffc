"""Compositions of JAX's transformations, against JAX's own functions."""

import itertools
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import cuops
from cuops.compat import jax as drop_in
from tests.peers.interop_jax.arrays import assert_close, assert_same, distinct, sample

_VIEW = np.array([0.7, 1.6], "f4"), np.array([0.5, -1.25], "f4")


def _loss(resize, x):
    return jnp.sum(jnp.sin(resize(x, (4, 9, 2), "cubic")))


@pytest.mark.parametrize("method", ["nearest", "linear", "cubic", "lanczos3"])
@pytest.mark.parametrize("antialias", [True, False])
def test_resize_has_the_gradient_of_jax_image(backend, method, antialias):
    x, cotangent = sample((2, 13, 7, 3)), sample((2, 5, 11, 3), seed=1)

    def gradient(module):
        return jax.vjp(lambda x: module.resize(x, cotangent.shape, method, antialias), x)[1]

    assert_close(gradient(drop_in)(cotangent), gradient(jax.image)(cotangent))


def test_scale_and_translate_has_the_gradient_of_jax_image(backend):
    def loss(module, x):
        return jnp.sum(module.scale_and_translate(x, (6, 9, 2), (0, 1), *_VIEW, "lanczos3") ** 2)

    ours, theirs = (jax.jit(jax.grad(partial(loss, module))) for module in (drop_in, jax.image))
    assert_close(ours(sample((9, 7, 2))), theirs(sample((9, 7, 2))))


def _scanned(f):
    return lambda x: jax.lax.scan(lambda x, _: (x + 0.1 * jax.grad(f)(x), f(x)), x, length=3)[1]


_COMPOSITIONS = {
    "hessian": jax.hessian,
    "jit of reverse over reverse": lambda f: jax.jit(jax.jacrev(jax.jacrev(f))),
    "forward over forward": lambda f: jax.jacfwd(jax.jacfwd(f)),
    "third order": lambda f: jax.grad(lambda x: jnp.sum(jax.hessian(f)(x) ** 2)),
    "grad of jit": lambda f: jax.grad(jax.jit(f)),
    "vmap of grad": lambda f: lambda x: jax.vmap(jax.grad(f), -1)(jnp.stack([x, -x], -1)),
    "grad of vmap": lambda f: jax.grad(lambda x: jax.vmap(f)(jnp.stack([x, 2 * x])).prod()),
    "linearize": lambda f: lambda x: jax.linearize(f, x)[1](x),
    "checkpoint": lambda f: jax.jit(jax.grad(jax.checkpoint(f))),
    "grad of scan": lambda f: jax.grad(lambda x: _scanned(jax.checkpoint(f))(x).sum()),
    "cond": lambda f: jax.grad(lambda x: jax.lax.cond(x.sum() > 0, f, jnp.sum, x)),
    "while": lambda f: partial(jax.lax.while_loop, lambda x: f(x) > 0, lambda x: x - 0.25),
}


@pytest.mark.parametrize("name", _COMPOSITIONS)
def test_a_composition_equals_that_of_jax_image(name):
    ours, theirs = (_COMPOSITIONS[name](partial(_loss, m.resize)) for m in (drop_in, jax.image))
    x = sample((5, 3, 2))
    assert_close(ours(x), jax.jit(theirs)(x), 1e-4)


def test_linear_transpose_is_the_gradient_op():
    x, cotangent = sample((9, 7)), sample((4, 11))
    (transposed,) = jax.linear_transpose(lambda x: cuops.resize(x, (4, 11)), x)(cotangent)
    assert_same(transposed, cuops.resize_grad(cotangent, (9, 7)))
    pooling = jax.linear_transpose(lambda x: cuops.max_pool_with_argmax(x, 1)[0], x)
    with pytest.raises(TypeError, match="not linear"):
        pooling(x)


@pytest.mark.parametrize(("dtype", "result"), [("c8", "c8"), ("f4", "c8"), ("bfloat16", "f4")])
def test_gradients_across_dtypes_equal_those_of_a_matrix(backend, dtype, result):
    spans, x = cuops.compute_spans(9, 4), sample((9,), dtype)
    matrix, cotangent = jnp.asarray(spans.to_dense(), result), sample((4,), result, seed=1)
    (ours,) = jax.vjp(lambda x: cuops.gather_spans(x, spans, dtype=result), x)[1](cotangent)
    (theirs,) = jax.vjp(lambda x: matrix @ x.astype(result), x)[1](cotangent)
    assert ours.dtype == theirs.dtype
    assert_close(ours.astype("c8"), theirs.astype("c8"))


def test_an_integer_result_has_no_gradient():
    def loss(x):
        return jnp.sum(cuops.resize(x, (2, 2), dtype="u1") * x[:2, :2])

    x = sample((4, 4)) * 200
    expected = jnp.zeros((4, 4)).at[:2, :2].set(cuops.resize(x, (2, 2), dtype="u1"))
    assert_same(jax.grad(loss)(x), expected)


def test_a_numpy_argument_of_grad_is_taken():
    gradient = jax.grad(lambda x: cuops.upsample_nearest(x, 2).sum())(np.ones((2, 3)))
    assert_same(gradient, np.full((2, 3), 4.0))


def test_pooling_has_the_gradient_of_reduce_window(backend):
    def ours(x):
        return cuops.max_pool_with_argmax(x, 3, stride=2, padding="same")[0]

    def theirs(x):
        return jax.lax.reduce_window(x, -jnp.inf, jax.lax.max, (1, 3, 3, 1), (1, 2, 2, 1), "SAME")

    x = distinct((2, 5, 6, 2))
    assert_close(jax.jit(jax.jacrev(ours))(x), jax.jacrev(theirs)(x))


@pytest.mark.parametrize("index", ["window", "spatial", "sample", "flat"])
def test_indices_ignore_the_axes_of_vmap(backend, index):
    def there_and_back(x):
        values, indices = cuops.max_pool_with_argmax(x, 2, index=index)
        return indices, cuops.max_unpool(values, indices, 2, index=index)

    x = sample((3, 2, 2, 4, 6, 2))
    indices, restored = jax.jit(jax.vmap(jax.vmap(there_and_back)))(x)
    for item in itertools.product(range(3), range(2)):
        assert_same((indices[item], restored[item]), there_and_back(np.asarray(x)[item]))


def test_vmap_over_the_indices_alone():
    values, indices = sample((2, 3)), sample((4, 2, 3), "u1") % 4
    expected = np.stack([cuops.max_unpool(values, item, 2) for item in indices])
    assert_same(jax.vmap(lambda item: cuops.max_unpool(values, item, 2))(indices), expected)


def test_empty_batches_pass_through():
    for op in (cuops.resize, cuops.preprocess):
        gradient = jax.grad(lambda x, op=op: op(x, (2, 3)).sum())
        for shape in [(0, 2, 4, 4, 3), (2, 0, 4, 4, 3)]:
            for f in (jax.vmap(gradient), jax.jit(jax.vmap(gradient))):
                assert_same(f(jnp.zeros(shape)), np.zeros(shape))
