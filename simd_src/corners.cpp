// Blend four inputs of 8 or 16 bits into each output:
//
//   out[y, x, c] = blend(in[low[y], low[x], c],  in[low[y], high[x], c],
//                        in[high[y], low[x], c], in[high[y], high[x], c])
//
// cuops/resample/primitives.py defines the six blends. A task owns some rows of a strip of columns.
//
// Python guarantees that every tap lies inside its axis, and that the weights keep to their
// formula's limits, which is why no sum overflows.
//
// columns.cpp puts each value's two columns side by side, so the arithmetic runs on flat rows and
// knows nothing of channels or strides. The last two rows are kept, so enlarging does the work
// along x once for each input row, and shrinking never reads the rows that it skips. Halving packed
// pixels needs no tables.
#include "corners.h"

namespace {

// A blend works on N values at a time, from value i on. If it SUMS_ACROSS, `across` turns a row of
// pairs into `Sum`s and `down` blends two rows of those; otherwise `down` gets the pairs. Each
// value has two `Weight`s, which lie as [count, 2] if it has PAIRED_WEIGHTS, and else as [2,
// count].
struct Row {
    const char* weights;
    i64 count;  // at least N

    template <class T, int N> INLINE Vec<T, N> tap_weights(int tap, i64 i) const {
        return load<Vec<T, N>>((const T*)weights + tap * count + i);
    }
};

INLINE Vec<u8, 32> bytes_of(Vec<i16, 32> x) {
    const Vec<i16, 32> low = 0, high = 255;
    return cast<u8>(__builtin_elementwise_min(__builtin_elementwise_max(x, low), high));
}

INLINE Vec<u16, 16> add_pairs(Vec<u8, 32> x) {
    const auto pairs = bit_cast<Vec<u16, 16>>(x);
    return (pairs & 255) + (pairs >> 8);
}

struct Truncated {
    static constexpr int N = 32;
    static constexpr bool PAIRED_WEIGHTS = true, SUMS_ACROSS = true;
    using Item = u8;
    using Weight = i16;
    using Sum = i16;

    explicit Truncated(const Corners&) {}

    INLINE Vec<Sum, 16> half(const Row& row, const char* pairs, i64 i) const {
        const auto both = cast<i16>(load<Vec<u8, 32>>(pairs + 2 * i));
        return narrow<i16>(multiply_pairs(both, load<Vec<i16, 32>>(row.weights + 4 * i)) >> 4);
    }

    INLINE void across(const Row& row, const char* pairs, i64 i, char* sums) const {
        store(sums + 2 * i, half(row, pairs, i));
        store(sums + 2 * i + 32, half(row, pairs, i + 16));
    }

