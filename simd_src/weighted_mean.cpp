// R(x v) / R(v), where v is validity or alpha.
//
// A tile's products are written to a stage that stays in the cache, `resample` sums them from
// there, and the quotients go to the target. Columns with no invalid input need no stage and no
// second sum, and a run of columns with no valid input needs no sum at all. Neither changes a bit.
#include "conversions.h"
#include "means.h"
#include "resample.h"

namespace {

using namespace means;

constexpr i64 CACHED_BYTES = 480 << 10;  // of a tile's buffers
// What `resample` leaves of the scratch, for an image and for a volume.
constexpr i64 MOST_BYTES[] = {1000 << 10, 560 << 10};
constexpr i64 MOST_CHANNELS = 32;  // that are never split; as in weighted_mean.py
constexpr i64 ROW_COST = 512;      // starting a row takes as long as this many elements more
constexpr i64 ROWS_AHEAD = 2;
constexpr i64 SEGMENT = 64;  // elements of a row that repay a sum of their own
constexpr NoData NOT_ZERO{255, 1, 254};

enum class Weight : i64 { validity, alpha, alpha_in_bytes };

struct Alpha {
    double limit;
    i64 multiplies, divides;
};

template <class Bits> INLINE void prefetch_below(const char* row, i64 i, i64 row_stride) {
    for (int line = 0; line < WIDE * SIZE<Bits>; line += 64)
        prefetch(row, i * SIZE<Bits> + ROWS_AHEAD * row_stride + line);
}

// Marks each WIDE elements of a box's rows among which some row may have an invalid one.
template <class Bits>
void find_gaps(const Volume& x, const Box& box, const NoData nodata, bool* gaps) {
    const i64 down = x.strides[ROWS];
    i64 unmarked = ceil_div(box.length(), WIDE);
    box.for_rows([&](i64 z, i64 y) {
        if (!unmarked) return;
        const char* row = x.row(box, z, y);
        bool* gap = gaps;
        along_row<WIDE>(box.length(), [&](i64 i) INLINE_LAMBDA {
            prefetch_below<Bits>(row, i, down);
            const auto bits = load<Vec<Bits, WIDE>>(row + i * SIZE<Bits>);
            if (__builtin_reduce_or(nodata.holds<Bits, WIDE>(bits))) unmarked -= !*gap, *gap = true;
            ++gap;
        });
    });
}

// Writes x v in the source's dtype, and v in bytes. Returns whether any input may be valid.
template <class Bits, bool MASKED> bool split(const Masked& x, const Box& box, const NoData nodata,
                                              const Volume& products, const Volume& weights) {
    const i64 down = x.values.strides[ROWS], mask_down = x.mask.strides[ROWS];
    Vec<u8, WIDE> any = 0;
    box.for_rows([&](i64 z, i64 y) {
        const char *row = x.values.row(box, z, y), *mask = x.mask.row(box, z, y);
        __builtin_assume((mask != nullptr) == MASKED);
        char *product = products.row(box, z, y), *weight = weights.row(box, z, y);
        along_row<WIDE>(box.length(), [&](i64 i) INLINE_LAMBDA {
            prefetch_below<Bits>(row, i, down);
            if (MASKED) prefetch_below<u8>(mask, i, mask_down);
            const auto bits = load<Vec<Bits, WIDE>>(row + i * SIZE<Bits>);
            const auto invalid = nodata.invalid<Bits, WIDE>(bits, MASKED ? mask : nullptr, i);
            const Vec<u8, WIDE> valid = cast<u8>(invalid) + u8(1);
            store(product + i * SIZE<Bits>, bits & ~cast<Bits>(invalid));
            store(weight + i, valid);
            any |= valid;
        });
    });
    return __builtin_reduce_or(any);
}

template <int CHANNELS, class T, class F>
INLINE i64 whole_pixels(const char* row, i64 length, T unit, F f) {
    constexpr int N = 2 * LANES, A = CHANNELS - 1;
    const Vec<T, N> units = unit;
    i64 i = 0;
#pragma nounroll
    for (; i + N <= length; i += N) {
        const auto x = load<Vec<T, N>>(row + i * sizeof(T));
#define LANE(k) (k & A) == A ? N + k : k | A
        f(i, x,
          __builtin_shufflevector(x, units, LANE(0), LANE(1), LANE(2), LANE(3), LANE(4), LANE(5),
                                  LANE(6), LANE(7), LANE(8), LANE(9), LANE(10), LANE(11), LANE(12),
                                  LANE(13), LANE(14), LANE(15)),
          __builtin_shufflevector(Vec<T, N>(0), Vec<T, N>(1), LANE(0), LANE(1), LANE(2), LANE(3),
                                  LANE(4), LANE(5), LANE(6), LANE(7), LANE(8), LANE(9), LANE(10),
                                  LANE(11), LANE(12), LANE(13), LANE(14), LANE(15)));
#undef LANE
    }
    return i;
}

// Calls f(i, x, alphas, is_alpha) with vectors that cover a row once. Beside each colour stands its
// pixel's alpha, and beside each alpha stands `unit`.
template <class T, class F>
INLINE void with_alphas(const char* row, i64 length, i64 channels, T unit, F f) {
    i64 i = channels == 4   ? whole_pixels<4>(row, length, unit, f)
            : channels == 2 ? whole_pixels<2>(row, length, unit, f)
                            : 0;
    using One = Vec<T, 1>;
    while (i < length) {
        const T alpha = load<T>(row + (i + channels - 1) * sizeof(T));
#pragma clang loop unroll(disable) vectorize(disable)
        for (i64 left = channels - 1; left >= 0; --left, ++i)
            f(i, One(load<T>(row + i * sizeof(T))), One(left ? alpha : unit), One(T(!left)));
    }
}

// Products of bytes are exact in uint16. Pillow rounds them to bytes.
template <class Product>
void multiply_bytes(const char* row, i64 length, i64 channels, char* out, i64 ahead) {
    constexpr bool ROUNDS = same_type<Product, u8>;
    with_alphas<u8>(row, length, channels, ROUNDS ? 255 : 1,
                    [=](i64 i, auto x, auto alphas, auto) INLINE_LAMBDA {
                        prefetch(row, i + ahead);
                        const auto products = cast<u16>(x) * cast<u16>(alphas);
                        if constexpr (ROUNDS)
                            store(out + i, cast<u8>((products + u16(127)) / u16(255)));
                        else
                            store(out + 2 * i, products);
                    });
}

// The quotient of two such numbers is never so near an integer that float32 would round it there.
void divide_bytes(const char* row, i64 length, i64 channels, char* out) {
    with_alphas<u8>(
        row, length, channels, 255, [=](i64 i, auto x, auto alphas, auto) INLINE_LAMBDA {
            const auto divisors = alphas == u8(0) ? decltype(x)(255) : alphas;
            const auto colours = __builtin_elementwise_min(x, divisors);
            const auto quotients =
                cast<float>(cast<i32>(colours)) * 255.0f / cast<float>(cast<i32>(divisors));
            store(out + i, narrow<u8>(cast<i32>(quotients)));
        });
}

template <class Sum> void multiply_sums(char* row, i64 length, i64 channels) {
    with_alphas<Sum>(row, length, channels, 1, [=](i64 i, auto x, auto alphas, auto) INLINE_LAMBDA {
        const decltype(x) zero = 0;
        store(row + i * sizeof(Sum), alphas == zero ? zero : x * alphas);
    });
}

template <class Sum> void divide_sums(char* row, i64 length, i64 channels, Sum limit) {
    with_alphas<Sum>(row, length, channels, 1,
                     [=](i64 i, auto x, auto alphas, auto is_alpha) INLINE_LAMBDA {
                         const decltype(x) zero = 0, high = limit, low = -limit;
                         auto colours = x / alphas;
                         colours = high < colours ? high : colours;
                         colours = low > colours ? low : colours;
                         colours = alphas > zero ? colours : zero;
                         store(row + i * sizeof(Sum), is_alpha == zero ? colours : x);
                     });
}

class WeightedMean {
public:
    explicit WeightedMean(Call& call)
        : weight(call.job.read<Weight>()),
          alpha(call.job.read<Alpha>()),
          validity(call.job.read<Validity>()),
          header(read_gather(call.job)),
          volumes(call, header.source, header.target) {
        for (int part = 0; part < AXES; ++part) {
            spans[part] = Spans::identity(volumes.outputs[part]);
            for (i64 i = 0; i < header.axes; ++i)
                if (given[i].axis == volumes.axis(part)) spans[part] = given[i].spans;
        }
        const bool of_bytes = header.source == Dtype::uint8;
        staged = weight != Weight::alpha ? header.source : of_bytes ? Dtype::uint16 : header.sums;
        summed = weight == Weight::alpha_in_bytes ? Dtype::uint8 : header.sums;
    }

