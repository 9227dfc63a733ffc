"""The copy that brings strided arrays to and from the kernels."""

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

import cuops
from cuops.core.backends import home_of
from tests.emulator import host_view
from tests.samples import DTYPES, any_bits, assert_same_bits


@st.composite
def views(draw, shape):
    """The shape of a larger array, and a function that takes a view of `shape` from it."""
    order = draw(st.permutations(range(len(shape))))
    steps = [draw(st.sampled_from([1, 1, 1, -1, 2, -3])) for _ in shape]
    starts = [draw(st.integers(0, 1)) for _ in shape]
    whole = [start + shape[a] * abs(n) for a, n, start in zip(order, steps, starts, strict=True)]

    def view(x):
        x = x[tuple(slice(start, None) for start in starts)]
        return x[tuple(slice(None, None, n) for n in steps)].transpose(np.argsort(order).tolist())

    return tuple(whole), view


@settings(max_examples=100)
@given(st.lists(st.integers(1, 6), min_size=1, max_size=4), st.sampled_from(DTYPES), st.data())
def test_copies_between_views_and_touches_nothing_else(backend, shape, dtype, data):
    source_shape, source_view = data.draw(views(shape))
    target_shape, target_view = data.draw(views(shape))
    source, expected = any_bits(source_shape, dtype), any_bits(target_shape, dtype, seed=1)
    target = cuops.to_device(expected.copy())
    home_of(target).copy(source_view(cuops.to_device(source)), target_view(target))
    target_view(expected)[...] = source_view(source)
    assert_same_bits(cuops.to_numpy(target), expected)


def test_broadcast_and_unaligned_sources(cuda_backend):
    import cupy

    x = any_bits((5, 1, 3), "f4")
    spread = cupy.broadcast_to(cuops.to_device(x), (2, 5, 7, 3))
    assert_same_bits(cuops.to_numpy(spread), np.broadcast_to(x, spread.shape))
    raw = any_bits((81,), "u1")
    unaligned = cupy.ndarray((10,), "f8", cuops.to_device(raw).data + 1)
    assert_same_bits(cuops.to_numpy(unaligned), raw[1:].view("f8"))


def test_past_2_31_words_on_the_emulated_kernel(emulator):
    import cupy

    source, target = (cupy.ndarray((3, 2**30 + 1), "u1") for _ in range(2))
    host_view(source)[-1, :5] = [1, 2, 3, 4, 5]
    emulator.blocks = lambda total: range(total - 2, total)
    home_of(source).copy(source[:, ::-1], target)
    assert host_view(target)[-1, -5:].tolist() == [5, 4, 3, 2, 1]
