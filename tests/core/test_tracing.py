"""Every op needs no more of an array than its shape, its dtype and reshaping.

That is what lets it take JAX's tracers and Dask's arrays, and lets `torch.compile` record it.
"""

import inspect

import pytest

from cuops.core.dispatch import run
from cuops.core.tracing import AbstractArray
from tests.contracts.ops import IDENTITIES, OPS, assert_same_results, each, parts


@each([op for op in OPS + IDENTITIES if not op.is_ragged])
def test_an_op_is_one_request_between_reshapes(op):
    arrays = op.inputs()
    abstract = [AbstractArray(x.shape, x.dtype.name, index=i) for i, x in enumerate(arrays)]
    returned = parts(op(*abstract))
    request, inputs, _ = returned[0].maker
    assert not any(x.maker for x in inputs)
    results = parts(run(request, *[arrays[x.index].reshape(x.shape) for x in inputs]))
    replayed = tuple(y.reshape(x.shape) for x, y in zip(returned, results, strict=False))
    assert_same_results(replayed, op(*arrays))


@each(OPS)
def test_an_op_is_marked_for_torch_compile(op):
    function = inspect.getclosurevars(op.function).nonlocals.get("traced", op.function)
    assert "signature" in function.__code__.co_freevars


def test_an_abstract_array_refuses_to_be_cut():
    assert AbstractArray((2, 1, 3), "uint8")[None, :, 0, ..., None].shape == (1, 2, 3, 1)
    with pytest.raises(IndexError, match="cannot be cut"):
        AbstractArray((2, 3), "uint8")[0]