    INLINE Vec<u8, N> down(const Row&, const char* top, const char* bottom, i32 y0, i32 y1,
                           i64 i) const {
        const auto term = [&](const char* sums, i32 weight) INLINE_LAMBDA {
            const Vec<i16, N> weights = i16(weight);
            return cast<i16>(cast<i32>(load<Vec<i16, N>>(sums + 2 * i)) * cast<i32>(weights) >> 16);
        };
        return bytes_of((term(top, y0) + term(bottom, y1) + 2) >> 2);
    }
};

// The mean of 2 x 2 packed pixels of uint8 with ties up, which needs no table. `down` gets the
// input rows themselves.
template <int CHANNELS> struct Halves {
    static constexpr int N = CHANNELS == 3 ? 24 : 32, LANE = N / 4;  // values for each 16-byte load

    // The sums of two loads' pairs, which start at value `first` of the N at `row`.
    static INLINE Vec<u16, 16> sums(const char* row, int first) {
        Vec<u8, 32> bytes, pairs = 0;
        const int second = min(2 * (first + LANE), 2 * N - 16);
        bytes.lo = load<Vec<u8, 16>>(row + 2 * first), bytes.hi = load<Vec<u8, 16>>(row + second);
#pragma unroll
        for (int i = 0; i < 2 * LANE; i++) {
            const int place = i / 2 + (i / 2 / CHANNELS + i % 2) * CHANNELS;
            pairs[i] = bytes[place];
            pairs[16 + i] = bytes[16 + 2 * (first + LANE) - second + place];
        }
        return add_pairs(pairs);
    }

    static INLINE void down(const char* top, const char* bottom, char* out) {
        Vec<u16, 32> total;
        total.lo = sums(top, 0) + sums(bottom, 0);
        total.hi = sums(top, N / 2) + sums(bottom, N / 2);
        const auto means = bytes_of(bit_cast<Vec<i16, 32>>((total + 2) >> 2));
        Vec<u8, 32> result = 0;
#pragma unroll
        for (int i = 0; i < N; i++) result[i] = means[i / LANE * 8 + i % LANE];
        if constexpr (N == 32)
            store(out, result);
        else
            store(out, result.lo), store(out + 16, result.hi.lo);
    }
};

// The exact formulas. Flipping the sign bit makes signed items unsigned, and adds a constant to the
// result, because the weights add up to a power of two.
template <class T, class Pair, class ColumnWeight, class Total> struct Exact {
    static constexpr int N = 16, BITS = 8 * sizeof(T);
    static constexpr bool SUMS_ACROSS = true, PAIRED_WEIGHTS = same_type<ColumnWeight, i16>;
    using Item = T;
    using Weight = ColumnWeight;
    using Sum = u32;

    T sign;
    Total shift, half, zero;  // totals below `zero` round their ties down

    explicit Exact(const Corners& plan)
        : sign(plan.dtype == Dtype::int8 || plan.dtype == Dtype::int16 ? 1 << (BITS - 1) : 0),
          shift(Total(2 * plan.weight_bits)),
          half(Total(1) << shift >> 1),
          zero(plan.formula == Formula::exact_half_away ? Total(sign) << shift : 0) {}

    INLINE void across(const Row& row, const char* pairs, i64 i, char* sums) const {
        const Vec<T, 2 * N> both = load<Vec<T, 2 * N>>(pairs + 2 * sizeof(T) * i) ^ sign;
        if constexpr (PAIRED_WEIGHTS) {
            const auto weights = load<Vec<i16, 2 * N>>(row.weights + 4 * i);
            store(sums + 4 * i, multiply_pairs(cast<i16>(both), weights));
        } else {
            const auto wide = cast<u32>(bit_cast<Vec<Pair, N>>(both));
            store(sums + 4 * i, (wide & u32(T(-1))) * row.tap_weights<u32, N>(0, i) +
                                    (wide >> BITS) * row.tap_weights<u32, N>(1, i));
        }
    }

    INLINE Vec<T, N> down(const Row&, const char* top, const char* bottom, i32 y0, i32 y1,
                          i64 i) const {
        const auto total = cast<Total>(load<Vec<u32, N>>(top + 4 * i)) * Total(u32(y0)) +
                           cast<Total>(load<Vec<u32, N>>(bottom + 4 * i)) * Total(u32(y1));
        const auto negative = (total - zero) >> (8 * sizeof(Total) - 1);
        return narrow<T>(cast<i32>((total - negative + half) >> shift)) ^ sign;
    }
};

template <bool PIXEL_FIRST> struct Floats {
    static constexpr int N = 16;
    static constexpr bool PAIRED_WEIGHTS = false, SUMS_ACROSS = false;
    using Item = u8;
    using Weight = i32;  // the bits of a float32
    using Sum = u16;

    explicit Floats(const Corners&) {}

    INLINE Vec<u8, N> down(const Row& row, const char* top, const char* bottom, i32 top_weight,
                           i32 bottom_weight, i64 i) const {
        const auto ab = cast<i32>(load<Vec<u16, N>>(top + 2 * i));
        const auto cd = cast<i32>(load<Vec<u16, N>>(bottom + 2 * i));
        const auto a = cast<float>(ab & 255), b = cast<float>(ab >> 8);
        const auto c = cast<float>(cd & 255), d = cast<float>(cd >> 8);
        const auto x0 = row.tap_weights<float, N>(0, i), x1 = row.tap_weights<float, N>(1, i);
        const float y0 = bit_cast<float>(top_weight), y1 = bit_cast<float>(bottom_weight);
        const auto total = PIXEL_FIRST
                               ? a * y0 * x0 + c * y1 * x0 + b * y0 * x1 + d * y1 * x1
                               : a * (y0 * x0) + b * (y0 * x1) + c * (y1 * x0) + d * (y1 * x1);
        return narrow<u8>(cast<i32>(total + 0.5f));
    }
};

// The last vector overlaps the one before.
template <int N, class F> INLINE void for_each_vector(i64 count, F f) {
    for (i64 i = 0; i < count - N; i += N) f(i);
    f(count - N);
}

// Whether `Halves` serves the strip's columns. The rows' weights are then 1 and 1, or 2 and 0.
bool halves(const Image& image, const Strip& strip, const Corners& plan) {
    const i64 channels = strip.channels;
    if (plan.dtype != Dtype::uint8 || plan.formula != Formula::exact_half_up ||
        plan.weight_bits != 1 || strip.values() < 32 || channels == 2 || channels > 4 ||
        image.column_stride != channels || strip.first_channel ||
        (channels > 1 && (image.channel_rank != 1 || image.channel_strides[0] != 1)))
        return false;
    const TapPairs& taps = plan.columns;
    for (i64 first = strip.first_column, x = first; x < first + strip.columns; x++)
        if (taps.low[x] != taps.low[first] + 2 * (x - first) || taps.high[x] - taps.low[x] != 1 ||
            taps.low_weight[x] != 1)
            return false;
    return true;
}

TapPairs read_taps(Job& job) {
    return {job.table<i32>().data, job.table<i32>().data, job.table<i32>().data,
            job.table<i32>().data};
}

}  // namespace

