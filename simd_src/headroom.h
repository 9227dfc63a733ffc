// Sums that overflowed are made again from scaled weights. cuops/core/headroom.py explains it.
#pragma once
#include "dtypes.h"

constexpr double HEADROOM_SCALE = 0x1p-32;

INLINE bool reaches_the_limit(Dtype dtype) { return dtype >= Dtype::bfloat16; }

// Replaces only the sums that are out of range, so no other depends on what shares its tile.
template <class Sum>
void mend_overflows(Sum* sums, const Sum* scaled, i64 count, Dtype result, double slack) {
    const Sum largest = Sum(result == Dtype::float64 ? __DBL_MAX__ : __FLT_MAX__);
    const Sum bound = largest * Sum(HEADROOM_SCALE), reach = Sum(bound * (1 + slack));
    for (i64 i = 0; i < count; ++i) {
        const Sum x = scaled[i];
        const Sum again = __builtin_elementwise_abs(x) <= reach ? clamp(x, -bound, bound) : x;
        const bool keeps = __builtin_elementwise_abs(sums[i]) <= largest || x != x;
        sums[i] = keeps ? sums[i] : again * Sum(1 / HEADROOM_SCALE);
    }
}
