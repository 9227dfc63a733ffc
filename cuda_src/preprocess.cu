// Crop, resize, pad, flip and normalise boxes from images of many sizes, in one launch:
//
//   out[m, y, x, c] = resized[m][y - corner[0], x - corner[1], c] * gain[c] + bias[c]
//
// Each output has a record, and a block owns one of its tiles. Random boxes defeat any cache of
// tables, so the block first computes its own weights into shared memory. Then it filters rows first
// (preprocess_rows.cuh) or columns first (preprocess_columns.cuh).
//
// CHANNELS is 1 to 4, and PILLOW needs bytes. The host guarantees that a row's pixels are packed and
// aligned to their elements, and that a record's `Tiling` has room for the windows of any tile.
#include "preprocess_columns.cuh"
#include "preprocess_rows.cuh"

// The last record that starts at or before this block. Those left to the host have no tiles.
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

INLINE Area tile_of(const Record& record, const Batch& batch) {
    const Tiling& tiling = record.tiling;
    const u32 tile = blockIdx.x - record.first_tile;
    const int top = tile / tiling.across * tiling.height, left = tile % tiling.across * tiling.width;
    return {top, left, min(tiling.height, batch.height - top), min(tiling.width, batch.width - left)};
}

INLINE Area without_padding(const Area& tile, const Record& record) {
    const int top = max(tile.top, record.corner[0]), left = max(tile.left, record.corner[1]);
    const int bottom = min(tile.top + tile.height, record.corner[0] + record.box.outputs[0]);
    const int right = min(tile.left + tile.width, record.corner[1] + record.box.outputs[1]);
    return {top, left, max(bottom - top, 0), max(right - left, 0)};
}

template <class Out, int CHANNELS>
INLINE void put_padding(const Canvas<Out, CHANNELS>& canvas, const Area& tile, const Area& picture) {
    if (picture.height == tile.height && picture.width == tile.width) return;
    Pack<float, CHANNELS> padding;
#pragma unroll
    for (int c = 0; c < CHANNELS; ++c) padding[c] = canvas.batch.padding[c];
    for (int y = threadIdx.x / WARP; y < tile.height; y += RAGGED_WARPS)
        for (int x = threadIdx.x % WARP; x < tile.width; x += WARP)
            if (!picture.holds(tile.top + y, tile.left + x)) canvas.store(y, x, padding);
}

// Arithmetic would flush a subnormal to zero and change the bits of a NaN, even under a weight of 1.
template <class T, int CHANNELS>
INLINE void move_pixels(const Image<T, CHANNELS>& image, const Table& rows, const Table& columns,
                        const Canvas<T, CHANNELS>& canvas) {
    for (int y = threadIdx.x / WARP; y < rows.outputs; y += RAGGED_WARPS) {
        for (int x = threadIdx.x % WARP; x < columns.outputs; x += WARP) {
            const T* pixel = reinterpret_cast<const T*>(image.at(rows.windows[y].first, columns.windows[x].first));
#pragma unroll
            for (int c = 0; c < CHANNELS; ++c) canvas.place(y, x)[c * canvas.batch.channel_stride] = pixel[c];
        }
    }
}

template <class In, class Out, int CHANNELS, bool PILLOW>
__global__ void __launch_bounds__(RAGGED_THREADS, 2)
resize_ragged(const Record* __restrict__ records, Out* __restrict__ target, int outputs, const Batch batch) {
    using Sampler = Either<PILLOW, PillowSampler, OwnSampler>;
    using Sum = typename Sampler::Weight;
    const int output = find_record(records, outputs);
    const Record& record = records[output];
    const Tiling& tiling = record.tiling;
    const Area tile = tile_of(record, batch), picture = without_padding(tile, record);
    target += output * batch.output_stride;
    put_padding(Canvas<Out, CHANNELS>(target, tile, record.flip, batch), tile, picture);
    if (picture.height == 0 || picture.width == 0) return;

    Window* windows = shared_at<Window>(0);
    const Table rows = {windows, shared_at<u8>(tiling.row_weights), picture.height};
    const Table columns = {windows + picture.height, shared_at<u8>(tiling.column_weights), picture.width};
    for (int i = threadIdx.x; i < picture.height + picture.width; i += RAGGED_THREADS) {
        const int axis = i >= picture.height, place = axis ? i - picture.height : i;
        const Table table = {axis ? columns.windows : rows.windows, axis ? columns.weights : rows.weights,
                             axis ? columns.outputs : rows.outputs};
        const int first = (axis ? picture.left : picture.top) - record.corner[axis];
        const Filter filter = axis ? batch.column_filter : batch.row_filter;
        const Sampler sampler(filter, record.box, axis, first + place);
        if (!PILLOW || !tiling.columns_first) fill_taps(table, place, sampler, axis ? 1 : 1.0f / HEADROOM<In>);
        else if constexpr (PILLOW) fill_quads(table, place, sampler);
    }
    __syncthreads();

    const Image<In, CHANNELS> image(record);
    const Canvas<Out, CHANNELS> canvas(target, picture, record.flip, batch);
    if constexpr (is_float<In> && same_type<In, Out>) {
        if (batch.moves) return move_pixels(image, rows, columns, canvas);
    }
    const int line = tiling.lines + threadIdx.x / WARP * tiling.line_bytes;
    if (!PILLOW || !tiling.columns_first) {
        rows_first(image, rows, columns, shared_at<Sum>(line), canvas);
    } else if constexpr (PILLOW) {
        columns_first(image, record.box.inputs[0] - 1, rows, columns, shared_at<u32>(line),
                      shared_at<u32>(tiling.middle), canvas);
    }
}
