// For the kernels that read indices: which element one names, and which windows hold an element.
#pragma once
#include "convert.cuh"
#include "pool_windows.cuh"

// Whether a stored index says `code`. An integer comes as its bits: one that passes `largest` is
// negative. A float is truncated toward zero.
template <class Index> INLINE bool names(Index index, u64 code, u64 largest) {
    if constexpr (same_type<Index, Either<sizeof(Index) == 8, u64, Word<sizeof(Index)>>>) {
        return index == Index(code) && code <= largest;
    } else {
        const Either<sizeof(Index) == 8, double, float> value = index;
        return value > -1 && value < 0x1p63f && u64(i64(value)) == code;
    }
}

// The element of its own window that an integer index names, if any. The axes must be numbered in
// row-major order.
template <int AXES> struct Named {
    bool found;
    Place<AXES> row;
    int column;
    u64 offset;  // in the image

    INLINE Named(u64 index, u64 largest, const Place<AXES>& place, const Slot<1>& slot,
                 const PoolShape& shape)
        : found(index <= largest), row(place), offset(place.image_offset + slot.channel) {
        u64 rest = index - place.code - slot.channel * shape.inner_step;
#pragma unroll
        for (int axis = 0; axis < AXES; ++axis)
            row.coordinate[axis] = peel_tap(rest, shape.rows[axis], place.coordinate[axis]);
        column = peel_tap(rest, shape.column, slot.column);
        found &= rest == 0;
    }

    // Takes from `code` the share of the one tap of `window` that it can name, which leaves the
    // share of the faster axes. Returns that tap's position.
    INLINE int peel_tap(u64& code, const PoolAxis& axis, int window) {
        const Taps taps(axis, window);
        code -= taps.code;
        const u64 tap = min(quotient(code, axis.code_step), u64(taps.count - 1));
        code -= tap * axis.code_step.value;
        offset += taps.offset + tap * taps.pitch;
        found &= taps.count > 0;
        return int(taps.position + tap * axis.window.dilation.value);
    }
};

// Calls visit(offset in the grid, code) for each row of windows that holds the thread's row.
template <int AXIS, int AXES, class Visit>
INLINE void walk_covers(const PoolShape& shape, const Place<AXES>& place, i64 offset, u64 code,
                        Visit&& visit) {
    if constexpr (AXIS == AXES) {
        visit(offset, code);
    } else {
        const PoolAxis& axis = shape.rows[AXIS];
        const Covers covers = covers_of(place.coordinate[AXIS], axis.window);
        code += place.coordinate[AXIS] * axis.step;
#pragma unroll 1
        for (int back = covers.count - 1; back >= 0; --back) {
            const Cover cover = covers.earlier(back, axis.window);
            walk_covers<AXIS + 1>(shape, place, offset + cover.window * axis.grid_pitch,
                                  code + cover.tap * axis.tap_step, visit);
        }
    }
}

template <int AXES, class Visit>
INLINE void for_each_cover_row(const PoolShape& shape, const Place<AXES>& place, Visit&& visit) {
    walk_covers<0>(shape, place, place.grid_offset, place.code, visit);
}

// A sum is rounded to T. Otherwise the total is its bits already.
template <class T, bool SUM, class Total> INLINE T from_total(Total total) {
    if constexpr (SUM) return narrow<T>(total);
    else return total;
}

template <bool SUM, class T, class Total, int WIDTH>
INLINE void store_totals(T* at, const Total (&totals)[WIDTH]) {
    Pack<T, WIDTH> results;
#pragma unroll
    for (int w = 0; w < WIDTH; ++w) results[w] = from_total<T, SUM>(totals[w]);
    store_global(at, results);
}
