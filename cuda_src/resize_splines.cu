// Resample the rows and columns of [image, row, column, channel] data under long spans, with sums in double.
// A spline that passes through its inputs has 60 taps or more, so the products are all that counts.
//
// A block owns one channel of SPLINE_ROWS output rows, and as many output columns as read up to
// SPLINE_COLUMNS input columns. The tile is wide and low because only the columns have a halo.
// In both passes a thread makes a group of SPLINE_GROUP adjacent outputs on each of 4 lines, from one
// window of taps, so a load feeds 4 or 8 products.
// - Row pass, into shared memory: the lines are input columns, and lanes read adjacent ones.
// - Column pass: the lines are rows, whose odd pitch spreads the lanes over the banks.
//
// The plan guarantees that every window lies inside the input, and a column's inside its tile.
#include "packs.cuh"
#include "strides.cuh"

constexpr int SPLINE_THREADS = 192;
constexpr int SPLINE_ROWS = 32;
constexpr int SPLINE_COLUMNS = 191;
constexpr int SPLINE_GROUP = 8;
constexpr int LINES = 4;

struct SplineShape {
    Strides source;
    i64 target_image;  // elements
    Divisor channels, tiles, strips;
    Divisor lanes;  // of the row pass: a quarter of the tile's input columns, rounded up
    int source_pitch, target_pitch, target_height, target_width;
    int tile_columns, tile_groups, row_taps, column_taps;
    int aligned_target;
    Rounding rounding;
};

using GroupSums = Pack<Pack<double, SPLINE_GROUP>, LINES>;

// Tap t of a line is at first[lines[line] + t * step]. `weights` is [tap, output].
template <class T> struct Window {
    const T* first;
    int lines[LINES], step, taps;
    const double* weights;
};

template <bool SKIP_ZEROS, class T> INLINE GroupSums add_window(Window<T> window) {
    GroupSums sums = {};
#pragma unroll(SKIP_ZEROS ? 1 : 4)
    for (int tap = 0; tap < window.taps; ++tap, window.first += window.step, window.weights += SPLINE_GROUP) {
        const Pack<double, SPLINE_GROUP> weight = load_pack<SPLINE_GROUP>(window.weights);
#pragma unroll
        for (int line = 0; line < LINES; ++line) {
            const double value = widen<double>(window.first[window.lines[line]]);
#pragma unroll
            for (int i = 0; i < SPLINE_GROUP; ++i)
                if (!SKIP_ZEROS || weight[i] != 0) sums[line][i] = fma(weight[i], value, sums[line][i]);
        }
    }
    return sums;
}

// A test of each weight would cost more than its products. A NaN or an infinity in a window shows in
// every sum of its line, and only then are the sums made again without the zero weights.
template <class In, class T> INLINE GroupSums group_sums(const Window<T>& window) {
    GroupSums sums = add_window<false>(window);
    if constexpr (is_float<In>) {
        const double probe = (sums[0][0] + sums[1][0]) + (sums[2][0] + sums[3][0]);
        if (probe - probe != 0) sums = add_window<true>(window);
    }
    return sums;
}

// The starts are those of each group's window, and both weights are [group, tap, output].
template <class In, class Out>
__global__ void __launch_bounds__(SPLINE_THREADS, 2)
resize_splines(const In* __restrict__ source, Out* __restrict__ target, const int* __restrict__ row_starts,
               const double* __restrict__ row_weights, const int* __restrict__ tile_origins,
               const int* __restrict__ column_starts, const double* __restrict__ column_weights,
               const SplineShape shape) {
    extern __shared__ float4 memory[];
    double* rows = reinterpret_cast<double*>(memory);
    int image = blockIdx.x;
    const int channel = peel(image, shape.channels), tile = peel(image, shape.tiles);
    const int first_row = peel(image, shape.strips) * SPLINE_ROWS, origin = tile_origins[tile];
    const int row_count = min(SPLINE_ROWS, shape.target_height - first_row);
    const int channels = shape.channels.value, lanes = shape.lanes.value, pitch = shape.tile_columns | 1;

    int band = threadIdx.x;
    const int lane = peel(band, shape.lanes);
    if (band * SPLINE_GROUP < row_count) {
        const int group = first_row / SPLINE_GROUP + band;
        source += image_offset(image, shape.source) + i64(row_starts[group]) * shape.source_pitch;
        source += channel * shape.source.channel;
        Window<In> window = {source, {}, shape.source_pitch, shape.row_taps,
                             row_weights + i64(group) * shape.row_taps * SPLINE_GROUP};
#pragma unroll
        for (int line = 0; line < LINES; ++line)
            window.lines[line] = (origin + min(lane + line * lanes, shape.tile_columns - 1)) * shape.source.pixel;
        const GroupSums sums = group_sums<In>(window);
#pragma unroll
        for (int line = 0; line < LINES; ++line)
            if (const int column = lane + line * lanes; column < shape.tile_columns)
#pragma unroll
                for (int i = 0; i < SPLINE_GROUP; ++i) rows[(band * SPLINE_GROUP + i) * pitch + column] = sums[line][i];
    }
    __syncthreads();

    constexpr int SPACING = SPLINE_ROWS / LINES;
    const int row = threadIdx.x % SPACING;
    target += image * shape.target_image + i64(first_row) * shape.target_pitch + channel;
    const int end_group = min((tile + 1) * shape.tile_groups, (shape.target_width - 1) / SPLINE_GROUP + 1);
    for (int group = tile * shape.tile_groups + threadIdx.x / SPACING; group < end_group; group += SPLINE_THREADS / SPACING) {
        Window<double> window = {rows + (column_starts[group] - origin), {}, 1, shape.column_taps,
                                 column_weights + i64(group) * shape.column_taps * SPLINE_GROUP};
#pragma unroll
        for (int line = 0; line < LINES; ++line) window.lines[line] = min(row + line * SPACING, row_count - 1) * pitch;
        GroupSums sums = group_sums<In>(window);
        const int first_pixel = group * SPLINE_GROUP, pixels = shape.target_width - first_pixel;
#pragma unroll
        for (int line = 0; line < LINES; ++line) {
            if (row + line * SPACING >= row_count) break;
            finish<Out, SPLINE_GROUP>(&sums[line][0], shape.rounding);
            Out* at = target + i64(row + line * SPACING) * shape.target_pitch + first_pixel * channels;
#pragma unroll
            for (int i = 0; i < SPLINE_GROUP; i += 4)
                store_four(at + i * channels, &sums[line][i], pixels - i, shape.aligned_target, channels);
        }
    }
}