    void run(Call& call) {
        Box tile;
        if (!volumes.seek(0, {{{0, 1}, {0, 1}, {0, 1}, {0, 1}}}, tile, x, out)) return;
        const Box largest = largest_tile();
        while (volumes.seek(call.next_task(), largest, tile, x, out)) fill(tile, call.scratch);
    }

private:
    struct {
        i64 axis;
        Spans spans;
    } given[3];
    const Weight weight;
    const Alpha alpha;
    const Validity validity;
    const GatherHeader header;
    const Volumes volumes;
    Spans spans[AXES];
    Dtype staged, summed;
    Masked x, out;

    GatherHeader read_gather(Job& job) {
        const auto start = job.read<GatherHeader>();
        for (i64 i = 0; i < start.axes; ++i)
            given[i].axis = job.read(), given[i].spans = Spans::read(job);
        return start;
    }

    i64 most_bytes() const { return MOST_BYTES[spans[SLICES].weights != nullptr]; }

    bool splits(const Box& tile, int axis) const {
        if (axis != CHANNELS) return tile[axis].size() > 1;
        return weight == Weight::validity && tile[axis].size() > MOST_CHANNELS;
    }

    // What `fill` takes of the scratch.
    i64 bytes(const Box& inputs, const Box& tile) const {
        const auto copies = [](const Masked& array, const Box& box) {
            return !array.values.is_packed(box) * Volume::buffer_bytes(box, array.values.item) +
                   !array.mask.is_packed(box) * Volume::buffer_bytes(box, 1);
        };
        const bool has_weights = weight == Weight::validity;
        Box slice = tile;
        slice[SLICES] = {0, 1};
        return copies(x, inputs) + copies(out, slice) +
               Volume::buffer_bytes(inputs, size_of(staged)) +
               has_weights * (Volume::buffer_bytes(inputs, 1) + inputs.length() / WIDE) +
               (1 + has_weights) * Volume::buffer_bytes(slice, size_of(summed));
    }

