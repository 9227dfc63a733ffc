// A sampler of whole images whose taps outside the axis read its ends. It takes the steps of the
// host's plans one by one, since each rounding can show in a byte. The host guarantees that inputs
// and outputs number under 2^16.
#pragma once
#include "preprocess_layout.cuh"

constexpr int FILTER_MEAN = 12;      // of every input that the output touches
constexpr int FILTER_OVERHANG = 13;  // the second tap gets the part of the output that lies past the first

constexpr int TAP_BITS = 11;

// The two pieces of Keys's cubic with a = -0.75.
template <class T> INLINE T cubic_near(T x) { return times(times(times(T(1.25), x) - T(2.25), x), x) + 1; }
template <class T> INLINE T cubic_far(T x) { return times(times(times(T(-0.75), x) + T(3.75), x) - 6, x) + 3; }

template <class T> INLINE T weight_by_fraction(int kind, T fraction, int tap) {
    if (kind != FILTER_CUBIC) return tap ? fraction : 1 - fraction;
    const T far = cubic_far(fraction + 1), left = cubic_near(fraction), right = cubic_near(1 - fraction);
    return tap == 0 ? far : tap == 1 ? left : tap == 2 ? right : 1 - far - left - right;
}

INLINE double weight_by_distance(int kind, double x) {
    if (kind != FILTER_CUBIC) return 1 - x;
    return x < 1 ? cubic_near(x) : cubic_far(x);
}

// Of four lobes, and not yet normalised. The faster sine differs between taps only in its sign.
INLINE float lanczos_by_fraction(float fraction, int tap) {
    const double centre = fraction + 3, nearest = rint(centre);
    if (fabs(centre - nearest) < 1e-6) return tap == nearest;
    const double angle = times(centre - tap, PI / 4);
    return float(sine(tap & 1 ? -angle : angle) / times(angle, angle));
}

INLINE double position_of(int positions, double step, int output) {
    const double middle = output + 0.5;
    switch (positions) {
        case POSITIONS_CENTRES32: return float(times(middle, step) - 0.5);
        case POSITIONS_CENTRES: {
            const double centre = times(middle, step) - 0.5;
            return fabs(centre - rint(centre)) < 1e-9 ? rint(centre) : centre;
        }
        case POSITIONS_STARTS: return times(double(output), step);
        case POSITIONS_FUSED: {
            const double high = float(step);
            return times(high, middle) - 0.5 + times(step - high, middle);
        }
        case POSITIONS_FUSED32: return float(times(double(float(step)), middle) - 0.5);
        case POSITIONS_STARTS32: return times(float(output), float(step));
        case POSITIONS_MIDDLES32: return times(float(middle), float(step));
    }
    double sum = times(step, 0.5);
    for (int i = 0; i < output; ++i) sum += step;
    return sum;
}

struct TapSampler {
    int kind, positions, weights;
    int first, taps, last_input;  // `first` may lie outside the axis
    double start, end;            // of an area
    double fraction;
    float lanczos_scale;
    Window window;

    INLINE TapSampler(const Filter& filter, int its_positions, int its_weights, const Box& box, int axis, int output)
        : kind(filter.kind), positions(its_positions), weights(its_weights) {
        const u32 inputs = box.inputs[axis], outputs = box.outputs[axis];
        const double factor = double(outputs) / inputs;
        const double step = positions < POSITIONS_FUSED ? 1 / factor : double(inputs) / outputs;
        start = position_of(positions, step, output), end = min(start + step, double(inputs));
        taps = int(2 * filter.radius), last_input = inputs - 1;
        if (is_fused() && kind != FILTER_CUBIC) start = max(start, 0.0);
        if (is_fused() && kind == FILTER_NEAREST) start = float(start) + 0.5f;
        const double pixel = is_fused() ? min(floorf(float(start)), float(last_input)) : floor(start);
        first = int(pixel) - (taps - 1) / 2, fraction = min(max(start - pixel, 0.0), 1.0);
        if (kind == FILTER_AREA) {
            taps = int(ceil(end)) - first;
        } else if (kind == FILTER_MEAN) {
            first = output * inputs / outputs;
            taps = ((output + 1) * inputs + outputs - 1) / outputs - first;
        } else if (kind == FILTER_OVERHANG) {
            const float past = max(float(output + 1 - times(pixel + 1, factor)), 0.0f);
            fraction = past - floorf(past);
        }
        float total = 0;
#pragma unroll 1
        for (int tap = 0; tap < taps && kind == FILTER_LANCZOS; ++tap) total += lanczos_by_fraction(float(fraction), tap);
        lanczos_scale = kind == FILTER_LANCZOS ? 1 / total : 1;
        window = {input_of(0), input_of(taps - 1) + 1};
    }

    INLINE bool is_fused() const { return positions == POSITIONS_FUSED || positions == POSITIONS_FUSED32; }
    INLINE int input_of(int tap) const { return min(max(first + tap, 0), last_input); }

    INLINE double raw(int tap) const {
        switch (kind) {
            case FILTER_NEAREST: return 1;
            case FILTER_MEAN: return weights == WEIGHTS_ONES ? 1 : 1.0 / taps;
            case FILTER_LANCZOS: return times(lanczos_by_fraction(float(fraction), tap), lanczos_scale);
            case FILTER_AREA: {  // without slivers
                const double shared = min(first + tap + 1.0, end) - max(double(first + tap), start);
                return shared > 1e-3 ? shared / (end - start) : 0;
            }
        }
        if (is_fused()) return weight_by_distance(kind, fabs(tap - (taps - 1) / 2 - fraction));
        if (positions == POSITIONS_CENTRES) return weight_by_fraction(kind, fraction, tap);
        return weight_by_fraction(kind, float(fraction), tap);
    }

    INLINE double weight(int tap) const {
        const double exact = raw(tap);
        if (weights == WEIGHTS_FIXED8) return times(rint(times(exact, 0x1p8)), 0x1p-8);
        if (weights != WEIGHTS_FIXED11) return exact;
        return times(rint(times(exact, double(1 << TAP_BITS))), 1.0 / (1 << TAP_BITS));
    }

    // An input that several taps read is handed out for each, with their weights so far added up.
    template <class Take> INLINE void weigh(Take take) const {
        double sum = 0;
#pragma unroll 1
        for (int tap = 0; tap < taps; ++tap) {
            sum = (input_of(tap) == input_of(tap - 1) ? sum : 0) + weight(tap);
            take(input_of(tap), sum);
        }
    }

    INLINE double largest_weight() const {
        double largest = 0;
        weigh([&](int, double sum) { largest = max(largest, sum); });
        return largest;
    }
};
