// Turn one resized [row, column, channel] image into an output of `preprocess`:
//
//   out[y, flip ? width - 1 - x : x, c] = source[y - top, x - left, c] * gain[c] + bias[c]
//
// with padding wherever that is outside the source. A thread owns a pixel, of any number of channels.
// `levels` holds the gains, then the biases, as doubles, and then the padding as a pixel of the result.
// The grid is [row, block of columns].
#include "convert.cuh"

constexpr int PLACE_THREADS = 128;

struct Placement {
    i64 channel_stride, pixel_stride;  // of the target
    Divisor blocks_across;
    int width, channels, flip, normalises;
    int top, left, source_height, source_width;
};

template <class Out, class Sum> INLINE Out to_result(Sum value) {
    if constexpr (same_type<Out, Bool>) return {value != 0};
    else return narrow<Out>(value);
}

template <class In, class Out, class Sum>
__global__ void __launch_bounds__(PLACE_THREADS)
place_pixels(const void* __restrict__ source, void* __restrict__ target, const void* __restrict__ levels,
             const Placement shape) {
    int y = blockIdx.x;
    const u32 x = peel(y, shape.blocks_across) * PLACE_THREADS + threadIdx.x;
    if (x >= u32(shape.width)) return;
    const u32 row = u32(y) - shape.top, column = x - shape.left;
    const bool inside = row < u32(shape.source_height) && column < u32(shape.source_width);
    const In* pixel = static_cast<const In*>(source);
    if (inside) pixel += (i64(row) * shape.source_width + column) * shape.channels;
    Out* at = static_cast<Out*>(target) + (i64(y) * shape.width + (shape.flip ? shape.width - 1 - x : x)) * shape.pixel_stride;
    const double *gains = static_cast<const double*>(levels), *biases = gains + shape.channels;
    const Out* padding = reinterpret_cast<const Out*>(biases + shape.channels);
    for (int c = 0; c < shape.channels; ++c, at += shape.channel_stride) {
        if (!inside) {
            *at = padding[c];
            continue;
        }
        if constexpr (same_type<In, Out>) {
            if (!shape.normalises) {  // every bit survives
                *at = pixel[c];
                continue;
            }
        }
        const Sum value = widen<Sum>(pixel[c]);
        *at = to_result<Out>(shape.normalises ? fma(value, Sum(gains[c]), Sum(biases[c])) : value);
    }
}
