// The weights along one axis, and what becomes of their sums.
#pragma once
#include "call.h"
#include "dtypes.h"

// What a pass does to its sums where a library prescribes it. Sums of integers lose `shift` bits,
// rounding half up. Sums of floats round their ties away from zero. Both are then clamped.
// With `to_float32` they are rounded to that instead.
struct Rounding {
    i64 active, shift;
    double low, high;
    i64 to_float32 = false;
};

// out[o] = biases[o] + sum over k < counts[o] of weights[o, k] * in[starts[o] + k]
struct Spans {
    i64 outputs;
    i64 span_size;  // of a row of `weights`, which no count exceeds
    bool holes;     // some counted weight is zero, and must not meet a NaN
    Rounding rounding;
    const i32 *starts, *counts;
    const void* weights;  // of the type of the sums; null if the axis stays as it is
    const void* biases;   // likewise; null if there are none
    double excess = 0;    // the most by which rounding has carried an output's weights past 1

    static Spans identity(i64 size) { return {size, 1, false, {}, {}, {}, {}, {}}; }

    static Spans read(Job& job) {
        Spans spans;
        spans.span_size = job.read(), spans.holes = job.read();
        spans.excess = job.read<double>();
        spans.rounding = job.read<Rounding>();
        const Table<i32> starts = job.table<i32>();
        spans.outputs = starts.size, spans.starts = starts.data;
        spans.counts = job.table<i32>().data, spans.weights = job.table<char>().data;
        const Table<char> biases = job.table<char>();
        spans.biases = biases.size ? biases.data : nullptr;
        return spans;
    }

    template <class Sum> const Sum* weights_of(i64 output) const {
        return (const Sum*)weights + output * span_size;
    }

    // What a sum starts from.
    template <class Sum> Sum bias(i64 output) const {
        if constexpr (same_type<Sum, i32>) return 1 << rounding.shift >> 1;
        return biases ? ((const Sum*)biases)[output] : 0;
    }
};

// The inputs that some outputs read: at least one.
inline Range window(const Spans& spans, Range outputs) {
    if (!spans.weights) return outputs;
    i32 first = INT32_MAX, end = 0;
    for (i64 o = outputs.start; o < outputs.stop; ++o) {
        first = min(first, spans.counts[o] ? spans.starts[o] : INT32_MAX);
        end = max(end, spans.counts[o] ? spans.starts[o] + spans.counts[o] : 0);
    }
    return end ? Range{first, end} : Range{0, 1};
}

template <class Sum, int N> INLINE Vec<Sum, N> rounded(Vec<Sum, N> x, const Rounding& rounding) {
    if (!rounding.active) return x;
    if constexpr (same_type<Sum, double>)
        if (rounding.to_float32) return cast<double>(cast<float>(x));
    const Vec<Sum, N> low = Sum(rounding.low), high = Sum(rounding.high);
    if constexpr (same_type<Sum, i32>) {
        x = __builtin_elementwise_max(x >> i32(rounding.shift), low);
        return __builtin_elementwise_min(x, high);
    } else {
        const Vec<Sum, N> zero = 0, half = 0.5;
        x = x == x ? x + __builtin_elementwise_copysign(half, x) : zero;
        x = x > low ? x : low;
        return cast<Sum>(cast<i32>(x < high ? x : high));
    }
}
