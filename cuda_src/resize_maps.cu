// Shrink narrow [image, row, column] maps of floats under short spans, as the gradient of an upsampling does.
// Rows go first, and the sums have the bits of resize_shrink.cu's, whose tiles such a row would not fill.
//
// The output rows of all images form one list, and a block owns a run of them.
// - Row pass: a thread sums RUN adjacent columns for one output row, from memory into shared memory.
// - Column pass: a thread keeps the weights of one output column, and walks down the block's rows.
//
// Spans are padded to TAPS. A tap of zero weight is never read: it may lie outside, or hold a NaN.
//
// The plan guarantees that input rows are whole, aligned runs, and that a block has a thread for each
// output of `row_step` rows.
#include "packs.cuh"

constexpr int MAP_THREADS = 256;

struct MapShape {
    i64 source_image;  // elements
    Divisor runs, target_height, target_width;
    int source_pitch;
    int all_rows, block_rows, row_step;
    Rounding rounding;
};

template <int TAPS> INLINE Pack<float, TAPS> weights_of(const float* table, int output) {
    constexpr int WIDTH = TAPS % 4 ? 2 : 4;
    const float* first = table + i64(output) * TAPS;
    Pack<Pack<float, WIDTH>, TAPS / WIDTH> words;
#pragma unroll
    for (int i = 0; i < TAPS / WIDTH; ++i) words[i] = load_sums<float, WIDTH>(first + i * WIDTH);
    return bit_cast<Pack<float, TAPS>>(words);
}

template <int RUN, int TAPS, class In>
INLINE Pack<float, RUN> sum_rows(const In* at, int pitch, const Pack<float, TAPS>& weights) {
    using Run = Word<sizeof(In) * RUN>;
    Run loaded[TAPS] = {};
#pragma unroll
    for (int tap = 0; tap < TAPS; ++tap, at += pitch)
        if (weights[tap] != 0) loaded[tap] = __ldg(reinterpret_cast<const Run*>(at));
    Pack<float, RUN> sums = {};
#pragma unroll
    for (int tap = 0; tap < TAPS; ++tap) {
        const Pack<float, RUN> values = widen_word<float, In, RUN>(loaded[tap]);
#pragma unroll
        for (int i = 0; i < RUN; ++i) sums[i] = fmaf(weights[tap], values[i], sums[i]);
    }
    return sums;
}

// Both weights are [output, tap].
template <class In, class Out, int TAPS, int RUN>
__global__ void __launch_bounds__(MAP_THREADS, 2)
resize_maps(const In* __restrict__ source, Out* __restrict__ target, const int* __restrict__ row_starts,
            const float* __restrict__ row_weights, const int* __restrict__ column_starts,
            const float* __restrict__ column_weights, const MapShape shape) {
    extern __shared__ float4 memory[];
    float* rows = reinterpret_cast<float*>(memory);
    const int first_row = blockIdx.x * shape.block_rows, row_count = min(shape.block_rows, shape.all_rows - first_row);
    const int runs = shape.runs.value, width = runs * RUN;
#pragma unroll 1
    for (int item = threadIdx.x; item < row_count * runs; item += blockDim.x) {
        int image = item;
        const int column = peel(image, shape.runs) * RUN;
        image += first_row;
        const int row = peel(image, shape.target_height);
        const In* first = source + (u32(image) * shape.source_image + i64(row_starts[row]) * shape.source_pitch + u32(column));
        store_pack(rows + item * RUN, sum_rows<RUN>(first, shape.source_pitch, weights_of<TAPS>(row_weights, row)));
    }

    int row = threadIdx.x;
    const int column = peel(row, shape.target_width);
    const Pack<float, TAPS> weights = weights_of<TAPS>(column_weights, column);
    const float* window = rows + row * width + column_starts[column];
    __syncthreads();
    if (row >= shape.row_step) return;

    const int target_pitch = shape.target_width.value;
    target += i64(first_row + row) * target_pitch + column;
    float values[TAPS] = {};
#pragma unroll 2
    for (; row < row_count; row += shape.row_step, window += shape.row_step * width, target += shape.row_step * target_pitch) {
        float sum = 0;
#pragma unroll
        for (int tap = 0; tap < TAPS; ++tap) {
            if (weights[tap] != 0) values[tap] = window[tap];
            sum = fmaf(weights[tap], values[tap], sum);
        }
        if constexpr (!same_type<In, __half> || !is_float<Out>) finish<Out, 1>(&sum, shape.rounding);  // halves need no headroom
        *target = narrow<Out>(sum);
    }
}
