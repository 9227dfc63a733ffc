// A Divisor that serves 32- and 64-bit indices. The type of the dividend picks the arithmetic,
// which is exact when both numbers are under 2^31, or under 2^63.
#pragma once
#include "common.cuh"

struct LongDivisor {
    u64 value, fraction;  // fraction = floor(2^64 * (2^shift / value - 1))
    u32 shift;
};

INLINE int quotient(int n, const LongDivisor& by) {
    return quotient(n, Divisor{u32(by.value), u32(by.fraction >> 32) + 1, by.shift});
}

INLINE i64 quotient(i64 n, const LongDivisor& by) {
    return (__umul64hi(u64(n), by.fraction + 1) + u64(n)) >> by.shift;
}

INLINE u32 quotient(u32 n, const LongDivisor& by) { return quotient(int(n), by); }
INLINE u64 quotient(u64 n, const LongDivisor& by) { return quotient(i64(n), by); }

template <class Index> INLINE Index peel(Index& n, const LongDivisor& by) {
    const Index whole = quotient(n, by), rest = n - whole * Index(by.value);
    n = whole;
    return rest;
}
