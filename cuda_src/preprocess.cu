// Crop, resize, pad, flip and normalise boxes from images of many sizes, in one launch:
//
//   out[m, y, x, c] = resized[m][y - corner[0], x - corner[1], c] * gain[c] + bias[c]
//
// Each output has a record, and a block owns one of its tiles. Random boxes defeat any cache of
// tables, so the block first computes its own weights into shared memory. Then it filters rows first
// (preprocess_rows.cuh), columns first (preprocess_columns.cuh), or pixel by pixel (preprocess_direct.cuh).
//
// An EXTENDED kernel also takes crops that pass the image's edge, any choice of channels, and targets
// that are rows of patches. It pays for that at every pixel, so other calls do not use it.
//
// It filters 1 to 4 CHANNELS of each pixel. The host guarantees that elements are aligned, that
// a record's `Recipe` suits the SAMPLER and the dtype, and that its `Tiling` has room for the windows
// of any tile, with a thread for each.
#include "preprocess_columns.cuh"
#include "preprocess_direct.cuh"

constexpr int SAMPLER_EXACT = 0;
constexpr int SAMPLER_EDGES = 1;
constexpr int SAMPLER_TAPS = 2;

// The last record that starts at or before this block. Those left to the host have no blocks.
INLINE int find_record(const Record* records, int count) {
    int low = 0;
    while (count > 1) {
        const int half = count / 2;
        if (records[low + half].first_tile <= int(blockIdx.x)) low += half;
        count -= half;
    }
    return low;
}

template <class T> INLINE T* shared_at(int offset) {
    extern __shared__ float4 memory[];
    return reinterpret_cast<T*>(reinterpret_cast<u8*>(memory) + offset);
}

INLINE Area tile_of(const Record& record, int height, int width) {
    const Tiling& tiling = record.recipe.tiling;
    const u32 tile = blockIdx.x - record.first_tile;
    const int top = tile / tiling.across * tiling.height, left = tile % tiling.across * tiling.width;
    return {top, left, min(tiling.height, height - top), min(tiling.width, width - left)};
}

INLINE Area without_padding(const Area& tile, const Record& record) {
    const int top = max(tile.top, record.corner[0]), left = max(tile.left, record.corner[1]);
    const int bottom = min(tile.top + tile.height, record.corner[0] + record.box.outputs[0]);
    const int right = min(tile.left + tile.width, record.corner[1] + record.box.outputs[1]);
    return {top, left, max(bottom - top, 0), max(right - left, 0)};
}

// Rows of patches have no padding.
template <int CHANNELS, bool EXTENDED, class Out>
INLINE void put_padding(Out* target, const Spot<false>& spot, const Area& tile, const Area& picture, const Batch& batch) {
    if (picture.height == tile.height && picture.width == tile.width) return;
    for (int y = threadIdx.x / WARP; y < tile.height; y += RAGGED_WARPS)
        for (int x = threadIdx.x % WARP; x < tile.width; x += WARP) {
            if (picture.holds(tile.top + y, tile.left + x)) continue;
#pragma unroll
            for (int c = 0; c < Canvas<Out, CHANNELS, EXTENDED>::RESULTS; ++c)
                if (!EXTENDED || c < batch.channels)
                    spot.at(target, y, x, batch)[c * batch.channel_stride] = narrow_pack<Out, 1>(&batch.padding[c])[0];
        }
}

template <class Out> INLINE void put_zeros(Out* target, const Extension& extension, int part) {
    const i64 first = i64(part) * ZEROS_PER_BLOCK;
    const int count = int(min(extension.zeros - first, i64(ZEROS_PER_BLOCK)));
    Word<sizeof(Out)>* at = reinterpret_cast<Word<sizeof(Out)>*>(target) + extension.first_zero + first;
    for (int i = threadIdx.x; i < count; i += RAGGED_THREADS) at[i] = 0;
}

