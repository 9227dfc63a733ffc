// Rows first. A warp makes one output row: it sums down the image, with its lanes along the flat
// row, into a line of shared memory, and then each lane filters pixels out of that line.
#pragma once
#include "preprocess_layout.cuh"

constexpr int LANE_BYTES = 12;  // of a row; an odd number of words spreads their sums over the banks

// The row weights are divided by this, which no pair of filters can gain: see `Headroom`.
template <class In, class Sum>
constexpr int HEADROOM = same_type<Sum, float> && (same_type<In, float> || same_type<In, __nv_bfloat16>) ? 8 : 1;

template <class In, class Sum> INLINE Sum weight_scale(int axis) { return axis ? 1 : Sum(1) / HEADROOM<In, Sum>; }

template <class Sum, class Sampler, class Convert>
INLINE void fill_taps(const Table& table, int output, const Sampler& sampler, Convert convert) {
    Sum* at = table.weights_of<Sum>(output);
    table.windows[output] = sampler.window;
    sampler.weigh([&](int input, auto weight) { at[(input - sampler.window.first) * table.outputs] = convert(weight); });
}

// The pixel as the input's type would hold it, from sums of this many taps in both passes.
template <class In, class Sum, int CHANNELS> INLINE Pack<float, CHANNELS> resized_pixel(Pack<Sum, CHANNELS> sums, int taps) {
    constexpr float ROOM = HEADROOM<In, Sum>;
    Pack<float, CHANNELS> pixel;
#pragma unroll
    for (int c = 0; c < CHANNELS; ++c) {
        if constexpr (ROOM > 1)
            sums[c] = scaled_back<In>(sums[c], ROOM, times(3.4028234663852886e38f / ROOM, fmaf(taps + 8, 0x1p-23f, 1)));
        if constexpr (same_type<Sum, int>) pixel[c] = as_float(to_byte(sums[c], PILLOW_WEIGHT_BITS));
        else if constexpr (same_type<In, u8>) pixel[c] = __uint_as_float(low_byte(sums[c])) - MANTISSA_SHIFT;
        else pixel[c] = widen<float>(narrow<In>(sums[c]));
    }
    return pixel;
}

template <int N, class Sum> INLINE Pack<Sum, N> all_of(Sum value) {
    Pack<Sum, N> sums;
#pragma unroll
    for (int i = 0; i < N; ++i) sums[i] = value;
    return sums;
}

// Negative zeros, to which a zero adds without losing its sign.
template <class Sum, int N> INLINE Pack<Sum, N> no_sums() { return all_of<N>(Sum(-0.0f)); }

// A first pass over `taps` addresses, from each of which `load(address, tap)` gives N elements.
template <class In, int N, class Sum, class Load>
INLINE Pack<Sum, N> sum_taps(Pack<Sum, N> sums, i64 address, i64 stride, int taps, const Sum* weights, int weight_step,
                             const Rounding& rounding, Load load) {
#pragma unroll 2
    for (int tap = 0; tap < taps; ++tap, address += stride, weights += weight_step) {
        const Pack<Sum, N> values = load(address, tap);
#pragma unroll
        for (int i = 0; i < N; ++i) sums[i] = add_image_tap<In>(sums[i], *weights, values[i]);
    }
#pragma unroll
    for (int i = 0; i < N; ++i) sums[i] = between_passes(sums[i], rounding);
    return sums;
}

template <class Sum> INLINE Pack<Sum, LANE_BYTES> load_packed_sums(i64 address) {
    const auto words = load_unaligned<LANE_BYTES / 4>(address);
    Pack<Pack<Sum, 4>, LANE_BYTES / 4> sums;
#pragma unroll
    for (int i = 0; i < LANE_BYTES / 4; ++i) sums[i] = widen_word<Sum, u8, 4>(words[i]);
    return bit_cast<Pack<Sum, LANE_BYTES>>(sums);
}

// Four pixels, with their channels together.
template <class Sum, int CHANNELS, bool EXTENDED>
INLINE Pack<Sum, 4 * CHANNELS> load_planar_sums(const Image<u8, CHANNELS, EXTENDED>& image, i64 address) {
    const Quads<CHANNELS> quads = load_planar(image, address);
    Pack<Sum, 4 * CHANNELS> sums;
#pragma unroll
    for (int i = 0; i < 4 * CHANNELS; ++i) sums[i] = widen_word<Sum, u8, 4>(quads[i % CHANNELS])[i / CHANNELS];
    return sums;
}

