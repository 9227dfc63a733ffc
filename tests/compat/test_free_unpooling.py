"""Unpooling by indices that point anywhere, as torch and ONNX do it."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cuops import to_device, to_numpy
from cuops.compat import onnx, torch
from cuops.kernels.numpy.tiles import TILE_BYTES
from tests.emulator import host_view
from tests.samples import DTYPES, any_bits, assert_same_bits, noise


def placed(values, indices, size):
    """One plane in each row."""
    out = np.zeros((len(values), size), values.dtype)
    for row, column in np.ndindex(values.shape):
        out[row, indices[row, column]] = values[row, column]
    return out


@given(
    planes=st.integers(0, 5),
    length=st.integers(1, 300),
    kernel=st.integers(1, 3),
    step=st.sampled_from([1, -1, 2]),
    dtype=st.sampled_from(DTYPES),
)
def test_the_last_value_wins_with_every_bit(backend, planes, length, kernel, step, dtype):
    values = any_bits((planes, length), dtype)
    size = len(range(length)[::step]) * kernel
    indices = np.random.default_rng(length).integers(0, size, values.shape)
    result = torch.max_unpool1d(*[to_device(x)[:, ::step] for x in (values, indices)], kernel)
    assert_same_bits(to_numpy(result), placed(values[:, ::step], indices[:, ::step], size))


@pytest.mark.parametrize("order", ["<", ">"])
def test_a_plane_longer_than_a_tile(order):
    values = np.arange(2 * (TILE_BYTES // 16 + 8), dtype=f"{order}i4").reshape(2, -1)
    result = torch.max_unpool1d(values, (values % 4).astype(f"{order}i8"), 1)
    np.testing.assert_array_equal(result[:, :4], values[:, -4:])
    assert not result[:, 4:].any()


def test_onnx_indices_cross_channels(backend):
    result = onnx.max_unpool([[[5.0], [6.0]]], [[[5], [0]]], [1, 2, 3], kernel_shape=[2])
    assert result.tolist() == [[[6, 0, 0], [0, 0, 5]]]


def test_no_values_give_zeros(backend):
    values, indices = noise((1, 1, 0)), noise((1, 1, 0), "i8")
    assert onnx.max_unpool(values, indices, [1, 1, 2], kernel_shape=[2]).tolist() == [[[0, 0]]]


@pytest.mark.parametrize("bad", [-1, 1400, 2**32, -(2**63)])
def test_the_first_index_out_of_range_is_named(backend, bad):
    indices = np.zeros((3, 700), "i8")
    indices[1, 5], indices[2, 600] = bad, 9999
    with pytest.raises(IndexError, match=rf"under 1400.*got {bad} at position \(1, 5\)"):
        torch.max_unpool1d(noise(indices.shape), indices, 2)


def test_no_index_fits_an_empty_output(backend):
    with pytest.raises(IndexError, match="output, which is empty"):
        onnx.max_unpool([[[5.0]]], [[[0]]], [1, 1, 0], kernel_shape=[2])


def test_a_call_waits_once_and_uploads_nothing(emulator):
    values, indices = to_device(noise((5, 7))), to_device(np.zeros((5, 7), "i8"))
    uploads, waits = emulator.uploads, emulator.waits
    torch.max_unpool1d(values, indices, 2)
    assert (emulator.uploads, emulator.waits) == (uploads, waits + 1)


def test_indexing_past_2_to_the_31(emulator):
    import cupy

    emulator.blocks = lambda count: {0, count - 1}
    shape = (2**29 + 1, 4)
    values, indices = cupy.empty(shape, "u1"), cupy.empty(shape, "i8")
    host_view(indices)[:1024] = 0
    host_view(values)[-1], host_view(indices)[-1] = (6, 7, 8, 9), (3, 0, 3, 1)
    assert host_view(torch.max_unpool1d(values, indices, 1))[-1].tolist() == [7, 9, 0, 8]
