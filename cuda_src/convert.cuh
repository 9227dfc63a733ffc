// Between stored elements and the float type in which sums run.
#pragma once
#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include "ptx.cuh"

// NumPy's bool, which unlike C++'s is true for any byte but 0: Pillow's 1-bit images hold 255.
struct Bool {
    u8 byte;
};

template <class T>
constexpr bool is_float = same_type<T, float> || same_type<T, double> || same_type<T, __half> ||
                          same_type<T, __nv_bfloat16>;

// float, unless its 24 bits cannot hold one of the two types.
template <class In, class Out>
using SumOf = Either<(sizeof(In) < 4 || same_type<In, float>) &&
                     (sizeof(Out) < 4 || same_type<Out, float>), float, double>;

template <class Sum, class T> INLINE Sum widen(T value) {
    if constexpr (is_float<T> && sizeof(T) == 2) return Sum(float(value));
    else if constexpr (same_type<T, Bool>) return Sum(value.byte != 0);
    else if constexpr (same_type<T, float> && same_type<Sum, double>) return to_double(value);
    else return Sum(value);
}

// Integers round to nearest, ties to even, and saturate; NaN gives 0.
template <class T, class Sum> INLINE T narrow(Sum value) {
    if constexpr (same_type<Sum, int>) {  // integer weights: the sum has been brought into range
        return T(value);
    } else if constexpr (same_type<T, __nv_bfloat16>) {
        return T(float(value));
    } else if constexpr (same_type<T, float> && same_type<Sum, double>) {
        return to_float(value);
    } else if constexpr (is_float<T>) {
        return T(value);
    } else if constexpr (sizeof(T) < 4) {
        constexpr int BITS = 8 * sizeof(T), LEAST = T(-1) < 0 ? -(1 << (BITS - 1)) : 0;
        int rounded;
        if constexpr (same_type<Sum, float>) rounded = __float2int_rn(value);
        else rounded = value == value ? __double2int_rn(value) : 0;
        return T(min(max(rounded, LEAST), LEAST + (1 << BITS) - 1));
    } else {
        if (value != value) return 0;
        if constexpr (same_type<T, int>) return __double2int_rn(value);
        else if constexpr (same_type<T, u32>) return __double2uint_rn(value);
        else if constexpr (same_type<T, i64>) return __double2ll_rn(value);
        else return __double2ull_rn(value);
    }
}

// Weights times `down` leave room for partial sums near the largest float: see cuops/core/headroom.py.
struct Headroom {
    float down, up;
    double reach;  // a scaled sum up to this passes the largest float only by rounding
};

template <class Out, class Sum> INLINE Sum scaled_back(Sum sum, Sum up, Sum reach) {
    constexpr Sum LARGEST = Sum(same_type<Out, double> ? 1.7976931348623157e308 : 3.4028234663852886e38);
    const Sum whole = sum * up;
    return fabs(whole) > LARGEST && fabs(sum) <= reach ? copysign(LARGEST, sum) : whole;
}

template <class Out, class Sum> INLINE Sum scaled_back(Sum sum, const Headroom& headroom) {
    return scaled_back<Out>(sum, Sum(headroom.up), Sum(headroom.reach));
}

// sum + weight * value, except that a NaN or an infinity does not pass through a zero weight.
// UNFUSED rounds the product, as a plain loop on a CPU does: the compiler never fuses the _rn intrinsics.
template <class In, bool UNFUSED = false, class Sum> INLINE Sum add_tap(Sum sum, Sum weight, Sum value) {
    if constexpr (same_type<Sum, int>) return sum + weight * value;
    else if constexpr (UNFUSED) return !is_float<In> || weight != 0 ? __dadd_rn(sum, __dmul_rn(weight, value)) : sum;
    else if constexpr (is_float<In>) return weight != 0 ? fma(weight, value, sum) : sum;
    else return fma(weight, value, sum);
}
