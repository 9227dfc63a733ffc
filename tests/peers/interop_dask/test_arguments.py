"""A Dask array in the place of any other argument is refused, not computed."""

import contextlib
import inspect

import dask.array as da
import numpy as np
import pytest

import cuops
from tests.contracts.ops import every_op

LAZY = [
    da.ones((), dtype=int),
    da.ones(2, dtype=int),
    da.ones(4),
    [da.ones((), dtype=int)] * 2,
    [da.ones((), dtype=int)] * 4,
    [[da.ones((), dtype=int)] * 2] * 2,
    [da.ones(4)],
]


@every_op
def test_no_argument_is_computed(op):
    arrays, signature, computing = op.inputs(), inspect.signature(op.function), set()
    given = op._replace(function=signature.bind)(*arrays).arguments
    for name in signature.parameters:
        for value in LAZY:
            try:
                with contextlib.suppress(TypeError, ValueError):
                    op.function(**given | {name: value})
            except pytest.fail.Exception:
                computing.add(name)
    assert not computing


@pytest.mark.parametrize(
    "call",
    [
        cuops.to_numpy,
        cuops.to_device,
        lambda x: cuops.Spans(x, np.ones((2, 1)), 4),
        lambda x: cuops.Spans([0, 1], x[:, None], 4),
        lambda x: cuops.Spans([0, 1], [x, x], 4),
        lambda x: cuops.Spans([0], [[1]], x[0]),
        lambda x: cuops.compute_spans(x[0], 4),
        lambda x: cuops.compute_spans(4, 4, x[0]),
        lambda x: cuops.resize([x, x], (3, 3)),
        lambda x: cuops.resize(np.ones((2, 2)), x),
        lambda x: cuops.preprocess(np.ones((2, 2, 2, 1)), (2, 2), boxes=[[0, 0, 2, 2]] * 2, flip=x),
        lambda x: cuops.preprocess(np.ones((1, 2, 2, 1)), (2, 2), boxes=[[0, 0, *x]]),
    ],
)
def test_the_refusal_names_dask(call):
    with pytest.raises(TypeError, match=r"(?i)dask"):
        call(da.ones(2, dtype=int))
