// All inline PTX. Each instruction is paired with its meaning in C++, which the emulator runs,
// and so do the cards that lack it.
#pragma once
#include "common.cuh"

// `sum` plus the dot product of four unsigned bytes and four signed ones. __dp4a cannot mix them.
INLINE int dot_unsigned_signed(u32 unsigned_bytes, u32 signed_bytes, int sum) {
#if __CUDA_ARCH__ >= 610
    asm("dp4a.u32.s32 %0, %1, %2, %0;" : "+r"(sum) : "r"(unsigned_bytes), "r"(signed_bytes));
#else
    for (int bit = 0; bit < 32; bit += 8) sum += u8(unsigned_bytes >> bit) * i8(signed_bytes >> bit);
#endif
    return sum;
}

INLINE u32 dot_unsigned(u32 bytes, u32 other_bytes, u32 sum) {
#if __CUDA_ARCH__ >= 610
    asm("dp4a.u32.u32 %0, %1, %2, %0;" : "+r"(sum) : "r"(bytes), "r"(other_bytes));
#else
    for (int bit = 0; bit < 32; bit += 8) sum += u8(bytes >> bit) * u8(other_bytes >> bit);
#endif
    return sum;
}

// Casts that keep subnormal floats, which CuPy's options would have flushed to zero. The emulator
// flushes too, but never a long double.
INLINE double to_double(float value) {
#ifdef __CUDA_ARCH__
    double wide;
    asm("cvt.f64.f32 %0, %1;" : "=d"(wide) : "f"(value));
    return wide;
#else
    const volatile long double exact = value;
    return exact;
#endif
}

INLINE float to_float(double value) {
#ifdef __CUDA_ARCH__
    float nearest;
    asm("cvt.rn.f32.f64 %0, %1;" : "=f"(nearest) : "d"(value));
    return nearest;
#else
    const volatile long double exact = value;
    return exact;
#endif
}

// `base` plus `count` steps of `bytes`, with no 64-bit product, which the compiler would take.
// It no longer knows that the result is in global memory, so use __ldg and store_global.
template <class T> INLINE T* stepped(T* base, u32 count, u32 bytes) {
#ifdef __CUDA_ARCH__
    T* at;
    asm("mad.wide.u32 %0, %1, %2, %3;" : "=l"(at) : "r"(count), "r"(bytes), "l"(base));
    return at;
#else
    return reinterpret_cast<T*>(u64(base) + u64(count) * bytes);
#endif
}

// The bytes of a word, lowest first, each clamped to 0..255.
INLINE u32 clamped_bytes(int first, int second, int third, int fourth) {
    u32 word = 0;
#if __CUDA_ARCH__ >= 720
    asm("cvt.pack.sat.u8.s32.b32 %0, %1, %2, %0;" : "+r"(word) : "r"(fourth), "r"(third));
    asm("cvt.pack.sat.u8.s32.b32 %0, %1, %2, %0;" : "+r"(word) : "r"(second), "r"(first));
#else
    const int values[] = {first, second, third, fourth};
    for (int i = 0; i < 4; ++i) word |= u32(min(max(values[i], 0), 255)) << 8 * i;
#endif
    return word;
}

// A whole warp adds the product of 16 x 32 unsigned bytes and 32 x 8 bytes, which may be SIGNED,
// to 16 x 8 sums that wrap. Lane 4 g + t holds these (row, column) of each, with 4 bytes to a word:
//   left   x (g, 4t...)   y (g + 8, 4t...)   z (g, 16 + 4t...)   w (g + 8, 16 + 4t...)
//   right  x (4t..., g)   y (16 + 4t..., g)
//   sums   0 (g, 2t)      1 (g, 2t + 1)      2 (g + 8, 2t)       3 (g + 8, 2t + 1)
// A card before sm_80 traps.
#ifdef __CUDA_ARCH__
template <bool SIGNED> INLINE void add_product(Pack<u32, 4>& sums, uint4 left, uint2 right) {
#if __CUDA_ARCH__ >= 800
#define PRODUCT(type)                                                                               \
    asm volatile("mma.sync.aligned.m16n8k32.row.col.s32.u8." type ".s32 "                           \
                 "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"                  \
                 : "+r"(sums[0]), "+r"(sums[1]), "+r"(sums[2]), "+r"(sums[3])                       \
                 : "r"(left.x), "r"(left.y), "r"(left.z), "r"(left.w), "r"(right.x), "r"(right.y))
    if constexpr (SIGNED) PRODUCT("s8");
    else PRODUCT("u8");
#undef PRODUCT
#else
    __trap();
#endif
}
#else
template <bool SIGNED> __attribute__((noinline)) void add_product(Pack<u32, 4>& sums, uint4 left, uint2 right) {
    const auto from = [](int lane, u32 low, u32 high) { return __shfl_sync(~0u, u64(high) << 32 | low, lane); };
    const auto dot = [](u64 row, u64 column) {
        u32 sum = 0;
        for (int i = 0; i < 8; ++i, row >>= 8, column >>= 8) sum += u32(u8(row)) * u32(Either<SIGNED, i8, u8>(column));
        return sum;
    };
    const int g = emulator_lane() / 4, t = emulator_lane() % 4;
    for (int part = 0; part < 4; ++part) {  // four lanes share each row of `left` and column of `right`
        const u64 upper = from(4 * g + part, left.x, left.z), lower = from(4 * g + part, left.y, left.w);
        const u64 even = from(8 * t + part, right.x, right.y), odd = from(8 * t + 4 + part, right.x, right.y);
        sums[0] += dot(upper, even), sums[1] += dot(upper, odd);
        sums[2] += dot(lower, even), sums[3] += dot(lower, odd);
    }
}
#endif
