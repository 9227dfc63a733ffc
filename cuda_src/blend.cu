// Fold packed patches into an image, with a weight for each tap:
//
//   out[x] = scale[x] * sum over (g, t) that lie on x of weight[t] * in[g, t]
//
// where scale is 1, or for the mean the reciprocal of the sum of those weights. Threads share the
// work as in fold.cu. `taps` is `shape` with the steps of the weights, which are 0 between patches.
//
// A thread sums its own weights first, and scales each before it meets a value. So no sum of weights
// is stored, and a tiny weight that stands alone becomes 1 instead of flushing its product to zero.
//
// The host gives `weights` a whole word for each word of a patch row, and keeps their sums and the
// reciprocals normal. If SEPARABLE, it holds one patch row, and `row_weights` a factor for each row.
// Both then stay in L1, and only the patches cross the bus.
#include "fold_terms.cuh"

template <int VEC, class Sum>
INLINE void add_weights(Pack<Sum, VEC>& total, const Sum* weights, Terms terms, i64 step) {
#pragma unroll 1
    for (int inner = 0; inner < terms.count; ++inner, terms.first += step) {
        const auto word = load_pack<VEC>(weights + terms.first * VEC);
#pragma unroll
        for (int i = 0; i < VEC; ++i) total[i] += word[i];
    }
}

// Calls `visit` with the first weight of each patch row that lies on a row of the image.
template <class Visit> INLINE void each_patch_row(RowTerms row, const FoldShape& taps, Visit visit) {
#pragma unroll 1
    for (int outer = 0; outer < row.outer; ++outer)
#pragma unroll 1
        for (int middle = 0; middle < row.middle; ++middle)
            visit(row.first + outer * taps.term_step[2] + middle * taps.term_step[1]);
}

// A thread's scaled weights for ROWS rows: `select` a term, then ask for it `in_row`.
template <class Sum, int VEC, int ROWS, bool SEPARABLE> struct Blend;

template <class Sum, int VEC, int ROWS> struct Blend<Sum, VEC, ROWS, true> {
    const Sum *weights, *row_weights;
    Pack<Sum, VEC> column_scale, column_weight;
    Sum row_scale[ROWS];
    i64 down;

    INLINE void scale(const RowTerms* row, Terms column, const FoldShape& taps) {
        Pack<Sum, VEC> total = {};
        if (taps.mean) add_weights(total, weights, column, taps.term_step[0]);
#pragma unroll
        for (int i = 0; i < VEC; ++i) column_scale[i] = taps.mean ? reciprocal(total[i]) : Sum(1);
#pragma unroll
        for (int r = 0; r < ROWS; ++r) {
            Sum sum = 0;
            if (taps.mean) each_patch_row(row[r], taps, [&](i64 at) { sum += row_weights[at]; });
            row_scale[r] = (taps.mean ? reciprocal(sum) : Sum(1)) * taps.headroom.down;
        }
    }

    INLINE void select(i64 rows_on, i64 across) {
        down = rows_on;
        column_weight = load_pack<VEC>(weights + across * VEC);
#pragma unroll
        for (int i = 0; i < VEC; ++i) column_weight[i] *= column_scale[i];
    }

    INLINE Pack<Sum, VEC> in_row(int r, i64 first) const {
        const Sum factor = row_weights[first + down] * row_scale[r];
        Pack<Sum, VEC> word;
#pragma unroll
        for (int i = 0; i < VEC; ++i) word[i] = factor * column_weight[i];
        return word;
    }
};

