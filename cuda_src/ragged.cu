// Crop, resize, pad, flip and normalise boxes from images of many sizes, in one launch:
//
//   out[m, y, x, c] = resized[m][y - corner[0], x - corner[1], c] * gain[c] + bias[c]
//
// Each output has a record, and a block owns one of its tiles. Random boxes defeat any cache of
// tables, so the block first computes its own weights into shared memory. Then it takes one of:
// - Rows first. A warp makes one output row: it sums down the image, with its lanes along the flat
//   row, into a line of shared memory, and then each lane filters pixels out of that line.
// - Columns first, which only Pillow's arithmetic asks for. A warp stages four input rows as quads
//   (see quads.cuh) and filters them into quads of rows; then the block filters those.
//
// CHANNELS is 1 to 4, and PILLOW needs bytes. The host guarantees that a row's pixels are packed and
// aligned to their elements, and that a record's `Tiling` has room for the windows of any tile.
#include "quads.cuh"
#include "ragged_weights.cuh"

constexpr int RAGGED_THREADS = 256;
constexpr int RAGGED_WARPS = RAGGED_THREADS / WARP;
constexpr int LANE_BYTES = 8;  // of a row, when rows come first

struct Tiling {
    int height, width, across, count;
    int columns_first;
    int line_bytes;  // for each warp
    // Offsets in shared memory, which starts with the windows.
    int row_weights, column_weights, lines, middle, shared_bytes;
};

struct Record {
    i64 place[2];  // the image's address, and its pitch in bytes
    Box box;
    int corner[2], flip, first_tile;
    Tiling tiling;
};

struct Batch {
    i64 channel_stride, pixel_stride, output_stride;  // of the target
    int height, width;
    int moves;  // nearest, and not normalised
    Filter row_filter, column_filter;
    float gain[4], bias[4], padding[4];  // padding is already normalised
};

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

// Rows and columns of an output, before the flip.
struct Area {
    int top, left, height, width;

    INLINE bool holds(int y, int x) const { return u32(y - top) < u32(height) && u32(x - left) < u32(width); }
};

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

// One output, addressed from the corner of an area.
template <class Out, int CHANNELS> struct Canvas {
    const Batch& batch;
    Out* corner;
    int step;

    INLINE Canvas(Out* output, const Area& area, bool flip, const Batch& all) : batch(all) {
        const int left = flip ? batch.width - 1 - area.left : area.left;
        corner = output + (i64(area.top) * batch.width + left) * batch.pixel_stride;
        step = int(flip ? -batch.pixel_stride : batch.pixel_stride);
    }

    INLINE Out* place(int y, int x) const { return corner + y * (batch.width * batch.pixel_stride) + x * step; }

    INLINE void store(int y, int x, const Pack<float, CHANNELS>& values) const {
        Out* at = place(y, x);
#pragma unroll
        for (int c = 0; c < CHANNELS; ++c) at[c * batch.channel_stride] = narrow_pack<Out, 1>(&values[c])[0];
    }

    INLINE void put(int y, int x, Pack<float, CHANNELS> pixel) const {
#pragma unroll
        for (int c = 0; c < CHANNELS; ++c) pixel[c] = fmaf(pixel[c], batch.gain[c], batch.bias[c]);
        store(y, x, pixel);
    }
};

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

template <class In, int CHANNELS> struct Image {
    i64 address, pitch;
    i64 low, high;  // the addresses that it spans

    INLINE Image(const Record& record) : address(record.place[0]), pitch(record.place[1]) {
        const i64 down = (record.box.inputs[0] - 1) * pitch;
        low = address + min(down, i64(0));
        high = address + max(down, i64(0)) + record.box.inputs[1] * i64(CHANNELS * sizeof(In));
    }

    INLINE i64 at(int row, int column) const { return address + row * pitch + column * i64(CHANNELS * sizeof(In)); }

    // Whether the aligned words around these bytes lie inside.
    INLINE bool holds_words(i64 start, int bytes) const { return start - 3 >= low && start + bytes + 3 <= high; }
};

template <int WORDS> INLINE Pack<u32, WORDS> load_unaligned(i64 address) {
    return load_by_words<WORDS>(reinterpret_cast<const u32*>(address & ~i64(3)), 8 * (address & 3));
}

// A tile's outputs along one axis. Weights are [tap, output], or [quad, output] split into bytes.
struct Table {
    Window* windows;
    void* weights;
    int outputs;

    INLINE Window span() const { return {windows[0].first, windows[outputs - 1].end}; }
};

INLINE Window in_quads(const Window& window) { return {window.first >> 2, ((window.end - 1) >> 2) + 1}; }

template <class Sampler> INLINE void fill_taps(const Table& table, int output, const Sampler& sampler) {
    auto* at = static_cast<typename Sampler::Weight*>(table.weights) + output;
    table.windows[output] = sampler.window;
    sampler.weigh([&](int input, auto weight) { at[(input - sampler.window.first) * table.outputs] = weight; });
}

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

INLINE int to_pillow_byte(int sum) { return to_byte(sum, PILLOW_WEIGHT_BITS); }
INLINE float as_float(int byte) { return __uint_as_float(MANTISSA_SHIFT_BITS | byte) - MANTISSA_SHIFT; }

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
            Pack<float, CHANNELS> pixel;
#pragma unroll
            for (int c = 0; c < CHANNELS; ++c) pixel[c] = rounded<In>(sums[c]);
            canvas.put(y, x, pixel);
        }
        __syncwarp();
    }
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
        if (!PILLOW || !tiling.columns_first) fill_taps(table, place, sampler);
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
