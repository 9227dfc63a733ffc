"""Each kind of fault is caught, at its own line. test_execution.py runs the same kernels intact."""

import numpy as np
import pytest

from tests.emulator import THREAD_ORDERS, KernelError, emulated_gpu, host_view
from tests.emulator.examples import POLYNOMIAL, empty, kernel, location, planted, upload

pytestmark = pytest.mark.usefixtures("emulator")


@pytest.fixture(params=THREAD_ORDERS)
def any_order(request, emulator):
    emulator.order = request.param


@pytest.mark.parametrize(
    ("wrong", "message"),
    [
        ("out[i] = in[i + 1] * by", "out-of-bounds read of 4 bytes"),
        ("out[i - 1] = in[i] * by", "out-of-bounds write of 4 bytes"),
        ("const_cast<T*>(in)[i] = by", "write to read-only memory"),
        ("out[i % 64] = in[i] * by", "global race"),
        ("out[i] = int(in[i] * 1e10f)", "float to integer out of range"),
    ],
)
def test_global_memory(wrong, message):
    correct = "out[i] = in[i] * by"
    arguments = (upload(np.ones(100), "f4"), empty(100, "f4"), np.float32(2), np.int32(100))
    with pytest.raises(KernelError, match=f"scale<float> at {location(correct)}: {message}"):
        planted("scale<float>", correct, wrong)((2,), (64,), arguments)


@pytest.mark.parametrize(("word", "size"), [("uint4", 16), ("__half2", 4)])
def test_vector_access(word, size):
    copy = kernel(f"copy_words<{word}>")
    source, target = upload(np.arange(80), "u1"), empty(80, "u1")
    copy((1,), (4,), (source, target))
    assert host_view(target)[: 4 * size].tolist() == list(range(4 * size))
    for arguments, message in [
        ((source[size // 2 :], target), "misaligned"),
        ((source, target[size // 2 :]), "misaligned"),
        ((source[: 4 * size - 1], target), "out-of-bounds read"),
        ((None, target), "out-of-bounds read"),
    ]:
        with pytest.raises(KernelError, match=f"{location('__ldg')}: {message}"):
            copy((1,), (4,), arguments)


def test_memcpy_past_the_end():
    copy, source, target = kernel("copy_bytes<short>"), upload(range(50), "i2"), empty(40, "i2")
    copy((1,), (1,), (source, target, np.int32(80)))
    assert host_view(target).tolist() == list(range(40))
    with pytest.raises(KernelError, match="out-of-bounds write of 81 bytes"):
        copy((1,), (1,), (source, target, np.int32(81)))


@pytest.mark.usefixtures("any_order")
@pytest.mark.parametrize(
    ("correct", "wrong", "message"),
    [
        ("__syncthreads();  // filled", "", "uninitialised shared read|shared race"),
        ("__syncthreads();  // read", "", "shared race"),
        ("__syncthreads();  // refilled", "", "shared race"),
        (
            "__syncthreads();  // read",
            "if (t) __syncthreads();\nelse __syncthreads();",
            "divergent",
        ),
        ("ring[t] = next;", "if (t == 5) return;", "divergent barrier"),
        ("ring[t] = before[t];", "if (t) ring[t] = before[t];", "uninitialised shared read"),
        ("ring[t] = next;", "ring[t + 1] = next;", "array index out of bounds"),
        ("slots[(t + 1) % 64]", "slots[t + 1]", "out-of-bounds read"),
        ("slots[(t + 1) % 64]", "slots[t - 1]", "out-of-bounds read"),
    ],
)
def test_shared_memory(correct, wrong, message):
    with pytest.raises(KernelError, match=rf"examples.cu:\d+: ({message})"):
        planted("rotate<float>", correct, wrong)((1,), (64,), (upload(range(64), "f4"),))


def test_edit_source_reaches_every_module():
    with (
        emulated_gpu(edit_source=lambda text: text.replace("__syncthreads();  // read", "")),
        pytest.raises(KernelError, match="shared race"),
    ):
        kernel("rotate<float>")((1,), (64,), (upload(range(64), "f4"),))


def test_too_little_dynamic_shared_memory():
    with pytest.raises(KernelError, match="out-of-bounds write"):
        kernel("nested::reverse<float>")((1,), (8,), (upload(range(8), "f4"),), shared_mem=31)


@pytest.mark.usefixtures("any_order")
def test_missing_syncwarp():
    with pytest.raises(KernelError, match="shared"):
        planted("swap_pairs<float>", "__syncwarp();", "")((1,), (32,), (upload(range(32), "f4"),))


@pytest.mark.parametrize(
    ("correct", "wrong", "grid", "block", "message"),
    [
        ("T partial =", "if (threadIdx.x > 20) return; T partial =", 1, 32, "absent lane"),
        ("atomicAdd(total, partial)", "*total += partial", 1, 64, "global race"),
        ("atomicAdd(total, partial)", "*total += partial", 2, 32, "global race"),
        ("atomicAdd(total, partial)", "atomicAdd(total, partial + *total)", 2, 32, "global race"),
    ],
)
def test_reduction(correct, wrong, grid, block, message):
    arguments = (upload(range(64), "i4"), upload([0], "i4"))
    with pytest.raises(KernelError, match=message):
        planted("sum<int>", correct, wrong)((grid,), (block,), arguments)


def test_index_past_an_array_in_a_struct():
    polynomial = np.zeros((), POLYNOMIAL)
    polynomial["count"] = 41
    with pytest.raises(KernelError, match="array index out of bounds"):
        kernel("evaluate<double>")((1,), (1,), (empty(1, "f8"), None, polynomial))


def test_32_bit_index_overflow(emulator):
    side = 70_000
    emulator.blocks = lambda total: [total - 1]
    overflowing = planted("mark_rows<unsigned char>", "(long long)row", "row")
    with pytest.raises(KernelError, match="signed overflow"):
        overflowing((side,), (1,), (empty((side, side), "u1"), np.int32(side)))


def test_code_that_only_the_host_compiler_accepts():
    from cupy.cuda.compiler import CompileException

    with pytest.raises(CompileException, match="M_PI"):
        planted("scale<float>", "in[i] * by", "M_PI")