Corners read_corners(Job& job) {
    return {job.read<Dtype>(), job.read<Formula>(), job.read(), read_taps(job), read_taps(job)};
}

CornerBlender::CornerBlender(Scratch& scratch, const Image& image, const Strip& strip,
                             const Corners& plan, i64 row_count)
    : plan(plan), row_stride(image.row_stride), count(strip.values()) {
    if (halves(image, strip, plan)) {
        first_byte = plan.columns.low[strip.first_column] * strip.channels;
        filler = strip.channels == 1 ? halve<1> : strip.channels == 3 ? halve<3> : halve<4>;
        return;
    }
    const Inputs taps[] = {{plan.columns.low}, {plan.columns.high}};
    columns = Columns(scratch, image, strip, taps, 2, 2 * row_count);
    if (plan.formula == Formula::truncated_rows)
        prepare<Truncated>(scratch, strip);
    else if (plan.formula == Formula::pixel_first)
        prepare<Floats<true>>(scratch, strip);
    else if (plan.formula == Formula::weights_first)
        prepare<Floats<false>>(scratch, strip);
    else if (image.item_bytes == 2)
        prepare<Exact<u16, u32, u32, u64>>(scratch, strip);
    else if (plan.formula == Formula::wide_half_up)
        prepare<Exact<u8, u16, u32, u64>>(scratch, strip);
    else
        prepare<Exact<u8, u16, i16, u32>>(scratch, strip);
}

template <class Blend> void CornerBlender::prepare(Scratch& scratch, const Strip& strip) {
    using Weight = typename Blend::Weight;
    const i64 padded = max<i64>(count, Blend::N), channels = strip.channels;
    Weight* const table = scratch.take<Weight>(2 * padded);
    __builtin_memset(table, 0, 2 * Blend::N * sizeof(Weight));
    const i64 step = Blend::PAIRED_WEIGHTS ? 2 : 1, gap = Blend::PAIRED_WEIGHTS ? 1 : padded;
    for (i64 x = 0; x < strip.columns; x++) {
        const Weight low = Weight(plan.columns.low_weight[strip.first_column + x]);
        const Weight high = Weight(plan.columns.high_weight[strip.first_column + x]);
#pragma nounroll
        for (i64 i = x * channels; i < (x + 1) * channels; i++)
            table[i * step] = low, table[i * step + gap] = high;
    }
    weights = (char*)table;
    for (Kept& row : kept) {
        char* const pairs = (char*)scratch.take<typename Blend::Item>(2 * padded);
        char* const sums = (char*)scratch.take<typename Blend::Sum>(padded * Blend::SUMS_ACROSS);
        row = {nullptr, pairs, Blend::SUMS_ACROSS ? sums : pairs};
    }
    filler = fill_by<Blend>;
}

