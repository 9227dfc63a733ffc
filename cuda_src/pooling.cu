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
#include "pool_windows.cuh"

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
        const Key magnitude = bits & (SIGN - 1);
        if (magnitude > order) return ~Key(0);
        return bits & SIGN ? SIGN - magnitude : SIGN + magnitude;
    }

    INLINE void challenge(Bits rival, u64 rival_code, u64 order, bool first) {
        const Key rival_key = key_of(rival, Key(order));
        if (first || rival_key > key) key = rival_key, bits = rival, code = Code(rival_code);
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
