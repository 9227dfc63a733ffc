"""Correct kernels give the right values, with no false alarm."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from tests.emulator import THREAD_ORDERS, emulated_gpu, host_view
from tests.emulator.examples import POLYNOMIAL, empty, kernel, planted, upload

pytestmark = pytest.mark.usefixtures("emulator")


def assert_rotates():
    values = np.arange(192, dtype="f4").reshape(3, 64)
    data = upload(values)
    kernel("rotate<float>")((3,), (64,), (data,))
    np.testing.assert_array_equal(data.get(), np.roll(values, -2, axis=1))


@pytest.mark.parametrize("order", THREAD_ORDERS)
@pytest.mark.parametrize("checked", [True, False])
def test_barriers_and_static_shared_memory(order, checked):
    with emulated_gpu(order=order, checked=checked):
        assert_rotates()


def test_launches_from_other_threads():
    with ThreadPoolExecutor(4) as pool:
        for outcome in [pool.submit(assert_rotates) for _ in range(16)]:
            outcome.result()


def test_dynamic_shared_names_are_one_buffer():
    data = upload(range(50), "f4")
    kernel("nested::reverse<float>")((1,), (50,), (data,), shared_mem=200)
    assert data.get().tolist() == list(range(49, -1, -1))


def test_syncwarp_orders_a_warp():
    data = upload(range(32), "f4")
    kernel("swap_pairs<float>")((1,), (32,), (data,))
    np.testing.assert_array_equal(data.get(), np.arange(32) ^ 1)


def test_shuffles_and_atomics():
    total = upload([0], "i4")
    kernel("sum<int>")((4,), (64,), (upload(range(256), "i4"), total))
    assert total.get() == sum(range(256))


def test_three_dimensional_grids_and_blocks():
    out = empty((24, 30), "i4")
    kernel("coordinates<int>")((2, 3, 4), (5, 3, 2), (out,))
    np.testing.assert_array_equal(out.get(), 1000 * np.arange(24)[:, None] + np.arange(30))


def test_thread_orders(emulator):
    turns = {}
    for emulator.order in THREAD_ORDERS:
        out = empty(64, "i4")
        kernel("take_turns<int>")((1,), (64,), (upload([0], "i4"), out))
        turns[emulator.order] = out.get().tolist()
    assert turns["forward"] == turns["reverse"][::-1] == sorted(turns["shuffled"])
    assert turns["shuffled"] not in (turns["forward"], turns["reverse"])


@pytest.mark.parametrize("shape", [(), (1,), "scalar"])
def test_struct_by_value_and_local_arrays(shape):
    record = np.zeros(1, POLYNOMIAL)
    record["count"], record["coefficients"][0, :3] = 3, [5, 3, 2]
    argument = record[0] if shape == "scalar" else record.reshape(shape)
    out = empty(3, "f8")
    kernel("evaluate<double>")((1,), (3,), (out, None, argument))
    assert out.get().tolist() == [5, 10, 19]
    kernel("evaluate<double>")((1,), (3,), (out, upload([False, True, False]), argument))
    assert out.get().tolist() == [5, -10, 19]


def test_neighbouring_bytes_do_not_race_and_unwritten_ones_are_poison():
    out = empty(9000, "u1")
    kernel("mark_rows<unsigned char>")((8999,), (1,), (out[1:], np.int32(1)))
    assert out.get().tolist() == [0xFF] + [7] * 8999


def test_one_array_as_input_and_output():
    data = upload(range(100), "f4")
    kernel("scale<float>")((2,), (64,), (data, data, np.float32(2), np.int32(100)))
    assert data.get().tolist() == list(range(0, 200, 2))


def test_chosen_blocks_of_an_array_past_4_gib(emulator):
    side = 70_000
    out = empty((side, side), "u1")
    emulator.blocks = lambda total: [0, total - 1, total - 1, total]
    kernel("mark_rows<unsigned char>")((side,), (1,), (out, np.int32(side)))
    assert host_view(out)[[0, 1, -2, -1], 0].tolist() == [7, 0, 0, 7]


def test_unchecked_runs_still_poison_shared_memory():
    with emulated_gpu(checked=False):
        data = upload(range(64), "f4")
        planted("rotate<float>", "__syncthreads();  // filled", "")((1,), (64,), (data,))
        assert np.isnan(data.get()).any()
