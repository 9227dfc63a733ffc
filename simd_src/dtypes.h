// The dtypes that kernels sum, and the conversions between them and the types of the sums.
#pragma once
#include "vectors.h"

struct f16 {};
struct bf16 {};

template <class T> struct StorageOf {
    using type = T;
};
template <> struct StorageOf<f16> {
    using type = u16;
};
template <> struct StorageOf<bf16> {
    using type = u16;
};

// The C type that holds the bits of a dtype.
template <class T> using Storage = typename StorageOf<T>::type;
template <class T> constexpr i64 SIZE = sizeof(Storage<T>);

// In the order of DTYPES in cuops/kernels/simd/launch.py.
enum class Dtype : i64 { uint8, int8, uint16, int16, int32, float16, bfloat16, float32, float64 };

// Returns f.operator()<T>() for the type T of a dtype.
template <class F> INLINE auto with_dtype(Dtype dtype, F f) {
    switch (dtype) {
        case Dtype::uint8: return f.template operator()<u8>();
        case Dtype::int8: return f.template operator()<i8>();
        case Dtype::uint16: return f.template operator()<u16>();
        case Dtype::int16: return f.template operator()<i16>();
        case Dtype::int32: return f.template operator()<i32>();
        case Dtype::float16: return f.template operator()<f16>();
        case Dtype::bfloat16: return f.template operator()<bf16>();
        case Dtype::float32: return f.template operator()<float>();
        case Dtype::float64: return f.template operator()<double>();
    }
    __builtin_trap();
}

INLINE i64 size_of(Dtype dtype) {
    return with_dtype(dtype, []<class T>() { return SIZE<T>; });
}

template <class T> constexpr i32 LEAST = __is_signed(T) ? i32(-(i64(1) << (8 * sizeof(T) - 1))) : 0;
template <class T> constexpr i32 GREATEST = i32((i64(1) << 8 * sizeof(T)) - 1 + LEAST<T>);

template <int N> INLINE Vec<float, N> from_float16(Vec<u16, N> x) {
    if constexpr (CONVERTS_FLOAT16) return cast<float>(bit_cast<Vec<_Float16, N>>(x));
    // The bits move into place, and a product mends the exponent's bias.
    using Bits = Vec<u32, N>;
    const Bits bits = cast<u32>(x), size = (bits & 0x7FFF) << 13;
    const Bits finite = bit_cast<Bits>(bit_cast<Vec<float, N>>(size) * 0x1p112f);
    const Bits result = size >= 0x7C00u << 13 ? size | 0x7F800000u : finite;
    return bit_cast<Vec<float, N>>(result | (bits & 0x8000) << 16);
}

template <int N> INLINE Vec<u16, N> to_float16(Vec<float, N> x) {
    if constexpr (CONVERTS_FLOAT16) return bit_cast<Vec<u16, N>>(cast<_Float16>(x));
    using Bits = Vec<u32, N>;
    const Bits bits = bit_cast<Bits>(x), size = bits & 0x7FFFFFFF;
    // Beside 0.5, the last bit of a float32 is worth that of a subnormal float16.
    const Bits subnormal = bit_cast<Bits>(bit_cast<Vec<float, N>>(size) + 0.5f) - 0x3F000000;
    const Bits normal = (size - (112 << 23) + 0xFFF + (size >> 13 & 1)) >> 13;
    const Bits special = size > 0x7F800000u ? Bits(0x7E00) : Bits(0x7C00);
    const Bits result = size >= 143u << 23 ? special : size < 113u << 23 ? subnormal : normal;
    return cast<u16>(result | (bits >> 16 & 0x8000));
}

template <int N> INLINE Vec<u16, N> to_bfloat16(Vec<float, N> x) {
    const auto bits = bit_cast<Vec<u32, N>>(x);
    return cast<u16>(x == x ? (bits + 0x7FFF + (bits >> 16 & 1)) >> 16 : Vec<u32, N>(0x7FC0));
}

// Truncates, and sets the last bit if anything was lost, so that a second rounding is correct.
template <int N> INLINE Vec<float, N> rounded_to_odd(Vec<double, N> x) {
    const Vec<float, N> nearest = cast<float>(x);
    const auto size = __builtin_elementwise_abs(x);
    const auto rounded = __builtin_elementwise_abs(cast<double>(nearest));
    const Vec<i32, N> above = cast<i32>(rounded > size), below = cast<i32>(rounded < size);
    return bit_cast<Vec<float, N>>((bit_cast<Vec<i32, N>>(nearest) + above) | -(above | below));
}

// From the bits of the dtype T to sums.
template <class Sum, class T, int N> INLINE Vec<Sum, N> widen(Vec<Storage<T>, N> x) {
    if constexpr (same_type<T, f16>)
        return cast<Sum>(from_float16(x));
    else if constexpr (same_type<T, bf16>)
        return cast<Sum>(bit_cast<Vec<float, N>>(cast<u32>(x) << 16));
    else if constexpr (__is_integral(T))
        return cast<Sum>(cast<i32>(x));
    else
        return cast<Sum>(x);
}

// Rounds with ties to even into the range of the integer dtype T. NaN gives 0. Float32 sums never
// go to int32, whose limits they cannot hold.
template <class T, class Sum, int N> INLINE Vec<i32, N> saturated(Vec<Sum, N> x) {
    const Vec<Sum, N> low = Sum(LEAST<T>), high = Sum(GREATEST<T>), zero = 0;
    if constexpr (__is_integral(Sum)) {
        return __builtin_elementwise_min(__builtin_elementwise_max(x, low), high);
    } else if constexpr (same_type<Sum, float> && !__is_signed(T)) {
        return __builtin_elementwise_max(nearest_integers(high < x ? high : x), Vec<i32, N>(0));
    } else {
        if constexpr (__is_signed(T)) x = x == x ? x : zero;
        x = x > low ? x : low;
        return nearest_integers(x < high ? x : high);
    }
}

// From sums to the bits of the dtype T, with ties to even.
template <class T, class Sum, int N> INLINE Vec<Storage<T>, N> narrow(Vec<Sum, N> x) {
    if constexpr (same_type<T, Sum>) {
        return x;
    } else if constexpr (same_type<T, f16>) {
        if constexpr (same_type<Sum, double>) return to_float16(rounded_to_odd(x));
        return to_float16(cast<float>(x));
    } else if constexpr (same_type<T, bf16>) {
        return to_bfloat16(cast<float>(x));
    } else if constexpr (!__is_integral(T)) {
        return cast<T>(x);
    } else if constexpr (__is_integral(Sum)) {
        return cast<T>(saturated<T>(x));  // Clang turns the two into saturating packs
    } else if constexpr (same_type<Sum, float> && !__is_signed(T)) {
        const Vec<float, N> high = GREATEST<T>;
        return narrow<T>(nearest_integers(high < x ? high : x));
    } else {
        return narrow<T>(saturated<T>(x));
    }
}
