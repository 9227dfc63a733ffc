"""Expressions, compiled into one kernel, against their meaning. A card runs them too."""

import math
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest

from cuops.core.backends import cuda_problem
from tests.emulator import emulated_gpu, unavailable_reason
from tests.emulator.examples import empty, kernel, upload
from tests.samples import BFLOAT16

pytestmark = pytest.mark.thorough
BLOCK, THREADS = 256, 512
#: As floats: zeros, subnormals, ones, halves, infinities, NaN and the largest.
EDGES = [0, 1 << 31, 1, 0x807FFFFF, 0x3F800000, 0xBFC00000, 0x7F800000, 0xFF800000, 0x7FFFFFFF]
EDGES += [0xFFFFFFFF, 0x7F7FFFFF, 0x3C003C01, 0x43008000]


def operands():
    """Every pair of edges, a triple that rounding twice gets wrong, noise, and modest floats."""
    rng = np.random.default_rng(0)
    words = rng.integers(0, 1 << 32, (3, THREADS), np.uint32)
    words[:2, : len(EDGES) ** 2] = np.reshape(np.meshgrid(EDGES, EDGES), (2, -1))
    words[:, 200] = np.array([1 + 2**-12, 1 + 2**-12, 2**-80], "f4").view("u4")
    words[:, -150:] = rng.normal(0, 100, (3, 150)).astype("f4").view("u4")
    return words


a, b, c = WORDS = operands()
lane = np.arange(THREADS) % 32


def flush(x):
    return np.where(abs(x) < np.finfo("f4").tiny, np.copysign(np.float32(0), x), x)


def f(x):
    return flush(x.view("f4"))


def wide(high, low):
    return high.astype("u8") << 32 | low


def d(high, low):
    return wide(high, low).view("f8")


def parts(x, dtype):
    return x.view(dtype).reshape(THREADS, -1)


def h(x):
    return parts(x, "f2")


def g(x):
    return parts(x, BFLOAT16)


def signed(x):
    return x.view(f"i{x.itemsize}")


def each_warp(reduce, x, threads=32):
    return reduce(x.reshape(-1, threads), axis=1).repeat(threads).astype("u4")


def of_lane(x, source):
    return x[np.arange(THREADS) - lane + source]


def integers(function, *arrays):
    return np.array(
        [function(*row) % 2**64 for row in zip(*map(np.ndarray.tolist, arrays), strict=True)], "u8"
    )


def rounded(exact, dtype, toward):
    """Round a fraction to a whole number of the type's last places."""
    limits = np.finfo(dtype)
    exponent = exact.numerator.bit_length() - exact.denominator.bit_length()
    exponent -= abs(exact) < Fraction(2) ** exponent
    unit = Fraction(2) ** (max(exponent, limits.minexp) - limits.nmant)
    whole, sign = toward(exact / unit) * unit, 1 if exact > 0 else -1
    if abs(whole) <= Fraction(float(limits.max)):
        return math.copysign(whole, sign)
    return sign * (math.inf if toward(sign * 0.75) else limits.max)


def fused(x, y, z, toward=round):
    result = np.empty(x.shape, x.dtype)
    for at in np.ndindex(x.shape):
        p, q, r = terms = float(x[at]), float(y[at]), float(z[at])
        if not all(map(math.isfinite, terms)):
            result[at] = r if math.isfinite(p) and math.isfinite(q) else p * q + r
        elif exact := Fraction(p) * Fraction(q) + Fraction(r):
            result[at] = rounded(exact, x.dtype, toward)
        else:
            result[at] = -(-p * q - r) if toward is math.floor else p * q + r
    return result


def greatest(x, y):
    return np.where((x == 0) & (y == 0), x + y, np.fmax(x, y))


def saturated(x, dtype):
    limits = np.iinfo(dtype)
    return np.nan_to_num(x.astype("f8")).clip(limits.min, limits.max).astype(dtype)


