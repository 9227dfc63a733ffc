// The sine and cosine of an angle from -4 pi to 4 pi, within 0.501 units in the last place.
//
// A library's weights hold its host's sine, which is nearly always the correctly rounded one. CUDA's
// may be two units away. These carry twice the digits through the steps whose errors would show.
#pragma once
#include "common.cuh"

// The sum of two doubles, of which `low` is far the smaller.
struct LongDouble {
    double high, low;

    static INLINE LongDouble sum(double a, double b) {
        const double high = __dadd_rn(a, b), from_b = high - a;
        return {high, (a - (high - from_b)) + (b - from_b)};
    }

    INLINE LongDouble plus(const LongDouble& other) const {
        const LongDouble highs = sum(high, other.high);
        return {highs.high, highs.low + (low + other.low)};
    }

    INLINE LongDouble times(const LongDouble& other) const {
        const double product = __dmul_rn(high, other.high);
        return {product, fma(high, other.low, fma(low, other.high, fma(high, other.high, -product)))};
    }
};

// sin(angle + pi * phase), where `phase` is 0 or 1/2. One copy serves every filter.
__device__ __noinline__ double shifted_sine(double angle, double phase) {
    constexpr double PI_HIGH = 0x1.921fb54442d18p1, PI_MIDDLE = 0x1.1a62633145c07p-53, PI_LOW = -0x1.f1976b7ed8fbcp-109;
    const double turns = rint(fma(angle, 1 / PI_HIGH, phase)), back = phase - turns;
    // PI_HIGH ends in three zero bits, so its product is exact.
    const LongDouble rest =
        LongDouble::sum(angle, __dmul_rn(back, PI_HIGH)).plus(LongDouble{PI_MIDDLE, PI_LOW}.times({back, 0}));
    const LongDouble x = LongDouble::sum(rest.high, rest.low), square = x.times(x);
    // Taylor's series, whose terms from x^9 / 9! on are too small for their errors to matter.
    double tail = 0, factorial = 15511210043330985984e6;  // 25!
#pragma unroll
    for (int power = 25; power >= 9; factorial /= power * (power - 1), power -= 2)
        tail = fma(tail, -square.high, 1 / factorial);
    LongDouble series = square.times({tail, 0}).plus({-1.0 / 5040, -0x1.a01a01a01a01ap-73});
    series = square.times(series).plus({1.0 / 120, 0x1.1111111111111p-63});
    series = square.times(series).plus({-1.0 / 6, -0x1.5555555555555p-57});
    series = x.times(square.times(series).plus({1, 0}));
    return int(turns) & 1 ? -(series.high + series.low) : series.high + series.low;
}

INLINE double sine(double angle) { return shifted_sine(angle, 0); }
INLINE double cosine(double angle) { return shifted_sine(angle, 0.5); }