template <int SAMPLER> INLINE auto sampler_of(const Record& record, int axis, int output) {
    const Recipe& recipe = record.recipe;
    if constexpr (SAMPLER == SAMPLER_EXACT) return OwnSampler(recipe.filters[axis], record.box, axis, output);
    else if constexpr (SAMPLER == SAMPLER_TAPS) return TapSampler(recipe.filters[axis], recipe.positions, recipe.weights, record.box, axis, output);
    else return PillowSampler(recipe.filters[axis], record.box, axis, output, recipe.positions == POSITIONS_EDGES32);
}

template <int SAMPLER> INLINE double largest_short_weight(const Record& record, int axis, int output) {
    if constexpr (SAMPLER == SAMPLER_TAPS) {  // the only two that take shorts, as constants that save registers
        const Filter filter = record.recipe.filters[axis].kind == FILTER_CUBIC ? Filter{FILTER_CUBIC, false, 2} : Filter{FILTER_LINEAR, false, 1};
        return TapSampler(filter, POSITIONS_FUSED, WEIGHTS_SHORT, record.box, axis, output).largest_weight();
    } else {
        return sampler_of<SAMPLER>(record, axis, output).largest_weight();
    }
}

// The fraction bits of integer weights. For shorts, the whole block looks at the whole axis.
template <int SAMPLER> INLINE int weight_bits(const Record& record, int axis) {
    if (record.recipe.weights != WEIGHTS_SHORT) return record.recipe.weights == WEIGHTS_INTEGER ? PILLOW_WEIGHT_BITS : TAP_BITS;
    int bits = LEAST_SHORT_BITS;
    if (record.box.inputs[axis] <= record.box.outputs[axis]) return bits;
    double largest = 0;
#pragma unroll 1
    for (int output = threadIdx.x; output < record.box.outputs[axis]; output += RAGGED_THREADS)
        largest = max(largest, largest_short_weight<SAMPLER>(record, axis, output));
#pragma unroll 1
    while (bits < PILLOW_WEIGHT_BITS && __syncthreads_and(has_spare_bit(largest, bits))) ++bits;
    return bits;
}

// Starts the shared memory. Read again after each barrier, it holds no registers in between.
template <class In, int CHANNELS, bool EXTENDED> struct Header {
    Image<In, CHANNELS, EXTENDED> image;
    Area picture;
    Spot<false> spot;
    int copies;
};

// The offsets of `Spot<true>` follow the windows.
INLINE i64* offsets_of(const Area& picture) { return shared_at<i64>(HEADER_BYTES + (picture.height + picture.width) * int(sizeof(Window))); }

INLINE void fill_offsets(const Area& picture, bool flip, const Extension& extension, const Batch& batch) {
    const int i = threadIdx.x, axis = i >= picture.height, column = picture.left + i - picture.height;
    if (i >= picture.height + picture.width) return;
    const int index = axis == 0 ? picture.top + i : flip ? extension.size[1] - 1 - column : column;
    offsets_of(picture)[i] = target_offset(axis, index, extension, batch);
}

template <class In, int CHANNELS, bool EXTENDED> INLINE Spot<EXTENDED> spot_of(const Header<In, CHANNELS, EXTENDED>& header) {
    if constexpr (EXTENDED) return {offsets_of(header.picture), offsets_of(header.picture) + header.picture.height, &header.copies};
    else return header.spot;
}

INLINE Table table_of(const Tiling& tiling, const Area& picture, int axis) {
    return {shared_at<Window>(HEADER_BYTES) + (axis ? picture.height : 0),
            shared_at<u8>(axis ? tiling.column_weights : tiling.row_weights), axis ? picture.width : picture.height};
}

// Calls visit(axis, table, place in it) in one thread for each output along both axes.
template <class Visit> INLINE void for_each_window(const Tiling& tiling, const Area& picture, Visit visit) {
    const int i = threadIdx.x, axis = i >= picture.height;
    if (i < picture.height + picture.width) visit(axis, table_of(tiling, picture, axis), axis ? i - picture.height : i);
}