def permuted(low, high, selector):
    nibbles = [selector >> 4 * i & 15 for i in range(4)]
    picked = [(high << 32 | low) >> 8 * (nibble & 7) & 255 for nibble in nibbles]
    spread = [
        255 * (x >> 7) if nibble & 8 else x for x, nibble in zip(picked, nibbles, strict=True)
    ]
    return int.from_bytes(bytes(spread), "little")


def matrix_product():
    """Place each element by the manual's formulas for its row and its column."""
    warp, group, thread = np.arange(THREADS) // 32, lane >> 2, lane % 4
    left, right = np.zeros((THREADS // 32, 16, 32), int), np.zeros((THREADS // 32, 32, 8), int)
    for i, values in enumerate(np.hstack([parts(x, "i1") for x in (a, b, c, ~a)]).T):
        row = group if i < 4 or 8 <= i < 12 else group + 8
        left[warp, row, thread * 4 + (i & 3) + 16 * (i >= 8)] = values
    for i, values in enumerate(np.hstack([parts(x, "u1") for x in (b, c)]).T):
        right[warp, thread * 4 + (i & 3) + 16 * (i >= 4), group] = values
    sums = [(left @ right)[warp, group + 8 * (i >= 2), thread * 2 + (i & 1)] + i for i in (1, 2)]
    return np.stack(sums, axis=1).astype("i4")


EXPRESSIONS = {
    "a / (b | 1)": lambda: a // (b | 1),
    "wide(a, c) / (wide(b >> 20, b) | 1)": lambda: wide(a, c) // (wide(b >> 20, b) | 1),
    "wide(a, b) - (wide(b, c) << 9)": lambda: wide(a, b) - (wide(b, c) << 9),
    "wide(a, b) - 256ll * int(c << 20)": lambda: (
        signed(wide(a, b)) - 256 * signed(c << 20).astype("i8")
    ),
    "__umul64hi(wide(a, b), wide(b, c))": lambda: integers(
        lambda x, y: x * y >> 64, wide(a, b), wide(b, c)
    ),
    "(long long)wide(a, b) >> c % 64": lambda: signed(wide(a, b)) >> c % 64,
    "__funnelshift_l(a, b, c)": lambda: wide(b, a) << c % 32 >> 32,
    "__funnelshift_rc(a, b, c % 40)": lambda: (wide(b, a) >> np.minimum(c % 40, 32)).astype("u4"),
    "permuted(a, b, c)": lambda: integers(permuted, a, b, c),
    "permuted(a, b, 0xd29a)": lambda: integers(lambda x, y: permuted(x, y, 0xD29A), a, b),
    "__popc(a) + 64 * __clz(b)": lambda: integers(
        lambda x, y: x.bit_count() + 64 * (32 - y.bit_length()), a, b
    ),
    "__ffs(a)": lambda: integers(lambda x: (x & -x).bit_length(), a),
    "__sad(a, b, c)": lambda: (abs(signed(a).astype("i8") - signed(b)) + c).astype("u4"),
    "__dp4a(int(a), int(b), int(c))": lambda: (
        (parts(a, "i1").astype(int) * parts(b, "i1")).sum(1) + c
    ).astype("u4"),
    "__dp2a_hi(a, b, c)": lambda: (
        (parts(a, "u2").astype(int) * parts(b, "u1")[:, 2:]).sum(1) + c
    ).astype("u4"),
    "__vadd2(a, b)": lambda: parts(a, "u2") + parts(b, "u2"),
    "__vimax3_s16x2(a, b, c)": lambda: np.max([parts(x, "i2") for x in WORDS], axis=0),
    "__viaddmin_s32_relu(a, b, c)": lambda: np.minimum(signed(a + b), signed(c)).clip(0),
    "pack(int(a) >> 22, int(b) >> 22, c)": lambda: (
        c << 16
        | (signed(a) >> 22).clip(0, 255).view("u4") << 8
        | (signed(b) >> 22).clip(0, 255).view("u4")
    ),
    # Float32, which flushes subnormals
    "f(a) + f(b)": lambda: flush(f(a) + f(b)),
    "f(a) * f(b)": lambda: flush(f(a) * f(b)),
    "f(a) / f(b)": lambda: flush(f(a) / f(b)),
    "sqrtf(f(a))": lambda: np.sqrt(f(a)),
    "fmaxf(f(a), f(b))": lambda: greatest(f(a), f(b)),
    "u32(f(a) < f(b)) + 2 * !(f(a) >= f(b))": lambda: (f(a) < f(b)) + 2 * ~(f(a) >= f(b)),
    "fmaf(f(a), f(b), f(c))": lambda: flush(fused(f(a), f(b), f(c))),
    "__fmaf_rz(f(a), f(b), f(c))": lambda: flush(fused(f(a), f(b), f(c), math.trunc)),
    "__fadd_rd(f(a), f(b))": lambda: flush(fused(f(a), np.ones_like(f(a)), f(b), math.floor)),
    "__fmaf_ieee_rn(f(a), f(b), f(c))": lambda: fused(*WORDS.view("f4")),
    # Float64
    "fma(d(a, c), d(b, a), d(c, b))": lambda: fused(d(a, c), d(b, a), d(c, b)),
    "__fma_ru(d(a, c), d(b, a), d(c, b))": lambda: fused(d(a, c), d(b, a), d(c, b), math.ceil),
    "d(a, c) / d(b, b)": lambda: d(a, c) / d(b, b),
    "sqrt(d(a, c))": lambda: np.sqrt(d(a, c)),
    "fmax(d(a, 0), d(b, 0))": lambda: greatest(d(a, 0), d(b, 0)),
    # Conversions
    "__float2int_rn(f(a))": lambda: saturated(np.rint(f(a)), "i4"),
    "__float2uint_rd(f(a))": lambda: saturated(np.floor(f(a)), "u4"),
    "nearest_byte(f(a))": lambda: saturated(np.rint(f(a)), "u1"),
    "__ull2float_ru(wide(a, b) | 1)": lambda: np.array(
        [rounded(Fraction(x | 1), "f4", math.ceil) for x in wide(a, b).tolist()], "f4"
    ),
    "float(d(a, b))": lambda: flush(d(a, b).astype("f4")),
    "__floats2half2_rn(f(a), f(b))": lambda: WORDS[:2].T.view("f4").astype("f2", order="C"),
    "__floats2bfloat162_rn(f(a), f(b))": lambda: WORDS[:2].T.view("f4").astype(BFLOAT16, order="C"),
    "__high2float(h(a))": lambda: h(a)[:, 1].astype("f4"),
    # Pairs of 16-bit floats
    "__hfma2(h(a), h(b), h(c))": lambda: fused(h(a), h(b), h(c)),
    "__hadd2(__high2half2(h(a)), __habs2(h(b)))": lambda: h(a)[:, 1:] + abs(h(b)),
    "__hmul2(h(a), __floats2half2_rn(0.75f, -3))": lambda: h(a) * np.array([0.75, -3], "f2"),
    "__hmax2(h(a), h(b))": lambda: greatest(h(a), h(b)),
    "__hgtu2_mask(h(a), h(b))": lambda: -(~(h(a) <= h(b))).astype("i2"),
    "u32(__high2half(h(a)) > __low2half(h(b)))": lambda: h(a)[:, 1] > h(b)[:, 0],
    "__hadd2(g(a), g(b))": lambda: g(a) + g(b),
    # Warps and blocks
    "__shfl_sync(ALL, a, b, 8)": lambda: of_lane(a, lane // 8 * 8 + b % 8),
    "__shfl_up_sync(ALL, a, 3, 16)": lambda: of_lane(a, np.where(lane % 16 < 3, lane, lane - 3)),
    "__shfl_down_sync(ALL, a, 5)": lambda: of_lane(a, np.where(lane < 27, lane + 5, lane)),
    "__shfl_xor_sync(ALL, a, 9)": lambda: of_lane(a, lane ^ 9),
    "lane_pairs(a, b)": lambda: np.where(of_lane(b, lane & 30) % 2, of_lane(a, lane ^ 1), a),
    "__ballot_sync(ALL, a > b)": lambda: each_warp(np.sum, (a > b) << lane),
    "__all_sync(ALL, a > 1)": lambda: each_warp(np.all, a > 1),
    "__reduce_max_sync(ALL, int(c))": lambda: each_warp(np.max, signed(c)),
    "__syncthreads_count(a > b)": lambda: each_warp(np.sum, a > b, BLOCK),
    "block_sum(c)": lambda: each_warp(np.sum, c, BLOCK),
    "transposed(c)": lambda: c.view("u2").reshape(-1, 8, 8).swapaxes(1, 2).reshape(THREADS, 2),
    "matrix_product(a, b, c)": matrix_product,
    "from_the_stack(a, b)": lambda: a + b % 8,
}
#: With the largest error that CUDA's manual allows on these arguments.
APPROXIMATIONS = {
    "__sinf(int(c) * 0x1p-30f)": (lambda: np.sin(signed(c) * 2.0**-30), "f4", 2**-20),
    "exp2f(c * -0x1p-30f)": (lambda: np.exp2(c * -(2.0**-30)), "f4", 2**-21),
    "sinpi(int(c) * 0x1p-31)": (lambda: np.sin(np.pi * signed(c) * 2.0**-31), "f8", 2**-50),
}
TEXTS = [*EXPRESSIONS, *APPROXIMATIONS]
STEP = "a = words[0], b = words[{0}], c = words[2 * {0}], *results = as<u64>({1}), results += {0};"
KERNEL = f"""
__global__ void evaluate(const volatile u32* words, u64* results) {{
    u32 a, b, c, at = blockIdx.x * {BLOCK} + threadIdx.x;
    words += at, results += at;
    {" ".join(STEP.format(THREADS, text) for text in TEXTS)}
}}
"""
SOURCE = Path(__file__).with_name("expressions.cuh").read_text() + KERNEL


def evaluate():
    results = empty((len(TEXTS), THREADS), "u8")
    kernel("evaluate", SOURCE)((THREADS // BLOCK,), (BLOCK,), (upload(WORDS), results))
    return dict(zip(TEXTS, results.get(), strict=True))


@pytest.fixture(scope="module", params=["emulated", "gpu"])
def results(request):
    if request.param == "emulated":
        if reason := unavailable_reason(machine_code=True):
            pytest.skip(reason)
        with emulated_gpu(machine_code=True):
            return evaluate()
    if problem := cuda_problem():
        pytest.skip(problem)
    from cuops.kernels.cuda.launch import compute_capability

    if compute_capability() < 80:
        pytest.skip("the expressions need sm_80")
    return evaluate()


@pytest.mark.parametrize("text", EXPRESSIONS)
def test_expression(results, text):
    with np.errstate(all="ignore"):
        expected = EXPRESSIONS[text]().reshape(THREADS, -1)
        actual = parts(results[text], expected.dtype)[:, : expected.shape[1]]
        is_nan = (actual != actual) & (expected != expected)
    bits = f"u{expected.itemsize}"
    np.testing.assert_array_equal(actual.view(bits)[~is_nan], expected.view(bits)[~is_nan])


@pytest.mark.parametrize("text", APPROXIMATIONS)
def test_approximation(results, text):
    expected, dtype, tolerance = APPROXIMATIONS[text]
    actual = parts(results[text], dtype)[:, 0]
    np.testing.assert_allclose(actual, expected(), rtol=0, atol=tolerance)
