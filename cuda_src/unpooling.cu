// Max unpooling as a gather:
//
//   out[x] = the last, or the sum, of values[o] over the windows o that hold x and name it
//
// A thread compares its own elements' codes with the index of each window that covers them, in
// row-major order, and writes them once. So there is no zero fill and no atomic, the result repeats
// bit for bit, and no index is ever used as an address.
//
// The host guarantees that VEC divides `inner` and that the pointers are aligned to it.
//
// Bound by the stores: the values and indices that neighbours share come from the cache.
#include "pool_indices.cuh"
#include "pool_strips.cuh"

// Any window. An element is PARTS values of T: two if it is complex. Unless SUM, T is only bits.
template <class T, int PARTS, bool SUM, class Index, int VEC, int AXES>
__global__ void __launch_bounds__(POOL_THREADS, 1)
max_unpool(const void* __restrict__ values, const void* __restrict__ indices,
           void* __restrict__ out, const PoolShape shape, const u64 largest_index) {
    using Total = Either<SUM, SumOf<T, T>, T>;
    constexpr int N = PACKS<VEC>, WIDTH = VEC * PARTS;
    if (thread_number() >= shape.threads) return;
    const Place<AXES> place(thread_number(), shape);
    const PoolAxis& column = shape.column;
    Slot<VEC> slots[N];
    Covers covers[N];
    u64 own_code[N];
    int most = 0;
#pragma unroll
    for (int i = 0; i < N; ++i) {
        slots[i] = Slot<VEC>(place, i, shape);
        covers[i] = covers_of(slots[i].column, column.window);
        own_code[i] = slots[i].column * column.step + slots[i].channel * shape.inner_step;
        most = max(most, covers[i].count);
    }

    Total totals[N][WIDTH] = {};
    for_each_cover_row(shape, place, [&](i64 offset, u64 row_code) {
#pragma unroll 1
        for (int back = most - 1; back >= 0; --back) {
            Cover cover[N];
            Pack<T, WIDTH> terms[N];
            Pack<Index, VEC> named[N];
            // A pack with fewer windows loads one anyway, so that no load waits on a branch.
#pragma unroll
            for (int i = 0; i < N; ++i) {
                cover[i] = covers[i].earlier(back < covers[i].count ? back : 0, column.window);
                const i64 at = offset + cover[i].window * column.grid_pitch + slots[i].channel;
                terms[i] = load_pack<WIDTH>(static_cast<const T*>(values) + at * PARTS);
                named[i] = load_pack<VEC>(static_cast<const Index*>(indices) + at);
            }
#pragma unroll
            for (int i = 0; i < N; ++i) {
                const bool held = back < covers[i].count;
                const u64 code = row_code + own_code[i] + cover[i].tap * column.tap_step;
#pragma unroll
                for (int w = 0; w < WIDTH; ++w) {
                    const int v = w / PARTS;
                    if (!held || !names(named[i][v], code + v * shape.inner_step, largest_index))
                        continue;
                    if constexpr (SUM) totals[i][w] += widen<Total>(terms[i][w]);
                    else totals[i][w] = terms[i][w];
                }
            }
        }
    });

#pragma unroll
    for (int i = 0; i < N; ++i) {
        if (!slots[i].live) break;
        store_totals<SUM>(static_cast<T*>(out) + slots[i].offset * PARTS, totals[i]);
    }
}

// Moves bits for windows that cut the row into pairs of pixels, as `max_pool_pairs` does.
template <class Bits, class Index, int CHANNELS, int AXES>
__global__ void __launch_bounds__(POOL_THREADS, 1)
max_unpool_pairs(const void* __restrict__ values, const void* __restrict__ indices,
                 void* __restrict__ out, const PoolShape shape, const u64 largest_index) {
    constexpr int RUN = POOL_PAIRS * CHANNELS;
    if (thread_number() >= shape.threads) return;
    const Place<AXES> place(thread_number(), shape);
    const u64 tap_code = shape.column.step + shape.column.tap_step;

    Pack<Bits, 2 * RUN> pixels = {};
    for_each_cover_row(shape, place, [&](i64 offset, u64 row_code) {
        const i64 at = offset + place.lane * RUN;
        const auto bits = load_run<POOL_PAIRS, CHANNELS>(static_cast<const Bits*>(values) + at);
        const auto named = load_run<POOL_PAIRS, CHANNELS>(static_cast<const Index*>(indices) + at);
#pragma unroll
        for (int i = 0; i < RUN; ++i) {
            const int left = i / CHANNELS * CHANNELS + i;
            const u64 code = row_code + pair_code<CHANNELS>(shape, place.lane, i);
            if (names(named[i], code, largest_index)) pixels[left] = bits[i];
            if (names(named[i], code + tap_code, largest_index)) pixels[left + CHANNELS] = bits[i];
        }
    });
    store_run<2 * POOL_PAIRS>(static_cast<Bits*>(out) + thread_number() * 2 * RUN, pixels);
}

