"""Tables are kept by axis, within a bound, and only if they can be asked for again."""

import weakref

import numpy as np
import pytest

from cuops.core import axis_cache
from cuops.core.axis_cache import per_axis
from cuops.core.cache import clear_caches


@per_axis
def ramp(length, step):
    return np.arange(length) * step


@per_axis
def doubled(table):
    return table * 2


@pytest.fixture(autouse=True)
def _empty_cache():
    clear_caches()


def test_tables_and_what_is_made_of_them_are_kept_until_cleared():
    table = doubled(ramp(5, 1))
    assert doubled(ramp(5, 1)) is table
    assert doubled(ramp(5, 3)).tolist() == [0, 6, 12, 18, 24]
    assert doubled(ramp(2, 1)).tolist() == [0, 2]
    clear_caches()
    assert doubled(ramp(5, 1)) is not table


@pytest.mark.parametrize("make", [lambda: np.ones(3), lambda: ramp(100_000, 1)])
def test_foreign_and_long_tables_are_not_held(make):
    table = make()
    references = weakref.ref(table), weakref.ref(doubled(table))
    del table
    assert [reference() for reference in references] == [None, None]


def test_the_bound_holds(monkeypatch):
    monkeypatch.setattr(axis_cache, "MOST_BYTES", 100_000)
    references = [weakref.ref(ramp(1000, step)) for step in range(100)]
    held = [table for reference in references if (table := reference()) is not None]
    assert 0 < sum(table.nbytes for table in held) <= 100_000 + held[0].nbytes
