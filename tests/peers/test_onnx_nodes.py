"""ONNX's own node tests for the operators that have a drop-in."""

import importlib
from collections import Counter

import numpy as np
import pytest
from onnx import helper
from onnx.backend.test.case import node

from cuops.compat import onnx

DROP_INS = {
    "Resize": "resize",
    "MaxPool": "max_pool",
    "MaxUnpool": "max_unpool",
    "Col2Im": "col2im",
}


def generated():
    # Importing a module generates its cases. `collect_testcases` would import every operator's.
    for operator in DROP_INS:
        importlib.import_module(f"{node.__name__}.{operator.lower()}")
    return [case for case in node._NodeTestCases if case.model.graph.node[0].op_type in DROP_INS]


CASES = generated()


def test_every_case_is_run():
    counts = Counter(case.model.graph.node[0].op_type for case in CASES)
    assert set(counts) == set(DROP_INS)
    assert counts.total() == 67


@pytest.mark.parametrize("case", CASES, ids=[case.name for case in CASES])
def test_node(backend, case):
    (operator,) = case.model.graph.node
    ((inputs, expected),) = case.data_sets
    given = iter(inputs)
    results = getattr(onnx, DROP_INS[operator.op_type])(
        *[next(given) if name else None for name in operator.input],
        **{item.name: helper.get_attribute_value(item) for item in operator.attribute},
    )
    results = results[: len(expected)] if isinstance(results, tuple) else [results]
    for got, want in zip(results, expected, strict=True):
        if operator.op_type == "Resize":
            np.testing.assert_allclose(got, want, rtol=case.rtol, atol=case.atol, strict=True)
        else:
            np.testing.assert_array_equal(got, want, strict=True)
