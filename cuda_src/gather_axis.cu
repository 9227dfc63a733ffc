// Resample the middle axis of a packed [outer, input, inner] array, for any spans and elements:
//
//   target[o, i, c] = bias[i] + sum over t < taps of weight[i, t] * source[o, starts[i] + t, c]
//
// This is the fallback behind the fused kernels. Every output is written once, so the target needs
// no clearing and repeats bit for bit. The gradient is the same kernel on transposed spans.
//
// The plan guarantees 0 <= starts[i] <= input - taps, so no tap is clamped. One launch covers a box
// of fewer than 2^31 outputs; offsets into the arrays are 64-bit.
#include "packs.cuh"

constexpr int AXIS_THREADS = 256;

struct AxisShape {
    i64 source_origin, target_origin;  // of the box, in elements, leaving out the middle axis
    i64 source_stride, target_stride;  // of the outer axis
    i64 inner;
    Divisor box_inner, box_outputs;  // box_inner counts packs
    int box_size, first_output, output_size, taps;
    Rounding rounding;
};

struct AxisPlace {
    i64 source, target;
    int output;
};

INLINE AxisPlace locate(int position, int pack, const int* starts, const AxisShape& shape) {
    const i64 channel = i64(peel(position, shape.box_inner)) * pack;
    const int output = shape.first_output + peel(position, shape.box_outputs);
    return {shape.source_origin + position * shape.source_stride + starts[output] * shape.inner + channel,
            shape.target_origin + position * shape.target_stride + output * shape.inner + channel,
            output};
}

// A thread owns PACK adjacent values of c; PACK divides inner, and both pointers are aligned to it.
// Lanes run along c and then i, so loads coalesce, and so do the weights, stored as [tap, output].
// The taps are added in order, so with UNFUSED a sum has the bits of a plain loop in double on a CPU.
template <class In, class Out, class Sum, int PACK, bool UNFUSED>
__global__ void __launch_bounds__(AXIS_THREADS)
gather_axis(const In* __restrict__ source, Out* __restrict__ target, const int* __restrict__ starts,
            const Sum* __restrict__ weights, const Sum* __restrict__ biases, const AxisShape shape) {
    const u32 position = blockIdx.x * AXIS_THREADS + threadIdx.x;
    if (position >= u32(shape.box_size)) return;
    const AxisPlace place = locate(position, PACK, starts, shape);
    source += place.source;
    weights += place.output;
    Sum sums[PACK];
#pragma unroll
    for (int i = 0; i < PACK; ++i) sums[i] = biases ? biases[place.output] : 0;
#pragma unroll 4
    for (int tap = 0; tap < shape.taps; ++tap, source += shape.inner, weights += shape.output_size) {
        const Pack<Sum, PACK> values = load_sums<Sum, PACK>(source);
#pragma unroll
        for (int i = 0; i < PACK; ++i) sums[i] = add_tap<In, UNFUSED>(sums[i], *weights, values[i]);
    }
    finish<Out, PACK>(sums, shape.rounding);
    store_global(target + place.target, narrow_pack<Out, PACK>(sums));
}

// For long spans over few channels, where neighbouring threads would read far apart, or with too few
// outputs to fill the device: a warp owns an output, its lanes run along the taps, and the weights
// are stored as [output, tap]. It cannot serve a plan that prescribes the order of the taps.
template <class In, class Out, class Sum>
__global__ void __launch_bounds__(AXIS_THREADS)
gather_long_spans(const In* __restrict__ source, Out* __restrict__ target, const int* __restrict__ starts,
                  const Sum* __restrict__ weights, const Sum* __restrict__ biases, const AxisShape shape) {
    const u32 position = blockIdx.x * (AXIS_THREADS / WARP) + threadIdx.x / WARP;
    if (position >= u32(shape.box_size)) return;
    const AxisPlace place = locate(position, 1, starts, shape);
    source += place.source;
    weights += i64(place.output) * shape.taps;
    const int lane = threadIdx.x % WARP;
    Sum sum = biases && lane == 0 ? biases[place.output] : 0;
#pragma unroll 4
    for (int tap = lane; tap < shape.taps; tap += WARP)
        sum = add_tap<In>(sum, weights[tap], widen<Sum>(source[tap * shape.inner]));
#pragma unroll
    for (int distance = WARP / 2; distance; distance /= 2) sum += __shfl_xor_sync(~0u, sum, distance);
    finish<Out, 1>(&sum, shape.rounding);
    if (lane == 0) target[place.target] = narrow<Out>(sum);
}
