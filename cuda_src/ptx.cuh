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
