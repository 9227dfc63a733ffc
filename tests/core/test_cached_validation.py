"""A call whose checks are skipped does what the same call does when checked."""

import numpy as np
import pytest

import cuops
from cuops.core import cache as module
from cuops.core.cache import cached_validation
from tests.samples import assert_same_bits

X = np.arange(6, dtype="f4")


@pytest.fixture
def checked():
    return []


@pytest.fixture
def check(checked):
    return cached_validation(lambda x, *arguments: checked.append(arguments) or len(checked))


def test_equal_values_of_other_types_or_bits_are_other_calls(check):
    values = [1, 1.0, True, "1", None, 0, 0.0, -0.0, False, (), [], float("nan"), -float("nan")]
    values += [np.int64(1), np.uint64(1), np.float64(1), np.float32(1), np.float64(5e-324)]
    values += [int, np.int64, np.dtype("i8"), "int64", np.dtype("f8"), float, (bool, 1)]
    values += [nest([value]) for value in values for nest in (list, lambda v: (v,))]
    first = [check(X, value) for value in values]
    assert len(set(first)) == len(values)
    assert [check(X, value) for value in values] == first


def test_the_shape_and_the_dtype_count_but_not_the_array(check):
    arrays = [X, X + 1, X[1:], X.astype("i4"), X.astype(">f4")]
    assert [check(x, [2]) for x in arrays] == [1, 1, 2, 3, 4]


def test_other_objects_are_checked_every_time(check):
    size = np.array([2])
    assert [check(X, size), check(X, size), check(X, [size])] == [1, 2, 3]


def test_the_number_of_calls_kept_is_bounded(check):
    first = check(X, -1)
    for size in range(module.MOST_CALLS):
        check(X, size)
    assert check(X, -1) != first


@pytest.mark.parametrize("container", [list, np.array])
def test_a_changed_argument_is_read_again(container):
    size, padding = container([3]), container([[0, 1]])
    for length in (3, 4):
        size[0] = padding[0][1] = length
        assert cuops.resize(X, size).shape == (length,)
        assert cuops.extract_patches(X, 1, padding=padding).shape == (6 + length, 1)


@pytest.mark.parametrize("bad", [1.0, True, np.float32(1), [1.0], (True,)])
def test_a_good_call_does_not_excuse_an_equal_bad_one(bad):
    for good in (1, [1], (1,)):
        cuops.resize(X, good)
    for _ in range(2):
        with pytest.raises(TypeError, match="size takes integers"):
            cuops.resize(X, bad)


@pytest.mark.parametrize("value", [0.0, float("nan")])
def test_padding_keeps_its_sign(value):
    for signed in (value, -value):
        patches = cuops.extract_patches(X, 1, padding=1, pad_value=signed)
        assert_same_bits(patches[0], np.array([signed], "f4"))
