// Convert runs of elements to and from sums. Bytes are bound by instructions, so they avoid the
// slow conversion unit: an integer below 2^23 is the mantissa of itself plus 2^23.
#pragma once
#include "convert.cuh"

constexpr float MANTISSA_SHIFT = 8388608.0f;
constexpr u32 MANTISSA_SHIFT_BITS = 0x4B000000;

// How a plan rounds. With integer weights, Sum is int and has this many fraction bits to drop.
struct Rounding {
    int between_shift;  // after the first pass of a fused kernel; 0 keeps the sum as it is
    int final_shift;
    int ties_away;      // for float sums
    int between_float;  // sums in double are rounded to float after that first pass
    Headroom headroom;  // which the weights already have
};

INLINE int to_byte(int sum, int shift) { return min(max((sum + (1 << shift >> 1)) >> shift, 0), 255); }

template <class Sum> INLINE Sum between_passes(Sum sum, const Rounding& rounding) {
    if constexpr (same_type<Sum, int>) return rounding.between_shift ? to_byte(sum, rounding.between_shift) : sum;
    else if constexpr (same_type<Sum, double>) return rounding.between_float ? to_double(to_float(sum)) : sum;
    else return sum;
}

// A tap of a fused kernel. Sums in double round their products, as Pillow's do.
template <class In, class Sum> INLINE Sum add_image_tap(Sum sum, Sum weight, Sum value) {
    return add_tap<In, same_type<Sum, double>>(sum, weight, value);
}

// Prepares N sums for `narrow` into Out.
template <class Out, int N, class Sum> INLINE void finish(Sum* sums, const Rounding& rounding) {
    if constexpr (is_float<Sum>) {
        if (rounding.headroom.up != 1) {
#pragma unroll
            for (int i = 0; i < N; ++i) sums[i] = scaled_back<Out>(sums[i], rounding.headroom);
        }
    }
    if constexpr (same_type<Sum, int> && same_type<Out, u8>) {
#pragma unroll
        for (int i = 0; i < N; ++i) sums[i] = to_byte(sums[i], rounding.final_shift);
    } else if constexpr (is_float<Sum> && !is_float<Out>) {
        if (!rounding.ties_away) return;
#pragma unroll
        for (int i = 0; i < N; ++i) sums[i] = trunc(sums[i] + copysign(Sum(0.5), sums[i]));
    }
}

template <class Sum, class T, int N>
INLINE Pack<Sum, N> widen_word(const Word<sizeof(T) * N>& word) {
    Pack<Sum, N> sums;
#pragma unroll
    for (int i = 0; i < N; ++i) {
        if constexpr (same_type<T, u8> && same_type<Sum, float>)
            sums[i] = __uint_as_float(__byte_perm(word, MANTISSA_SHIFT_BITS, 0x7440 + i)) - MANTISSA_SHIFT;
        else if constexpr (same_type<T, u8> && same_type<Sum, int>)
            sums[i] = __byte_perm(word, 0, 0x4440 + i);
        else
            sums[i] = widen<Sum>(bit_cast<Pack<T, N>>(word)[i]);
    }
    return sums;
}

// From global memory. Without __ldg the compiler would fuse the load with a bit cast, byte by byte.
template <class Sum, int N, class T> INLINE Pack<Sum, N> load_sums(const T* at) {
    if constexpr (sizeof(T) * N <= 16) {
        return widen_word<Sum, T, N>(__ldg(reinterpret_cast<const Word<sizeof(T) * N>*>(at)));
    } else {
        const Pack<T, N> items = load_pack<N>(at);
        Pack<Sum, N> sums;
#pragma unroll
        for (int i = 0; i < N; ++i) sums[i] = widen<Sum>(items[i]);
        return sums;
    }
}

// A word whose low byte is the sum's. fmaxf drops a NaN, and the addition rounds ties to even.
INLINE u32 low_byte(float sum) { return __float_as_uint(fminf(fmaxf(sum, 0.0f), 255.0f) + MANTISSA_SHIFT); }
INLINE u32 low_byte(int sum) { return sum; }

template <class T, int N, class Sum> INLINE Pack<T, N> narrow_pack(const Sum* sums) {
    if constexpr (same_type<T, u8> && sizeof(Sum) == 4 && N == 1) {
        return {{u8(low_byte(sums[0]))}};
    } else if constexpr (same_type<T, u8> && sizeof(Sum) == 4 && N == 4) {
        const u32 low = __byte_perm(low_byte(sums[0]), low_byte(sums[1]), 0x40);
        const u32 high = __byte_perm(low_byte(sums[2]), low_byte(sums[3]), 0x40);
        return bit_cast<Pack<T, N>>(__byte_perm(low, high, 0x5410));
    } else {
        Pack<T, N> items;
#pragma unroll
        for (int i = 0; i < N; ++i) items[i] = narrow<T>(sums[i]);
        return items;
    }
}

// Stores the first `count` of four sums: as one word if `aligned`, else one by one, `spacing` apart.
template <class T, class Sum>
INLINE void store_four(T* at, const Sum* sums, int count, bool aligned, int spacing = 1) {
    // Each path narrows for itself, or the compiler would take the word apart and join it again.
    if (aligned && count >= 4) {
        store_global(at, narrow_pack<T, 4>(sums));
        return;
    }
#pragma unroll
    for (int i = 0; i < 4; ++i)
        if (i < count) store_global(at + i * spacing, narrow_pack<T, 1>(sums + i));
}
