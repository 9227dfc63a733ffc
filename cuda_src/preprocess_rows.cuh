// Rows first. A warp makes one output row: it sums down the image, with its lanes along the flat
// row, into a line of shared memory, and then each lane filters pixels out of that line.
#pragma once
#include "preprocess_layout.cuh"

constexpr int LANE_BYTES = 8;  // of a row, when rows come first

// The row weights are divided by this, which no pair of our filters can gain: see `Headroom`.
template <class In> constexpr int HEADROOM = same_type<In, float> || same_type<In, __nv_bfloat16> ? 8 : 1;

template <class Sampler> INLINE void fill_taps(const Table& table, int output, const Sampler& sampler, float scale) {
    auto* at = static_cast<typename Sampler::Weight*>(table.weights) + output;
    table.windows[output] = sampler.window;
    sampler.weigh([&](int input, auto weight) {
        if constexpr (is_float<decltype(weight)>) weight *= scale;
        at[(input - sampler.window.first) * table.outputs] = weight;
    });
}

INLINE int to_pillow_byte(int sum) { return to_byte(sum, PILLOW_WEIGHT_BITS); }

// The resized pixel, as the input's type would hold it.
template <class In, class Sum> INLINE float rounded(Sum sum) {
    if constexpr (same_type<Sum, int>) return as_float(to_pillow_byte(sum));
    else if constexpr (same_type<In, u8>) return __uint_as_float(low_byte(sum)) - MANTISSA_SHIFT;
    else return widen<float>(narrow<In>(sum));
}

// Negative zeros, to which a zero adds without losing its sign.
template <class Sum, int N> INLINE Pack<Sum, N> no_sums() {
    Pack<Sum, N> sums;
#pragma unroll
    for (int i = 0; i < N; ++i) sums[i] = Sum(-0.0f);
    return sums;
}

// Sums down `taps` rows from `address`, where `load` gives N elements of a row.
template <class In, int N, class Sum, class Load>
INLINE Pack<Sum, N> sum_down(i64 address, i64 pitch, int taps, const Sum* weights, int weight_step, Load load) {
    Pack<Sum, N> sums = no_sums<Sum, N>();
#pragma unroll 2
    for (int tap = 0; tap < taps; ++tap, address += pitch, weights += weight_step) {
        const Pack<Sum, N> values = load(address);
#pragma unroll
        for (int i = 0; i < N; ++i) sums[i] = add_tap<In>(sums[i], *weights, values[i]);
    }
#pragma unroll
    for (int i = 0; i < N; ++i) sums[i] = between_passes(sums[i], Rounding{PILLOW_WEIGHT_BITS});
    return sums;
}

template <class Sum> INLINE Pack<Sum, LANE_BYTES> load_byte_sums(i64 address) {
    const auto words = load_unaligned<LANE_BYTES / 4>(address);
    Pack<Pack<Sum, 4>, LANE_BYTES / 4> sums;
#pragma unroll
    for (int i = 0; i < LANE_BYTES / 4; ++i) sums[i] = widen_word<Sum, u8, 4>(words[i]);
    return bit_cast<Pack<Sum, LANE_BYTES>>(sums);
}

// A warp filters the columns `span` for the output row y. A lane's elements are adjacent bytes, or
// else four that are a warp apart, so loads coalesce either way.
template <class In, int CHANNELS, class Sum>
INLINE void fill_line(Sum* line, const Image<In, CHANNELS>& image, const Table& rows, int y, const Window& span) {
    constexpr bool BYTES = sizeof(In) == 1;
    constexpr int N = BYTES ? LANE_BYTES : 4, SPACING = BYTES ? 1 : WARP;
    const int taps = rows.windows[y].end - rows.windows[y].first, elements = (span.end - span.first) * CHANNELS;
    const Sum* weights = static_cast<const Sum*>(rows.weights) + y;
    const i64 origin = image.at(rows.windows[y].first, span.first);
    for (int first = threadIdx.x % WARP * (BYTES ? N : 1); first < elements; first += N * WARP) {
        const i64 address = origin + first * int(sizeof(In));
        if constexpr (BYTES) {
            if (image.holds_words(address, N) && image.holds_words(address + (taps - 1) * image.pitch, N)) {
                const auto load = [](i64 at) { return load_byte_sums<Sum>(at); };
                store_pack(line + first, sum_down<In, N>(address, image.pitch, taps, weights, rows.outputs, load));
                continue;
            }
        }
        const auto sums = sum_down<In, N>(address, image.pitch, taps, weights, rows.outputs, [&](i64 at) {
            Pack<Sum, N> values = {};
#pragma unroll
            for (int i = 0; i < N; ++i)
                if (first + i * SPACING < elements) values[i] = load_sums<Sum, 1>(reinterpret_cast<const In*>(at) + i * SPACING)[0];
            return values;
        });
#pragma unroll
        for (int i = 0; i < N; ++i)
            if (first + i * SPACING < elements) line[first + i * SPACING] = sums[i];
    }
}

template <class Sum, class In, class Out, int CHANNELS>
INLINE void rows_first(const Image<In, CHANNELS>& image, const Table& rows, const Table& columns, Sum* line,
                       const Canvas<Out, CHANNELS>& canvas) {
    const Window span = columns.span();
    for (int y = threadIdx.x / WARP; y < rows.outputs; y += RAGGED_WARPS) {
        fill_line(line, image, rows, y, span);
        __syncwarp();
        for (int x = threadIdx.x % WARP; x < columns.outputs; x += WARP) {
            const Window window = columns.windows[x];
            const Sum* values = line + (window.first - span.first) * CHANNELS;
            const Sum* weight = static_cast<const Sum*>(columns.weights) + x;
            Pack<Sum, CHANNELS> sums = no_sums<Sum, CHANNELS>();
#pragma unroll 2
            for (int tap = window.first; tap < window.end; ++tap, values += CHANNELS, weight += columns.outputs)
#pragma unroll
                for (int c = 0; c < CHANNELS; ++c) sums[c] = add_tap<In>(sums[c], *weight, values[c]);
            if constexpr (HEADROOM<In> > 1) {
                const int taps = window.end - window.first + rows.windows[y].end - rows.windows[y].first;
                const float reach = 3.4028234663852886e38f / HEADROOM<In> * fmaf(taps + 8, 0x1p-23f, 1);
#pragma unroll
                for (int c = 0; c < CHANNELS; ++c) sums[c] = scaled_back<In>(sums[c], float(HEADROOM<In>), reach);
            }
            Pack<float, CHANNELS> pixel;
#pragma unroll
            for (int c = 0; c < CHANNELS; ++c) pixel[c] = rounded<In>(sums[c]);
            canvas.put(y, x, pixel);
        }
        __syncwarp();
    }
}
