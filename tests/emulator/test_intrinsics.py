"""Each intrinsic against its definition. One kernel evaluates all of the expressions."""

import struct

import numpy as np
import pytest

from tests.emulator import emulated_gpu
from tests.emulator.examples import empty, kernel, upload

pytestmark = pytest.mark.usefixtures("emulator")

THREADS = 64
t = np.arange(THREADS)
lane = t % 32


def bits(value):
    return struct.unpack("i", struct.pack("f", value))[0]


EXPECTED = {
    "__byte_perm(0x33221100, 0x77665544, 0x0752)": 0x00775522,
    "__funnelshift_r(0x33221100, 0x77665544, 40)": 0x44332211,
    "__funnelshift_l(0x33221100, 0x77665544, 8)": 0x66554433,
    "__funnelshift_l(1, 2, 0)": 2,
    "__umulhi(0xFFFFFFFF, t)": 0xFFFFFFFF * t >> 32,
    "__mulhi(-5, 1 << 30)": -2,
    "__umul64hi(~0ull, 1000)": 999,
    "__dp4a(0xFF020304u, 0xFF010101u, 7u)": 255 * 255 + 9 + 7,
    "__dp4a(int(0xFF020304), 0x05010101, 7)": -5 + 9 + 7,
    "__popc(t)": np.bitwise_count(t),
    "__ffs(t)": [int(n & -n).bit_length() for n in t],
    "__clz(t)": [32 - int(n).bit_length() for n in t],
    "__float2int_rn(t - 10.5f)": np.rint(t - 10.5),
    "__float2int_rz(-1.7f)": -1,
    "__float2int_rd(-1.2f)": -2,
    "__float2int_ru(1.2f)": 2,
    "__float2int_rn(3e9f)": 2**31 - 1,
    "__float2int_rn(-3e9f)": -(2**31),
    "__float2int_rn(__int_as_float(-1))": 0,
    "__float2uint_rn(-3.f)": 0,
    "__float2uint_rn(5e9f)": 2**32 - 1,
    "__double2int_rn(2147483646.5)": 2**31 - 2,
    "__double2int_rn(__longlong_as_double(-1))": -(2**31),
    "__double2ll_rn(1e19)": 2**63 - 1,
    "__double2ull_rn(1e20) == ~0ull": 1,
    "__double2ull_rn(1e19) == 10000000000000000000ull": 1,
    # 4097² is 2²⁴ + 2¹³ + 1, whose last bit only a fused product keeps.
    "fmaf(4097.f + t * 0, 4097.f, -16785408.f)": 1,
    "__fadd_rn(__fmul_rn(4097.f + t * 0, 4097.f), -16785408.f)": 0,
    "__float_as_int(__fsub_rn(1.f, 0.25f))": bits(0.75),
    "__float_as_int(sinpif(0.5f * t) + 2)": [bits(2 + (0, 1, 0, -1)[n % 4]) for n in t],
    "__half_as_ushort(__float2half_rn(1.5f))": 0x3E00,
    "min(t, 5) + max(t + 0ll, 9ll)": np.minimum(t, 5) + np.maximum(t, 9),
    "min(-1, 1u)": 1,
    "max(__int_as_float(-1), 3.f)": 3,
    "__shfl_sync(~0u, t, 3, 8)": t // 8 * 8 + 3,
    "__shfl_down_sync(~0u, t, 2)": np.where(lane < 30, t + 2, t),
    "__shfl_up_sync(~0u, t, 2, 16)": np.where(t % 16 >= 2, t - 2, t),
    "__shfl_xor_sync(~0u, 1.0 * t, 5)": t ^ 5,
    "__ballot_sync(~0u, t % 16 == 1 || t == 2)": np.where(t < 32, 0x20006, 0x20002),
    "t % 2 ? __ballot_sync(0xAAAAAAAA, 1) : 0": t % 2 * 0xAAAAAAAA,
    "__any_sync(~0u, t == 40)": t >= 32,
    "__all_sync(~0u, t != 40)": t < 32,
    "__syncthreads_or(t == 40)": 1,
    "__syncthreads_or(0)": 0,
    "__syncthreads_and(t != 40)": 0,
    "__syncthreads_count(t < 37)": 37,
    "combined(t, [](int* at, int x) { atomicAdd(at, x); })": 10 + t.sum(),
    "combined(t, [](int* at, int x) { atomicMax(at, x); })": 63,
    "combined(t, [](int* at, int x) { atomicMin(at, x + 3); })": 3,
    "combined(t, [](int* at, int x) { atomicOr(at, x & 48); })": 58,
}

PRELUDE = """
#include <cuda_fp16.h>

template <class Update> __device__ int combined(int t, Update update) {
    __shared__ int result;
    if (t == 0) result = 10;
    __syncthreads();
    update(&result, t);
    __syncthreads();
    return result;
}
"""


def test_intrinsics():
    rows = "\n".join(f"out[{i * THREADS} + t] = {text};" for i, text in enumerate(EXPECTED))
    source = f"{PRELUDE} __global__ void table(long long* out) {{ int t = threadIdx.x;\n{rows} }}"
    out = empty((len(EXPECTED), THREADS), "i8")
    kernel("table", source)((1,), (THREADS,), (out,))
    for (text, expected), row in zip(EXPECTED.items(), out.get(), strict=True):
        np.testing.assert_array_equal(row, expected, err_msg=text)


@pytest.mark.parametrize("contract", [False, True])
@pytest.mark.parametrize(("real", "letter", "half"), [("float", "f", 12), ("double", "d", 27)])
def test_contraction_fuses_operators_but_no_intrinsics(contract, real, letter, half):
    source = f"""
    template <class T> __global__ void sums(T* x) {{
        x[5] = [&] {{ return x[0] * x[0] + x[4]; }}();
        x[6] = __{letter}mul_rn(x[1], x[1]) + x[4];
        x[7] = __{letter}add_rn(x[2] * x[2], x[4]);
        x[8] = __{letter}sub_rn(x[3] * x[3], -x[4]);
    }}"""
    root = 2**half + 1  # only a fused sum keeps the last bit of its square
    with emulated_gpu(contract=contract):
        x = upload([root] * 4 + [1 - root**2] + [9] * 4, letter)
        kernel(f"sums<{real}>", source)((1,), (1,), (x,))
        assert x.get()[5:].tolist() == [contract, 0, 0, 0]
