// `Divisor` for numbers that may need 64 bits. The type of the dividend picks the arithmetic.
#pragma once
#include "common.cuh"

struct LongDivisor {
    u64 value, long_factor;
    u32 short_factor, shift;
};

// Exact when both numbers are under 2^31.
INLINE u32 quotient(u32 n, const LongDivisor& by) {
    return (__umulhi(n, by.short_factor) + n) >> by.shift;
}

// Exact when both numbers are under 2^63.
INLINE u64 quotient(u64 n, const LongDivisor& by) {
    return (__umul64hi(n, by.long_factor) + n) >> by.shift;
}

template <class Index> INLINE Index peel(Index& n, const LongDivisor& by) {
    const Index whole = quotient(n, by), rest = n - whole * Index(by.value);
    n = whole;
    return rest;
}
