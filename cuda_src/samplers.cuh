// The weights of one output along one axis of a box, for the CUDA and the SIMD kernels.
//
// A sampler has a `window` of inputs, and `weigh` hands out their normalised weights. The two
// mirror cuops/resample/conventions/own.py and pillow.py. Windows ascend with the output.
//
// Whoever includes this first defines INLINE, `min`, `max`, the type `Real` of our own filters,
// `sinc` and `exponential` of a Real, `sine` and `cosine` of a double, `times`: a product that is
// never contracted with a sum, and `unknown_filter`, which ends the program.
#pragma once

constexpr int FILTER_NEAREST = 0;
constexpr int FILTER_BOX = 1;
constexpr int FILTER_LINEAR = 2;
constexpr int FILTER_CUBIC = 3;
constexpr int FILTER_MITCHELL = 4;
constexpr int FILTER_LANCZOS = 5;  // of as many lobes as the radius
constexpr int FILTER_GAUSSIAN = 6;
constexpr int FILTER_AREA = 7;
constexpr int FILTER_MKS2013 = 8;
constexpr int FILTER_MKS2021 = 9;
constexpr int FILTER_HAMMING = 10;
constexpr int FILTER_RAW_LANCZOS = 11;  // whose zeros keep the residues of a rounded pi

constexpr int PILLOW_WEIGHT_BITS = 22;
constexpr double PI = 3.14159265358979323846;

struct Filter {
    int kind, antialias;
    float radius;
};

// Along each axis, rows first: `length` of the `inputs`, from the edge `start` on, become `outputs`.
struct Box {
    double start[2], length[2];
    int inputs[2], outputs[2];
};

struct alignas(8) Window {
    int first, end;
};

// At least one input, inside the axis.
INLINE Window window_within(double first, double end, int inputs) {
    const int inside = int(min(max(first, 0.0), inputs - 1.0));
    return {inside, int(min(max(end, inside + 1.0), double(inputs)))};
}

INLINE double times(double a, double b, double c) { return times(times(a, b), c); }

// Jumps are placed in float64. The rest is factored, so that zeros are exact and keep a NaN out.
INLINE Real own_filter(const Filter& filter, double distance) {
    if (filter.kind == FILTER_BOX) return distance < 0.5 ? 1 : distance == 0.5 ? 0.5f : 0;
    if (distance >= filter.radius) return 0;
    const Real x = Real(distance);
    switch (filter.kind) {
        case FILTER_LINEAR: return 1 - x;
        case FILTER_CUBIC: return x < 1 ? (1.5f * x - 2.5f) * x * x + 1 : 0.5f * (1 - x) * (2 - x) * (2 - x);
        case FILTER_MITCHELL:  // only a rounded product finds the zero at 8/7
            return (x < 1 ? (21 * x - 36) * x * x + 16 : (2 - x) * (2 - x) * (8 - times(Real(7), x))) / 18;
        case FILTER_LANCZOS: return sinc(x) * sinc(x / filter.radius);
        case FILTER_GAUSSIAN: return exponential(-2 * x * x);
    }
    return unknown_filter();
}

// Lengths count `unit`s to an input, so they are integers, and exact, if the box's edges are.
struct OwnSampler {
    Filter filter;
    double unit, step, width, reach, centre;
    Window window;

    INLINE OwnSampler(const Filter& wanted, const Box& box, int axis, int output) : filter(wanted) {
        unit = 2.0 * box.outputs[axis];
        step = max(2 * box.length[axis], unit * 0x1p-40);  // less would lose its area to rounding
        width = filter.antialias ? max(step, unit) : unit;
        reach = filter.kind == FILTER_AREA ? (step + unit) / 2 : times(double(filter.radius), width);
        centre = times(unit, box.start[axis]) + step / 2 - unit / 2 + times(double(output), step);
        const double pixel = floor(centre / unit), offset = centre - pixel * unit;
        if (filter.kind == FILTER_NEAREST) {
            window = window_within(pixel + (2 * offset >= unit), 0, box.inputs[axis]);
        } else {  // the margin leaves it to the filter whether an input on the very end counts
            const double last = floor((offset + reach) / unit + 1e-9);
            window = window_within(pixel + ceil((offset - reach) / unit), pixel + last + 1, box.inputs[axis]);
        }
    }

    INLINE Real raw(int input) const {
        if (filter.kind == FILTER_NEAREST) return 1;
        const double distance = fabs(input * unit - centre);
        if (filter.kind == FILTER_AREA) return Real(min(max(reach - distance, 0.0), min(step, unit)));
        return own_filter(filter, distance / width);
    }

    template <class Take> INLINE void weigh(Take take) const {
        double total = 0;
#pragma unroll 1
        for (int input = window.first; input < window.end; ++input) total += raw(input);
#pragma unroll 1
        for (int input = window.first; input < window.end; ++input) take(input, total != 0 ? raw(input) / Real(total) : 0);
    }
};

