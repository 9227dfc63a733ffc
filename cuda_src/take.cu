// Nearest-neighbour resampling: along each axis, output o copies input
//
//   table[o], or gives zero where that is -1   (take)
//   o / factor                                 (repeat, which needs no table)
//
// The last such axis and the pixel behind it make a row; the axes before it choose the source row.
// The source has any strides. BYTES is the widest word that it, a pixel and both pointers allow. A
// thread joins such words into 16 bytes of output (rows.cuh), so RGB and channels-first data get
// wide stores too.
//
// Bound by memory: neighbouring lanes read neighbouring pixels, and what is read twice comes from
// cache. Where adjacent output rows are equal and equally aligned, one load feeds all `copies`.
#include "rows.cuh"

constexpr int TAKE_ROW_AXES = 6;

// Left to itself, the compiler spills registers to fit more blocks than these.
template <class Index> constexpr int TAKE_BLOCKS_PER_SM = sizeof(Index) == 4 ? 2 : 1;

struct TakeAxis {
    LongDivisor size, factor;  // size is the output's
    i64 table;                 // where its entries begin, or -1 if it follows the factor
    i64 source_stride;         // in words
};

struct TakeShape {
    Rows rows;
    TakeAxis row_axis[TAKE_ROW_AXES];  // the fastest first
    TakeAxis column_axis;
    LongDivisor pixel;  // in words
    i64 word_stride;
    i64 first_row, first_column;  // how far flipped axes reach back, so that no offset is negative
    int row_axes, copies;
};

template <bool TABLES, class Index>
INLINE Index source_of(Index output, const TakeAxis& axis, const int* __restrict__ tables) {
    if constexpr (TABLES) return axis.table < 0 ? output : Index(tables[axis.table + output]);
    else return quotient(output, axis.factor);
}

// The offset of the row that `row` copies, or -1 for a row of zeros.
template <bool TABLES, class Index>
INLINE i64 source_row(Index row, const TakeShape& shape, const int* __restrict__ tables) {
    i64 offset = shape.first_row;
    bool blank = false;
#pragma unroll
    for (int i = 0; i < TAKE_ROW_AXES; ++i) {
        if (i == shape.row_axes) break;
        const TakeAxis& axis = shape.row_axis[i];
        const Index input = source_of<TABLES>(peel(row, axis.size), axis, tables);
        blank |= TABLES && input < 0;
        offset += input * axis.source_stride;
    }
    return blank ? -1 : offset;
}

template <bool TABLES, class Index, class T>
INLINE void move_rows(const T* __restrict__ source, T* __restrict__ target,
                      const TakeShape& shape, const int* __restrict__ tables) {
    constexpr int N = 16 / sizeof(T);
    // Enough loads in flight to cover the latency of memory, in few registers.
    constexpr int TOGETHER = N <= 4 ? ROWS_PER_THREAD : 1;
    const RowWindow<T, N, Index> window(target, shape.rows);
    const Index rows = Index(shape.rows.count);
    if (window.is_empty() || window.first_row >= rows) return;

    Index offsets[N];  // negative for a zero
#pragma unroll
    for (int i = 0; i < N; ++i) {
        Index pixel = window.column(i);
        const Index word = peel(pixel, shape.pixel);
        const Index input = source_of<TABLES>(pixel, shape.column_axis, tables);
        const Index start = Index(shape.first_column) + word * Index(shape.word_stride);
        offsets[i] = TABLES && input < 0 ? -1 : start + input * Index(shape.column_axis.source_stride);
    }
    source -= shape.first_row + shape.first_column;

#pragma unroll 1
    for (int step = 0; step < ROWS_PER_THREAD && window.row(step) < rows; step += TOGETHER) {
        Pack<T, N> values[TOGETHER];
#pragma unroll
        for (int k = 0; k < TOGETHER; ++k) {
            const i64 from = source_row<TABLES>(min(window.row(step + k), rows - 1), shape, tables);
#pragma unroll
            for (int i = 0; i < N; ++i) {
                const bool blank = TABLES && (from < 0 || offsets[i] < 0);
                values[k][i] = blank ? T{} : (source + from)[offsets[i]];
            }
        }
#pragma unroll
        for (int k = 0; k < TOGETHER; ++k) {
            if (window.row(step + k) >= rows) break;
            T* to = target + window.row(step + k) * shape.rows.pitch;
#pragma unroll 1
            for (int copy = 0; copy < (TABLES ? 1 : shape.copies); ++copy)
                window.store(to + copy * shape.rows.columns, values[k]);
        }
    }
}

template <int BYTES, class Index>
__global__ void __launch_bounds__(ROW_THREADS, TAKE_BLOCKS_PER_SM<Index>)
take(const void* __restrict__ source, void* __restrict__ target, const TakeShape shape,
     const int* __restrict__ tables) {
    using T = Word<BYTES>;
    move_rows<true, Index>(static_cast<const T*>(source), static_cast<T*>(target), shape, tables);
}

template <int BYTES, class Index>
__global__ void __launch_bounds__(ROW_THREADS, TAKE_BLOCKS_PER_SM<Index>)
repeat(const void* __restrict__ source, void* __restrict__ target, const TakeShape shape) {
    using T = Word<BYTES>;
    move_rows<false, Index>(static_cast<const T*>(source), static_cast<T*>(target), shape,
                            nullptr);
}
