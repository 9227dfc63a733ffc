"""Every public op and drop-in, under each of JAX's transformations."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.test_util import check_grads

from tests.contracts.ops import IDENTITIES, each, every_op, every_op_taking, parts
from tests.peers.interop_jax.arrays import assert_close, assert_same, distinct, sample
from tests.samples import BFLOAT16


def _inputs(op, **shape):
    return [jnp.asarray(x) for x in op.inputs(**shape)]


@every_op
def test_equals_numpy_eagerly_and_under_jit(op, backend):
    expected, arrays = op(*op.inputs()), _inputs(op)
    assert_same(op(*arrays), expected)
    assert_same(jax.jit(op.__call__)(*arrays), expected)


@every_op
def test_vmap_equals_a_loop(op):
    x, *others = _inputs(op)
    items = [x, x[::-1] * 3, -x]
    batched = jax.vmap(op, in_axes=(1, *[None] * len(others)))(jnp.stack(items, 1), *others)
    looped = zip(*[parts(op(item, *others)) for item in items], strict=True)
    assert_close(parts(batched), [np.stack(results) for results in looped])


@every_op
def test_gradients_equal_finite_differences_to_second_order(op, x64):
    dtype = "f4" if op.name in ("tf.scale_and_translate_grad", "tflite.resize_bilinear") else "f8"
    x, *others = _inputs(op, before=(1,), dtype=dtype)

    def values(x):
        return parts(op(jnp.asarray(x), *others))[0]

    # Some drop-ins compute in float32, which needs a long step. It is exact for a linear map.
    step = 1e-3 if "max_pool" in op.name else 10.0
    check_grads(values, [distinct(x.shape, dtype)], order=2, eps=step, atol=1e-6, rtol=1e-6)


@every_op
def test_reverse_mode_is_the_transpose_of_forward_mode_under_jit(op, backend):
    x, *others = _inputs(op)

    def values(x):
        return parts(op(x, *others))[0]

    @jax.jit
    def both_products(x, v):
        y, moved = jax.jvp(values, [x], [v])
        (pulled,) = jax.vjp(values, x)[1](y)
        return jnp.vdot(moved, y), jnp.vdot(v, pulled)

    forward, reverse = both_products(x, sample(x.shape, seed=5))
    assert forward > 0
    assert_close(forward, reverse)


@every_op
@pytest.mark.parametrize("dtype", [BFLOAT16, np.dtype("i4")], ids=str)
def test_other_dtypes_equal_numpy(op, dtype):
    arrays = op.inputs(dtype=dtype)
    try:
        expected = op(*arrays)
    except TypeError:  # a drop-in whose original lacks the dtype
        with pytest.raises(TypeError, match=dtype.name):
            op(*map(jnp.asarray, arrays))
        return
    result = op(*map(jnp.asarray, arrays))
    if parts(expected)[0].dtype == "f8":  # what is stored between passes narrows too
        assert_close(result, expected.astype("f4"))
    else:
        assert_same(result, expected)


@each(IDENTITIES)
def test_a_result_outlives_its_donated_input(op):
    arrays = _inputs(op)
    result = op(*arrays)
    jax.jit(jnp.negative, donate_argnums=0)(arrays[0]).block_until_ready()
    assert_same(result, op(*op.inputs()))


@every_op_taking("out")
def test_out_is_refused_with_advice(op):
    arrays = _inputs(op)
    for out in (op(*arrays), np.empty(3)):
        with pytest.raises(TypeError, match=r"^out must not .* JAX .* use the returned array"):
            op(*arrays, out=out)
