// Fold packed patches into an image:
//
//   out[x] = sum over (g, t) with g * stride - before + t * dilation == x of in[g, t]
//
// It is a gather. A thread owns one word of VEC elements in each of 8 adjacent rows, adds its terms
// in ascending order of taps, rounds once and writes once. So the output needs no clearing and
// repeats bit for bit, and the mean's divisor is a product of counts that are at hand.
//
// The host guarantees that the word divides the patches' pointer and every run, where an undilated
// patch row is one run of all its channels. All steps count words. The image may have any width.
//
// Four rows go together to keep loads in flight; adjacent rows read the same patches, which stay in
// the cache.
//
// place_patches serves patches that do not overlap, and keeps their bits. Its elements are whole
// words, which divide the image's pointer and its rows too.
#include "fold_terms.cuh"

template <int BYTES>
__global__ void __launch_bounds__(FOLD_THREADS)
place_patches(const void* __restrict__ source, void* __restrict__ target, const FoldShape shape) {
    __shared__ RowTerms block_rows[FOLD_THREADS];
    const Share share = share_of_thread<1>(block_rows, shape);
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
            static_cast<Word<BYTES>*>(target)[share.target + r * shape.pitch] = words[r];
}

template <class In, class Sum, int VEC>
INLINE void add_terms(const In* source, const RowTerms (&row)[ROWS_AT_ONCE], Terms column,
                      const FoldShape& shape, Pack<Sum, VEC> (&sums)[ROWS_AT_ONCE]) {
    const RowTerms most = most_terms<ROWS_AT_ONCE>(row);
    const Sum down = shape.headroom.down;
    for (int outer = 0; outer < most.outer; ++outer) {
        for (int middle = 0; middle < most.middle; ++middle) {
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
                    for (int i = 0; i < VEC; ++i) sums[r][i] = fma(widen<Sum>(terms[r][i]), down, sums[r][i]);
            }
        }
    }
}

// Left to aim for more than two resident blocks, the compiler spills.
template <class In, class Out, class Sum, int VEC>
__global__ void __launch_bounds__(FOLD_THREADS, 2)
fold_patches(const In* __restrict__ source, Out* __restrict__ target, const FoldShape shape) {
    __shared__ RowTerms block_rows[FOLD_THREADS];
    const Share share = share_of_thread<VEC>(block_rows, shape);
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
            store_sums(target + share.target + (top + r) * shape.pitch, share.elements, sums[r], shape.headroom);
        }
    }
}