    Box usual_inputs(const Box& tile) const {
        Box inputs;
        for (int axis = 0; axis < AXES; ++axis) {
            const i64 size = volumes.inputs[axis];
            const double reach = double(tile[axis].size() - 1) * size / volumes.outputs[axis];
            inputs[axis] = {0, min(i64(reach) + spans[axis].span_size, size)};
        }
        return inputs;
    }

    // For each output: the inputs that two tiles both read, idle lanes, and the starts of rows.
    double cost(const Box& tile) const {
        const Box inputs = usual_inputs(tile);
        const auto work = [](const Box& box) {
            return double(box[SLICES].size()) * box[ROWS].size() * (box.length() + ROW_COST);
        };
        const double rows = tile[ROWS].size(), idle = round_up(tile[ROWS].size(), LANES) / rows;
        return (work(inputs) + work(tile)) * (1 + idle) / rows / tile[SLICES].size() /
               tile.length();
    }

    // Halves the axis that costs least, until the buffers suit the cache.
    Box largest_tile() const {
        Box tile, one{{{0, 1}, {0, 1}, {0, 1}, {0, min(volumes.outputs[CHANNELS], MOST_CHANNELS)}}};
        const i64 room =
            clamp(16 * bytes(usual_inputs(one), one), CACHED_BYTES, most_bytes() * 7 / 8);
        for (int axis = 0; axis < AXES; ++axis) tile[axis] = {0, volumes.outputs[axis]};
        while (bytes(usual_inputs(tile), tile) > room) {
            Box best = tile;
            double least = __DBL_MAX__;
            for (int axis = 0; axis < AXES; ++axis) {
                if (!splits(tile, axis)) continue;
                Box half = tile;
                const i64 length = ceil_div(tile[axis].size(), 2);
                half[axis].stop = tile[axis].size() > LANES ? round_up(length, LANES) : length;
                if (cost(half) < least) best = half, least = cost(half);
            }
            if (least == __DBL_MAX__) break;
            tile = best;
        }
        return tile;
    }