// Moves bits for windows that tile the image. A thread owns windows, as in `max_pool`, and writes
// all their taps, so that it works out its place once for all of them.
template <class Bits, class Index, int VEC, int AXES>
__global__ void __launch_bounds__(POOL_THREADS, 1)
max_unpool_tiles(const void* __restrict__ values, const void* __restrict__ indices,
                 void* __restrict__ out, const PoolShape shape, const u64 largest_index) {
    constexpr int N = PACKS<VEC>;
    if (thread_number() >= shape.threads) return;
    const Place<AXES> place(thread_number(), shape);
    const PoolAxis& column = shape.column;
    Slot<VEC> slots[N];
    Pack<Bits, VEC> bits[N];
    Pack<Index, VEC> named[N];
    i64 own_offset[N];
    u64 own_code[N];
#pragma unroll
    for (int i = 0; i < N; ++i) {
        slots[i] = Slot<VEC>(place, i, shape);
        bits[i] = load_pack<VEC>(static_cast<const Bits*>(values) + slots[i].offset);
        named[i] = load_pack<VEC>(static_cast<const Index*>(indices) + slots[i].offset);
        const int position = slots[i].column * column.window.taps;
        own_offset[i] = position * column.image_pitch + slots[i].channel;
        own_code[i] = position * column.step + slots[i].channel * shape.inner_step;
    }

    for_each_tap_row(shape, place, [&](i64 offset, u64 code) {
#pragma unroll 1
        for (int t = 0; t < column.window.taps; ++t) {
#pragma unroll
            for (int i = 0; i < N; ++i) {
                Pack<Bits, VEC> results = {};
#pragma unroll
                for (int v = 0; v < VEC; ++v)
                    if (names(named[i][v], code + own_code[i] + v * shape.inner_step, largest_index))
                        results[v] = bits[i][v];
                if (slots[i].live) store_global(static_cast<Bits*>(out) + offset + own_offset[i], results);
            }
            offset += column.image_pitch;
            code += column.code_step.value;
        }
    });
}

// One window's value, and how far its index is past the code of its first tap.
template <class T, bool SUM> struct Term {
    using Total = Either<SUM, SumOf<T, T>, T>;
    static constexpr u32 NO_TAP = ~0u;

    Total value;
    u32 distance;

    INLINE void give(Total& total, u32 tap_code) const {
        if (distance != tap_code) return;
        if constexpr (SUM) total += value;
        else total = value;
    }
};

