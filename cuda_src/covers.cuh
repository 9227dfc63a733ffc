// The windows that have a tap on one position of an axis, in constant time:
//
//   all (window, tap) with window * stride - before + tap * dilation == position
//
// They are evenly spaced, so the last window and their number say it all.
#pragma once
#include "long_divisor.cuh"

struct SlidingAxis {
    LongDivisor stride, dilation;
    // From one cover to the next. They are stride and dilation, divided by their common factor.
    LongDivisor taps_on, windows_back, common;
    u32 inverse;  // of -taps_on, modulo windows_back
    int before, grid, taps;
};

struct Cover {
    int window, tap;
};

struct Covers {
    Cover last;  // zeros if there is none
    int count;

    // The cover that is `back` before the last.
    INLINE Cover earlier(int back, const SlidingAxis& axis) const {
        return {last.window - back * int(axis.windows_back.value),
                last.tap + back * int(axis.taps_on.value)};
    }
};

INLINE Covers covers_of(int position, const SlidingAxis& axis) {
    const int padded = position + axis.before;
    if (padded < 0 || axis.grid == 0) return {};
    u32 window = min(quotient(u32(padded), axis.stride), u32(axis.grid - 1));
    u32 tap = padded - window * u32(axis.stride.value);
    if (axis.dilation.value > 1) {
        // Step back to the last window that has a tap here, and not a gap.
        u64 product = u64(quotient(tap, axis.common)) * axis.inverse;
        const u32 back = u32(peel(product, axis.windows_back));
        if (back > window) return {};
        window -= back;
        tap += back * u32(axis.stride.value);
        if (peel(tap, axis.dilation) != 0) return {};
    }
    if (tap >= u32(axis.taps)) return {};
    const u32 more =
        min(quotient(window, axis.windows_back), quotient(u32(axis.taps - 1) - tap, axis.taps_on));
    return {{int(window), int(tap)}, int(more) + 1};
}
