// Max pooling with the index of each maximum, in one pass:
//
//   values[o] = image[the first tap of window o with the greatest key], indices[o] = its code
//
// Elements are compared as integer keys and moved as bits, so subnormals and NaN payloads survive
// the compiler's flush to zero. A thread writes its windows once.
//
// The host guarantees that every window holds an element of the image, that every code fits
// `Index`, and that VEC divides `inner` and the pointers are aligned to it.
//
// Bound by memory: lanes run along the flat row, and a thread has all its packs' loads in flight.
#include "pool_strips.cuh"

constexpr int BOOL_ORDER = 1;

// The leader of one window so far. `order` is a float's infinity, an integer's sign bit, or
// BOOL_ORDER, under which all bytes but zero tie.
template <class Bits, bool FLOAT, class Index> struct Leader {
    using Key = Either<sizeof(Bits) == 8, u64, u32>;
    using Code = Either<sizeof(Index) == 8, u64, u32>;

    Key key = 0;
    Bits bits = 0;
    Code code = 0;

    // The two zeros share a key, and so do all NaNs, above infinity.
    static INLINE Key key_of(Key bits, Key order) {
        if (sizeof(Bits) == 1 && order == BOOL_ORDER) return bits != 0;
        if constexpr (!FLOAT) return bits ^ order;
        constexpr Key SIGN = Key(1) << (8 * sizeof(Bits) - 1);
        // The magnitude with its sign, by a product: selects keep the integer unit busy enough.
        const Key value = bits + (bits / SIGN) * (SIGN - 2 * bits);
        return min(value + order, 2 * order + 1);  // a negative NaN wraps to the top
    }

    INLINE void challenge(const Leader& rival, bool first) {
        if (first || rival.key > key) *this = rival;
    }

    INLINE void challenge(Bits rival, u64 rival_code, u64 order, bool first) {
        challenge({key_of(rival, Key(order)), rival, Code(rival_code)}, first);
    }
};

// Any window. With few channels VEC is 1, and neighbouring taps come from the cache.
template <class Bits, bool FLOAT, class Index, int VEC, int AXES>
__global__ void __launch_bounds__(POOL_THREADS, 1)
max_pool(const void* __restrict__ image, void* __restrict__ values, void* __restrict__ indices,
         const PoolShape shape, const u64 order) {
    constexpr int N = PACKS<VEC>;
    if (thread_number() >= shape.threads) return;
    const Place<AXES> place(thread_number(), shape);
    Slot<VEC> slots[N];
    Taps taps[N];
    int most = 0;
#pragma unroll
    for (int i = 0; i < N; ++i) {
        slots[i] = Slot<VEC>(place, i, shape);
        taps[i] = Taps(shape.column, slots[i].column);
        taps[i].offset += slots[i].channel;
        most = max(most, taps[i].count);
    }

    Leader<Bits, FLOAT, Index> leaders[N][VEC];
    bool first = true;
    for_each_tap_row(shape, place, [&](i64 offset, u64 code) {
        const Bits* row = static_cast<const Bits*>(image) + offset;
#pragma unroll 1
        for (int t = 0; t < most; ++t, code += shape.column.code_step.value, first = false) {
            Pack<Bits, VEC> packs[N];
            // A window with fewer taps repeats its last, which cannot win a second time.
#pragma unroll
            for (int i = 0; i < N; ++i)
                packs[i] = load_pack<VEC>(row + taps[i].offset +
                                          min(t, taps[i].count - 1) * taps[0].pitch);
#pragma unroll
            for (int i = 0; i < N; ++i)
#pragma unroll
                for (int v = 0; v < VEC; ++v)
                    leaders[i][v].challenge(packs[i][v], code, order, first);
        }
    });

#pragma unroll
    for (int i = 0; i < N; ++i) {
        if (!slots[i].live) break;
        Pack<Bits, VEC> maxima;
        Pack<Index, VEC> codes;
#pragma unroll
        for (int v = 0; v < VEC; ++v) {
            maxima[v] = leaders[i][v].bits;
            const u64 channel_code = (slots[i].channel + v) * shape.inner_step;
            codes[v] = leaders[i][v].code + taps[i].code + channel_code;
        }
        store_global(static_cast<Bits*>(values) + slots[i].offset, maxima);
        store_global(static_cast<Index*>(indices) + slots[i].offset, codes);
    }
}

