"""Launches that a GPU would refuse, or would run on garbage, are refused."""

import ml_dtypes
import numpy as np
import pytest

from tests.emulator import KernelError, emulated_gpu
from tests.emulator.examples import POLYNOMIAL, empty, kernel, upload

pytestmark = pytest.mark.usefixtures("emulator")


def scale_arguments():
    return [upload(range(4), "f4"), empty(4, "f4"), np.float32(2), np.int32(4)]


@pytest.mark.parametrize("execute", [True, False])
@pytest.mark.parametrize(
    ("grid", "block", "shared", "message"),
    [
        ((0,), (4,), 0, "grid .* is outside"),
        ((2**31,), (4,), 0, "grid .* is outside"),
        ((1, 65536), (4,), 0, "grid .* is outside"),
        ((1, 1, 65536), (4,), 0, "grid .* is outside"),
        ([1], (4,), 0, "grid must be a tuple"),
        ((1,), (4, 0), 0, "block .* is outside"),
        ((1,), (1, 1, 65), 0, "block .* is outside"),
        ((1,), (33, 32), 0, "block .* has over"),
        ((1,), (4,), 48 * 1024 + 1, "dynamic shared memory"),
    ],
)
def test_illegal_sizes(grid, block, shared, message, execute):
    with emulated_gpu(execute=execute), pytest.raises(KernelError, match=message):
        kernel("scale<float>")(grid, block, scale_arguments(), shared_mem=shared)


def test_launch_bound():
    kernel("scale<float>")((1,), (256,), scale_arguments())
    with pytest.raises(KernelError, match="over 256 threads"):
        kernel("scale<float>")((1,), (257,), scale_arguments())


def test_static_shared_memory_counts_towards_the_limit():
    with pytest.raises(KernelError, match="dynamic shared memory"):
        kernel("rotate<float>")((1,), (64,), (empty(64, "f4"),), shared_mem=48 * 1024)


@pytest.mark.parametrize(
    ("position", "wrong", "wanted"),
    [
        (0, lambda: np.ones(1, "f4"), "a CuPy array of float32"),
        (0, lambda: empty(4, "i4"), "a CuPy array of float32"),
        (1, lambda: empty(4, "f4").data, "a CuPy array of float32"),
        (2, lambda: 2.0, "a NumPy float32"),
        (2, lambda: np.float64(2), "a NumPy float32"),
        (3, lambda: 4, "a NumPy int32"),
        (3, lambda: np.uint32(4), "a NumPy int32"),
        (3, lambda: None, "a NumPy int32"),
    ],
)
def test_wrong_argument(position, wrong, wanted):
    arguments = scale_arguments()
    arguments[position] = wrong()
    with pytest.raises(KernelError, match=f"argument {position} must be {wanted}, got"):
        kernel("scale<float>")((1,), (4,), arguments)


def test_wrong_argument_count():
    with pytest.raises(KernelError, match="takes 4 arguments, got 3"):
        kernel("scale<float>")((1,), (4,), scale_arguments()[:3])


@pytest.mark.parametrize(
    "record",
    [np.zeros((), [("count", "i4"), ("coefficients", "f8", 40)]), np.zeros(2, POLYNOMIAL)],
    ids=["unpadded", "two"],
)
def test_wrong_struct(record):
    with pytest.raises(KernelError, match="must be one record of 328 bytes"):
        kernel("evaluate<double>")((1,), (1,), (empty(1, "f8"), None, record))


def test_bfloat16_pointer():
    rotate = kernel("rotate<__nv_bfloat16>")
    for dtype in (np.uint16, ml_dtypes.bfloat16):
        data = upload(np.arange(64), dtype)
        rotate((1,), (64,), (data,))
        assert data.get().tolist() == np.roll(np.arange(64), -2).tolist()
    with pytest.raises(KernelError, match="must be a CuPy array of bfloat16"):
        rotate((1,), (64,), (empty(64, "f2"),))


def sum_strips(*strips):
    sums = empty(len(strips), "i4")
    kernel("sum_strips<int>")((1,), (len(strips),), (upload(strips, "i8"), sums))
    return sums.get().tolist()


def test_addresses_in_records_open_their_allocations_and_no_more():
    first, second = upload(range(4), "i4"), upload(range(9), "i4")
    assert sum_strips((first.data.ptr, 0, 4), (second[2:].data.ptr, 1, 6)) == [6, 33]
    into_second = (second.data.ptr - first.data.ptr) // 4
    for start, count in [(0, 5), (-1, 2), (into_second, 1)]:
        with pytest.raises(KernelError, match="out-of-bounds read"):
            sum_strips((first.data.ptr, start, count))


def test_address_of_a_freed_array():
    array = empty(1 << 25, "i4")  # mapped on its own, so no small array takes its place
    address = array.data.ptr + 4096
    del array
    with pytest.raises(KernelError, match="out-of-bounds read"):
        sum_strips((address, 0, 1))