template <class Sum, int VEC, int ROWS> struct Blend<Sum, VEC, ROWS, false> {
    const Sum *weights, *unused;
    Pack<Sum, VEC> scales[ROWS];
    i64 offset;

    INLINE void scale(const RowTerms* row, Terms column, const FoldShape& taps) {
#pragma unroll
        for (int r = 0; r < ROWS; ++r) {
            Pack<Sum, VEC> total = {};
            if (taps.mean)
                each_patch_row(row[r], taps, [&](i64 at) {
                    add_weights(total, weights + at * VEC, column, taps.term_step[0]);
                });
#pragma unroll
            for (int i = 0; i < VEC; ++i)
                scales[r][i] = (taps.mean ? reciprocal(total[i]) : Sum(1)) * taps.headroom.down;
        }
    }

    INLINE void select(i64 rows_on, i64 across) { offset = rows_on + across; }

    INLINE Pack<Sum, VEC> in_row(int r, i64 first) const {
        auto word = load_pack<VEC>(weights + (first + offset) * VEC);
#pragma unroll
        for (int i = 0; i < VEC; ++i) word[i] *= scales[r][i];
        return word;
    }
};

template <class In, class Sum, int VEC, int ROWS, class Weights>
INLINE void add_weighted_terms(const In* source, const Share& share, const FoldShape& shape,
                               Weights& blend, const Share& tap, const FoldShape& taps,
                               Pack<Sum, VEC> (&sums)[ROWS]) {
    const RowTerms* row = share.row;
    const RowTerms most = most_terms<ROWS>(row);
    for (int outer = 0; outer < most.outer; ++outer) {
        for (int middle = 0; middle < most.middle; ++middle) {
            i64 at = share.column.first + outer * shape.term_step[2] + middle * shape.term_step[1];
            const i64 rows_on = outer * taps.term_step[2] + middle * taps.term_step[1];
            const auto has_term = [&](int r) { return outer < row[r].outer && middle < row[r].middle; };
#pragma unroll 1
            for (int inner = 0; inner < share.column.count; ++inner, at += shape.term_step[0]) {
                Pack<In, VEC> terms[ROWS] = {};
#pragma unroll
                for (int r = 0; r < ROWS; ++r)
                    if (has_term(r)) terms[r] = load_pack<VEC>(source + (row[r].first + at) * VEC);
                blend.select(rows_on, tap.column.first + inner * taps.term_step[0]);
#pragma unroll
                for (int r = 0; r < ROWS; ++r) {
                    if (!has_term(r)) continue;
                    const Pack<Sum, VEC> weight = blend.in_row(r, tap.row[r].first);
#pragma unroll
                    for (int i = 0; i < VEC; ++i)
                        sums[r][i] = add_term<In>(sums[r][i], weight[i], widen<Sum>(terms[r][i]));
                }
            }
        }
    }
}

template <class In, class Out, class Sum, int VEC, int SEPARABLE>
__global__ void __launch_bounds__(FOLD_THREADS, 2)
blend_patches(const In* __restrict__ source, Out* __restrict__ target,
              const Sum* __restrict__ weights, const Sum* __restrict__ row_weights,
              const FoldShape shape, const FoldShape taps) {
    // A scale for every element takes as many registers as the sums.
    constexpr int ROWS = SEPARABLE || sizeof(Sum) * VEC <= 16 ? ROWS_AT_ONCE : ROWS_AT_ONCE / 2;
    __shared__ RowTerms block_rows[FOLD_THREADS], block_taps[FOLD_THREADS];
    Share share = share_of_thread<VEC>(block_rows, shape), tap = share_of_thread<VEC>(block_taps, taps);
    Blend<Sum, VEC, ROWS, bool(SEPARABLE)> blend = {weights, row_weights};
#pragma unroll 1
    for (int top = 0; top < share.rows; top += ROWS, share.row += ROWS, tap.row += ROWS) {
        blend.scale(tap.row, tap.column, taps);
        Pack<Sum, VEC> sums[ROWS] = {};
        add_weighted_terms(source, share, shape, blend, tap, taps, sums);
#pragma unroll
        for (int r = 0; r < ROWS; ++r) {
            if (top + r >= share.rows) break;
            store_sums(target + share.target + (top + r) * shape.pitch, share.elements, sums[r], shape.headroom);
        }
    }
}
