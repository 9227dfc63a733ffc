// The mean of each block's valid inputs (windows.cuh): exact for integers, and for floats in the order that
// cuops/resample/reductions.py defines. The host guarantees that a block has fewer than 2^31 inputs.
#include "windows.cuh"

// Integers are added as keys, which are never negative. A key's offset is even, so ties round alike.
struct MeanKeys {
    u64 least, most, blank;  // least and most bound what the target can hold
};

struct ExactMean {
    struct Total {
        u64 high, low;  // the sums of each key's two digits of 32 bits
        u32 count;
    };
    Ends<u64> ends;
    const MeanKeys& keys;

    INLINE void begin(int) {}
    INLINE void settle(Strip<Total>&) const {}

    INLINE Strip<Total> terms(i64 at, const Strip<int>& apart) const {
        Strip<u64> bits = ends.load(at, apart);
        const Strip<bool> valid = ends.are_valid(bits, at, apart);
        if (ends.validity.source.kind == KIND_BOOL) along_strip([&](int i) { bits[i] = bits[i] != 0; });
        Strip<Total> terms;
        along_strip([&](int i) {
            const u64 key = valid[i] ? bits[i] ^ ends.validity.source.sign : 0;
            terms[i] = {key >> 32, u32(key), valid[i]};
        });
        return terms;
    }

    INLINE void add(Total& total, int, const Total& term) const {
        total = {total.high + term.high, total.low + term.low, total.count + term.count};
    }

    INLINE void store(i64 at, const Total& total) const {
        const u64 count = max(total.count, 1u), high = total.high ? total.high / count : 0;
        const u64 low = ((total.high - high * count) << 32) + total.low;
        const u64 floor = (high << 32) + low / count;
        const u64 key = min(max(floor + (2 * (low % count) + (floor & 1) > count), keys.least), keys.most);
        const u64 bits = (key - ends.validity.source.sign) & ends.validity.target.ones;
        ends.store_beside(at, bits, floor < keys.blank, total.count != 0);
    }
};

struct FloatMean {
    struct Total {
        double sum, scaled;  // the second stands in where the first overflows
        u32 count;
    };
    static constexpr double UP = 4294967296.0;  // 1 / HOST_SCALE
    Ends<u64> ends;

    INLINE void begin(int) {}
    INLINE void settle(Strip<Total>&) const {}

    INLINE Strip<Total> terms(i64 at, const Strip<int>& apart) const {
        const Strip<u64> bits = ends.load(at, apart);
        const Strip<bool> valid = ends.are_valid(bits, at, apart);
        const Strip<double> values = numbers_of<double>(bits, ends.validity.source);
        Strip<Total> terms;
        along_strip([&](int i) {
            const double value = valid[i] ? values[i] : 0;
            terms[i] = {value, __dmul_rn(value, 1 / UP), valid[i]};
        });
        return terms;
    }

    INLINE void add(Total& total, int, const Total& term) const {
        total = {total.sum + term.sum, total.scaled + term.scaled, total.count + term.count};
    }

    INLINE void store(i64 at, const Total& total) const {
        const bool overflowed = ends.validity.source.kind == KIND_FLOAT64 && !(fabs(total.sum) <= 1.7976931348623157e308);
        const double mean = (overflowed ? total.scaled : total.sum) / max(total.count, 1u);
        ends.store_mean(at, overflowed ? mean * UP : mean, total.count != 0);
    }
};

template <bool EXACT>
__global__ void __launch_bounds__(WINDOW_THREADS, 2)
block_mean(const void* source, const void* mask, void* target, void* target_mask, const Windows shape,
           const Validity validity, const MeanKeys keys) {
    const Ends<u64> ends{source, mask, target, target_mask, validity};
    if constexpr (EXACT) reduce_windows<void>(ExactMean{ends, keys}, shape, nullptr, nullptr);
    else reduce_windows<void>(FloatMean{ends}, shape, nullptr, nullptr);
}