// A warp filters the columns `span` for the output row y, into [column, channel]. A lane takes the bytes
// of adjacent words, or four packed elements that are a warp apart, or else a pixel.
template <class In, int CHANNELS, bool EXTENDED, class Sum>
INLINE void fill_line(Sum* line, const Image<In, CHANNELS, EXTENDED>& image, const Table& rows, int y, const Window& span) {
    const Window window = rows.windows[y];
    const int lane = threadIdx.x % WARP, pixels = span.end - span.first, elements = pixels * CHANNELS;
    const i64 origin = image.at(window.first, span.first);
    const auto sum_down = [&](i64 address, auto load) {
        constexpr int N = sizeof(load(address, 0)) / sizeof(Sum);
        return sum_taps<In>(no_sums<Sum, N>(), address, image.pitch, window.end - window.first, rows.weights_of<Sum>(y),
                            rows.outputs, Rounding{PILLOW_WEIGHT_BITS}, load);
    };
    const bool is_inside = image.has(window, span);
    if constexpr (sizeof(In) == 1) {
        const i64 last = image.at(window.end - 1, span.first);
        if (is_inside && image.is_packed && image.holds_words(origin, last, elements + LANE_BYTES)) {
            for (int first = lane * LANE_BYTES; first < elements; first += WARP * LANE_BYTES)
                store_pack(line + first, sum_down(origin + first, [](i64 at, int) { return load_packed_sums<Sum>(at); }));
            return;
        }
        if (is_inside && image.is_planar && image.holds_words(origin, last, pixels + 3)) {
            const auto load = [&](i64 at, int) { return load_planar_sums<Sum>(image, at); };
            for (int first = lane * 4; first < pixels; first += WARP * 4)
                store_pack(line + first * CHANNELS, sum_down(origin + first, load));
            return;
        }
    } else if (is_inside && image.is_packed) {
        for (int first = lane; first < elements; first += 4 * WARP) {
            const auto sums = sum_down(origin + first * int(sizeof(In)), [&](i64 at, int) {
                Pack<Sum, 4> values = {};
#pragma unroll
                for (int i = 0; i < 4; ++i)
                    if (first + i * WARP < elements) values[i] = load_sums<Sum, 1>(reinterpret_cast<const In*>(at) + i * WARP)[0];
                return values;
            });
#pragma unroll
            for (int i = 0; i < 4; ++i)
                if (first + i * WARP < elements) line[first + i * WARP] = sums[i];
        }
        return;
    }
#pragma unroll 1
    for (int x = lane; x < pixels; x += WARP) {
        const auto load = [&](i64 at, int tap) { return image.template load<Sum>(at, image.has(window.first + tap, span.first + x)); };
        const auto sums = sum_down(origin + x * image.pixel_stride, load);
#pragma unroll
        for (int c = 0; c < CHANNELS; ++c) line[x * CHANNELS + c] = sums[c];
    }
}

// Whole sums are multiplied by `scale`.
template <class Sum, class In, class Out, int CHANNELS, bool EXTENDED>
INLINE void rows_first(const Image<In, CHANNELS, EXTENDED>& image, const Table& rows, const Table& columns, Sum* line, float scale,
                       const Canvas<Out, CHANNELS, EXTENDED>& canvas) {
    const Window span = columns.span();
    for (int y = threadIdx.x / WARP; y < rows.outputs; y += RAGGED_WARPS) {
        fill_line(line, image, rows, y, span);
        __syncwarp();
        for (int x = threadIdx.x % WARP; x < columns.outputs; x += WARP) {
            const Window window = columns.windows[x];
            const Sum* values = line + (window.first - span.first) * CHANNELS;
            const Sum* weight = columns.weights_of<Sum>(x);
            Pack<Sum, CHANNELS> sums = no_sums<Sum, CHANNELS>();
#pragma unroll 2
            for (int tap = window.first; tap < window.end; ++tap, values += CHANNELS, weight += columns.outputs)
#pragma unroll
                for (int c = 0; c < CHANNELS; ++c) sums[c] = add_tap<In>(sums[c], *weight, values[c]);
            if constexpr (is_float<Sum>) {
#pragma unroll
                for (int c = 0; c < CHANNELS; ++c) sums[c] = scale == 1 ? sums[c] : times(sums[c], scale);
            }
            const int taps = window.end - window.first + rows.windows[y].end - rows.windows[y].first;
            canvas.put(y, x, resized_pixel<In>(sums, taps));
        }
        __syncwarp();
    }
}
