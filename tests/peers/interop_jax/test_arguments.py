"""What must be known on the host, what errors look like, and when the backend is chosen."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import cuops
from cuops.compat import cv2, scipy, torch
from cuops.compat import jax as drop_in
from tests.peers.interop_jax.arrays import assert_same, sample
from tests.processes import python

_PAIR, _BOX = [2.0, 1.5], [[0.0, 0.0, 3.0, 3.0]]
_CALLS = [
    ("scale", 1.5, lambda x, v: cuops.resize(x, scale=v)),
    ("scale", 1.5, lambda x, v: cuops.gather_spans(x, cuops.compute_spans(4, 4, v), axes=1)),
    ("size", [3, 5], lambda x, v: cuops.resize(x, v)),
    ("size", 3, lambda x, v: cuops.preprocess(x, (v, v))),
    ("shape", [1, 3, 5, 3], lambda x, v: drop_in.resize(x, v, "linear")),
    ("boxes", _BOX, lambda x, v: cuops.preprocess(x, (2, 2), boxes=v)),
    ("boxes", 3.0, lambda x, v: cuops.preprocess(x, (2, 2), boxes=[(0, 0, v, v)])),
    ("flip", [True], lambda x, v: cuops.preprocess(x, (2, 2), flip=v)),
    ("mean", [0.1, 0.2, 0.3], lambda x, v: cuops.preprocess(x, (2, 2), mean=v)),
    ("pad_value", 2.0, lambda x, v: cuops.extract_patches(x, 3, padding="same", pad_value=v)),
    ("weights", np.ones((4, 3)), lambda x, v: cuops.fold_patches(x, (4, 6), weights=v)),
]
_MOTIONS = [
    ("scale", _PAIR, lambda x, v: cuops.scale_and_translate(x, (4, 4), v, 0)),
    ("scale", 1.5, lambda x, v: cuops.scale_and_translate(x, (4, 4), (v, v), 0)),
    ("scale", _PAIR, lambda x, v: drop_in.scale_and_translate(x, x.shape, (1, 2), v, v, "linear")),
    ("translation", _PAIR, lambda x, v: cuops.scale_and_translate(x, (4, 4), 1, v)),
    ("translation", 0.5, lambda x, v: cuops.scale_and_translate_grad(x, (4, 4), 1, v)),
]


def each_of(calls):
    return pytest.mark.parametrize(("name", "value", "call"), calls, ids=[c[0] for c in calls])


@each_of(_MOTIONS)
def test_a_traced_motion_gives_the_bits_of_a_known_one(name, value, call):
    x = sample((1, 4, 4, 3))
    assert_same(jax.jit(call)(x, jnp.asarray(value)), call(np.asarray(x), value))


@each_of(_CALLS)
def test_a_traced_argument_is_refused_by_name(name, value, call):
    with pytest.raises(TypeError, match=rf"^{name}\S* must be known .* traced .*static argument"):
        jax.jit(call)(sample((1, 4, 4, 3)), jnp.asarray(value))


@each_of(_CALLS + _MOTIONS)
def test_a_known_jax_array_is_a_good_argument_under_jit(name, value, call):
    x, known = sample((1, 4, 4, 3)), jnp.asarray(value)
    assert_same(jax.jit(lambda x: call(x, known))(x), call(np.asarray(x), np.asarray(known)))


def test_spans_with_traced_weights_are_refused_by_name():
    with pytest.raises(ValueError, match=r"^weights must .* traced array"):
        jax.jit(lambda v: cuops.Spans([0], v, 4))(jnp.ones((1, 4)))


@pytest.mark.parametrize("transform", [jax.grad, jax.vmap])
def test_the_scale_of_a_resize_is_neither_differentiated_nor_mapped(transform):
    with pytest.raises(TypeError, match="scale must be known"):
        transform(lambda s: cuops.resize(np.ones((4, 4)), scale=s).sum())(jnp.ones(2))


@pytest.mark.parametrize("unpool", [cuops.max_unpool, torch.max_unpool2d])
def test_a_bad_index_is_an_index_error_which_jit_wraps(backend, unpool):
    def restore(indices):
        return unpool(jnp.ones((1, 1, 1)), indices, 2)

    bad, compiled = jnp.full((1, 1, 1), 7), jax.jit(restore)
    with pytest.raises(IndexError, match=r"indices must .* got 7"):
        restore(bad)
    with pytest.raises(jax.errors.JaxRuntimeError, match=r"IndexError: indices must .* got 7"):
        compiled(bad).block_until_ready()
    assert compiled(bad - 7).sum() == 1


def test_indices_must_be_a_jax_array_too():
    with pytest.raises(TypeError, match="indices must be the same kind of array as values"):
        cuops.max_unpool(jnp.ones((1, 1)), np.zeros((1, 1), int), 2)


@pytest.mark.parametrize(
    ("name", "call"),
    [("dst", lambda x: cv2.resize(x, (4, 4), x)), ("output", lambda x: scipy.zoom(x, 1, x))],
)
def test_a_drop_in_refuses_its_array_to_fill(name, call):
    for f in (call, jax.jit(call)):
        with pytest.raises(TypeError, match=rf"^{name} must not .* use the returned array"):
            f(jnp.ones((4, 4)))


def test_a_result_too_large_is_a_memory_error():
    with pytest.raises(MemoryError):
        cuops.resize(jnp.ones((2, 2)), (2**31 - 1, 2**31 - 1))


def test_a_platform_without_a_backend_is_refused():
    traced = jax.jit(lambda x: cuops.resize(x, (2, 2))).trace(jnp.ones((4, 4)))
    with pytest.raises(TypeError, match=r"CPU or a CUDA device, got tpu; .*jax.device_put"):
        traced.lower(lowering_platforms=("tpu",))


@pytest.mark.parametrize("op", [cuops.resize, cuops.preprocess])
@pytest.mark.parametrize(("then", "now"), [("cuda", "numpy"), ("numpy", "cuda")])
def test_the_backend_is_read_when_the_op_is_called_or_traced(emulator, op, then, now):
    x = sample((1, 6, 8, 3))
    with cuops.use_backend(then):
        y, pull_back = jax.vjp(lambda x: op(x, (3, 4)), x)
        traced = jax.jit(lambda x: op(x, (3, 4))).trace(x)
    with cuops.use_backend(now):
        for later in (lambda: pull_back(y), lambda: traced.lower().compile()(x)):
            before = len(emulator.launches)
            jax.block_until_ready(later())
            assert (len(emulator.launches) > before) == (then == "cuda")


def test_to_numpy_reads_a_jax_array_but_no_tracer():
    x = sample((3, 4))
    assert type(cuops.to_numpy(x)) is np.ndarray
    assert_same(x, cuops.to_numpy(x))
    with pytest.raises(TypeError, match="x must be known"):
        jax.jit(cuops.to_numpy)(x)


def test_jax_is_not_imported_before_its_array_arrives():
    use = "cuops.compat.jax.resize([1.0, 2.0], (4,), 'linear')"
    python("-c", f"import sys, cuops.compat.jax; {use}; assert 'jax' not in sys.modules")
