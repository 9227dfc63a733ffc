// Columns first, which only Pillow's arithmetic asks for. A warp stages four input rows as quads
// (see quads.cuh) and filters them into quads of rows; then the block filters those.
#pragma once
#include "preprocess_layout.cuh"

INLINE Window in_quads(const Window& window) { return {window.first >> 2, ((window.end - 1) >> 2) + 1}; }

INLINE void fill_quads(const Table& table, int output, const PillowSampler& sampler) {
    uint4* at = static_cast<uint4*>(table.weights) + output;
    uint4 split = {};
    table.windows[output] = in_quads(sampler.window);
    sampler.weigh([&](int input, int weight) {
        const int shift = 8 * (input & 3);
        split.x |= u32(u8(weight)) << shift;
        split.y |= u32(u8(weight >> 8)) << shift;
        split.z |= u32(u8(weight >> 16)) << shift;
        if (shift == 24 || input == sampler.window.end - 1) {
            *at = split;
            at += table.outputs;
            split = {};
        }
    });
}

// Past the image's end its last byte stands in, under a weight of zero.
template <int CHANNELS> INLINE Quads<CHANNELS> load_quads(const Image<u8, CHANNELS>& image, i64 address) {
    if (image.holds_words(address, 4 * CHANNELS)) return by_channel(load_unaligned<CHANNELS>(address));
    return by_channel(load_by_bytes<CHANNELS>(reinterpret_cast<const u8*>(address), 0, image.high - 1 - address));
}

// A warp stages the quads `span` of four rows as [quad, channel, row].
template <int CHANNELS>
INLINE void stage_rows(u32* staged, const Image<u8, CHANNELS>& image, int top, int last_row, const Window& span) {
    for (int quad = threadIdx.x % WARP; quad < span.end - span.first; quad += WARP) {
        Quads<CHANNELS> rows[4];
#pragma unroll
        for (int i = 0; i < 4; ++i) rows[i] = load_quads(image, image.at(min(top + i, last_row), 4 * (span.first + quad)));
#pragma unroll
        for (int c = 0; c < CHANNELS; ++c)
            store_pack<4>(staged + 4 * (quad * CHANNELS + c), {rows[0][c], rows[1][c], rows[2][c], rows[3][c]});
    }
}

// One element of a filtered row, in each of the four staged rows.
template <int CHANNELS> INLINE u32 filter_staged(const u32* staged, const Table& columns, u32 element, int first_quad) {
    const Window window = columns.windows[element / CHANNELS];
    const uint4* weights = static_cast<const uint4*>(columns.weights) + element / CHANNELS;
    staged += 4 * ((window.first - first_quad) * CHANNELS + element % CHANNELS);
    SplitSum sums[4] = {};
#pragma unroll 1
    for (int quad = window.first; quad < window.end; ++quad, staged += 4 * CHANNELS, weights += columns.outputs) {
        const Pack<u32, 4> values = load_pack<4>(staged);
        const uint4 weight = *weights;
#pragma unroll
        for (int i = 0; i < 4; ++i) sums[i].add(values[i], weight);
    }
    Pack<int, 4> bytes;
#pragma unroll
    for (int i = 0; i < 4; ++i) bytes[i] = sums[i].byte(PILLOW_WEIGHT_BITS);
    return bit_cast<u32>(narrow_pack<u8, 4>(&bytes[0]));
}

// `middle` is [quad of rows, element].
template <class Out, int CHANNELS>
INLINE void columns_first(const Image<u8, CHANNELS>& image, int last_row, const Table& rows, const Table& columns,
                          u32* staged, u32* middle, const Canvas<Out, CHANNELS>& canvas) {
    const Window down = rows.span(), along = columns.span();
    const int lane = threadIdx.x % WARP, warp = threadIdx.x / WARP, elements = columns.outputs * CHANNELS;
    for (int quad = warp; quad < down.end - down.first; quad += RAGGED_WARPS) {
        stage_rows(staged, image, 4 * (down.first + quad), last_row, along);
        __syncwarp();
        for (int element = lane; element < elements; element += WARP)
            middle[quad * elements + element] = filter_staged<CHANNELS>(staged, columns, element, along.first);
        __syncwarp();
    }
    __syncthreads();
    for (int y = warp; y < rows.outputs; y += RAGGED_WARPS) {
        const Window window = rows.windows[y];
        for (int x = lane; x < columns.outputs; x += WARP) {
            const u32* values = middle + (window.first - down.first) * elements + x * CHANNELS;
            const uint4* weights = static_cast<const uint4*>(rows.weights) + y;
            SplitSum sums[CHANNELS] = {};
#pragma unroll 1
            for (int quad = window.first; quad < window.end; ++quad, values += elements, weights += rows.outputs) {
                const uint4 weight = *weights;
#pragma unroll
                for (int c = 0; c < CHANNELS; ++c) sums[c].add(values[c], weight);
            }
            Pack<float, CHANNELS> pixel;
#pragma unroll
            for (int c = 0; c < CHANNELS; ++c) pixel[c] = as_float(sums[c].byte(PILLOW_WEIGHT_BITS));
            canvas.put(y, x, pixel);
        }
    }
}
