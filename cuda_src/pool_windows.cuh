// The geometry that max pooling and unpooling share.
//
// An image is [outer, *rows, column, inner], with 1, 2 or 4 row axes. A thread works within one
// row of the array that it writes, and walks the rows of the other array that meet it.
//
// An element's index is the sum over the axes of position * step + tap * tap_step, which covers
// every convention. That sum is called a code here; it may wrap on the way, but not at the end.
#pragma once
#include "covers.cuh"

// The launch bounds also ask for one resident block: left to aim for more, the compiler spills.
constexpr int POOL_THREADS = 256;
constexpr int POOL_ROW_AXES = 4;
// A thread's packs hold this many elements, unless that takes more than POOL_MOST_PACKS.
constexpr int POOL_THREAD_ELEMENTS = 8;
constexpr int POOL_MOST_PACKS = 4;
constexpr int POOL_PAIRS = 4;  // the windows of one thread in the kernels for pairs of pixels

template <int VEC>
constexpr int PACKS =
    POOL_THREAD_ELEMENTS / VEC < POOL_MOST_PACKS ? POOL_THREAD_ELEMENTS / VEC : POOL_MOST_PACKS;

struct PoolAxis {
    SlidingAxis window;
    LongDivisor code_step;        // from one tap of a window to the next
    i64 image_pitch, grid_pitch;  // in elements
    u64 step, tap_step;
    int size;
    int passes;  // every element is its own window; `window` and `size` then describe just one
};

struct PoolShape {
    PoolAxis rows[POOL_ROW_AXES], column;
    LongDivisor owned[POOL_ROW_AXES];  // the row axes of the array that the threads share out
    LongDivisor lanes;                 // threads in one of its rows
    LongDivisor pixel_packs;           // packs along `inner`
    LongDivisor period;                // after which the outer axis's numbering starts again
    u64 threads, row_packs;
    i64 image_pitch, grid_pitch;  // of the outer axis
    u64 outer_step, inner_step;
};

INLINE u64 thread_number() { return u64(blockIdx.x) * POOL_THREADS + threadIdx.x; }

// Where a thread works.
template <int AXES> struct Place {
    u64 lane, row, code = 0;
    i64 image_offset = 0, grid_offset = 0;
    int coordinate[AXES];

    INLINE Place(u64 thread, const PoolShape& shape) {
        lane = peel(thread, shape.lanes);
        row = thread;
#pragma unroll
        for (int axis = AXES - 1; axis >= 0; --axis) {
            const PoolAxis& along = shape.rows[axis];
            const u64 position = peel(thread, shape.owned[axis]);
            // An axis between two spatial ones, never the first, may be too long for an int.
            const u64 passed = axis > 0 && along.passes ? position : 0;
            coordinate[axis] = int(position - passed);
            image_offset += passed * along.image_pitch;
            grid_offset += passed * along.grid_pitch;
            code += passed * along.step;
        }
        image_offset += thread * shape.image_pitch;
        grid_offset += thread * shape.grid_pitch;
        code += peel(thread, shape.period) * shape.outer_step;
    }
};

// One of a thread's packs. They lie `lanes` apart, so that neighbouring threads stay adjacent.
// A pack past the row's end repeats the last one, so that loads need no branch.
template <int VEC> struct Slot {
    bool live;
    int column;
    i64 channel, offset;  // in elements: along `inner`, and in the whole array

    Slot() = default;
    template <int AXES> INLINE Slot(const Place<AXES>& place, int i, const PoolShape& shape) {
        u64 pack = place.lane + i * shape.lanes.value;
        live = pack < shape.row_packs;
        if (!live) pack = shape.row_packs - 1;
        offset = (place.row * shape.row_packs + pack) * VEC;
        channel = peel(pack, shape.pixel_packs) * VEC;
        column = int(pack);
    }
};

// The taps of one window that lie inside the image.
struct Taps {
    int count;
    i64 position, offset, pitch;  // of the first on its axis and in the image, and to the next
    u64 code;

    Taps() = default;
    INLINE Taps(const PoolAxis& axis, int window) {
        const LongDivisor& spacing = axis.window.dilation;
        const int dilation = spacing.value;
        const int start = window * int(axis.window.stride.value) - axis.window.before;
        const int first = start < 0 ? quotient(-start - 1, spacing) + 1 : 0;
        const int end = start < axis.size ? quotient(axis.size - 1 - start, spacing) + 1 : 0;
        position = start + i64(first) * dilation;
        count = min(end, axis.window.taps) - first;
        offset = position * axis.image_pitch;
        pitch = dilation * axis.image_pitch;
        code = position * axis.step + first * axis.tap_step;
    }
};

// Calls visit(offset in the image, code) for each row of the thread's windows, in row-major order.
template <int AXIS, int AXES, class Visit>
INLINE void walk_taps(const PoolShape& shape, const Place<AXES>& place, i64 offset, u64 code,
                      Visit&& visit) {
    if constexpr (AXIS == AXES) {
        visit(offset, code);
    } else {
        const PoolAxis& axis = shape.rows[AXIS];
        const Taps taps(axis, place.coordinate[AXIS]);
        offset += taps.offset;
        code += taps.code;
#pragma unroll 1
        for (int t = 0; t < taps.count; ++t, offset += taps.pitch, code += axis.code_step.value)
            walk_taps<AXIS + 1>(shape, place, offset, code, visit);
    }
}

template <int AXES, class Visit>
INLINE void for_each_tap_row(const PoolShape& shape, const Place<AXES>& place, Visit&& visit) {
    walk_taps<0>(shape, place, place.image_offset, place.code, visit);
}

// COUNT packs of N elements: a run of 3 channels is aligned only as one of its packs is.
template <int N, int COUNT, class T> INLINE Pack<T, N * COUNT> load_run(const T* at) {
    Pack<Pack<T, N>, COUNT> packs;
#pragma unroll
    for (int i = 0; i < COUNT; ++i) packs[i] = load_pack<N>(at + i * N);
    return bit_cast<Pack<T, N * COUNT>>(packs);
}

template <int N, int RUN, class T> INLINE void store_run(T* at, const Pack<T, RUN>& run) {
    const auto packs = bit_cast<Pack<Pack<T, N>, RUN / N>>(run);
#pragma unroll
    for (int i = 0; i < RUN / N; ++i) store_global(at + i * N, packs[i]);
}

// What the column and the channel add to the code of the left tap of a lane's i-th pooled element.
template <int CHANNELS> INLINE u64 pair_code(const PoolShape& shape, u64 lane, int i) {
    const u64 column = 2 * (lane * POOL_PAIRS + i / CHANNELS);
    return column * shape.column.step + i % CHANNELS * shape.inner_step;
}
