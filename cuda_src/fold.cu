// Fold packed patches into an image:
//
//   out[x] = sum over (g, t) with g * stride - before + t * dilation == x of in[g, t]
//
// It is a gather. A thread owns one word of VEC elements in each of 8 adjacent rows, adds its terms
// in ascending order of taps, rounds once and writes once. So the output needs no clearing and
// repeats bit for bit, and the mean's divisor is a product of counts that are at hand.
//
// The host guarantees that the word divides both pointers and every run, where an undilated patch
// row is one run of all its channels. All steps count words.
//
// Along an axis, the terms of a position are evenly spaced, so the first and their number say it
// all. A block works these out once for each row, and a thread once for its column. Four rows go
// together to keep loads in flight; adjacent rows read the same patches, which stay in the cache.
//
// place_patches serves patches that do not overlap, and keeps their bits.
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
    i64 rows, columns, image_step;
    i64 term_step[3];  // the innermost loop first
    int row_axes, mean;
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

// What one thread has to do.
struct Share {
    const RowTerms* row;
    int rows;
    Terms column;
    i64 target;
};

INLINE Share share_of_thread(RowTerms* block_rows, const FoldShape& shape) {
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
    terms.first += channel;
    const int rows = int(min(shape.rows - top - below, i64(ROWS_PER_THREAD)));
    return {block_rows + below, rows, terms, (top + below) * shape.columns + column};
}

template <int BYTES>
__global__ void __launch_bounds__(FOLD_THREADS)
place_patches(const void* __restrict__ source, void* __restrict__ target, const FoldShape shape) {
    __shared__ RowTerms block_rows[FOLD_THREADS];
    const Share share = share_of_thread(block_rows, shape);
    if (share.rows <= 0) return;
    Word<BYTES> words[ROWS_PER_THREAD] = {};
#pragma unroll
    for (int r = 0; r < ROWS_PER_THREAD; ++r) {
        const RowTerms row = share.row[r];
        if (row.middle && row.outer && share.column.count)
            words[r] = static_cast<const Word<BYTES>*>(source)[row.first + share.column.first];
    }
#pragma unroll
    for (int r = 0; r < ROWS_PER_THREAD; ++r)
        if (r < share.rows)
            static_cast<Word<BYTES>*>(target)[share.target + r * shape.columns] = words[r];
}

template <class In, class Sum, int VEC>
INLINE void add_terms(const In* source, const RowTerms (&row)[ROWS_AT_ONCE], Terms column,
                      const FoldShape& shape, Pack<Sum, VEC> (&sums)[ROWS_AT_ONCE]) {
    int middles = 0, outers = 0;
#pragma unroll
    for (int r = 0; r < ROWS_AT_ONCE; ++r) {
        middles = max(middles, row[r].middle);
        outers = max(outers, row[r].outer);
    }
    for (int outer = 0; outer < outers; ++outer) {
        for (int middle = 0; middle < middles; ++middle) {
            i64 at = column.first + outer * shape.term_step[2] + middle * shape.term_step[1];
#pragma unroll 1
            for (int inner = 0; inner < column.count; ++inner, at += shape.term_step[0]) {
                // A row that has no such term adds zero, which changes no sum.
                Pack<In, VEC> terms[ROWS_AT_ONCE] = {};
#pragma unroll
                for (int r = 0; r < ROWS_AT_ONCE; ++r)
                    if (outer < row[r].outer && middle < row[r].middle)
                        terms[r] = load_pack<VEC>(source + (row[r].first + at) * VEC);
#pragma unroll
                for (int r = 0; r < ROWS_AT_ONCE; ++r)
#pragma unroll
                    for (int i = 0; i < VEC; ++i) sums[r][i] += widen<Sum>(terms[r][i]);
            }
        }
    }
}

// Left to aim for more than two resident blocks, the compiler spills.
template <class In, class Out, int VEC>
__global__ void __launch_bounds__(FOLD_THREADS, 2)
fold_patches(const In* __restrict__ source, Out* __restrict__ target, const FoldShape shape) {
    using Sum = SumOf<In, Out>;
    __shared__ RowTerms block_rows[FOLD_THREADS];
    const Share share = share_of_thread(block_rows, shape);
#pragma unroll 1
    for (int top = 0; top < share.rows; top += ROWS_AT_ONCE) {
        RowTerms row[ROWS_AT_ONCE];
#pragma unroll
        for (int r = 0; r < ROWS_AT_ONCE; ++r) row[r] = share.row[top + r];
        Pack<Sum, VEC> sums[ROWS_AT_ONCE] = {};
        add_terms(source, row, share.column, shape, sums);
#pragma unroll
        for (int r = 0; r < ROWS_AT_ONCE; ++r) {
            if (top + r >= share.rows) break;
            if (shape.mean) {
                const Sum count = Sum(row[r].outer) * Sum(row[r].middle) * Sum(share.column.count);
#pragma unroll
                for (int i = 0; i < VEC; ++i) sums[r][i] /= count > 1 ? count : Sum(1);
            }
            Pack<Out, VEC> result;
#pragma unroll
            for (int i = 0; i < VEC; ++i) result[i] = narrow<Out>(sums[r][i]);
            store_global(target + (share.target + (top + r) * shape.columns) * VEC, result);
        }
    }
}
