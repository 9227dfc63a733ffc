// Resample the rows and columns of [image, row, column, channel] data in one launch, when the
// rows grow. Columns go first, while there are few rows. The gradient of a shrink comes here too, and
// so does a shrink in double whose columns must go first, or whose spans are too long for slots.
//
// A block owns 4 * blockDim.x elements of the flat output row, and some groups of 4 output rows.
// - Column pass: a thread filters one element of the tile's input rows into shared memory, 4 rows at
//   a time so that they share each weight. Weights are [tap, pixel], so lanes read them together.
// - Row pass: a thread makes 4 elements of the 4 rows of a group, from one window of input rows.
//   It never sees channels, its weights are the same across a warp, and it stores whole words.
//
// Sum is float, double, or int for bytes under integer weights. Every sum takes its taps in order.
//
// The plan guarantees that every window lies inside the input, and that blockDim.x is a power of two.
#include "packs.cuh"
#include "ptx.cuh"
#include "strides.cuh"

constexpr int ENLARGE_THREADS = 256;
constexpr int GROUP_ROWS = 4;

struct EnlargeShape {
    Strides source;
    i64 target_image;  // elements
    Divisor tiles, strips, channels;
    int source_pitch, target_pitch, target_height, target_width;
    int tile_shift;  // log2 of the elements in a tile's row
    int strip_groups, column_taps, row_taps;
    int aligned_target;
    Rounding rounding;
};

// Where the i-th of a lane's 4 elements lies in the tile: adjacent if they can be stored as a word,
// else spread out so that the lanes' single stores coalesce.
INLINE int tile_element(int lane, int i, const EnlargeShape& shape) {
    return shape.aligned_target ? 4 * lane + i : lane + i * int(blockDim.x);
}

template <class In, class Sum>
INLINE void column_pass(const In* source, int row_count, int first_element, Sum* rows, const int* starts,
                        const Sum* weights, const EnlargeShape& shape) {
    const int thread = threadIdx.y * blockDim.x + threadIdx.x;
    const int place = thread & ((1 << shape.tile_shift) - 1);
    // Elements past the row's end repeat the last one, so that the row pass reads only written memory.
    int pixel = min(first_element + tile_element(place / 4, place % 4, shape), shape.target_pitch - 1);
    const int channel = peel(pixel, shape.channels);
    source += starts[pixel] * shape.source.pixel + channel * shape.source.channel;
    weights += pixel;
    const u32 row_bytes = u32(shape.source_pitch) * sizeof(In), pixel_bytes = u32(shape.source.pixel) * sizeof(In);
    const int row_step = (ENLARGE_THREADS >> shape.tile_shift) * GROUP_ROWS;
    for (int row = (thread >> shape.tile_shift) * GROUP_ROWS; row < row_count; row += row_step) {
        const In* lines[GROUP_ROWS];
        Sum sums[GROUP_ROWS] = {};
#pragma unroll
        for (int i = 0; i < GROUP_ROWS; ++i) lines[i] = stepped(source, min(row + i, row_count - 1), row_bytes);
#pragma unroll 2
        for (int tap = 0; tap < shape.column_taps; ++tap) {
            const Sum weight = __ldg(stepped(weights, tap, u32(shape.target_width) * sizeof(Sum)));
#pragma unroll
            for (int i = 0; i < GROUP_ROWS; ++i)
                sums[i] = add_image_tap<In>(sums[i], weight, load_sums<Sum, 1>(stepped(lines[i], tap, pixel_bytes))[0]);
        }
#pragma unroll
        for (int i = 0; i < GROUP_ROWS; ++i) rows[((row + i) << shape.tile_shift) + place] = between_passes(sums[i], shape.rounding);
    }
}

// `strip_rows` holds each strip's first input row and how many it needs; `row_weights` is [group, tap, row].
// With doubles, the compiler would spill to fit a third block.
template <class In, class Out, class Sum>
__global__ void __launch_bounds__(ENLARGE_THREADS, same_type<Sum, double> ? 2 : 0)
resize_enlarge(const In* __restrict__ source, Out* __restrict__ target, const int* __restrict__ column_starts,
               const Sum* __restrict__ column_weights, const int* __restrict__ strip_rows,
               const int* __restrict__ group_starts, const Sum* __restrict__ row_weights,
               const EnlargeShape shape) {
    extern __shared__ float4 memory[];
    Sum* rows = reinterpret_cast<Sum*>(memory);
    int image = blockIdx.x;
    const int first_element = peel(image, shape.tiles) << shape.tile_shift, strip = peel(image, shape.strips);
    const Pack<int, 2> inputs = load_pack<2>(strip_rows + 2 * strip);
    source += image_offset(image, shape.source) + i64(inputs[0]) * shape.source_pitch;
    column_pass(source, inputs[1], first_element, rows, column_starts, column_weights, shape);
    __syncthreads();

    int count = 0;
#pragma unroll
    for (int i = 0; i < 4; ++i) count += first_element + tile_element(threadIdx.x, i, shape) < shape.target_pitch;
    if (count == 0) return;
    target += image * shape.target_image + first_element + tile_element(threadIdx.x, 0, shape);
    const int end_group = min((strip + 1) * shape.strip_groups, (shape.target_height - 1) / GROUP_ROWS + 1);
    for (int group = strip * shape.strip_groups + threadIdx.y; group < end_group; group += blockDim.y) {
        const Sum* window = rows + ((group_starts[group] - inputs[0]) << shape.tile_shift) + 4 * threadIdx.x;
        const Sum* weights = stepped(row_weights, group, shape.row_taps * GROUP_ROWS * sizeof(Sum));
        Sum sums[GROUP_ROWS][4] = {};
#pragma unroll 2
        for (int tap = 0; tap < shape.row_taps; ++tap, window += 1 << shape.tile_shift, weights += GROUP_ROWS) {
            const Pack<Sum, 4> values = load_pack<4>(window);
            const Pack<Sum, GROUP_ROWS> weight = load_sums<Sum, GROUP_ROWS>(weights);
#pragma unroll
            for (int row = 0; row < GROUP_ROWS; ++row)
#pragma unroll
                for (int i = 0; i < 4; ++i) sums[row][i] = add_image_tap<In>(sums[row][i], weight[row], values[i]);
        }
#pragma unroll
        for (int row = 0; row < GROUP_ROWS; ++row) {
            finish<Out, 4>(sums[row], shape.rounding);
            if (const int target_row = group * GROUP_ROWS + row; target_row < shape.target_height)
                store_four(stepped(target, target_row, u32(shape.target_pitch) * sizeof(Out)), sums[row], count,
                           shape.aligned_target, shape.aligned_target ? 1 : blockDim.x);
        }
    }
}
