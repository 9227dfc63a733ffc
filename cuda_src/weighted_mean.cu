// R(x v) / R(v) over each window (windows.cuh), where v is validity or alpha, and both sums run together.
// cuops/resample/reductions.py defines it. Under alpha the box's last axis holds the channels.
//
// Pillow's weights are multiples of 2^-22, so its sums of bytes are exact in double, in any order.
#include "windows.cuh"

struct Weighting {
    Headroom headroom;
    double limit;  // of a colour
    int by_alpha, in_bytes, multiplies, divides;
};

template <class Sum> struct WeightedMean {
    using Bits = BitsOf<Sum>;
    struct __align__(2 * sizeof(Sum)) Total {
        Sum value, weight;
    };
    static constexpr bool IS_WIDE = same_type<Sum, double>;
    Ends<Bits> ends;
    const Weighting& weighting;
    const Windows& shape;
    i64 to_alpha = 0;
    bool is_colour = false;

    INLINE void begin(int position) {
        if (!weighting.by_alpha) return;
        const WindowAxis& channels = shape.axes[shape.count - 1];
        const i64 later = channels.inputs - 1 - channels.first - coordinate(position, channels);
        to_alpha = later * channels.source_stride;
        is_colour = later != 0;
    }

    INLINE Strip<Total> terms(i64 at, const Strip<int>& apart) const {
        const Strip<Bits> bits = ends.load(at, apart);
        Strip<Total> terms;
        if (!weighting.by_alpha) {
            const Strip<Sum> values = numbers_of<Sum>(bits, ends.validity.source);
            const Strip<bool> valid = ends.are_valid(bits, at, apart);
            along_strip([&](int i) { terms[i] = valid[i] ? Total{values[i] * Sum(weighting.headroom.down), 1} : Total{}; });
            return terms;
        }
        const Strip<Bits> alpha_bits = ends.load(at + to_alpha, apart);
        if (IS_WIDE && weighting.in_bytes) {
            along_strip([&](int i) {
                const u32 alpha = u32(alpha_bits[i]), factor = is_colour && weighting.multiplies ? alpha : 255;
                terms[i] = {Sum((u32(bits[i]) * factor + 127) / 255), Sum(alpha)};
            });
            return terms;
        }
        const Strip<Sum> values = numbers_of<Sum>(bits, ends.validity.source);
        const Strip<Sum> alphas = numbers_of<Sum>(alpha_bits, ends.validity.source);
        along_strip([&](int i) { terms[i] = {is_colour && alphas[i] != 0 ? values[i] * alphas[i] : alphas[i], alphas[i]}; });
        return terms;
    }

    INLINE void add(Total& total, Sum weight, const Total& term) const {
        total = {fma(weight, term.value, total.value), fma(weight, term.weight, total.weight)};
    }

    INLINE void settle(Strip<Total>& totals) const {
        const auto byte = [](Sum sum) { return Sum(min(max(int(sum + Sum(0.5)), 0), 255)); };
        if (IS_WIDE && weighting.in_bytes) along_strip([&](int i) { totals[i] = {byte(totals[i].value), byte(totals[i].weight)}; });
    }

    INLINE void store(i64 at, const Total& total) const {
        constexpr Sum LARGEST = Sum(IS_WIDE ? 1.7976931348623157e308 : 3.4028234663852886e38);
        Sum mean = scaled_back<Sum>(total.value, weighting.headroom);
        const bool has_weight = total.weight > Sum(ends.validity.threshold);
        if (IS_WIDE && weighting.in_bytes) {
            if (is_colour && weighting.divides && has_weight) mean = Sum(255 * u32(mean) / u32(total.weight));
        } else if (is_colour || !weighting.by_alpha) {
            const Sum limit = weighting.by_alpha ? Sum(weighting.limit) : fmax(fabs(mean), LARGEST);
            mean = has_weight ? mean / total.weight : 0;
            if (fabs(mean) > limit) mean = copysign(limit, mean);
        }
        ends.store_mean(at, mean, has_weight || weighting.by_alpha);
    }
};

template <class Sum>
__global__ void __launch_bounds__(WINDOW_THREADS, 2)
weighted_mean(const void* source, const void* mask, void* target, void* target_mask, const Windows shape,
              const int* __restrict__ starts, const Sum* __restrict__ weights, const Validity validity,
              const Weighting weighting) {
    const WeightedMean<Sum> mean{{source, mask, target, target_mask, validity}, weighting, shape};
    reduce_windows(mean, shape, starts, weights);
}