template <int SAMPLER, class In, class Sum>
INLINE void fill_tables(const Record& record, const Area& picture) {
    const Recipe& recipe = record.recipe;
    int row_bits = 0, column_bits = 0;
    if constexpr (same_type<Sum, int>) {
#pragma unroll 1
        for (int axis = 0; axis < 2; ++axis) row_bits = column_bits, column_bits = weight_bits<SAMPLER>(record, axis);
    }
    for_each_window(recipe.tiling, picture, [&](int axis, const Table& table, int place) {
        const auto sampler = sampler_of<SAMPLER>(record, axis, (axis ? picture.left : picture.top) - record.corner[axis] + place);
        if constexpr (same_type<Sum, int>) {  // whatever the bits, a whole sum has PILLOW_WEIGHT_BITS
            const int bits = axis ? column_bits : row_bits;
            const int unit = recipe.weights < WEIGHTS_FIXED11 ? 1 << (PILLOW_WEIGHT_BITS - bits) : 1;
            const auto convert = [&](double weight) { return fixed_point(weight, bits) * unit; };
            if constexpr (SAMPLER == SAMPLER_EDGES) {
                if (recipe.tiling.columns_first) return fill_quads(table, place, sampler, convert);
            } else {
                if (recipe.weights == WEIGHTS_TRUNCATED) return fill_pair(table, place, sampler, axis);
            }
            fill_taps<Sum>(table, place, sampler, convert);
        } else {
            fill_taps<Sum>(table, place, sampler, [&](auto weight) { return times(Sum(weight), weight_scale<In, Sum>(axis)); });
        }
    });
}

// Sums in double start from +0, which turns even a lone -0 into +0, along each axis that is filtered.
template <class Sum> INLINE bool clears_zero_signs(const Record& record, int axis) {
    return same_type<Sum, double> && !PillowSampler::skips(record.box, axis);
}

// Waits for the tables, and says whether the tile only copies pixels.
template <class In, class Out, class Sum>
INLINE bool tables_only_copy(const Record& record, const Area& picture, const Batch& batch) {
    if (!is_float<In> || !same_type<In, Out> || batch.normalises) {
        __syncthreads();
        return false;
    }
    bool copies = true;
    for_each_window(record.recipe.tiling, picture, [&](int axis, const Table& table, int place) {
        copies &= copied_input(table, place, weight_scale<In, Sum>(axis)) != NOT_A_COPY && !clears_zero_signs<Sum>(record, axis);
    });
    return __syncthreads_and(copies);
}

template <int SAMPLER, class In, class Sum, int CHANNELS, bool EXTENDED, class Out>
INLINE void resize_picture(const Record& record, const Area& picture, Out* target, const Batch& batch) {
    const Tiling& tiling = record.recipe.tiling;
    fill_tables<SAMPLER, In, Sum>(record, picture);
    const bool copies = tables_only_copy<In, Out, Sum>(record, picture, batch);

    const Header<In, CHANNELS, EXTENDED>& header = *shared_at<Header<In, CHANNELS, EXTENDED>>(0);
    const Image<In, CHANNELS, EXTENDED>& image = header.image;
    const Table rows = table_of(tiling, header.picture, 0), columns = table_of(tiling, header.picture, 1);
    const Canvas<Out, CHANNELS, EXTENDED> canvas = {batch, target, spot_of(header), sizeof(In) == 1 && image.is_reversed};
    const int weights = record.recipe.weights, line = tiling.lines + threadIdx.x / WARP * tiling.line_bytes;
    if constexpr (is_float<In> && same_type<In, Out>) {
        if (copies) return move_pixels<Sum>(image, rows, columns, canvas);
    }
    if constexpr (same_type<Sum, int> && SAMPLER == SAMPLER_EDGES) {
        if (tiling.columns_first)
            return columns_first(image, record.box, rows, columns, shared_at<u32>(line), shared_at<u32>(tiling.middle), canvas);
    } else if constexpr (same_type<Sum, int>) {
        if (weights == WEIGHTS_TRUNCATED && image.is_packed) return blend_pairs<true>(image, rows, columns, canvas);
        if (weights == WEIGHTS_TRUNCATED) return blend_pairs<false>(image, rows, columns, canvas);
    }
    constexpr bool ALWAYS_DIRECT = same_type<Sum, double> || (same_type<Sum, int> && SAMPLER == SAMPLER_TAPS);
    if constexpr (ALWAYS_DIRECT || SAMPLER == SAMPLER_TAPS) {
        if (ALWAYS_DIRECT || tiling.is_direct) {
            const auto zero = [&](int axis) { return Sum(clears_zero_signs<Sum>(record, axis) ? 0.0f : -0.0f); };
            const Rounding between = {weights < WEIGHTS_FIXED11 ? PILLOW_WEIGHT_BITS : 0, 0, false, true};
            // Integers take the columns first, and floats the rows, whose weights have the headroom.
            const bool by_columns = same_type<Sum, double> ? tiling.columns_first : same_type<Sum, int>;
            return sum_directly<Sum>(image, {rows, image.pitch, zero(0)}, {columns, image.pixel_stride, zero(1)}, by_columns,
                                     between, canvas);
        }
    }
    if constexpr (!ALWAYS_DIRECT) {
        const Box& box = record.box;
        const bool counts = SAMPLER == SAMPLER_TAPS && same_type<In, u8> && weights == WEIGHTS_ONES;
        const float scale = counts ? 1 / float(box.inputs[0] / box.outputs[0] * (box.inputs[1] / box.outputs[1])) : 1;
        rows_first(image, rows, columns, shared_at<Sum>(line), scale, canvas);
    }
}

