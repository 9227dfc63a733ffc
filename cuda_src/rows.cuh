// For kernels that see their output as rows, and treat every row's columns alike.
//
// A thread owns a window of N adjacent columns in ROWS_PER_THREAD rows, so it works out where its
// columns come from only once. Windows are aligned in memory, not in the row: whatever the pitch
// and the pointer, only the two ends of a row are stored element by element. The host picks a block
// height that gives all the rows of one thread the same alignment.
//
// Index is int, or i64 if there are about 2^31 rows, or as many elements in one.
#pragma once
#include "common.cuh"
#include "long_divisor.cuh"

constexpr int ROW_THREADS = 256;
constexpr int ROWS_PER_THREAD = 4;

struct Rows {
    i64 count, columns;
    i64 pitch;  // in elements
    Divisor blocks_across;
};

template <class T, int N, class Index> struct RowWindow {
    Index first_row, first_column, columns;  // first_column is negative at a row's ragged start

    INLINE RowWindow(const T* target, const Rows& rows) : columns(Index(rows.columns)) {
        int block_down = blockIdx.x;
        const int block_across = peel(block_down, rows.blocks_across);
        first_row = Index(block_down) * int(blockDim.y * ROWS_PER_THREAD) + int(threadIdx.y);
        const u32 start = u32(u64(target) / sizeof(T)) + u32(first_row) * u32(rows.pitch);
        first_column =
            (Index(block_across) * int(blockDim.x) + int(threadIdx.x)) * N - int(start % N);
    }

    INLINE bool is_empty() const { return first_column >= columns; }
    INLINE Index row(int step) const { return first_row + step * int(blockDim.y); }

    // Past the ends of the row, the nearest column stands in, so that loads need no test.
    INLINE Index column(int i) const { return min(max(first_column + i, Index(0)), columns - 1); }

    INLINE void store(T* row_start, const Pack<T, N>& values) const {
        T* at = row_start + first_column;
        if (N == 1 || (first_column >= 0 && first_column + N <= columns)) {
            store_global(at, values);
            return;
        }
#pragma unroll
        for (int i = 0; i < N; ++i)
            if (first_column + i >= 0 && first_column + i < columns) at[i] = values[i];
    }
};
