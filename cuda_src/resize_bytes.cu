// Resample the rows and columns of [image, row, column, channel] bytes in one launch, under
// integer weights: columns first, and rounded to bytes between the passes, as in Pillow.
//
// Taps are added in quads (see quads.cuh). A block owns a tile of output columns and a strip of
// output rows, and walks down the input in chunks of 32 rows.
// - Staging: a warp reads along rows in aligned words, whatever the pitch and the pointer, and sorts
//   each four pixels into a quad for every channel.
// - Column pass: a warp makes one output pixel, and its lanes take the rows. So weights are the same
//   across the warp, and an odd pitch keeps the banks distinct. The bytes go to a ring of quads of rows.
// - Row pass, for the output rows that the ring now completes: a thread makes 4 adjacent elements.
//
// CHANNELS is 1 to 4. The plan guarantees that weights fit 24 bits, and sums and a chunk's offsets 32,
// that windows start on ascending quads, that a tile is a multiple of 4 pixels and at most 4 elements
// for each thread, and that the ring holds a chunk beside all but one quad of a window.
#include "quads.cuh"
#include "strides.cuh"

constexpr int BYTES_THREADS = 256;
constexpr int CHUNK_ROWS = 32;
constexpr int BYTES_WARPS = BYTES_THREADS / WARP;
constexpr int WARP_ROWS = CHUNK_ROWS / BYTES_WARPS;
static_assert(CHUNK_ROWS == WARP);

struct BytesShape {
    Strides target;
    i64 source_image, source_bytes;
    Divisor tiles, strips;
    Divisor tile_words;  // in a row of the output
    int height, source_pitch, target_pitch, channels, target_height, target_width;
    int tile_pixels, strip_rows;
    int column_quads, row_quads;  // in a window
    int staged_pitch;             // in quads of pixels; odd
    int ring_pitch;               // in words; 4 times an odd number
    int ring_mask;                // of a quad of rows
    int aligned_target;
    Rounding rounding;
};

// Three channels are not an aligned unit, so they move word by word.
template <int CHANNELS> INLINE Quads<CHANNELS> load_staged(const u32* at) {
    if constexpr (CHANNELS == 3) return {at[0], at[1], at[2]};
    else return load_pack<CHANNELS>(at);
}

template <int CHANNELS> INLINE void store_staged(u32* at, const Quads<CHANNELS>& quads) {
    if constexpr (CHANNELS == 3) at[0] = quads[0], at[1] = quads[1], at[2] = quads[2];
    else store_pack(at, quads);
}

// Stages `quads` of each row from the byte `first` on. Rows after `last_row` repeat that one.
template <int CHANNELS>
INLINE void stage_chunk(const u8* source, i64 first, int last_row, int quads, u32* staged, const BytesShape& shape) {
    const int lane = threadIdx.x % WARP, first_row = threadIdx.x / WARP * WARP_ROWS;
    const int pitch = shape.staged_pitch * CHANNELS;
    staged += first_row * pitch;
    const auto row_start = [&](int i) { return min(first_row + i, last_row) * shape.source_pitch; };
    const i64 end = first + (last_row * shape.source_pitch + 4 * CHANNELS * quads);
    if (first < i64(-u64(source) & 3) || end + 3 > shape.source_bytes) {
#pragma unroll 1
        for (int i = 0; i < WARP_ROWS; ++i)
#pragma unroll 1
            for (int word = lane * CHANNELS; word < quads * CHANNELS; word += WARP * CHANNELS) {
                const auto pixels = load_by_bytes<CHANNELS>(source, first + row_start(i) + 4 * word, shape.source_bytes - 1);
                store_staged(staged + i * pitch + word, by_channel(pixels));
            }
        return;
    }
    const u32* words[WARP_ROWS];
    int skipped_bits[WARP_ROWS];
#pragma unroll
    for (int i = 0; i < WARP_ROWS; ++i) {
        const u64 start = u64(source + first) + u32(row_start(i) + 4 * CHANNELS * lane);
        words[i] = reinterpret_cast<const u32*>(start & ~u64(3));
        skipped_bits[i] = 8 * (start & 3);
    }
#pragma unroll 1
    for (int word = lane * CHANNELS; word < quads * CHANNELS; word += WARP * CHANNELS) {
        Quads<CHANNELS> pixels[WARP_ROWS];
#pragma unroll
        for (int i = 0; i < WARP_ROWS; ++i) {
            pixels[i] = load_by_words<CHANNELS>(words[i], skipped_bits[i]);
            words[i] += WARP * CHANNELS;
        }
#pragma unroll
        for (int i = 0; i < WARP_ROWS; ++i) store_staged(staged + i * pitch + word, by_channel(pixels[i]));
    }
}

