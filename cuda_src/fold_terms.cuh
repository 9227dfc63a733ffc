// Where a thread of a folding kernel finds its terms. It owns one word in each of 8 adjacent rows.
//
// Along an axis, the terms of a position are evenly spaced, so the first and their number say it
// all. A block works these out once for each row, and a thread once for its column.
#pragma once
#include "convert.cuh"
#include "covers.cuh"

constexpr int FOLD_THREADS = 256;
constexpr int ROWS_PER_THREAD = 8;
constexpr int ROWS_AT_ONCE = 4;
constexpr int ROW_AXES = 4;

struct FoldAxis {
    SlidingAxis window;
    LongDivisor size;
    i64 grid_step, tap_step;
    int loop;  // 1 or 2 for the middle and outer loop over terms; 0 for an axis without a window
};

struct FoldShape {
    FoldAxis row_axis[ROW_AXES], column_axis;  // the fastest first; what is left over counts images
    LongDivisor channels;
    Divisor column_blocks;
    i64 rows, columns, image_step, channel_step;
    i64 pitch;  // the elements in a row of the image, whose last word may be short
    i64 term_step[3];  // the innermost loop first
    int row_axes, mean;
    Headroom headroom;
};

struct Terms {
    i64 first;
    int count;
};

INLINE Terms terms_of(int position, const FoldAxis& axis) {
    const Covers covers = covers_of(position, axis.window);
    return {covers.last.window * axis.grid_step + covers.last.tap * axis.tap_step, covers.count};
}

struct __align__(16) RowTerms {
    i64 first;
    int middle, outer;
};

INLINE RowTerms terms_of_row(u64 row, const FoldShape& shape) {
    if (row >= u64(shape.rows)) return {0, 0, 0};
    RowTerms terms = {0, 1, 1};
#pragma unroll 1
    for (int a = 0; a < shape.row_axes; ++a) {
        const FoldAxis& axis = shape.row_axis[a];
        const i64 position = peel(row, axis.size);
        const Terms along =
            axis.loop ? terms_of(int(position), axis) : Terms{position * axis.grid_step, 1};
        terms.first += along.first;
        if (axis.loop == 1) terms.middle = along.count;
        if (axis.loop == 2) terms.outer = along.count;
    }
    terms.first += i64(row) * shape.image_step;
    return terms;
}

// The longest loops of ROWS rows that go together.
template <int ROWS> INLINE RowTerms most_terms(const RowTerms* row) {
    RowTerms most = {};
#pragma unroll
    for (int r = 0; r < ROWS; ++r) {
        most.middle = max(most.middle, row[r].middle);
        most.outer = max(most.outer, row[r].outer);
    }
    return most;
}

template <class Sum> INLINE Sum reciprocal(Sum total) { return total > 0 ? 1 / total : Sum(0); }

// The first terms of a small value's sum may be subnormal. Keeping them takes no more instructions.
template <class In, class Sum> INLINE Sum add_term(Sum sum, Sum weight, Sum value) {
    if constexpr (is_float<In> && same_type<Sum, float>) return weight != 0 ? __fmaf_ieee_rn(weight, value, sum) : sum;
    else return add_tap<In>(sum, weight, value);
}

// Stores the first `count` sums: as one word where the row's start allows, else one by one.
template <class Out, class Sum, int VEC>
INLINE void store_sums(Out* at, int count, const Pack<Sum, VEC>& sums, const Headroom& headroom) {
    Pack<Out, VEC> result;
#pragma unroll
    for (int i = 0; i < VEC; ++i) result[i] = narrow<Out>(scaled_back<Out>(sums[i], headroom));
    if (VEC == 1 || (count == VEC && u64(at) % sizeof(Word<sizeof result>) == 0)) {
        store_global(at, result);
        return;
    }
#pragma unroll
    for (int i = 0; i < VEC; ++i)
        if (i < count) store_global(at + i, Pack<Out, 1>{result[i]});
}

// What one thread has to do.
struct Share {
    const RowTerms* row;
    int rows;
    Terms column;
    i64 target;    // in elements
    int elements;  // of its word, that lie in the image
};

template <int VEC> INLINE Share share_of_thread(RowTerms* block_rows, const FoldShape& shape) {
    int row_block = blockIdx.x;
    const i64 column = i64(peel(row_block, shape.column_blocks)) * blockDim.x + threadIdx.x;
    const int height = blockDim.y * ROWS_PER_THREAD;
    const int thread = threadIdx.y * blockDim.x + threadIdx.x;
    const i64 top = i64(row_block) * height;
    if (thread < height) block_rows[thread] = terms_of_row(top + thread, shape);
    __syncthreads();
    if (column >= shape.columns) return {};

    const int below = threadIdx.y * ROWS_PER_THREAD;
    u64 position = column;
    const i64 channel = peel(position, shape.channels);
    Terms terms = terms_of(int(position), shape.column_axis);
    terms.first += channel * shape.channel_step;
    const int rows = int(min(shape.rows - top - below, i64(ROWS_PER_THREAD)));
    const int elements = int(min(shape.pitch - column * VEC, i64(VEC)));
    return {block_rows + below, rows, terms, (top + below) * shape.pitch + column * VEC, elements};
}
