"""Every dtype, and what becomes of 64 bits."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import cuops
from cuops.compat import jax as drop_in
from cuops.compat import torch
from tests.peers.interop_jax.arrays import assert_close, assert_same, sample
from tests.processes import python
from tests.samples import DTYPES, any_bits, noise


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_moving_values_keeps_every_bit(backend, x64, dtype):
    x = any_bits((3, 5, 2), dtype)
    upsample, expected = lambda x: cuops.upsample_nearest(x, 2), x.repeat(2, 0).repeat(2, 1)
    assert_same(upsample(jnp.asarray(x)), expected)
    assert_same(jax.jit(upsample)(x), expected)


@pytest.mark.parametrize(("wide", "dtype"), [(False, "int32"), (True, "int64")])
def test_indices_follow_x64_and_unpool_again(backend, wide, dtype):
    def there_and_back(x):
        values, indices = torch.max_pool2d(x, 2, return_indices=True)
        return indices, torch.max_unpool2d(values, indices, 2)

    x = noise((2, 3, 4, 6))
    with jax.enable_x64(wide):
        results = jax.jit(there_and_back)(x)
        assert results[0].dtype == dtype
        assert_same(results, there_and_back(x))


def test_indices_that_int32_cannot_hold_are_refused():
    def indices(rows, index="flat"):
        x = jax.ShapeDtypeStruct((rows, 2**16), "u1")
        return jax.eval_shape(lambda x: cuops.max_pool_with_argmax(x, 2, index=index)[1], x)

    assert indices(2**15).dtype == indices(2**15 + 1, "window").dtype == "int32"
    with pytest.raises(ValueError, match=r"reach 2147549183 .* int32 .*jax_enable_x64"):
        indices(2**15 + 1)
    with jax.enable_x64(True):
        assert indices(2**15 + 1).dtype == "int64"


def test_sums_of_int32_come_as_float32(backend):
    x = noise((6, 8), "i4")
    expected = cuops.scale_and_translate(x, (4, 5), 0.7, 0)
    assert expected.dtype == "float64"
    assert_same(cuops.scale_and_translate(jnp.asarray(x), (4, 5), 0.7, 0), expected)


def test_a_narrowed_integer_saturates(backend):
    x = jnp.full((1, 2, 2, 1), 1e12)
    for y in (cuops.resize(x, (1, 1), dtype="i8"), cuops.preprocess(x, (1, 1), dtype="i8")):
        assert_same(y, np.full((1, 1, 1, 1), 2**31 - 1))


def test_a_wide_array_is_narrowed_once_x64_is_off():
    with jax.enable_x64(True):
        x = sample((1, 4, 6, 3), "f8")
    for op in (cuops.resize, cuops.preprocess):
        assert_close(op(x, (3, 3)), op(np.asarray(x, "f4"), (3, 3)))


@pytest.mark.parametrize("dtype", ["bool", "u1", "i4", "i8", "f2", "f8", "c16"])
def test_the_drop_in_has_the_dtypes_of_jax_image_under_x64(x64, dtype):
    for method in ("nearest", "linear"):
        x = jax.ShapeDtypeStruct((4,), dtype)
        ours, theirs = (
            jax.eval_shape(lambda x, m=module, method=method: m.resize(x, (6,), method), x)
            for module in (drop_in, jax.image)
        )
        assert ours.dtype == theirs.dtype


@pytest.mark.parametrize("dtype", [jnp.float8_e4m3fn, jnp.int4])
def test_other_dtypes_are_refused(dtype):
    with pytest.raises(TypeError, match="x's dtype must be one of"):
        cuops.resize(jnp.zeros((4, 4), dtype), (2, 2))


_SUBNORMALS = """
import jax, numpy as np, cuops
x = np.full((8, 512, 512, 3), 1e-40, "f4")
resize = lambda x: cuops.resize(x, (256, 256))
assert np.asarray(jax.jit(resize)(x)).view("u4").all()
assert resize(x).view("u4").all(), "a thread that started under jit still flushes"
"""


def test_subnormals_survive_jit_and_the_threads_that_it_starts():
    python("-c", _SUBNORMALS, JAX_PLATFORMS="cpu")
