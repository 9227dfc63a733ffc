// The greatest or least valid tap of each window (windows.cuh), as the greatest of unsigned keys.
// cuops/resample/reductions.py defines it. Sum is double for 64-bit elements, and for long spans.
#include "windows.cuh"

// Keys wrap around, so with `turn` taken off, the NaNs at the losing end pass the other.
struct KeyOrder {
    u64 flip, turn;
};

template <class Sum> struct Extreme {
    using Bits = BitsOf<Sum>;
    struct __align__(2 * sizeof(Sum)) Total {
        Bits key;
        Sum weight;
    };
    Ends<Bits> ends;
    const KeyOrder& order;

    INLINE void begin(int) {}
    INLINE void settle(Strip<Total>&) const {}

    INLINE Strip<Total> terms(i64 at, const Strip<int>& apart) const {
        const Strip<Bits> bits = ends.load(at, apart);
        const Strip<bool> valid = ends.are_valid(bits, at, apart);
        Strip<Total> terms;
        with_kind(ends.validity.source, [&](const Dtype& dtype) {
            along_strip([&](int i) {
                const Bits key = ((key_of(bits[i], dtype) ^ Bits(order.flip)) - Bits(order.turn)) & Bits(dtype.ones);
                terms[i] = valid[i] ? Total{key, 1} : Total{};
            });
        });
        return terms;
    }

    INLINE void add(Total& total, Sum weight, const Total& term) const {
        total = {max(total.key, term.key), fma(weight, term.weight, total.weight)};
    }

    INLINE void store(i64 at, const Total& total) const {
        const Dtype& dtype = ends.validity.source;
        const Bits key = ((total.key + Bits(order.turn)) ^ Bits(order.flip)) & Bits(dtype.ones);
        ends.store(at, bits_of(key, dtype), total.weight > Sum(ends.validity.threshold));
    }
};

template <class Sum>
__global__ void __launch_bounds__(WINDOW_THREADS, 2)
window_extreme(const void* source, const void* mask, void* target, void* target_mask, const Windows shape,
               const int* __restrict__ starts, const Sum* __restrict__ weights, const Validity validity,
               const KeyOrder order) {
    reduce_windows(Extreme<Sum>{{source, mask, target, target_mask, validity}, order}, shape, starts, weights);
}
