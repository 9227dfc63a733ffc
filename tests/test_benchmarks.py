"""The benchmark's own logic, with NumPy standing in as the peer."""

import numpy as np
import pytest

import cuops
from benchmarks.__main__ import table
from benchmarks.cases import Case
from benchmarks.measure import Mismatch, Timing, measure


def doubling(**peers):
    return Case(
        "double", lambda: np.arange(4.0), lambda x: lambda: cuops.upsample_nearest(x, 2), peers, 0
    )


def test_only_installed_peers_are_timed():
    timing = measure(doubling(numpy=lambda x: lambda: x.repeat(2), no_such_library=None))
    assert list(timing.peers_ms) == ["numpy"]


@pytest.mark.parametrize("result", [np.zeros(8), np.full(8, np.nan), np.zeros(1)])
def test_a_peer_that_computes_something_else_stops_the_run(result):
    with pytest.raises(Mismatch, match=r"double: .*numpy"):
        measure(doubling(numpy=lambda x: lambda: result))


def test_the_speed_up_is_over_the_fastest_peer():
    rows = table([Timing("both", 2, {"a": 8, "b": 3}), Timing("alone", 1, {})]).splitlines()
    assert [row.split() for row in rows] == [
        ["case", "cuops", "a", "b", "speed-up"],
        ["both", "2.00", "8.00", "3.00", "1.50x"],
        ["alone", "1.00", "-", "-", "-"],
    ]
