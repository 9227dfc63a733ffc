"""What NVRTC emits for each kernel is right, and the interpreter that shows it is like a card."""

import functools
import math

import pytest

import cuops
from tests.emulator import emulated_gpu, unavailable_reason
from tests.kernels.cuda.cases import assert_agree, check, families, results

FAMILIES = {kernel: module for _, module in families() for kernel in module.VARIANTS}
#: The hardware approximates these, and no later step makes the result exact.
APPROXIMATE = {"EX2", "LG2", "SIN", "COS", "TANH"}


def kernel_of(launch):
    return launch.name.partition("<")[0]


@functools.cache
def launches_of(case):
    with emulated_gpu(machine_code=True, execute=False) as device, cuops.use_backend("cuda"):
        try:
            case.call()
        except IndexError:  # with nothing run, unpooling's check reads an unwritten answer
            assert device.launches
    return device.launches


def small_case(kernel):
    """The one with the fewest threads, of those that launch several blocks of the kernel."""
    cases = [
        case
        for case in FAMILIES[kernel].CASES
        if any(kernel_of(x) == kernel and max(x.grid) > 1 for x in launches_of(case))
    ]
    return min(cases, key=lambda case: sum(math.prod(x.grid + x.block) for x in launches_of(case)))


@functools.cache
def interpreted(case, multiprocessors, compute_capability):
    settings = {"multiprocessors": multiprocessors, "compute_capability": compute_capability}
    with emulated_gpu(machine_code=True, **settings) as device, cuops.use_backend("cuda"):
        return results(case), device.launches


@pytest.mark.parametrize("kernel", FAMILIES)
@pytest.mark.thorough
def test_emulated_machine_code_agrees_with_numpy(needs_emulator, kernel):
    case = small_case(kernel)
    actual, launches = interpreted(case, 4, 90)
    with cuops.use_backend("numpy"):
        assert_agree(actual, results(case), case.tolerance)
    assert any(kernel_of(launch) == kernel and launch.counts.issued for launch in launches)


@pytest.mark.parametrize("kernel", FAMILIES)
@pytest.mark.thorough
def test_the_interpreter_agrees_with_the_device(cuda_backend, kernel):
    """A card that runs the same machine code must give the same bits."""
    from cuops.kernels.cuda.launch import compute_capability, multiprocessors

    if reason := unavailable_reason(machine_code=True):
        pytest.skip(reason)
    case, capability = small_case(kernel), compute_capability()
    actual, launches = interpreted(case, multiprocessors(), capability)
    modifiers = {m for x in launches for executed in x.counts.issued for m in executed.modifiers}
    is_same_code = cuda_backend == "gpu" and capability == 90
    is_exact = is_same_code and not modifiers & APPROXIMATE
    assert_agree(actual, results(case), 0 if is_exact else case.tolerance)


def test_emulated_fault_in_inline_ptx_fails(needs_emulator):
    def with_unsigned_weights(code):
        assert "dp4a.u32.s32" in code
        return code.replace("dp4a.u32.s32", "dp4a.u32.u32")

    case = next(case for case in FAMILIES["resize_bytes"].CASES if "lanczos3" in case.name)
    with emulated_gpu(machine_code=True) as device, cuops.use_backend("cuda"):
        check(case)
        assert "resize_bytes" in map(kernel_of, device.launches)
    with (
        emulated_gpu(machine_code=True, edit_source=with_unsigned_weights),
        cuops.use_backend("cuda"),
        pytest.raises(AssertionError, match="Mismatched elements"),
    ):
        check(case)