    void fill(const Box& tile, Scratch scratch) const {
        Box inputs;
        int widest = -1;
        for (int axis = 0; axis < AXES; ++axis) {
            inputs[axis] = window(spans[axis], tile[axis]);
            if (splits(tile, axis) && (widest < 0 || inputs[axis].size() > inputs[widest].size()))
                widest = axis;
        }
        if (bytes(inputs, tile) > most_bytes()) {  // spans need not be evenly spaced
            if (widest < 0) __builtin_trap();      // Python let through spans that are too long
            Box first = tile, second = tile;
            first[widest].stop = second[widest].start += tile[widest].size() / 2;
            fill(first, scratch);
            return fill(second, scratch);
        }
        const Masked source = x.read(inputs, scratch);
        if (weight == Weight::validity) return of_valid(source, inputs, tile, scratch);
        by_alpha(source.values, inputs, tile, scratch);
    }

    // Sums one slice of a tile into a buffer, which it returns.
    Volume sum(const Volume& from, Dtype dtype, const Box& slice, Scratch& scratch) const {
        const Volume to = Volume::buffer(slice, size_of(summed), scratch);
        const i64 z = slice[SLICES].start;
        Resampling resampling{
            {from.data, from.strides[ROWS], from.strides[COLUMNS], from.strides[CHANNELS], dtype},
            {to.data + z * to.strides[SLICES], to.strides[ROWS], to.strides[COLUMNS],
             to.strides[CHANNELS], summed},
            header.sums,
            spans[ROWS],
            spans[COLUMNS],
            header.rows_first != 0,
            spans[SLICES].weights ? &spans[SLICES] : nullptr,
            z,
            from.strides[SLICES]};
        left_float_range();  // a quotient's overflow must not pass for a sum's
        resample(resampling, {slice[ROWS], slice[COLUMNS], slice[CHANNELS]}, scratch);
        return to;
    }

    // Calls f(slice, target, scratch), which fills the packed rows of each slice of a tile.
    template <class F> INLINE void for_slices(const Box& tile, Scratch scratch, F f) const {
        for (i64 z = tile[SLICES].start; z < tile[SLICES].stop; ++z) {
            Box slice = tile;
            slice[SLICES] = {z, z + 1};
            Scratch rest = scratch;
            const Masked target = out.room(slice, rest);
            f(slice, target, rest);
            out.write(target, slice);
        }
    }

    template <class F> INLINE void with_sums(F f) const {
        if (summed == Dtype::float32) return f.template operator()<float>();
        f.template operator()<double>();
    }

    // Takes a tile as runs of columns that have invalid inputs, and runs that have none.
    void of_valid(const Masked& source, const Box& inputs, const Box& tile, Scratch scratch) const {
        if (validity.whole < 0) return of_run(source, inputs, tile, true, scratch);
        bool* gaps = scratch.take<bool>(ceil_div(inputs.length(), WIDE));
        __builtin_memset(gaps, 0, ceil_div(inputs.length(), WIDE));
        if (source.mask.data) find_gaps<u8>(source.mask, inputs, NOT_ZERO, gaps);
        if (validity.nodata.kept)
            sliding::with_size(source.values.item, [&]<class Bits>() {
                find_gaps<Bits>(source.values, inputs, validity.nodata, gaps);
            });
        const Range all = inputs[COLUMNS], outputs = tile[COLUMNS];
        const i64 channels = tile[CHANNELS].size(), least = ceil_div(WIDE, channels);
        const i64 step = max(least, SEGMENT * outputs.size() / max(inputs.length(), tile.length()));
        Box run = tile, read = inputs;
        bool has_gaps = false;
        const auto finish_run = [&](i64 stop) {
            run[COLUMNS].stop = stop;
            Range& columns = read[COLUMNS];
            columns.stop = min(max(columns.stop, columns.start + least), all.stop);  // stays packed
            columns.start = max(min(columns.start, columns.stop - least), all.start);
            of_run(source, read, run, has_gaps, scratch);
            run[COLUMNS].start = stop;
        };
        for (i64 start = outputs.start, stop; start < outputs.stop; start = stop) {
            stop = start + 2 * step <= outputs.stop ? start + step : outputs.stop;
            const Range columns = window(spans[COLUMNS], {start, stop});
            bool found = false;
            for (i64 i = (columns.start - all.start) * channels / WIDE;
                 i * WIDE < (columns.stop - all.start) * channels; ++i)
                found |= gaps[i];
            if (found != has_gaps && start > outputs.start) finish_run(start);
            const bool is_first = start == run[COLUMNS].start;
            read[COLUMNS] = is_first ? columns
                                     : Range{min(read[COLUMNS].start, columns.start),
                                             max(read[COLUMNS].stop, columns.stop)};
            has_gaps = found;
        }
        finish_run(outputs.stop);
    }