// With up to this many channels, every sampler fits the registers that leave room for a third block.
#if __CUDA_ARCH__ >= 1200
constexpr int MOST_LEAN_CHANNELS = 0;
#else
constexpr int MOST_LEAN_CHANNELS = 3;
#endif

template <class In, class Out, int CHANNELS, int SAMPLER, bool EXTENDED = false>
__global__ void __launch_bounds__(RAGGED_THREADS, SAMPLER == SAMPLER_EXACT || CHANNELS <= MOST_LEAN_CHANNELS ? 3 : 2)
resize_ragged(const Record* __restrict__ records, Out* __restrict__ target, int outputs, const Batch batch) {
    const int output = find_record(records, outputs);
    const Record& record = records[output];
    const Extension* extension = EXTENDED ? reinterpret_cast<const Extension*>(records + outputs) + output : nullptr;
    if constexpr (EXTENDED) {
        const int part = int(blockIdx.x) - record.first_tile - record.recipe.tiling.count;
        if (part >= 0) return put_zeros(target, *extension, part);
    }
    const Area tile = EXTENDED ? tile_of(record, extension->size[0], extension->size[1]) : tile_of(record, batch.height, batch.width);
    const Area picture = without_padding(tile, record);
    put_padding<CHANNELS, EXTENDED>(target, Spot<false>(output, tile, record.flip, batch), tile, picture, batch);
    if (picture.height == 0 || picture.width == 0) return;

    static_assert(sizeof(Header<In, CHANNELS, EXTENDED>) <= HEADER_BYTES);
    if (threadIdx.x == RAGGED_THREADS - 1)
        *shared_at<Header<In, CHANNELS, EXTENDED>>(0) = {
            {record, extension, batch}, picture, {output, picture, bool(record.flip), batch}, EXTENDED ? extension->copies : 1};
    if constexpr (EXTENDED) fill_offsets(picture, record.flip, *extension, batch);
    const int weights = record.recipe.weights;
    constexpr bool ONLY_INTEGERS = same_type<In, u8> && SAMPLER == SAMPLER_EDGES;
    if constexpr (same_type<In, u8> && SAMPLER != SAMPLER_EXACT) {
        if (ONLY_INTEGERS || weights >= WEIGHTS_INTEGER) return resize_picture<SAMPLER, In, int, CHANNELS, EXTENDED>(record, picture, target, batch);
    } else if constexpr (same_type<In, float> && SAMPLER == SAMPLER_EDGES) {
        if (weights == WEIGHTS_DOUBLE) return resize_picture<SAMPLER, In, double, CHANNELS, EXTENDED>(record, picture, target, batch);
    }
    if constexpr (!ONLY_INTEGERS) resize_picture<SAMPLER, In, float, CHANNELS, EXTENDED>(record, picture, target, batch);
}
