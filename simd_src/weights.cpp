// Computes weights in float64, in the steps of the NumPy planning, and rounds them once.
#include "weights.h"

#include "resample.h"

namespace {

// Calls take(output, window, weights) for each output. The weights add up to 1, or are all 0.
template <class Sampler, class Take> INLINE void weigh(const Filter& filter, const Box& box,
                                                       int axis, Range outputs, i64 span_size,
                                                       Take take) {
    double weights[LONGEST_SPAN];
    for (i64 o = outputs.start; o < outputs.stop; ++o) {
        const Sampler sampler(filter, box, axis, int(o));
        const int first = sampler.window.first, count = sampler.window.end - first;
        if (count > span_size) __builtin_trap();
        double total = 0;
        for (int k = 0; k < count; ++k) total += weights[k] = sampler.raw(first + k);
        for (int k = 0; k < count; ++k) weights[k] = total != 0 ? weights[k] / total : 0;
        take(o - outputs.start, sampler.window, weights);
    }
}

// Keeps each span from its first weight that is not zero to its last. Returns whether any between
// is.
template <class Sampler, class Weight, class Convert>
bool fill(const Filter& filter, const Box& box, int axis, Range outputs, const SpanTables& tables,
          Convert convert) {
    bool holes = false;
    weigh<Sampler>(filter, box, axis, outputs, tables.span_size,
                   [&](i64 o, Window window, const double* exact) {
                       int first = 0, end = window.end - window.first;
                       while (end > 0 && convert(exact[end - 1]) == 0) --end;
                       while (first < end && convert(exact[first]) == 0) ++first;
                       tables.starts[o] = window.first + first, tables.counts[o] = end - first;
                       Weight* weights = (Weight*)tables.weights + o * tables.span_size;
                       for (int k = first; k < end; ++k)
                           holes |= (weights[k - first] = convert(exact[k])) == 0;
                   });
    return holes;
}

// As many fraction bits as leave the largest weight of the whole axis in an int16.
int bits_of_shorts(const Filter& filter, const Box& box, int axis, i64 span_size) {
    if (box.length[axis] <= box.outputs[axis]) return LEAST_SHORT_BITS;
    double peak = 0;
    weigh<PillowSampler>(filter, box, axis, {0, box.outputs[axis]}, span_size,
                         [&](i64, Window window, const double* exact) {
                             for (int k = 0; k < window.end - window.first; ++k)
                                 peak = max(peak, exact[k]);
                         });
    int bits = 0;
    while (bits < PILLOW_WEIGHT_BITS && has_spare_bit(peak, bits)) ++bits;
    return bits;
}

}  // namespace

Spans sampled_spans(const Sampling& sampling, const Box& box, int axis, Range outputs,
                    const SpanTables& tables) {
    const Filter filter{int(sampling.kind), int(sampling.antialias), float(sampling.radius)};
    Spans spans{outputs.size(), tables.span_size, false,          {},
                tables.starts,  tables.counts,    tables.weights, nullptr};
    if (sampling.weights == Weights::floats) {
        const auto convert = [](double weight) { return float(weight); };
        spans.holes = sampling.from_edges
                          ? fill<PillowSampler, float>(filter, box, axis, outputs, tables, convert)
                          : fill<OwnSampler, float>(filter, box, axis, outputs, tables, convert);
        return spans;
    }
    const int bits = sampling.weights == Weights::integers
                         ? PILLOW_WEIGHT_BITS
                         : bits_of_shorts(filter, box, axis, tables.span_size);
    fill<PillowSampler, i32>(filter, box, axis, outputs, tables, [&](double weight) {
        return fixed_point(weight, bits) * (1 << (PILLOW_WEIGHT_BITS - bits));
    });
    spans.rounding = {true, PILLOW_WEIGHT_BITS, 0, 255};
    return spans;
}

// The spans of a whole axis. Returns 1 if they have holes, 2 if they leave it as it is, and else 0.
KERNEL(spans) {
    const auto sampling = call.job.read<Sampling>();
    const int inputs = int(call.job.read());
    const Array starts = call.arrays.next(), counts = call.arrays.next(),
                weights = call.arrays.next();
    const int outputs = int(weights.shape[0]);
    const double length = sampling.from_edges ? double(float(inputs)) : inputs;
    const Box box{{0, 0}, {length, length}, {inputs, inputs}, {outputs, outputs}};
    const Spans spans =
        sampled_spans(sampling, box, 0, {0, outputs},
                      {(i32*)starts.data, (i32*)counts.data, weights.data, weights.shape[1]});
    for (int o = 0; o < outputs; ++o)
        if (inputs != outputs || spans.counts[o] != 1 || spans.starts[o] != o) return spans.holes;
    return 2;
}
