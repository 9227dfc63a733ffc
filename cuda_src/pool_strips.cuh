// The geometry of 3x3 windows at stride 2, which most networks pool with.
//
// An image is [outer, row, column, inner]. A thread owns a strip: one pack of VEC channels in
// PACKS<VEC> windows, or 2x2 cells of the image, one below the other. Lanes run along the flat row,
// so any width and any padding take the same path, and neighbours in a strip share a row.
//
// The host guarantees that there are under 2^31 threads, and that one image and its grid each have
// under 2^29 elements. So only the outer axis needs 64 bits, in offsets and in codes.
#pragma once
#include "pool_windows.cuh"
#include "ptx.cuh"

constexpr int STRIP_TAPS = 3;
constexpr int STRIP_STRIDE = 2;

struct StripAxis {
    int size, grid, before;
    u32 step, tap_step;
};

struct StripShape {
    StripAxis row, column;
    Divisor pixel_packs, columns, strips;  // the threads along each axis of one image
    Divisor period;                        // after which the outer axis's numbering starts again
    u64 outer_step;
    u32 threads, inner, inner_step;
    u32 image_pitch, grid_pitch;  // of a row, in elements
};

// Where a thread works. `row` and `column` count windows or cells.
template <int VEC> struct Strip {
    int row, column;
    u32 channel;
    u64 image_offset, grid_offset, outer_code;

    INLINE Strip(const StripShape& shape) {
        int rest = int(thread_number());
        channel = peel(rest, shape.pixel_packs) * VEC;
        column = peel(rest, shape.columns);
        row = peel(rest, shape.strips) * PACKS<VEC>;
        image_offset = u64(u32(rest)) * (shape.row.size * shape.image_pitch);
        grid_offset = u64(u32(rest)) * (shape.row.grid * shape.grid_pitch);
        outer_code = u32(peel(rest, shape.period)) * shape.outer_step;
    }
};

// From one tap of a window to the next.
INLINE u32 code_step(const StripAxis& axis) { return axis.step + axis.tap_step; }

INLINE int clamped(int position, int length) { return max(min(position, length - 1), 0); }

// The pack that is `row` rows of `pitch` elements below `top`.
template <int VEC, class T> INLINE Pack<T, VEC> load_below(const T* top, int row, u32 pitch) {
    const auto* word = reinterpret_cast<const Word<sizeof(T) * VEC>*>(top);
    return bit_cast<Pack<T, VEC>>(__ldg(stepped(word, row, pitch * u32(sizeof(T)))));
}

template <class T, int N> INLINE void store_below(T* top, int row, u32 pitch, const Pack<T, N>& pack) {
    store_global(stepped(top, row, pitch * u32(sizeof(T))), pack);
}
