"""What map_patches refuses, and what it says."""

import numpy as np
import pytest

import cuops
from tests.samples import noise
from tests.tiling.reference import identity

X = noise((12, 10))


def never(tiles):
    raise AssertionError("fn ran")


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"stride": (2, 5)}, ValueError, "stride must be at most 4.*gaps"),
        ({"stride": 5, "padding": "cover"}, ValueError, "stride must be at most 4.*gaps"),
        ({"stride": 2.5}, TypeError, "stride takes integers"),
        ({"stride": 0.5, "padding": "spread"}, ValueError, "stride must be at least 1"),
        ({"stride": 3, "padding": "valid"}, ValueError, "padding must let the tiles cover"),
        ({"padding": "full"}, ValueError, "padding must be one of 'flush'"),
        ({"pad_mode": "replicate"}, ValueError, "pad_mode.*'edge'"),
        ({"pad_value": 1j}, ValueError, "pad_value"),
        ({"patch": 0}, ValueError, "patch"),
        ({"patch": 2**30}, ValueError, "patch"),
        ({"batch": 0}, ValueError, "batch"),
        ({"min_weight": -1}, ValueError, "min_weight"),
        ({"weights": "flat"}, ValueError, "weights"),
        ({"weights": np.ones((4, 5))}, ValueError, "weights must have the patch's shape"),
        ({"weights": -np.ones((4, 4))}, ValueError, "weights must not be negative"),
        ({"weights": np.zeros((4, 4))}, ValueError, "weights must not all be zero"),
        ({"fn": X}, TypeError, "fn must be a function"),
        ({"finish": "argmax"}, TypeError, "finish must be a function"),
        ({"progress": True}, TypeError, "progress must be a function"),
        ({"progress": lambda batches: None}, TypeError, "progress must"),
        ({"progress": lambda batches: []}, ValueError, "progress must yield every item"),
        ({"x": X[:0]}, ValueError, "x must not be empty"),
        ({"x": noise((5, 9, 9))}, ValueError, "axes is needed"),
        ({"x": np.ma.masked_array(X)}, TypeError, "MaskedArray"),
        ({"out": [0]}, TypeError, "out must be an array"),
        ({"out": np.broadcast_to(X + 1, X.shape)}, ValueError, "out must be writeable"),
    ],
)
def test_bad_arguments_are_refused_before_fn_runs(options, error, message):
    with pytest.raises(error, match=message):
        cuops.map_patches(**{"fn": never, "x": X, "patch": 4, **options})


def from_call(number, change):
    calls = []

    def fn(x):
        calls.append(None)
        return change(x) if len(calls) > number else x

    return fn


@pytest.mark.parametrize(
    ("number", "change", "error", "message"),
    [
        (0, lambda t: t[0], ValueError, r"shape of 3 axes.*got \(4, 4\).*starts at \(0, 0\)"),
        (0, lambda t: t.repeat(2, 0), ValueError, r"the 1 of its batch"),
        (0, lambda t: t[:, 1:], ValueError, r"whole factor.*\(3, 4\).*starts at \(0, 0\)"),
        (0, lambda t: t[:, :0], ValueError, "whole factor"),
        (0, lambda t: t[:, ::4], ValueError, "shrinks axis 0 by 4.*0, 2, 4"),
        (0, lambda t: t > 0, TypeError, "bool cannot hold"),
        (5, lambda t: t[:, ::2], ValueError, r"one shape.*starts at \(2, 2\), got \(1, 2, 4\)"),
        (5, lambda t: t.astype("f8"), TypeError, r"float32.*starts at \(2, 2\).*float64"),
        (5, lambda t: None, TypeError, r"(?s)one array, got NoneType.*starts at \(2, 2\)"),
        (5, lambda t: (t, t), TypeError, "one array, got tuple"),
    ],
)
def test_a_wrong_result_is_refused_with_its_position(number, change, error, message):
    with pytest.raises(error, match=message):
        cuops.map_patches(from_call(number, change), X, 4)


def test_an_error_keeps_its_type_and_gains_the_position():
    with pytest.raises(KeyError) as raised:
        cuops.map_patches(from_call(2, lambda t: {}["lost"]), X, 4, batch=2)
    assert raised.value.args == ("lost",)
    assert raised.value.__notes__ == ["Raised by fn on the tiles that start at (2, 0), (2, 2)."]
    with pytest.raises(KeyError, match="Raised by finish on rows 2 to 4 of axis 0"):
        cuops.map_patches(identity, X, 4, finish=from_call(1, lambda t: {}["lost"]))


@pytest.mark.parametrize(
    ("number", "change", "message"),
    [
        (0, lambda s: s[1:], "keep the spatial axes"),
        (0, lambda s: s.sum(), "finish"),
        (1, lambda s: s[..., :1], "the same lengths"),
        (1, lambda s: s.astype("f2"), "one dtype"),
    ],
)
def test_a_wrong_result_of_finish_is_refused(number, change, message):
    with pytest.raises((ValueError, TypeError), match=message):
        cuops.map_patches(identity, noise((12, 10, 3)), 4, finish=from_call(number, change))


@pytest.mark.parametrize("finish", [None, identity])
def test_a_wrong_out_is_left_alone(finish):
    for out, error in [(np.zeros((10, 12), "f4"), ValueError), (np.zeros(X.shape), TypeError)]:
        with pytest.raises(error, match="out must have the result's"):
            cuops.map_patches(identity, X, 4, finish=finish, out=out)
        assert not out.any()


def test_progress_wraps_the_sized_batches():
    events = []

    def progress(batches):
        events.append(len(batches))
        for batch in batches:
            yield batch
            events.append("done")

    cuops.map_patches(lambda t: events.append(len(t)) or t, X, 4, batch=8, progress=progress)
    assert events == [3, 8, "done", 8, "done", 4, "done"]