INLINE double raw_sinc(double x) { return x == 0 ? 1 : sine(times(PI, x)) / times(PI, x); }

INLINE double pillow_filter(int kind, double offset) {
    const double x = fabs(offset);
    switch (kind) {
        case FILTER_NEAREST:  // a centre on the far edge of the image picks nothing
        case FILTER_BOX: return offset > -0.5 && offset <= 0.5;
        case FILTER_LINEAR: return x < 1 ? 1 - x : 0;
        case FILTER_CUBIC:
            if (x < 1) return times(times(1.5, x) - 2.5, x, x) + 1;
            return x < 2 ? -0.5 * (times(times(x - 5, x) + 8, x) - 4) : 0;
        case FILTER_HAMMING:
            if (x == 0 || x >= 1) return x == 0;
            return times(raw_sinc(x), double(0.54f) + times(double(0.46f), cosine(times(PI, x))));
        case FILTER_LANCZOS:
            if (x == floor(x)) return x == 0;
            [[fallthrough]];
        case FILTER_RAW_LANCZOS: return offset >= -3 && offset < 3 ? times(raw_sinc(x), raw_sinc(x / 3)) : 0;
        case FILTER_MKS2013:
            if (x < 0.5) return 17.0 / 16 - times(x, x, 7.0 / 4);
            if (x < 1.5) return times(1 - x, 7.0 / 4 - x);
            return x < 2.5 ? times(x - 2.5, x - 2.5, -1.0 / 8) : 0;
        case FILTER_MKS2021:
            if (x < 0.5) return 577.0 / 576 - times(x, x, 239.0 / 144);
            if (x < 1.5) return times(35.0 / 36, x - 1, x - 239.0 / 140);
            if (x < 2.5) return times(1.0 / 6, x - 2, 65.0 / 24 - x);
            if (x < 3.5) return times(1.0 / 36, x - 3, x - 15.0 / 4);
            return x < 4.5 ? times(x - 4.5, x - 4.5, -1.0 / 288) : 0;
    }
    return unknown_filter();
}

// The host has rounded the box to float32.
struct PillowSampler {
    int kind;
    double centre, squeeze;
    Window window;

    INLINE PillowSampler(const Filter& filter, const Box& box, int axis, int output, bool in_float32 = false)
        : kind(filter.kind) {
        const auto rounded = [&](double x) { return in_float32 ? float(x) : x; };
        const double start = box.start[axis], step = rounded(box.length[axis] / box.outputs[axis]);
        const double stretch = max(step, 1.0), reach = times(double(filter.radius), stretch);
        centre = rounded(start + times(output + 0.5, step));
        if (skips(box, axis)) {
            kind = FILTER_NEAREST;
            centre = start + output + 0.5;  // past 2^24 inputs, `step` may not be 1
        } else if (kind == FILTER_NEAREST) {  // the rounding errors of a running sum decide ties
            centre = start + times(step, 0.5);
            for (int i = 0; i < output; ++i) centre += step;
        }
        squeeze = kind == FILTER_NEAREST ? 1 : 1 / stretch;
        if (kind == FILTER_NEAREST) window = window_within(centre, 0, box.inputs[axis]);
        else window = window_within(centre - reach + 0.5, centre + reach + 0.5, box.inputs[axis]);
    }

    // Pillow does not filter a plain crop, nor an axis that stays as it is.
    static INLINE bool skips(const Box& box, int axis) {
        const auto crops = [&](int i) { return box.start[i] == floor(box.start[i]) && box.length[i] == box.outputs[i]; };
        const int inputs = box.inputs[axis];
        const bool stays = inputs == box.outputs[axis] && box.start[axis] == 0 && box.length[axis] == float(inputs);
        return stays || (crops(0) && crops(1));
    }

    INLINE double raw(int input) const { return pillow_filter(kind, times(input - centre + 0.5, squeeze)); }

    template <class Take> INLINE void weigh(Take take) const {
        double total = 0;
#pragma unroll 1
        for (int input = window.first; input < window.end; ++input) total += raw(input);
#pragma unroll 1
        for (int input = window.first; input < window.end; ++input) take(input, total != 0 ? raw(input) / total : 0);
    }

    INLINE double largest_weight() const {
        double total = 0, largest = 0;
#pragma unroll 1
        for (int input = window.first; input < window.end; ++input) {
            const double weight = raw(input);
            total += weight, largest = max(largest, weight);
        }
        return total != 0 ? largest / total : 0;
    }
};

// Where an axis grows, the first output has a weight of 1 or more, and none reaches 2.
constexpr int LEAST_SHORT_BITS = 14;

// Whether an int16 holds this weight with one more than these fraction bits.
INLINE bool has_spare_bit(double weight, int bits) { return 0.5 + times(weight, double(2 << bits)) < 1 << 15; }

// A weight rounded to `bits` fraction bits, with ties away from zero, in units of the last.
INLINE int fixed_point(double weight, int bits) { return int(times(weight, double(1 << bits)) + copysign(0.5, weight)); }