template <class Blend> void CornerBlender::fill_by(CornerBlender& self, const char* data, i64 first,
                                                   i64 stop, const Destination& destination) {
    constexpr int N = Blend::N;
    constexpr i64 ITEM = sizeof(typename Blend::Item);
    const Blend blend(self.plan);
    const TapPairs taps = self.plan.rows;
    const i64 count = self.count, row_stride = self.row_stride;
    const Row row{self.weights, max<i64>(count, N)};

    const auto sum_across = [&](Kept& kept, const char* source) {
        kept.source = source;
        if constexpr (Blend::SUMS_ACROSS)
            for_each_vector<N>(row.count, [row, blend, kept](i64 i) INLINE_LAMBDA {
                blend.across(row, kept.pairs, i, kept.values);
            });
    };

    for (i64 y = first; y < stop; y++) {
        const i32 y0 = taps.low_weight[y], y1 = taps.high_weight[y];
        const i64 next = min(y + 1, stop - 1);
        const char* const low = data + taps.low[y] * row_stride;
        const char* const high = y1 ? data + taps.high[y] * row_stride : low;  // else it adds 0

        // A row that is already kept stays in its place, and the other row takes the other.
        const bool crossed =
            self.kept[1].source == low || (high != low && self.kept[0].source == high);
        Kept &upper = self.kept[crossed], &lower = self.kept[low == high ? crossed : !crossed];
        const Pick picks[] = {{low, upper.pairs, data + taps.low[next] * row_stride},
                              {high, lower.pairs, data + taps.high[next] * row_stride}};
        const bool new_low = upper.source != low, new_high = high != low && lower.source != high;
        if (new_low && new_high)
            self.columns.pick_two(picks);
        else if (new_low || new_high)
            self.columns.pick(picks[new_high]);
        if (new_low) sum_across(upper, low);
        if (new_high) sum_across(lower, high);

        const char *const top = upper.values, *const bottom = lower.values;
        char* const out = destination.first_row + (y - first) * destination.stride;
        char short_row[N * ITEM];
        char* const to = count < N ? short_row : out;
        const Row local = row;
        for_each_vector<N>(local.count, [&, blend](i64 i) INLINE_LAMBDA {
            store(to + i * ITEM, blend.down(local, top, bottom, y0, y1, i));
        });
        if (count < N) __builtin_memcpy(out, short_row, count * ITEM);
        destination.finish(y, out);
    }
}

template <int CHANNELS> void CornerBlender::halve(CornerBlender& self, const char* data, i64 first,
                                                  i64 stop, const Destination& destination) {
    const TapPairs taps = self.plan.rows;
    for (i64 y = first; y < stop; y++) {
        const i64 low = taps.low_weight[y] ? taps.low[y] : taps.high[y];
        const i64 high = taps.high_weight[y] ? taps.high[y] : low;
        const char* const top = data + (low * self.row_stride + self.first_byte);
        const char* const bottom = data + (high * self.row_stride + self.first_byte);
        const i64 ahead = (taps.low[min(y + 1, stop - 1)] - low) * self.row_stride;
        char* const out = destination.first_row + (y - first) * destination.stride;
        for_each_vector<Halves<CHANNELS>::N>(self.count, [=](i64 i) INLINE_LAMBDA {
            __builtin_prefetch((const char*)(u64(top) + ahead + 2 * i));
            __builtin_prefetch((const char*)(u64(bottom) + ahead + 2 * i));
            Halves<CHANNELS>::down(top + 2 * i, bottom + 2 * i, out + i);
        });
        destination.finish(y, out);
    }
}

KERNEL(blend_corners) {
    const int y_axis = int(call.job.read()), x_axis = int(call.job.read());
    const Corners plan = read_corners(call.job);
    const Array x = call.arrays.next(), out = call.arrays.next();
    const i64 item_bytes = size_of(plan.dtype);
    const Image image = image_of(x, y_axis, x_axis, item_bytes, item_bytes);
    const Inputs unchanged[MOST_AXES];

    CornerBlender blender;
    const auto start = [&](const Strip& strip, i64 row_count) {
        Scratch scratch = call.scratch;
        blender = CornerBlender(scratch, image, strip, plan, row_count);
    };
    const auto fill = [&](const char* data, i64 first, i64 stop, const Destination& destination) {
        blender.fill(data, first, stop, destination);
    };
    for_each_strip(call, x, out, y_axis, x_axis, unchanged, item_bytes, 1, start, fill);
    return 0;
}
