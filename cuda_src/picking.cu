// Taking at the indices, which is the tangent of max pooling and the transpose of unpooling:
//
//   out[o] = image[the tap of window o that indices[o] names], or 0
//
// A thread owns windows, as in `max_pool`, and writes them once. It reads only taps of those
// windows that are inside the image, whatever the indices hold. A window may have no such tap.
//
// The host guarantees that VEC divides `inner` and that the pointers are aligned to it.
//
// Bound by memory: lanes run along the flat row, and a thread has all its packs' loads in flight.
#include "pool_indices.cuh"

// Compares each tap's code with the index, so that the axes may be numbered in any order. An
// element is PARTS values of T. SUM adds the taps that share a code; without it T is only bits.
template <class T, int PARTS, bool SUM, class Index, int VEC, int AXES>
__global__ void __launch_bounds__(POOL_THREADS, 1)
pick(const void* __restrict__ image, const void* __restrict__ indices, void* __restrict__ out,
     const PoolShape shape, const u64 largest_index) {
    using Total = Either<SUM, SumOf<T, T>, T>;
    constexpr int N = PACKS<VEC>, WIDTH = VEC * PARTS;
    if (thread_number() >= shape.threads) return;
    const Place<AXES> place(thread_number(), shape);
    Slot<VEC> slots[N];
    Taps taps[N];
    Pack<Index, VEC> named[N];
    int most = 0;
#pragma unroll
    for (int i = 0; i < N; ++i) {
        slots[i] = Slot<VEC>(place, i, shape);
        named[i] = load_pack<VEC>(static_cast<const Index*>(indices) + slots[i].offset);
        taps[i] = Taps(shape.column, slots[i].column);
        taps[i].offset += slots[i].channel;
        taps[i].code += slots[i].channel * shape.inner_step;
        most = max(most, taps[i].count);
    }

    const u64 code_step = shape.column.code_step.value;
    Total totals[N][WIDTH] = {};
    for_each_tap_row(shape, place, [&](i64 offset, u64 code) {
#pragma unroll 1
        for (int t = 0; t < most; ++t, offset += taps[0].pitch, code += code_step) {
            // A window with fewer taps gets zeros, which change nothing even if named.
            Pack<T, WIDTH> terms[N] = {};
#pragma unroll
            for (int i = 0; i < N; ++i)
                if (t < taps[i].count)
                    terms[i] = load_pack<WIDTH>(static_cast<const T*>(image) +
                                                (offset + taps[i].offset) * PARTS);
#pragma unroll
            for (int i = 0; i < N; ++i)
#pragma unroll
                for (int w = 0; w < WIDTH; ++w) {
                    const int v = w / PARTS;
                    const u64 own_code = code + taps[i].code + v * shape.inner_step;
                    if (!names(named[i][v], own_code, largest_index)) continue;
                    if constexpr (SUM) totals[i][w] += widen<Total>(terms[i][w]);
                    else totals[i][w] |= terms[i][w];
                }
        }
    });

#pragma unroll
    for (int i = 0; i < N; ++i) {
        if (!slots[i].live) break;
        store_totals<SUM>(static_cast<T*>(out) + slots[i].offset * PARTS, totals[i]);
    }
}

// For overlapping windows, of which only the last to name an element takes it. A thread finds the
// element, and then asks the windows that hold it, whose indices come from the cache.
template <class Bits, int PARTS, class Index, int AXES>
__global__ void __launch_bounds__(POOL_THREADS, 1)
pick_last(const void* __restrict__ image, const void* __restrict__ indices, void* __restrict__ out,
          const PoolShape shape, const u64 largest_index) {
    if (thread_number() >= shape.threads) return;
    const Place<AXES> place(thread_number(), shape);
    const PoolAxis& column = shape.column;
    const Index* stored = static_cast<const Index*>(indices);
#pragma unroll 1
    for (int i = 0; i < PACKS<1>; ++i) {
        const Slot<1> slot(place, i, shape);
        if (!slot.live) break;
        const Named<AXES> named(stored[slot.offset], largest_index, place, slot, shape);
        Pack<Bits, PARTS> bits = {};
        bool overwritten = false;
        if (named.found) {
            bits = load_pack<PARTS>(static_cast<const Bits*>(image) + named.offset * PARTS);
            const Covers covers = covers_of(named.column, column.window);
            const u64 own_code = named.column * column.step + slot.channel * shape.inner_step;
            for_each_cover_row(shape, named.row, [&](i64 offset, u64 row_code) {
#pragma unroll 1
                for (int back = 0; back < covers.count; ++back) {
                    const Cover cover = covers.earlier(back, column.window);
                    const i64 at = offset + cover.window * column.grid_pitch + slot.channel;
                    if (at <= slot.offset) break;
                    const u64 code = row_code + own_code + cover.tap * column.tap_step;
                    overwritten |= names(stored[at], code, largest_index);
                }
            });
        }
        if (overwritten) bits = {};
        store_global(static_cast<Bits*>(out) + slot.offset * PARTS, bits);
    }
}
