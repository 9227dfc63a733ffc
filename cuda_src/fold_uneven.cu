// Fold packed patches whose starts come from a table, with a weight for each tap:
//
//   out[x] = scale[x] * sum over (g, t) with starts[g] + t * dilation == x of weight[t] * in[g, t]
//
// where scale is 1, or for the mean the reciprocal of the sum of those weights. It is a gather that
// adds in ascending order of taps, as fold.cu and blend.cu do, but the terms of a position are not
// evenly spaced: each looks up its window's start, which stays in L1.
//
// Patches start at any element, so there are no words. A thread owns COLUMNS_PER_THREAD elements,
// a block's width apart, in each of 8 rows. It finds the windows over its columns once.
//
// The host guarantees ascending starts, and the weights that blend.cu asks for, or else ones.
// An image of fewer than three axes has axes of length 1 in front.
#include "fold_terms.cuh"

constexpr int COLUMNS_PER_THREAD = 4;

struct UnevenAxis {
    LongDivisor size, dilation;
    LongDivisor following;  // the axes up to the next spatial one, or the channels
    i64 grid_step, tap_step, following_step;
    i64 table;  // the place of its starts
    int grid, taps, extent;
};

struct UnevenShape {
    UnevenAxis z, y, x;
    Divisor column_blocks;
    i64 rows, columns, image_step;
    int separable, weighted, mean;
    Headroom headroom;
};

// The windows that reach across a position.
struct Across {
    const int* last;  // the start of the last
    i64 offset;       // of that window in the patches
    int position, count;
};

// Takes the axis, and those that follow it, off `index`.
INLINE Across across(u64& index, const UnevenAxis& axis, const int* starts) {
    const i64 following = peel(index, axis.following);
    const int position = int(peel(index, axis.size));
    starts += axis.table;
    int last = 0, count = 1;
    for (int left = axis.grid, half; (half = left / 2); left -= half)
        if (starts[last + half] <= position) last += half;
    while (count <= last && position - starts[last - count] < axis.extent) ++count;
    return {starts + last, last * axis.grid_step + following * axis.following_step, position, count};
}

// The tap on the position in the window that is `back` before the last, or -1 if there is none.
INLINE int tap_of(const Across& windows, int back, const UnevenAxis& axis) {
    if (back >= windows.count) return -1;
    int tap = windows.position - windows.last[-back];
    return axis.dilation.value > 1 && peel(tap, axis.dilation) != 0 ? -1 : tap;
}

// Calls `visit` with the offset and the number of each patch row that lies on a row of the image.
template <class Visit>
INLINE void each_patch_row(const Across& z, const Across& y, const UnevenShape& shape, Visit visit) {
#pragma unroll 1
    for (int i = 0; i < z.count; ++i) {
        const int plane = tap_of(z, i, shape.z);
        const i64 offset = z.offset - i * shape.z.grid_step + plane * shape.z.tap_step + y.offset;
#pragma unroll 1
        for (int j = 0; plane >= 0 && j < y.count; ++j) {
            const int row = tap_of(y, j, shape.y);
            if (row >= 0)
                visit(offset - j * shape.y.grid_step + row * shape.y.tap_step, i64(plane) * shape.y.taps + row);
        }
    }
}

template <class Sum>
INLINE Sum weight_across(const Across& windows, const UnevenAxis& axis, const Sum* weights) {
    Sum total = 0;
#pragma unroll 1
    for (int back = 0; back < windows.count; ++back) {
        const int tap = tap_of(windows, back, axis);
        if (tap >= 0) total += weights[tap];
    }
    return total;
}

template <class In, class Out, class Sum>
__global__ void __launch_bounds__(FOLD_THREADS, 2)
fold_uneven(const In* __restrict__ source, Out* __restrict__ target, const int* __restrict__ starts,
            const Sum* __restrict__ weights, const Sum* __restrict__ row_weights,
            const UnevenShape shape) {
    constexpr int COLUMNS = COLUMNS_PER_THREAD;
    int row_block = blockIdx.x;
    const i64 left = i64(peel(row_block, shape.column_blocks)) * blockDim.x * COLUMNS + threadIdx.x;
    const i64 top = (i64(row_block) * blockDim.y + threadIdx.y) * ROWS_PER_THREAD;
    if (left >= shape.columns) return;

    Across x[COLUMNS] = {};
    Sum column_total[COLUMNS] = {};
    int most = 0;
#pragma unroll
    for (int c = 0; c < COLUMNS; ++c) {
        u64 column = left + c * blockDim.x;
        if (column < u64(shape.columns)) x[c] = across(column, shape.x, starts);
        if (shape.mean && shape.separable) column_total[c] = weight_across(x[c], shape.x, weights);
        most = max(most, x[c].count);
    }

#pragma unroll 1
    for (i64 row = top; row < min(top + ROWS_PER_THREAD, shape.rows); ++row) {
        u64 index = row;
        const Across y = across(index, shape.y, starts), z = across(index, shape.z, starts);
        const In* image = source + i64(index) * shape.image_step;

        Sum totals[COLUMNS] = {}, scales[COLUMNS], sums[COLUMNS] = {};
        if (shape.mean)
            each_patch_row(z, y, shape, [&](i64, i64 number) {
#pragma unroll
                for (int c = 0; c < COLUMNS; ++c)
                    totals[c] += shape.separable
                                     ? row_weights[number] * column_total[c]
                                     : weight_across(x[c], shape.x, weights + number * shape.x.taps);
            });
#pragma unroll
        for (int c = 0; c < COLUMNS; ++c)
            scales[c] = (shape.mean && shape.weighted ? reciprocal(totals[c]) : Sum(1)) * shape.headroom.down;

        each_patch_row(z, y, shape, [&](i64 offset, i64 number) {
            const Sum factor = row_weights[shape.separable ? number : 0];
            const Sum* line = weights + (shape.separable ? 0 : number * shape.x.taps);
#pragma unroll 1
            for (int back = 0; back < most; ++back, offset -= shape.x.grid_step) {
                // All loads come before the first sum, so that they are in flight together.
                Pack<In, COLUMNS> terms = {};
                Sum shares[COLUMNS] = {};
#pragma unroll
                for (int c = 0; c < COLUMNS; ++c) {
                    const int tap = tap_of(x[c], back, shape.x);
                    if (tap < 0) continue;
                    terms[c] = image[offset + x[c].offset + tap * shape.x.tap_step];
                    shares[c] = line[tap];
                }
#pragma unroll
                for (int c = 0; c < COLUMNS; ++c)
                    sums[c] = add_term<In>(sums[c], factor * shares[c] * scales[c], widen<Sum>(terms[c]));
            }
        });

#pragma unroll
        for (int c = 0; c < COLUMNS; ++c) {
            const i64 column = left + c * blockDim.x;
            if (column >= shape.columns) break;
            if (shape.mean && !shape.weighted && totals[c] > 1) sums[c] /= totals[c];
            store_sums(target + row * shape.columns + column, 1, Pack<Sum, 1>{sums[c]}, shape.headroom);
        }
    }
}