// Windows that cut the row into pairs of pixels, in whole groups of POOL_PAIRS. A group is one run
// of memory, so channels-first and RGB images move in wide words too.
template <class Bits, bool FLOAT, class Index, int CHANNELS, int AXES>
__global__ void __launch_bounds__(POOL_THREADS, 1)
max_pool_pairs(const void* __restrict__ image, void* __restrict__ values,
               void* __restrict__ indices, const PoolShape shape, const u64 order) {
    constexpr int RUN = POOL_PAIRS * CHANNELS;
    if (thread_number() >= shape.threads) return;
    const Place<AXES> place(thread_number(), shape);
    const u64 tap_code = shape.column.step + shape.column.tap_step;

    Leader<Bits, FLOAT, Index> leaders[RUN];
    bool first = true;
    for_each_tap_row(shape, place, [&](i64 offset, u64 code) {
        const auto pixels = load_run<2 * POOL_PAIRS, CHANNELS>(static_cast<const Bits*>(image) +
                                                               offset + place.lane * 2 * RUN);
#pragma unroll
        for (int i = 0; i < RUN; ++i) {
            const int left = i / CHANNELS * CHANNELS + i;
            leaders[i].challenge(pixels[left], code, order, first);
            leaders[i].challenge(pixels[left + CHANNELS], code + tap_code, order, false);
        }
        first = false;
    });

    Pack<Bits, RUN> maxima;
    Pack<Index, RUN> codes;
#pragma unroll
    for (int i = 0; i < RUN; ++i) {
        maxima[i] = leaders[i].bits;
        codes[i] = leaders[i].code + pair_code<CHANNELS>(shape, place.lane, i);
    }
    store_run<POOL_PAIRS>(static_cast<Bits*>(values) + thread_number() * RUN, maxima);
    store_run<POOL_PAIRS>(static_cast<Index*>(indices) + thread_number() * RUN, codes);
}

// 3x3 windows at stride 2. A window's leader is the first among those of its three rows.
// A tap outside the image repeats the nearest inside, code and all, which changes no result.
template <class Bits, bool FLOAT, class Index, int VEC>
__global__ void __launch_bounds__(POOL_THREADS, 1)
max_pool_strips(const void* __restrict__ image, void* __restrict__ values,
                void* __restrict__ indices, const StripShape shape, const u64 order) {
    constexpr int N = PACKS<VEC>, ROWS = STRIP_STRIDE * N + 1;
    if (thread_number() >= shape.threads) return;
    const Strip<VEC> strip(shape);
    const StripAxis &row = shape.row, &column = shape.column;
    const int top = STRIP_STRIDE * strip.row - row.before;
    const int left = STRIP_STRIDE * strip.column - column.before;

    Leader<Bits, FLOAT, u32> leaders[ROWS][VEC];
#pragma unroll
    for (int t = 0; t < STRIP_TAPS; ++t) {
        const int x = clamped(left + t, column.size);
        const Bits* taps =
            static_cast<const Bits*>(image) + strip.image_offset + (x * shape.inner + strip.channel);
        const u32 code = x * column.step + (x - left) * column.tap_step + strip.channel * shape.inner_step;
#pragma unroll
        for (int r = 0; r < ROWS; ++r) {
            const auto pack = load_below<VEC>(taps, clamped(top + r, row.size), shape.image_pitch);
#pragma unroll
            for (int v = 0; v < VEC; ++v) leaders[r][v].challenge(pack[v], code, order, t == 0);
        }
    }
#pragma unroll
    for (int r = 0; r < ROWS; ++r)
#pragma unroll
        for (int v = 0; v < VEC; ++v) leaders[r][v].code += clamped(top + r, row.size) * code_step(row);

    const u64 offset = strip.grid_offset + (strip.column * shape.inner + strip.channel);
#pragma unroll
    for (int i = 0; i < N; ++i) {
        Pack<Bits, VEC> maxima;
        Pack<Index, VEC> codes;
#pragma unroll
        for (int v = 0; v < VEC; ++v) {
            Leader<Bits, FLOAT, u32> leader;
#pragma unroll
            for (int t = 0; t < STRIP_TAPS; ++t) leader.challenge(leaders[STRIP_STRIDE * i + t][v], t == 0);
            maxima[v] = leader.bits;
            const u32 code = leader.code - (top + STRIP_STRIDE * i) * row.tap_step + v * shape.inner_step;
            codes[v] = strip.outer_code + code;
        }
        if (strip.row + i >= row.grid) continue;
        store_below(static_cast<Bits*>(values) + offset, strip.row + i, shape.grid_pitch, maxima);
        store_below(static_cast<Index*>(indices) + offset, strip.row + i, shape.grid_pitch, codes);
    }
}
