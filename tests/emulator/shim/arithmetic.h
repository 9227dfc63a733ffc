// The intrinsics that involve one thread only.
#pragma once

template <class T> INTRINSIC T __ldg(const T* address) { return *address; }
template <class T> INTRINSIC void __stwb(T* address, T value) { *address = value; }

// Bits and bytes.

inline unsigned __byte_perm(unsigned low, unsigned high, unsigned selector) {
    const unsigned long long bytes = (unsigned long long)high << 32 | low;
    unsigned result = 0;
    for (int i = 0; i < 4; ++i) {
        result |= unsigned(bytes >> 8 * (selector >> 4 * i & 7) & 255) << 8 * i;
    }
    return result;
}
inline unsigned __funnelshift_r(unsigned low, unsigned high, unsigned shift) {
    return ((unsigned long long)high << 32 | low) >> (shift & 31);
}
inline unsigned __funnelshift_l(unsigned low, unsigned high, unsigned shift) {
    return ((unsigned long long)high << 32 | low) << (shift & 31) >> 32;
}
inline int __popc(unsigned x) { return __builtin_popcount(x); }
inline int __popcll(unsigned long long x) { return __builtin_popcountll(x); }
inline int __ffs(int x) { return __builtin_ffs(x); }
inline int __ffsll(long long x) { return __builtin_ffsll(x); }
inline int __clz(int x) { return x ? __builtin_clz(x) : 32; }
inline int __clzll(long long x) { return x ? __builtin_clzll(x) : 64; }

#define BIT_CAST(name, From, To) \
    INTRINSIC To name(From x) { return __builtin_bit_cast(To, x); }
BIT_CAST(__float_as_int, float, int)
BIT_CAST(__float_as_uint, float, unsigned)
BIT_CAST(__int_as_float, int, float)
BIT_CAST(__uint_as_float, unsigned, float)
BIT_CAST(__double_as_longlong, double, long long)
BIT_CAST(__longlong_as_double, long long, double)
#undef BIT_CAST

// Integer products.

inline unsigned __umulhi(unsigned a, unsigned b) { return (unsigned long long)a * b >> 32; }
inline int __mulhi(int a, int b) { return (long long)a * b >> 32; }
inline unsigned long long __umul64hi(unsigned long long a, unsigned long long b) {
    return (unsigned __int128)a * b >> 64;
}
inline unsigned __dp4a(unsigned a, unsigned b, unsigned sum) {
    for (int shift = 0; shift < 32; shift += 8) sum += (a >> shift & 255) * (b >> shift & 255);
    return sum;
}
inline int __dp4a(int a, int b, int sum) {
    unsigned wrapping = sum;
    for (int shift = 0; shift < 32; shift += 8) {
        wrapping += (signed char)(a >> shift) * (signed char)(b >> shift);
    }
    return wrapping;
}

// Arithmetic with one rounding. The build never contracts a product and a sum.

#define ROUNDED(name, T, op) \
    INTRINSIC T name(T a, T b) { return a op b; }
ROUNDED(__fadd_rn, float, +)
ROUNDED(__fsub_rn, float, -)
ROUNDED(__fmul_rn, float, *)
ROUNDED(__fdiv_rn, float, /)
ROUNDED(__dadd_rn, double, +)
ROUNDED(__dsub_rn, double, -)
ROUNDED(__dmul_rn, double, *)
ROUNDED(__ddiv_rn, double, /)
#undef ROUNDED
INTRINSIC float __fmaf_rn(float a, float b, float c) { return fmaf(a, b, c); }
// It keeps subnormals, as does any call of the C library whose name does not end in "f".
extern "C" float emulator_unflushed_fma(float, float, float) asm("fmaf32");
INTRINSIC float __fmaf_ieee_rn(float a, float b, float c) { return emulator_unflushed_fma(a, b, c); }
INTRINSIC double __fma_rn(double a, double b, double c) { return fma(a, b, c); }

// Older C libraries lack it. Integers give exactly 0, as on the device.
#define sinpif emulator_sinpif
inline float emulator_sinpif(float x) { return x == rintf(x) ? 0 : float(sin(M_PI * x)); }

// Conversions.

namespace emulator {
// An integer, clamped to Integer. NaN gives 0 from float to 32 bits, and otherwise the top bit
// alone, as PTX's cvt instruction does.
template <class Integer, class Real> Integer saturate(Real whole) {
    constexpr Integer top_bit = Integer(1ull << (8 * sizeof(Integer) - 1));
    constexpr Integer lowest = std::is_signed_v<Integer> ? top_bit : 0, highest = ~lowest;
    if (whole != whole) return sizeof(Integer) == 4 && sizeof(Real) == 4 ? 0 : top_bit;
    return whole <= Real(lowest) ? lowest : whole >= Real(highest) ? highest : Integer(whole);
}
}  // namespace emulator

#define TO_INTEGER(name, Real, Integer)                                                   \
    inline Integer name##_rn(Real x) { return emulator::saturate<Integer>(nearbyint(x)); } \
    inline Integer name##_rz(Real x) { return emulator::saturate<Integer>(trunc(x)); }     \
    inline Integer name##_rd(Real x) { return emulator::saturate<Integer>(floor(x)); }     \
    inline Integer name##_ru(Real x) { return emulator::saturate<Integer>(ceil(x)); }
TO_INTEGER(__float2int, float, int)
TO_INTEGER(__float2uint, float, unsigned)
TO_INTEGER(__float2ll, float, long long)
TO_INTEGER(__float2ull, float, unsigned long long)
TO_INTEGER(__double2int, double, int)
TO_INTEGER(__double2uint, double, unsigned)
TO_INTEGER(__double2ll, double, long long)
TO_INTEGER(__double2ull, double, unsigned long long)
#undef TO_INTEGER

#define TO_REAL(name, From, Real) \
    INTRINSIC Real name(From x) { return Real(x); }
TO_REAL(__int2float_rn, int, float)
TO_REAL(__uint2float_rn, unsigned, float)
TO_REAL(__ll2float_rn, long long, float)
TO_REAL(__ull2float_rn, unsigned long long, float)
TO_REAL(__double2float_rn, double, float)
TO_REAL(__int2double_rn, int, double)
TO_REAL(__uint2double_rn, unsigned, double)
TO_REAL(__ll2double_rn, long long, double)
TO_REAL(__ull2double_rn, unsigned long long, double)
#undef TO_REAL

// CUDA overloads these for mixed types, promotes narrow integers, and prefers a number to NaN.

template <class A, class B, class Common = decltype(A() + B())> INTRINSIC Common min(A a, B b) {
    if constexpr (std::is_floating_point_v<Common>) return fmin(Common(a), Common(b));
    else return Common(a) < Common(b) ? Common(a) : Common(b);
}
template <class A, class B, class Common = decltype(A() + B())> INTRINSIC Common max(A a, B b) {
    if constexpr (std::is_floating_point_v<Common>) return fmax(Common(a), Common(b));
    else return Common(a) > Common(b) ? Common(a) : Common(b);
}
