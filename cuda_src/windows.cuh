// An output's window: all combinations of its taps along the axes that one launch reduces.
//
// A launch covers a box of fewer than 2^31 outputs. Threads take positions in it in row-major order, so
// neighbours read neighbouring windows. Offsets count elements, in 64 bits. The host guarantees that spans lie
// inside the source. Three axes are near, and walked by nested loops. Only a vote has more, which are far.
//
// The other reductions are separable. Where a whole window would cost too much, the host runs one pass
// for each axis, and all but the last leave their running totals, or partials, in a workspace.
#pragma once
#include "validity.cuh"

constexpr int WINDOW_THREADS = 256;
constexpr int WINDOW_AXES = 32;
constexpr int NEAR_AXES = 3;
constexpr int STRIP = 4;

struct WindowAxis {
    i64 source_stride, target_stride;
    i64 first, inputs;    // the box's first output, and the length of the source
    u32 starts, weights;  // where that output's lie in the tables; the weights are [output, tap]
    Divisor inner, outputs, taps;  // inner counts the positions along all later axes
    int lanes;  // the log2 of how many threads share the taps
};

struct Windows {
    i64 source_origin, target_origin;
    int size, near, reduced, count;  // of positions; and where the near, the far and the other axes end
    int far_taps, reads_partials, writes_partials;
    int strip_level, strip_outputs;  // which near axis the strips lie along, if any; and the box's length there
    WindowAxis strip;                // that axis, whose `outputs` is the distance within a strip
    WindowAxis axes[WINDOW_AXES];    // the innermost loop first; near ones that are missing have one tap
};

INLINE u32 coordinate(int position, const WindowAxis& axis) {
    position = quotient(position, axis.inner);
    return peel(position, axis.outputs);
}

// An output's taps along one axis. Weight is void for blocks, which have no tables. A short last block begins
// early, with weights of zero, so that all have the same number of taps.
template <class Weight> struct Span {
    static constexpr bool IS_BLOCK = same_type<Weight, void>;
    i64 start = 0;
    u32 row = 0;  // of the weights, whose table begins with a 1; or how many taps a block skips

    Span() = default;

    INLINE Span(const WindowAxis& axis, u32 at, const int* starts) {
        if constexpr (IS_BLOCK) {
            const i64 own = (axis.first + at) * axis.taps.value;
            start = min(own, axis.inputs - axis.taps.value);
            row = u32(own - start);
        } else {
            start = u32(__ldg(starts + (axis.starts + at)));
            row = axis.weights + at * axis.taps.value;
        }
    }

    INLINE auto weight(const Weight* table, u32 tap) const {
        if constexpr (IS_BLOCK) return int(tap >= row);
        else return __ldg(table + (row + tap));
    }
};

template <class Weight> struct Window {
    const Windows& shape;
    const Weight* table;
    int position;
    i64 source, target;
    Span<Weight> spans[NEAR_AXES];

    INLINE Window(const Windows& shape, int position, const int* starts, const Weight* table)
        : shape(shape), table(table), position(position), source(shape.source_origin), target(shape.target_origin) {
#pragma unroll
        for (int a = 0; a < NEAR_AXES; ++a) {
            if (a >= shape.near) continue;
            const WindowAxis& axis = shape.axes[a];
            const u32 at = coordinate(position, axis);
            spans[a] = {axis, at, starts};
            source += spans[a].start * axis.source_stride;
            target += at * axis.target_stride;
        }
#pragma unroll 1
        for (int a = NEAR_AXES; a < shape.count; ++a) {
            const WindowAxis& axis = shape.axes[a];
            const u32 at = coordinate(position, axis);
            source += (a < shape.reduced ? starts[axis.starts + at] : at) * axis.source_stride;
            target += at * axis.target_stride;
        }
    }

    INLINE u32 taps(int a) const { return shape.axes[a].taps.value; }
    INLINE auto weight(int a, u32 tap) const { return spans[a].weight(table, tap); }

    // Calls visit(offset, weight) for this lane's share of the spans, zero weights included.
    template <class Visit> INLINE void for_each_tap(u32 lane, Visit visit) const {
        u32 first[NEAR_AXES], step[NEAR_AXES];
#pragma unroll
        for (int a = 0; a < NEAR_AXES; ++a) {
            step[a] = 1u << shape.axes[a].lanes;
            first[a] = lane & (step[a] - 1);
            lane >>= shape.axes[a].lanes;
        }
#pragma unroll 1
        for (int far = 0; far < shape.far_taps; ++far) {
            i64 corner = source;
            Weight far_weight = 1;
#pragma unroll 1
            for (int a = NEAR_AXES, rest = far; a < shape.reduced; ++a) {
                const WindowAxis& axis = shape.axes[a];
                const int tap = peel(rest, axis.taps);
                corner += tap * axis.source_stride;
                far_weight *= table[axis.weights + coordinate(position, axis) * axis.taps.value + tap];
            }
#pragma unroll 1
            for (u32 z = first[2]; z < taps(2); z += step[2]) {
                const Weight plane_weight = far_weight * weight(2, z);
#pragma unroll 1
                for (u32 y = first[1]; y < taps(1); y += step[1]) {
                    const Weight row_weight = plane_weight * weight(1, y);
                    const i64 row = corner + z * shape.axes[2].source_stride + y * shape.axes[1].source_stride;
                    i64 at = row + first[0] * shape.axes[0].source_stride;
#pragma unroll 1
                    for (u32 x = first[0]; x < taps(0); x += step[0], at += step[0] * shape.axes[0].source_stride)
                        visit(at, __dmul_rn(row_weight, weight(0, x)));
                }
            }
        }
    }
};