    void of_run(const Masked& source, const Box& inputs, const Box& tile, bool has_gaps,
                Scratch scratch) const {
        Volume products = source.values, valid;
        bool any_valid = true;
        if (has_gaps) {
            products = Volume::buffer(inputs, products.item, scratch);
            valid = Volume::buffer(inputs, 1, scratch);
            sliding::with_size(products.item, [&]<class Bits>() {
                const auto fill = source.mask.data ? split<Bits, true> : split<Bits, false>;
                any_valid = fill(source, inputs, validity.nodata, products, valid);
            });
        }
        for_slices(tile, scratch, [&](const Box& slice, const Masked& target, Scratch rest) {
            Volume sums, weights;
            if (any_valid) {
                sums = sum(products, staged, slice, rest);
                if (valid.data) weights = sum(valid, Dtype::uint8, slice, rest);
            } else {
                sums = weights = Volume::buffer(slice, size_of(summed), rest);
                __builtin_memset(sums.row(slice, slice[SLICES].start, slice[ROWS].start), 0,
                                 Volume::buffer_bytes(slice, sums.item));
            }
            with_sums([&]<class Sum>() {
                slice.for_rows([&](i64 z, i64 y) {
                    store_means((Sum*)sums.row(slice, z, y), (Sum*)weights.row(slice, z, y),
                                slice.length(), validity, header.target,
                                target.values.row(slice, z, y), target.mask.row(slice, z, y));
                });
            });
        });
    }

    Volume multiplied(const Volume& source, const Box& inputs, Scratch& scratch) const {
        if (!alpha.multiplies) return source;
        const Volume products = Volume::buffer(inputs, size_of(staged), scratch);
        const i64 length = inputs.length(), channels = inputs[CHANNELS].size();
        const i64 ahead = ROWS_AHEAD * source.strides[ROWS];
        inputs.for_rows([&](i64 z, i64 y) {
            char *from = source.row(inputs, z, y), *to = products.row(inputs, z, y);
            if (staged == Dtype::uint8)
                return multiply_bytes<u8>(from, length, channels, to, ahead);
            if (staged == Dtype::uint16)
                return multiply_bytes<u16>(from, length, channels, to, ahead);
            sliding::Lookahead(from, ahead, length * source.item, 1).step();
            with_sums([&]<class Sum>() {
                sliding::widen_row((Sum*)to, from, header.source, length);
                multiply_sums<Sum>(to, length, channels);
            });
        });
        return products;
    }

    void by_alpha(const Volume& source, const Box& inputs, const Box& tile, Scratch scratch) const {
        const Volume products = multiplied(source, inputs, scratch);
        const i64 length = tile.length(), channels = tile[CHANNELS].size();
        for_slices(tile, scratch, [&](const Box& slice, const Masked& target, Scratch rest) {
            const Volume sums = sum(products, staged, slice, rest);
            slice.for_rows([&](i64 z, i64 y) {
                char *from = sums.row(slice, z, y), *to = target.values.row(slice, z, y);
                if (!alpha.divides) return (void)__builtin_memcpy(to, from, length);
                if (summed == Dtype::uint8) return divide_bytes(from, length, channels, to);
                with_sums([&]<class Sum>() {
                    divide_sums(from, length, channels, Sum(alpha.limit));
                    sliding::narrow_row(to, header.target, (Sum*)from, length);
                });
            });
        });
    }
};

}  // namespace

KERNEL(weighted_mean) {
    WeightedMean(call).run(call);
    return 0;
}
