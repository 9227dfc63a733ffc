// Portable vectors. Only this file names an instruction set, and only where Clang does not find
// the instruction by itself. A vector wider than the processor's becomes several registers.
#pragma once
#include <stdint.h>

#ifdef __x86_64__
#include <immintrin.h>
#else
#include <arm_neon.h>
#endif

using i8 = int8_t;
using u8 = uint8_t;
using i16 = int16_t;
using u16 = uint16_t;
using i32 = int32_t;
using u32 = uint32_t;
using i64 = int64_t;
using u64 = uint64_t;

#define INLINE inline __attribute__((always_inline))
#define INLINE_LAMBDA __attribute__((always_inline))

template <class T, int N> using Vec = T __attribute__((ext_vector_type(N)));

constexpr int LANES = 8;
template <class T> using Lanes = Vec<T, LANES>;

template <class A, class B> constexpr bool same_type = __is_same(A, B);

template <class T> INLINE T min(T a, T b) { return b < a ? b : a; }
template <class T> INLINE T max(T a, T b) { return a < b ? b : a; }
template <class T> INLINE T clamp(T x, T low, T high) { return min(max(x, low), high); }
INLINE i64 magnitude(i64 x) { return x < 0 ? -x : x; }
INLINE i64 ceil_div(i64 dividend, i64 divisor) { return (dividend + divisor - 1) / divisor; }
INLINE i64 round_up(i64 x, i64 multiple) { return ceil_div(x, multiple) * multiple; }

struct Range {
    i64 start, stop;

    i64 size() const { return stop - start; }
    bool operator==(const Range&) const = default;
};

// Asks for the cache line at `distance` bytes from `place`, which may be outside the array.
INLINE void prefetch(const char* place, i64 distance) {
    __builtin_prefetch((const char*)(uintptr_t(place) + distance));
}

template <class To, class From> INLINE To bit_cast(From x) { return __builtin_bit_cast(To, x); }

// Converts each lane as a C cast would.
template <class To, class From, int N> INLINE Vec<To, N> cast(Vec<From, N> x) {
    return __builtin_convertvector(x, Vec<To, N>);
}

// Arrays may lie at any address, so every access goes through these two.
template <class V> INLINE V load(const void* at) {
    V x;
    __builtin_memcpy(&x, at, sizeof x);
    return x;
}

template <class V> INLINE void store(void* at, V x) { __builtin_memcpy(at, &x, sizeof x); }

// Applies `f`, which takes vectors of PART lanes, to every such part of `x`.
template <int PART, class To, class From, int N, class F>
INLINE Vec<To, N> by_parts(Vec<From, N> x, F f) {
    static_assert(N % PART == 0);
    Vec<To, N> result;
#pragma unroll
    for (int i = 0; i < N; i += PART)
        store((To*)&result + i, f(load<Vec<From, PART>>((const From*)&x + i)));
    return result;
}

// a * b + c. Only float32 is fused, so that sums in float64 have the same bits on every processor.
template <class T, int N> INLINE Vec<T, N> multiply_add(Vec<T, N> a, Vec<T, N> b, Vec<T, N> c) {
#if defined(__FMA__) || defined(__aarch64__)
    if constexpr (same_type<T, float>) return __builtin_elementwise_fma(a, b, c);
#endif
    return a * b + c;
}

// To the nearest integer, with ties to even. No value may be too great. From float32, NaN and
// values that are too small give at most 0.
template <int N> INLINE Vec<i32, N> nearest_integers(Vec<float, N> x) {
#if defined(__AVX2__)
    return by_parts<8, i32>(x, [](__m256 part) { return _mm256_cvtps_epi32(part); });
#elif defined(__x86_64__)
    return by_parts<4, i32>(x, [](__m128 part) { return _mm_cvtps_epi32(part); });
#else
    return by_parts<4, i32>(x, [](float32x4_t part) { return vcvtnq_s32_f32(part); });
#endif
}

template <int N> INLINE Vec<i32, N> nearest_integers(Vec<double, N> x) {
    return cast<i32>(x + 0x1.8p52 - 0x1.8p52);  // at this size a float64 has no fraction
}

// x[2i] * y[2i] + x[2i + 1] * y[2i + 1]. The sums must fit.
template <int N> INLINE Vec<i32, N / 2> multiply_pairs(Vec<i16, N> x, Vec<i16, N> y) {
#ifdef __AVX2__
    constexpr int PART = 16;
#else
    constexpr int PART = 8;
#endif
    static_assert(N % PART == 0);
    Vec<i32, N / 2> result;
#pragma unroll
    for (int i = 0; i < N; i += PART) {
        const auto a = load<Vec<i16, PART>>((const i16*)&x + i);
        const auto b = load<Vec<i16, PART>>((const i16*)&y + i);
#if defined(__AVX2__)
        const auto sums = _mm256_madd_epi16(a, b);
#elif defined(__x86_64__)
        const auto sums = _mm_madd_epi16(a, b);
#else
        const auto sums = vpaddq_s32(vmull_s16(a.lo, b.lo), vmull_high_s16(a, b));
#endif
        store((i32*)&result + i / 2, sums);
    }
    return result;
}

#if defined(__SSSE3__) || defined(__aarch64__)
constexpr bool SHUFFLES_BYTES = true;  // in one instruction
#else
constexpr bool SHUFFLES_BYTES = false;
#endif
constexpr u8 ZERO_BYTE = 0x80;

// x[order[i]], or 0 where order[i] is ZERO_BYTE.
INLINE Vec<u8, 16> shuffle_bytes(Vec<u8, 16> x, Vec<u8, 16> order) {
#if defined(__SSSE3__)
    return _mm_shuffle_epi8(x, order);
#elif defined(__aarch64__)
    return vqtbl1q_u8(x, order);
#else
    return order == ZERO_BYTE ? Vec<u8, 16>(0) : __builtin_shufflevector(x, order & 15);
#endif
}

#if defined(__F16C__) || defined(__aarch64__)
constexpr bool CONVERTS_FLOAT16 = true;
#else
constexpr bool CONVERTS_FLOAT16 = false;
#endif

// Rounds to nearest and keeps subnormal numbers while it lives. Some libraries turn that off in
// their threads, and no bit may depend on the thread that runs a tile.
struct DefaultRounding {
#ifdef __x86_64__
    u32 saved = _mm_getcsr();
    DefaultRounding() { _mm_setcsr(0x1F80); }
    ~DefaultRounding() { _mm_setcsr(saved); }
#else
    u64 saved = __builtin_arm_rsr64("fpcr");
    DefaultRounding() { __builtin_arm_wsr64("fpcr", 0); }
    ~DefaultRounding() { __builtin_arm_wsr64("fpcr", saved); }
#endif
};

#ifdef __x86_64__
constexpr u32 OVERFLOWED = 0x8, UNDERFLOWED = 0x10;
#else
constexpr u32 OVERFLOWED = 0x4, UNDERFLOWED = 0x8;
#endif

// Which of those two a float result has done since the last call. The compiler keeps only
// arithmetic that is loaded and stored on its own side of a call.
INLINE u32 left_float_range() {
    asm volatile("" ::: "memory");
#ifdef __x86_64__
    const u32 status = _mm_getcsr(), raised = status & (OVERFLOWED | UNDERFLOWED);
    if (raised) _mm_setcsr(status ^ raised);
#else
    const u64 status = __builtin_arm_rsr64("fpsr"), raised = status & (OVERFLOWED | UNDERFLOWED);
    if (raised) __builtin_arm_wsr64("fpsr", status ^ raised);
#endif
    asm volatile("" ::: "memory");
    return u32(raised);
}
