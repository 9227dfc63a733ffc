// Columns first, for bytes under integer weights. A warp stages four input rows as quads
// (see quads.cuh) and filters them into quads of rows; then the block filters those.
#pragma once
#include "preprocess_layout.cuh"

INLINE Window in_quads(const Window& window) { return {window.first >> 2, ((window.end - 1) >> 2) + 1}; }

template <class Convert>
INLINE void fill_quads(const Table& table, int output, const PillowSampler& sampler, Convert convert) {
    uint4* at = table.weights_of<uint4>(output);
    uint4 split = {};
    table.windows[output] = in_quads(sampler.window);
    sampler.weigh([&](int input, double exact) {
        const int weight = convert(exact), shift = 8 * (input & 3);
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

// A warp stages the quads `span` of four rows as [quad, channel, row]. Past the image's ends, any
// bytes stand in, under a weight of zero.
template <int CHANNELS, bool EXTENDED>
INLINE void stage_rows(u32* staged, const Image<u8, CHANNELS, EXTENDED>& image, const Box& box, int top, const Window& span) {
    const int lane = threadIdx.x % WARP, quads = span.end - span.first, last_row = min(box.inputs[0] - 1 - top, 3);
    const i64 origin = image.at(top, 4 * span.first), last = origin + last_row * image.pitch;
    const auto by_words = [&](int quad_bytes, auto load) {
#pragma unroll 1
        for (int quad = lane; quad < quads; quad += WARP) {
            Quads<CHANNELS> rows[4];
            i64 address = origin + quad * quad_bytes;
#pragma unroll
            for (int i = 0; i < 4; ++i) {
                rows[i] = load(address);
                if (i < last_row) address += image.pitch;
            }
#pragma unroll
            for (int c = 0; c < CHANNELS; ++c)
                store_pack<4>(staged + 4 * (quad * CHANNELS + c), {rows[0][c], rows[1][c], rows[2][c], rows[3][c]});
        }
    };
    const bool is_inside = image.has({top, top + last_row + 1}, {4 * span.first, min(4 * span.end, box.inputs[1])});
    if (is_inside && image.is_packed && image.holds_words(origin, last, 4 * quads * CHANNELS))
        return by_words(4 * CHANNELS, [](i64 at) { return by_channel(load_unaligned<CHANNELS>(at)); });
    if (is_inside && image.is_planar && image.holds_words(origin, last, 4 * quads))
        return by_words(4, [&](i64 at) { return load_planar(image, at); });
    const int row = lane % 4;
#pragma unroll 1
    for (int quad = lane / 4; quad < quads; quad += WARP / 4) {
        Quads<CHANNELS> pixels = {};
#pragma unroll 2
        for (int i = 0; i < 4; ++i) {
            const int y = top + min(row, last_row), x = min(4 * (span.first + quad) + i, box.inputs[1] - 1);
            const auto bytes = image.template load<int>(image.at(y, x), image.has(y, x));
#pragma unroll
            for (int c = 0; c < CHANNELS; ++c) pixels[c] |= u32(bytes[c]) << 8 * i;
        }
#pragma unroll
        for (int c = 0; c < CHANNELS; ++c) staged[4 * (quad * CHANNELS + c) + row] = pixels[c];
    }
}

// One element of a filtered row, in each of the four staged rows.
template <int CHANNELS> INLINE u32 filter_staged(const u32* staged, const Table& columns, u32 element, int first_quad) {
    const Window window = columns.windows[element / CHANNELS];
    const uint4* weights = columns.weights_of<uint4>(element / CHANNELS);
    staged += 4 * ((window.first - first_quad) * CHANNELS + element % CHANNELS);
    SplitSum sums[4] = {};
    int quad = window.first;
#pragma unroll 1
    do {  // no window is empty
        const Pack<u32, 4> values = load_pack<4>(staged);
        const uint4 weight = *weights;
#pragma unroll
        for (int i = 0; i < 4; ++i) sums[i].add(values[i], weight);
        staged += 4 * CHANNELS, weights += columns.outputs;
    } while (++quad < window.end);
    Pack<int, 4> bytes;
#pragma unroll
    for (int i = 0; i < 4; ++i) bytes[i] = sums[i].byte(PILLOW_WEIGHT_BITS);
    return bit_cast<u32>(narrow_pack<u8, 4>(&bytes[0]));
}

// `middle` is [quad of rows, element].
template <class Out, int CHANNELS, bool EXTENDED>
INLINE void columns_first(const Image<u8, CHANNELS, EXTENDED>& image, const Box& box, const Table& rows, const Table& columns,
                          u32* staged, u32* middle, const Canvas<Out, CHANNELS, EXTENDED>& canvas) {
    const Window down = rows.span(), along = columns.span();
    const int lane = threadIdx.x % WARP, warp = threadIdx.x / WARP, elements = columns.outputs * CHANNELS;
    for (int quad = warp; quad < down.end - down.first; quad += RAGGED_WARPS) {
        stage_rows(staged, image, box, 4 * (down.first + quad), along);
        __syncwarp();
        for (int element = lane; element < elements; element += WARP)
            middle[quad * elements + element] = filter_staged<CHANNELS>(staged, columns, element, along.first);
        __syncwarp();
    }
    __syncthreads();
    for (int y = warp; y < rows.outputs; y += RAGGED_WARPS) {
        const Window window = rows.windows[y];
        for (int x = lane; x < columns.outputs; x += WARP) {
            int at = (window.first - down.first) * elements + x * CHANNELS;
            const uint4* weights = rows.weights_of<uint4>(y);
            SplitSum sums[CHANNELS] = {};
            int quad = window.first;
#pragma unroll 1
            do {
                const uint4 weight = *weights;
#pragma unroll
                for (int c = 0; c < CHANNELS; ++c) sums[c].add(middle[at + c], weight);
                at += elements, weights += rows.outputs;
            } while (++quad < window.end);
            Pack<float, CHANNELS> pixel;
#pragma unroll
            for (int c = 0; c < CHANNELS; ++c) pixel[c] = as_float(sums[c].byte(PILLOW_WEIGHT_BITS));
            canvas.put(y, x, pixel);
        }
    }
}
