// A thread makes each pixel straight from the image, and shares no sums. That suits windows of a few
// taps, which skip most of a shrinking image, and sums in double, which have no other path.
#pragma once
#include "preprocess_rows.cuh"
#include "preprocess_taps.cuh"

template <class Make> INLINE void for_each_pixel(const Table& rows, const Table& columns, Make make) {
#pragma unroll 1
    for (int x = threadIdx.x % WARP; x < columns.outputs; x += WARP)
#pragma unroll 1
        for (int y = threadIdx.x / WARP; y < rows.outputs; y += RAGGED_WARPS) make(y, x);
}

// One of the two passes.
template <class Sum> struct Pass {
    Table table;
    i64 stride;  // of the image
    Sum zero;    // from which its sums start
};

template <class Sum, class In, class Out, int CHANNELS, bool EXTENDED>
INLINE void sum_directly(const Image<In, CHANNELS, EXTENDED>& image, const Pass<Sum>& down, const Pass<Sum>& along,
                         bool columns_first, const Rounding& rounding, const Canvas<Out, CHANNELS, EXTENDED>& canvas) {
    const Pass<Sum> inner = columns_first ? along : down, outer = columns_first ? down : along;
    for_each_pixel(down.table, along.table, [&](int y, int x) {
        const int i = columns_first ? x : y, o = columns_first ? y : x;
        const Window line = inner.table.windows[i], lines = outer.table.windows[o];
        const Sum* inner_weights = inner.table.template weights_of<Sum>(i);
        const Sum* weight = outer.table.template weights_of<Sum>(o);
        const int taps = line.end - line.first;
        i64 address = image.address + line.first * inner.stride + lines.first * outer.stride;
        Pack<Sum, CHANNELS> sums = all_of<CHANNELS>(outer.zero);
#pragma unroll 1
        for (int tap = lines.first; tap < lines.end; ++tap, address += outer.stride, weight += outer.table.outputs) {
            const auto load = [&](i64 at, int inner_tap) {
                const int input = line.first + inner_tap;
                return image.template load<Sum>(at, image.has(columns_first ? tap : input, columns_first ? input : tap));
            };
            const auto parts = sum_taps<In>(all_of<CHANNELS>(inner.zero), address, inner.stride, taps, inner_weights,
                                            inner.table.outputs, rounding, load);
#pragma unroll
            for (int c = 0; c < CHANNELS; ++c) sums[c] = add_image_tap<In>(sums[c], *weight, parts[c]);
        }
        const auto pixel = resized_pixel<In>(sums, taps + lines.end - lines.first);
        if (same_type<Sum, double> && !canvas.batch.normalises) canvas.store(y, x, pixel);  // keeps subnormals
        else canvas.put(y, x, pixel);
    });
}

// Both weights, even where they read one input: each row is truncated on its own. Columns are not.
INLINE void fill_pair(const Table& table, int output, const TapSampler& sampler, int axis) {
    const float fraction = axis && sampler.input_of(0) == sampler.input_of(1) ? 0 : float(sampler.fraction);
    table.windows[output] = sampler.window;
#pragma unroll
    for (int tap = 0; tap < 2; ++tap)
        table.weights_of<int>(output)[tap * table.outputs] =
            __float2int_rn(weight_by_fraction(FILTER_LINEAR, fraction, tap) * (1 << TAP_BITS));
}

// The formula "truncated_rows" of cuops/resample/primitives.py.
template <bool PACKED, class Out, int CHANNELS, bool EXTENDED>
INLINE void blend_pairs(const Image<u8, CHANNELS, EXTENDED>& image, const Table& rows, const Table& columns,
                        const Canvas<Out, CHANNELS, EXTENDED>& canvas) {
    for_each_pixel(rows, columns, [&](int y, int x) {
        const Window down = rows.windows[y], along = columns.windows[x];
        const int *row_weights = rows.weights_of<int>(y), *weights = columns.weights_of<int>(x);
        Pack<int, CHANNELS> sums = all_of<CHANNELS>(2);
#pragma unroll
        for (int i = 0; i < 2; ++i) {
            const int row = i ? down.end - 1 : down.first;
            const auto left = image.template load<int, PACKED>(image.at(row, along.first), image.has(row, along.first));
            const auto right = image.template load<int, PACKED>(image.at(row, along.end - 1), image.has(row, along.end - 1));
#pragma unroll
            for (int c = 0; c < CHANNELS; ++c)
                sums[c] += ((left[c] * weights[0] + right[c] * weights[columns.outputs]) >> 4) * row_weights[i * rows.outputs] >> 16;
        }
        Pack<float, CHANNELS> pixel;
#pragma unroll
        for (int c = 0; c < CHANNELS; ++c) pixel[c] = as_float(sums[c] >> 2);
        canvas.put(y, x, pixel);
    });
}

constexpr int NO_INPUT = -1, NOT_A_COPY = -2;

// The input that an output copies, where the weight `one` stands for 1.
template <class Sum> INLINE int copied_input(const Table& table, int output, Sum one) {
    const Window window = table.windows[output];
    const Sum* weight = table.weights_of<Sum>(output);
    int copied = NO_INPUT;
#pragma unroll 1
    for (int input = window.first; input < window.end; ++input, weight += table.outputs)
        copied = *weight == 0 ? copied : *weight == one && copied == NO_INPUT ? input : NOT_A_COPY;
    return copied;
}

// Arithmetic would flush a subnormal to zero and change the bits of a NaN, even under a weight of 1.
template <class Sum, class T, int CHANNELS, bool EXTENDED>
INLINE void move_pixels(const Image<T, CHANNELS, EXTENDED>& image, const Table& rows, const Table& columns,
                        const Canvas<T, CHANNELS, EXTENDED>& canvas) {
    for_each_pixel(rows, columns, [&](int y, int x) {
        const int row = copied_input(rows, y, weight_scale<T, Sum>(0)), column = copied_input(columns, x, Sum(1));
        Pack<Word<sizeof(T)>, CHANNELS> pixel = {};
#pragma unroll
        for (int c = 0; c < CHANNELS; ++c)
            if (row != NO_INPUT && column != NO_INPUT) pixel[c] = image.bits(image.at(row, column), image.has(row, column), c);
        canvas.write(y, x, pixel);
    });
}