// `starts` and `weights` begin at the tile. `ring` is at the byte of this lane's row in element 0.
template <int CHANNELS>
INLINE void column_pass(const u32* staged, u8* ring, int pixels, const int* starts, const uint4* weights,
                        const BytesShape& shape) {
    staged += (int(threadIdx.x % WARP) * shape.staged_pitch - starts[0]) * CHANNELS;
#pragma unroll 1
    for (int pixel = threadIdx.x / WARP; pixel < pixels; pixel += BYTES_WARPS) {
        const u32* window = staged + starts[pixel] * CHANNELS;
        const uint4* pixel_weights = weights + pixel * shape.column_quads;
        SplitSum sums[CHANNELS] = {};
#pragma unroll 2
        for (int quad = 0; quad < shape.column_quads; ++quad, window += CHANNELS) {
            const uint4 weight = __ldg(pixel_weights++);
            const Quads<CHANNELS> values = load_staged<CHANNELS>(window);
#pragma unroll
            for (int i = 0; i < CHANNELS; ++i) sums[i].add(values[i], weight);
        }
#pragma unroll
        for (int i = 0; i < CHANNELS; ++i) ring[4 * (pixel * CHANNELS + i)] = sums[i].byte(shape.rounding.between_shift);
    }
}

// Four adjacent elements of one output row. `ring` is at the first of them.
INLINE Pack<int, 4> filter_rows(const u32* ring, int start, const uint4* weights, const BytesShape& shape) {
    SplitSum sums[4] = {};
#pragma unroll 2
    for (int quad = 0; quad < shape.row_quads; ++quad) {
        const uint4 weight = __ldg(weights++);
        const Pack<u32, 4> values = load_pack<4>(ring + ((start + quad) & shape.ring_mask) * shape.ring_pitch);
#pragma unroll
        for (int i = 0; i < 4; ++i) sums[i].add(values[i], weight);
    }
    Pack<int, 4> bytes;
#pragma unroll
    for (int i = 0; i < 4; ++i) bytes[i] = sums[i].byte(shape.rounding.final_shift);
    return bytes;
}

// Starts count quads, and weights are [output, quad]. The column tables are padded to 4 outputs.
template <int CHANNELS, int PERMUTED = 0>
__global__ void __launch_bounds__(BYTES_THREADS, PERMUTED ? 2 : 3)
resize_bytes(const u8* __restrict__ source, u8* __restrict__ target, const int* __restrict__ column_starts,
             const uint4* __restrict__ column_weights, const int* __restrict__ row_starts,
             const uint4* __restrict__ row_weights, const BytesShape shape) {
    extern __shared__ float4 memory[];
    u32* staged = reinterpret_cast<u32*>(memory);
    u32* ring = staged + CHUNK_ROWS * shape.staged_pitch * CHANNELS;

    int image = blockIdx.x;
    const int first_pixel = peel(image, shape.tiles) * shape.tile_pixels;
    const int first_row = peel(image, shape.strips) * shape.strip_rows;
    const int pixels = min(shape.tile_pixels, (shape.target_width - first_pixel + 3) & ~3);
    const int end_row = min(first_row + shape.strip_rows, shape.target_height);
    column_starts += first_pixel;
    column_weights += i64(first_pixel) * shape.column_quads;
    const int quads = column_starts[pixels - 1] + shape.column_quads - column_starts[0];
    const i64 origin = image * shape.source_image + 4 * CHANNELS * column_starts[0];
    const int end_quad = row_starts[end_row - 1] + shape.row_quads;
    const int last_input = min(4 * end_quad, shape.height) - 1;

    // In the row pass, a thread keeps its elements and takes every `row_step`-th row.
    const int row_step = quotient(BYTES_THREADS, shape.tile_words);
    int row = threadIdx.x;
    const int element = 4 * peel(row, shape.tile_words), count = (shape.target_width - first_pixel) * CHANNELS - element;
    row = row < row_step && count > 0 ? first_row + row : end_row;
    if constexpr (PERMUTED) target += image_offset(image, shape.target) + first_pixel * shape.target.pixel;
    else target += image * shape.target.plane + first_pixel * CHANNELS + element;

    for (int quad = row_starts[first_row]; quad < end_quad; quad += CHUNK_ROWS / 4) {
        const int input = min(4 * quad, last_input), lane = threadIdx.x % WARP;
        stage_chunk<CHANNELS>(source, origin + i64(input) * shape.source_pitch,
                              min(last_input - input, CHUNK_ROWS - 1), quads, staged, shape);
        __syncthreads();
        u8* bytes = reinterpret_cast<u8*>(ring + ((quad + lane / 4) & shape.ring_mask) * shape.ring_pitch);
        column_pass<CHANNELS>(staged, bytes + lane % 4, pixels, column_starts, column_weights, shape);
        __syncthreads();
        const int last_start = quad + CHUNK_ROWS / 4 - shape.row_quads;
        for (; row < end_row && row_starts[row] <= last_start; row += row_step) {
            const auto sums = filter_rows(ring + element, row_starts[row], row_weights + i64(row) * shape.row_quads, shape);
            u8* at = target + i64(row) * shape.target_pitch;
            if constexpr (PERMUTED) {
#pragma unroll
                for (int i = 0; i < 4; ++i) {
                    const int pixel = (element + i) / CHANNELS, channel = (element + i) % CHANNELS;
                    if (i < count) at[pixel * shape.target.pixel + channel * shape.target.channel] = sums[i];
                }
            } else {
                store_four(at, &sums[0], count, shape.aligned_target);
            }
        }
    }
}
