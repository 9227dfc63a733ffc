"""What is read from NVRTC's output."""

import pytest

from tests.emulator.examples import OPTIONS, SOURCE

SPILLING = """
__global__ void __launch_bounds__(1024, 2) crowded(volatile float* data) {
    float held[48];
    for (int i = 0; i < 48; ++i) held[i] = data[i];
    for (int i = 0; i < 48; ++i) data[i] = held[47 - i];
}
"""


@pytest.fixture
def compile_kernel(needs_emulator):
    from tests.emulator.nvrtc import compile_kernel

    return compile_kernel


@pytest.mark.parametrize("arch", [75, 90, 120])
def test_parameters_and_launch_bound(compile_kernel, arch):
    compiled = compile_kernel(SOURCE, "scale<float>", arch, OPTIONS)
    assert compiled.parameters == ((0, 8), (8, 8), (16, 4), (20, 4))
    assert compiled.launch_bound == 256
    assert compiled.registers > 0
    assert (compiled.spill_bytes, compiled.stack_bytes, compiled.shared_bytes) == (0, 0, 0)


def test_static_shared_memory(compile_kernel):
    compiled = compile_kernel(SOURCE, "swap_pairs<float>", options=OPTIONS)
    assert (compiled.shared_bytes, compiled.launch_bound) == (128, None)


def test_spills(compile_kernel):
    compiled = compile_kernel(SPILLING, "crowded")
    assert compiled.registers <= 32
    assert compiled.spill_bytes > 0
    assert compiled.stack_bytes > 0


def test_opcodes(compile_kernel):
    opcodes = compile_kernel(SOURCE, "copy_words<uint4>", options=OPTIONS).opcodes()
    assert opcodes["STG.E.128"] == 1