// 3x3 windows at stride 2. Along each axis, of a cell's two elements one is shared by two windows,
// and the other is the middle tap of one of them: of the earlier if the padding is odd.
// With `paired`, a cell's row is one aligned word. Indices are integers.
template <class T, bool SUM, class Index, int VEC>
__global__ void __launch_bounds__(POOL_THREADS, 1)
max_unpool_strips(const void* __restrict__ values, const void* __restrict__ indices,
                  void* __restrict__ out, const StripShape shape, const u64 largest_index,
                  const int paired) {
    using Total = typename Term<T, SUM>::Total;
    constexpr int N = PACKS<VEC>;
    if (thread_number() >= shape.threads) return;
    const Strip<VEC> strip(shape);
    const StripAxis &row = shape.row, &column = shape.column;
    const int first_row = strip.row + ((row.before - 1) >> 1);
    const int first_column = strip.column + ((column.before - 1) >> 1);

    Term<T, SUM> terms[N + 1][2][VEC];
#pragma unroll
    for (int j = 0; j < 2; ++j) {
        const int across = clamped(first_column + j, column.grid);
        const u64 offset = strip.grid_offset + (across * shape.inner + strip.channel);
        const u32 column_code =
            (STRIP_STRIDE * across - column.before) * column.step + strip.channel * shape.inner_step;
#pragma unroll
        for (int i = 0; i <= N; ++i) {
            const int down = clamped(first_row + i, row.grid);
            const auto pack = load_below<VEC>(static_cast<const T*>(values) + offset, down, shape.grid_pitch);
            const auto named =
                load_below<VEC>(static_cast<const Index*>(indices) + offset, down, shape.grid_pitch);
            const bool exists =
                (u32(first_row + i) < u32(row.grid)) & (u32(first_column + j) < u32(column.grid));
            const u32 code = (STRIP_STRIDE * down - row.before) * row.step + column_code;
#pragma unroll
            for (int v = 0; v < VEC; ++v) {
                Term<T, SUM>& term = terms[i][j][v];
                if constexpr (SUM) term.value = widen<Total>(pack[v]);
                else term.value = pack[v];
                const u64 in_image = named[v] - strip.outer_code;
                const bool negative = sizeof(Index) < 8 && named[v] > Index(largest_index);
                const bool near = exists & !negative & (in_image >> 32 == 0);
                term.distance = near ? u32(in_image) - code - v * shape.inner_step : term.NO_TAP;
            }
        }
    }

    const bool odd = column.before & 1, odd_rows = row.before & 1;
    const int left = STRIP_STRIDE * strip.column, top = STRIP_STRIDE * strip.row;
    T* cells = static_cast<T*>(out) + strip.image_offset + (left * shape.inner + strip.channel);
    // These windows settle one row more than the strip has: the first or the last is a neighbour's.
#pragma unroll
    for (int r = 0; r <= STRIP_STRIDE * N; ++r) {
        if (r == 0 ? !odd_rows : r == STRIP_STRIDE * N && odd_rows) continue;
        const int y = top + r - !odd_rows;
        Pack<T, VEC> pixels[2];
#pragma unroll
        for (int v = 0; v < VEC; ++v) {
            Total shared = {}, middle = {};
#pragma unroll
            for (int i = r / 2; i <= (r + 1) / 2; ++i) {
                const u32 row_code = (r + 1 - STRIP_STRIDE * i) * code_step(row);
                const Term<T, SUM> earlier = terms[i][0][v], later = terms[i][1][v];
                earlier.give(shared, row_code + 2 * code_step(column));
                later.give(shared, row_code);
                const Term<T, SUM> own = {odd ? earlier.value : later.value,
                                          odd ? earlier.distance : later.distance};
                own.give(middle, row_code + code_step(column));
            }
            pixels[0][v] = from_total<T, SUM>(odd ? middle : shared);
            pixels[1][v] = from_total<T, SUM>(odd ? shared : middle);
        }
        if (y >= row.size) continue;
        if (VEC == 1 && paired) {
            store_below(cells, y, shape.image_pitch, Pack<T, 2>{pixels[0][0], pixels[1][0]});
        } else {
            store_below(cells, y, shape.image_pitch, pixels[0]);
            if (left + 1 < column.size) store_below(cells + shape.inner, y, shape.image_pitch, pixels[1]);
        }
    }
}

// Looks for indices that name no element of their own window. Each warp of a small grid reports the
// position and the bits of its first one, or a position of all ones, so `report` needs no clearing.
template <class Index, int AXES>
__global__ void __launch_bounds__(POOL_THREADS, 1)
find_bad_indices(const void* __restrict__ indices, u64* __restrict__ report, const PoolShape shape,
                 const u64 largest_index) {
    constexpr int N = PACKS<1>;
    constexpr u64 NONE = ~u64(0);
    const Index* stored = static_cast<const Index*>(indices);
    u64 first_bad = NONE;
    for (u64 thread = thread_number(); thread < shape.threads;
         thread += u64(gridDim.x) * POOL_THREADS) {
        const Place<AXES> place(thread, shape);
        Slot<1> slots[N];
        Index named[N];
#pragma unroll
        for (int i = 0; i < N; ++i) {
            slots[i] = Slot<1>(place, i, shape);
            named[i] = stored[slots[i].offset];
        }
#pragma unroll
        for (int i = 0; i < N; ++i) {
            if (!Named<AXES>(named[i], largest_index, place, slots[i], shape).found)
                first_bad = min(first_bad, u64(slots[i].offset));
        }
    }
#pragma unroll
    for (int distance = WARP / 2; distance > 0; distance /= 2)
        first_bad = min(first_bad, __shfl_xor_sync(~0u, first_bad, distance));
    if (threadIdx.x % WARP == 0) {
        u64* row = report + 2 * (thread_number() / WARP);
        row[0] = first_bad;
        row[1] = first_bad == NONE ? 0 : stored[first_bad];
    }
}
