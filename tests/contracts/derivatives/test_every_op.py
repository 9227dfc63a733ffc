"""The derivative and the batched form of the request behind each public op."""

import numpy as np
import pytest

import cuops
from cuops.compat import onnx
from cuops.core.dispatch import run
from cuops.core.request import Batched, Derivative
from tests.contracts.derivatives.checks import (
    Call,
    check_batched,
    check_derivative,
    recorded,
    signed,
    stacked,
)
from tests.contracts.ops import IDENTITIES, OPS, each
from tests.samples import assert_same_bits, noise

#: Those of `preprocess` and `preprocess_patches` have a file of their own.
REQUESTS = [op for op in OPS if not op.is_ragged]


def call_of(op, dtype="f8"):
    if op.name in ("tf.scale_and_translate_grad", "tflite.resize_bilinear"):  # no float64
        dtype = "f4"
    return recorded(op, *op.inputs(dtype=dtype))


@each(REQUESTS + [op for op in IDENTITIES if not op.is_ragged])
def test_derivative_equals_differences_and_has_its_adjoint(backend, op):
    check_derivative(call_of(op))


@each(REQUESTS)
def test_batched_equals_stacking(backend, op):
    check_batched(call_of(op), (2, 1, 2))


@each(REQUESTS)
def test_derivative_of_a_batch(backend, op):
    check_derivative(stacked(stacked(call_of(op), (2,)), (2,)))


@each(REQUESTS)
@pytest.mark.parametrize("transposed", [False, True])
def test_a_batch_of_derivatives_and_its_own_derivative(backend, op, transposed):
    call = call_of(op)
    linear = call.derivative.transpose() if transposed else call.derivative
    ((shape, dtype_name),) = linear.transpose().results(())
    higher = Call(linear, signed(shape, dtype_name, 3), tuple(call.indices()))
    batch = Call(
        Batched(linear, 1),
        signed((2, *shape), dtype_name, 4),
        tuple(np.stack([y, y]) for y in higher.second),
    )
    results = batch.at(batch.x)[0]
    for item, result in zip(batch.x, results, strict=True):
        np.testing.assert_allclose(result, higher.at(item)[0], rtol=0, atol=1e-5, strict=True)
    check_derivative(batch)


@pytest.mark.parametrize("index", ["window", "spatial", "sample", "flat"])
def test_indices_ignore_the_leading_axes(backend, index):
    x = noise((2, 7, 6, 3), "f8")
    pooling = stacked(recorded(cuops.max_pool_with_argmax, x, 3, stride=2, index=index), (2, 2))
    check_batched(recorded(cuops.max_pool_with_argmax, x, 3, stride=2, index=index), (2, 2))
    values, indices = pooling.at(pooling.x)
    options = {"stride": 2, "index": index, "size": (7, 6)}
    request = recorded(cuops.max_unpool, values[0, 0], indices[0, 0], 3, **options).request
    unpooling = Call(Batched(request, 2), values, (indices,))
    result = unpooling.at(values)[0]
    for at in np.ndindex(2, 2):
        assert_same_bits(result[at], cuops.max_unpool(values[at], indices[at], 3, **options))
    check_derivative(unpooling)


def test_column_major_indices_ignore_the_leading_axes(backend):
    x = noise((2, 3, 6, 8), "f8")
    check_batched(recorded(onnx.max_pool, x, kernel_shape=(2, 2), storage_order=1))


@each(REQUESTS)
def test_an_empty_batch(backend, op):
    call = call_of(op)
    second = tuple(y[None][:0] for y in call.second)
    empty = Call(Batched(call.request, 1), call.x[None][:0], second)
    result = empty.at(empty.x)[0]
    assert result.shape == (0, *call.at(call.x)[0].shape)
    assert run(empty.derivative.transpose(), result, *empty.indices()).shape == empty.x.shape


def test_a_derivative_is_its_own():
    derivative = call_of(REQUESTS[0]).derivative.transpose()
    assert derivative.derivative([(2, 4, 11, 3)], "float64") is derivative
    assert derivative.transpose().transpose() == derivative
    assert len({derivative, derivative.transpose().transpose()}) == 1


def test_a_tangent_that_does_not_fit_is_refused(backend):
    call = call_of(REQUESTS[0])
    with pytest.raises(ValueError, match=r"tangent must have the shape \(2, 6, 8, 3\)"):
        run(call.derivative, call.x[:, :4])
    with pytest.raises(TypeError, match="tangent must have the dtype float64"):
        run(call.derivative, call.x.astype("f4"))
    with pytest.raises(ValueError, match=r"tangent must have the shape \(2, 4, 11, 3\)"):
        run(Batched(call.derivative.transpose(), 1), call.x[None])


def test_integers_have_no_derivative():
    call = call_of(REQUESTS[0], "u1")
    with pytest.raises(TypeError, match="float or complex input and result, got uint8"):
        run(Derivative(call.request, call.x.shape, "uint8"), call.x)