template <class T> INLINE T from_lane(const T& value, int distance) {
    auto words = bit_cast<Pack<u32, sizeof(T) / 4>>(value);
#pragma unroll
    for (int i = 0; i < int(sizeof(T) / 4); ++i) words[i] = __shfl_xor_sync(~0u, words[i], distance);
    return bit_cast<T>(words);
}

template <class T> using Strip = Pack<T, STRIP>;

// Calls use(i) for each output of a strip.
template <class Use> INLINE void along_strip(Use use) {
#pragma unroll
    for (int i = 0; i < STRIP; ++i) use(i);
}

template <class Sum> INLINE Strip<Sum> numbers_of(const Strip<BitsOf<Sum>>& bits, const Dtype& given) {
    Strip<Sum> numbers;
    with_kind(given, [&](const Dtype& dtype) { along_strip([&](int i) { numbers[i] = number_of<Sum>(bits[i], dtype); }); });
    return numbers;
}

// One pass of a separable reduction. A thread owns a strip of outputs, or a warp does if it shares the first
// axis's taps. They lie evenly along another axis, within 2^31 inputs, and share every loop and every branch on
// the dtype. Each line's total starts at zero and takes its terms in order. `Reduction` has:
//
//   Total                     a running total, which is all zeros at first
//   begin(position)           called first
//   terms(offset, apart)      the totals of one input for each output
//   add(total, weight, term)  for a weight that is not zero
//   settle(totals)            what becomes of finished lines
//   store(offset, total)
template <class Weight, class Reduction>
INLINE void reduce_windows(Reduction reduction, const Windows& shape, const int* starts, const Weight* weights) {
    using Total = typename Reduction::Total;
    const u32 lanes = 1 << shape.axes[0].lanes;
    const u32 position = blockIdx.x * (WINDOW_THREADS >> shape.axes[0].lanes) + (threadIdx.x >> shape.axes[0].lanes);
    if (position >= u32(shape.size)) return;
    const u32 lane = threadIdx.x & (lanes - 1);
    const Window<Weight> window(shape, position, starts, weights);
    const i64 stride = shape.axes[0].source_stride;
    reduction.begin(position);

    // An output past the box's end repeats the last one, and is not stored.
    const u32 first = coordinate(position, shape.strip), distance = shape.strip.outputs.value;
    Strip<Span<Weight>> spans;
    Strip<int> apart;
    along_strip([&](int i) {
        const u32 at = min(first + i * distance, u32(shape.strip_outputs - 1));
        if (shape.strip_level) spans[i] = {shape.strip, at, starts};
        else spans[i].start = at;
        apart[i] = int(u32(spans[i].start - spans[0].start) * u32(shape.strip.source_stride));
    });
    const auto partials_at = [&](i64 at) {
        Strip<Total> partials;
        along_strip([&](int i) { partials[i] = static_cast<const Total*>(reduction.ends.source)[at + apart[i]]; });
        return partials;
    };
    const auto add_lines = [&](Strip<Total>& totals, int a, u32 tap, Strip<Total>& lines) {
        reduction.settle(lines);
        along_strip([&](int i) {
            Span<Weight> span;
            span.row = shape.strip_level == a ? u32(spans[i].row) : u32(window.spans[a].row);
            const auto weight = span.weight(weights, tap);
            if (weight != 0) reduction.add(totals[i], weight, lines[i]);
        });
    };

    Strip<Total> totals = {};
#pragma unroll 1
    for (u32 z = 0; z < window.taps(2); ++z) {
        Strip<Total> planes = {};
        i64 row = window.source + z * shape.axes[2].source_stride + lane * stride;
#pragma unroll 1
        for (u32 y = 0; y < window.taps(1); ++y, row += shape.axes[1].source_stride) {
            Strip<Total> lines = {};
            const auto add_terms = [&](auto terms_at) {
                i64 at = row;
#pragma unroll 1
                for (u32 x = lane; x < window.taps(0); x += lanes, at += lanes * stride) {
                    const auto weight = window.weight(0, x);
                    const Strip<Total> terms = terms_at(at);
                    if (weight != 0) along_strip([&](int i) { reduction.add(lines[i], weight, terms[i]); });
                }
            };
            if (shape.reads_partials) add_terms(partials_at);
            else add_terms([&](i64 at) { return reduction.terms(at, apart); });
#pragma unroll 1
            for (int flip = lanes / 2; flip; flip /= 2)
                along_strip([&](int i) { reduction.add(lines[i], 1, from_lane(lines[i], flip)); });
            add_lines(planes, 1, y, lines);
        }
        add_lines(totals, 2, z, planes);
    }
    if (lane) return;
    reduction.settle(totals);
    // One copy of the long code that rounds, with the totals moving past it.
    i64 target = window.target;
#pragma unroll 1
    for (u32 at = first; at < u32(shape.strip_outputs); at += distance, target += distance * shape.strip.target_stride) {
        if (shape.writes_partials) static_cast<Total*>(reduction.ends.target)[target] = totals[0];
        else reduction.store(target, totals[0]);
        along_strip([&](int i) { totals[i] = totals[min(i + 1, STRIP - 1)]; });
    }
}
