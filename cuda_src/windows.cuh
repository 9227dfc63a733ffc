// An output's window: all combinations of its taps along the axes that one launch reduces.
//
// A launch covers a box of fewer than 2^31 outputs, in row-major order, so neighbouring threads read
// neighbouring windows. Offsets count elements, in 64 bits. The host guarantees that spans lie inside the
// source. Three axes are near, and walked by nested loops. Only a vote has more, which are far.
//
// The other reductions are separable. Where a whole window would cost too much, the host runs one pass
// for each axis, and all but the last leave their running totals, or partials, in a workspace.
#pragma once
#include "validity.cuh"

constexpr int WINDOW_THREADS = 256;
constexpr int WINDOW_AXES = 32;
constexpr int NEAR_AXES = 3;

struct WindowAxis {
    i64 source_stride, target_stride;
    i64 first, inputs;    // the box's first output, and the length of the source
    i64 starts, weights;  // where its tables begin; the weights are [output, tap]
    Divisor inner, outputs, taps;  // inner counts the box's outputs along all later axes
    int lanes;  // the log2 of how many threads share the taps
};

struct Windows {
    i64 source_origin, target_origin;
    int size, near, reduced, count;  // of outputs; and where the near, the far and the other axes end
    int far_taps, reads_partials, writes_partials;
    WindowAxis axes[WINDOW_AXES];  // the innermost loop first; near ones that are missing have one tap
};

INLINE int coordinate(int position, const WindowAxis& axis) {
    position = quotient(position, axis.inner);
    return peel(position, axis.outputs);
}

// Weight is void for blocks, which have no tables, and of which the last may be short.
template <class Weight> struct Window {
    static constexpr bool IS_BLOCK = same_type<Weight, void>;
    const Windows& shape;
    const Weight* table;
    int position;
    i64 source, target;
    const Weight* weights[NEAR_AXES];
    int taps[NEAR_AXES];

    INLINE Window(const Windows& shape, int position, const int* starts, const Weight* table)
        : shape(shape), table(table), position(position), source(shape.source_origin), target(shape.target_origin) {
#pragma unroll
        for (int a = 0; a < NEAR_AXES; ++a) {
            const WindowAxis& axis = shape.axes[a];
            weights[a] = table;  // which begins with a 1
            taps[a] = axis.taps.value;
            if (a >= shape.near) continue;
            const int at = coordinate(position, axis);
            const i64 output = axis.first + at;
            target += at * axis.target_stride;
            if constexpr (IS_BLOCK) {
                const i64 start = output * taps[a];
                source += start * axis.source_stride;
                taps[a] = int(min(i64(taps[a]), axis.inputs - start));
            } else {
                source += starts[axis.starts + output] * axis.source_stride;
                weights[a] += axis.weights + output * taps[a];
            }
        }
#pragma unroll 1
        for (int a = NEAR_AXES; a < shape.count; ++a) {
            const WindowAxis& axis = shape.axes[a];
            const int at = coordinate(position, axis);
            target += at * axis.target_stride;
            source += (a < shape.reduced ? starts[axis.starts + axis.first + at] : at) * axis.source_stride;
        }
    }

    INLINE auto weight(int a, u32 tap) const {
        if constexpr (IS_BLOCK) return 1;
        else return __ldg(weights[a] + tap);
    }

    // Calls visit(offset, weight) for this lane's share of the taps.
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
                far_weight *= table[axis.weights + (axis.first + coordinate(position, axis)) * axis.taps.value + tap];
            }
#pragma unroll 1
            for (u32 z = first[2]; z < u32(taps[2]); z += step[2]) {
                const Weight plane_weight = far_weight * weight(2, z);
#pragma unroll 1
                for (u32 y = first[1]; y < u32(taps[1]); y += step[1]) {
                    const Weight row_weight = plane_weight * weight(1, y);
                    const i64 row = corner + z * shape.axes[2].source_stride + y * shape.axes[1].source_stride;
#pragma unroll 1
                    for (u32 x = first[0]; x < u32(taps[0]); x += step[0]) {
                        const Weight product = __dmul_rn(row_weight, weight(0, x));
                        if (product != 0) visit(row + x * shape.axes[0].source_stride, product);
                    }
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

// One pass of a separable reduction. A thread owns an output, or a warp does if it shares the first axis's taps.
// Each line's total starts at zero and takes its terms in order. `Reduction` has:
//
//   Total                     a running total, which is all zeros at first
//   begin(position)           called first
//   term(offset)              the total of one input
//   add(total, weight, term)  for a weight that is not zero
//   settle(total)             what becomes of a finished line
//   store(offset, total)
template <class Weight, class Reduction>
INLINE void reduce_windows(Reduction reduction, const Windows& shape, const int* starts, const Weight* weights) {
    using Total = typename Reduction::Total;
    const int lanes = 1 << shape.axes[0].lanes;
    const u32 position = blockIdx.x * (WINDOW_THREADS >> shape.axes[0].lanes) + (threadIdx.x >> shape.axes[0].lanes);
    if (position >= u32(shape.size)) return;
    const u32 lane = threadIdx.x & (lanes - 1);
    const Window<Weight> window(shape, position, starts, weights);
    const i64 stride = shape.axes[0].source_stride;
    reduction.begin(position);

    Total total = {};
#pragma unroll 1
    for (int z = 0; z < window.taps[2]; ++z) {
        Total plane = {};
        i64 row = window.source + z * shape.axes[2].source_stride + lane * stride;
#pragma unroll 1
        for (int y = 0; y < window.taps[1]; ++y, row += shape.axes[1].source_stride) {
            Total line = {};
            const auto add_line = [&](auto term_at) {
                i64 at = row;
#pragma unroll 2
                for (u32 x = lane; x < u32(window.taps[0]); x += lanes, at += lanes * stride) {
                    const Total term = term_at(at);
                    if (const auto weight = window.weight(0, x); weight != 0) reduction.add(line, weight, term);
                }
            };
            if (shape.reads_partials) add_line([&](i64 at) { return static_cast<const Total*>(reduction.ends.source)[at]; });
            else add_line([&](i64 at) { return reduction.term(at); });
#pragma unroll 1
            for (int distance = lanes / 2; distance; distance /= 2) reduction.add(line, 1, from_lane(line, distance));
            reduction.settle(line);
            if (const auto weight = window.weight(1, y); weight != 0) reduction.add(plane, weight, line);
        }
        reduction.settle(plane);
        if (const auto weight = window.weight(2, z); weight != 0) reduction.add(total, weight, plane);
    }
    if (lane) return;
    reduction.settle(total);
    if (shape.writes_partials) static_cast<Total*>(reduction.ends.target)[window.target] = total;
    else reduction.store(window.target, total);
}
