"""A cut plan is a block of the whole plan's matrix."""

import numpy as np
import pytest

from cuops import Spans
from cuops.core.plans import Chain, Take
from cuops.resample.cutting import Cut, touched
from cuops.resample.primitives import Gather

SIZE = 20


def matrix(plan, inputs):
    if isinstance(plan, Chain):
        return matrix(plan.second, *plan.sizes) @ matrix(plan.first, inputs)
    if isinstance(plan, Take):
        return 1.0 * (plan.tables[0][:, None] == np.arange(inputs))
    return plan.spans[0].to_dense()


@pytest.mark.parametrize("seed", range(20))
def test_a_cut_keeps_its_rows_and_needs_just_the_columns_that_they_weigh(seed):
    rng = np.random.default_rng(seed)
    weights = rng.integers(0, 3, (SIZE, 4))
    gather = Gather((0,), (Spans(rng.integers(0, SIZE - 3, SIZE), weights, SIZE),))
    take = Take((0,), (rng.integers(-1, SIZE, SIZE, np.int32),))
    outputs = np.sort(rng.choice(SIZE, 5, replace=False))
    for plan in gather, take, Chain(take, "float32", gather, (0,), (SIZE,)):
        rows, inputs = matrix(plan, SIZE)[outputs], touched(plan, 0, SIZE, outputs)
        np.testing.assert_array_equal(inputs, np.flatnonzero(rows.any(axis=0)))
        for kept in inputs, np.arange(SIZE):
            cut = Cut(0, SIZE, outputs, kept).of(plan)
            np.testing.assert_array_equal(matrix(cut, len(kept)), rows[:, kept])
