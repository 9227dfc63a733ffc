"""The interpreter's counts and faults, on a kernel whose accesses are known."""

import numpy as np
import pytest

from tests.emulator import KernelError, emulated_gpu, host_view
from tests.emulator.examples import empty, kernel, upload

SOURCE = """
__global__ void relay(const char* in, int* out, int in_step, int shared_step, int out_step,
                      int end) {
    __shared__ volatile int held[2048];
    const int at = threadIdx.x;
    if (at == end) __trap();
    held[at * shared_step] = *reinterpret_cast<const int*>(in + at * in_step);
    out[at * out_step + blockIdx.x] = held[at * shared_step];
    if (end == -2) asm volatile("pmevent 1;");
}
"""
THREADS = 40  # a whole warp, and a quarter of one


@pytest.fixture
def device(needs_emulator):
    with emulated_gpu(machine_code=True) as device:
        yield device


def relay(in_step=4, shared_step=1, out_step=1, end=-1, blocks=1, source=None):
    source = upload(np.arange(400, dtype="i4")) if source is None else source
    out, steps = empty(400, "i4"), map(np.int32, (in_step, shared_step, out_step, end))
    kernel("relay", SOURCE)((blocks,), (THREADS,), (source, out, *steps))
    return host_view(out)


@pytest.mark.parametrize(
    ("in_step", "out_step", "load_use", "store_use"),
    [(4, 1, 1, 1), (8, 4, 1 / 2, 1 / 4), (0, 8, 1 / 8, 1 / 8)],
)
def test_emulated_sector_use(device, in_step, out_step, load_use, store_use):
    out = relay(in_step, out_step=out_step)
    np.testing.assert_array_equal(out[::out_step][:THREADS], np.arange(THREADS) * in_step // 4)
    counts = device.launches[0].counts
    assert (counts.loads.requests, counts.stores.requests) == (2, 2)
    assert (counts.loads.sector_use, counts.stores.sector_use) == (load_use, store_use)


@pytest.mark.parametrize(("step", "passes"), [(0, 2), (1, 2), (2, 3), (32, 40), (33, 2)])
def test_emulated_bank_conflicts(device, step, passes):
    relay(shared_step=step)
    shared = device.launches[0].counts.shared
    assert (shared.taken, shared.least) == (2 * passes, 4)


def test_emulated_counts_are_of_the_chosen_blocks_and_of_whole_warps(device):
    device.blocks = lambda total: [1, 4, 5]
    assert list(relay(out_step=8, blocks=8)[8:16]) == [-1, 1, -1, -1, 1, 1, -1, -1]
    counts = device.launches[0].counts
    assert (counts.blocks, counts.opcodes()["STG"], set(counts.issued.values())) == (3, 6, {6})


@pytest.mark.parametrize(
    ("steps", "message"),
    [
        ({"in_step": 44}, r"LDG.*out-of-bounds read of 4 bytes of global.*\[block 0 thread 37\]"),
        ({"in_step": -4}, "out-of-bounds read .* thread 1]"),
        ({"in_step": 2}, "misaligned read .* thread 1]"),
        ({"out_step": 11}, "out-of-bounds write of 4 bytes of global .* thread 37]"),
        ({"shared_step": 64}, "out-of-bounds write of 4 bytes of shared .* thread 32]"),
        ({"shared_step": -1}, "out-of-bounds write of 4 bytes of shared .* thread 1]"),
        ({"end": 33}, "trap .* thread 33]"),
    ],
)
def test_emulated_faults(device, steps, message):
    with pytest.raises(KernelError, match=message):
        relay(**steps)


@pytest.mark.parametrize("address", [0, 1 << 40, (1 << 63) - 8, (1 << 64) - 256])
def test_emulated_stray_pointer(device, address):
    with pytest.raises(KernelError, match="out-of-bounds read"):
        relay(source=np.uint64(address))


def test_emulated_pointer_to_freed_memory(device):
    address = np.uint64(empty(1 << 27, "u1").data.ptr)
    with pytest.raises(KernelError, match="out-of-bounds read"):
        relay(source=address)


def test_emulated_argument_of_the_wrong_size(device):
    with pytest.raises(KernelError, match="takes arguments of"):
        relay(source=np.int32(0))


def test_emulated_unknown_opcode(device):
    with pytest.raises(NotImplementedError, match="PMTRIG"):
        relay(end=-2)


def test_emulated_unknown_modifier(needs_emulator):
    from tests.emulator.sass.opcodes import find

    assert find("FADD", ("FTZ",))
    assert not find("FADD", ("FTZ", "WIDE"))
