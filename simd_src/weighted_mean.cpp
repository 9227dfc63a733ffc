// R(x v) / R(v), where v is validity or alpha.
//
// A tile's products are written to a stage that stays in the cache, `resample` sums them from
// there, and the quotients go to the target. Columns with no invalid input need no stage and no
// second sum, and a run of columns with no valid input needs no sum at all. Where float32 sums
// of an image take the rows first, that pass tests validity itself and nothing is staged. None of
// this changes a bit.
#include "conversions.h"
#include "means.h"
#include "resample.h"
#include "sum_rows.h"

namespace {

using namespace means;

constexpr i64 CACHED_BYTES = 480 << 10;  // of a tile's buffers
// What `resample` leaves of the scratch, for an image and for a volume.
constexpr i64 MOST_BYTES[] = {1000 << 10, 560 << 10};
constexpr i64 MOST_CHANNELS = 32;  // that are never split; as in weighted_mean.py
constexpr i64 ROW_COST = 512;      // starting a row takes as long as this many elements more
constexpr i64 ROWS_AHEAD = 2;
constexpr i64 SEGMENT = 64;  // elements of a row that repay a sum of their own
constexpr i64 BAND = LANES;  // output rows whose sums along y go on together
constexpr NoData NOT_ZERO{255, 1, 254};

enum class Weight : i64 { validity, alpha, alpha_in_bytes };

struct Alpha {
    double limit;
    i64 multiplies, divides;
};

// What is known of WIDE elements of some rows. Each bit below SOME_VALID tells of invalid ones, in
// a band among the taps of one pair of rows.
using Marks = u16;
constexpr Marks SOME_VALID = 1 << BAND / 2;

template <class Bits> INLINE void prefetch_below(const char* row, i64 i, i64 row_stride) {
    for (int line = 0; line < WIDE * SIZE<Bits>; line += 64)
        prefetch(row, i * SIZE<Bits> + ROWS_AHEAD * row_stride + line);
}

// Marks each WIDE elements of a box's rows among which some row may have an invalid one.
template <class Bits>
void find_gaps(const Volume& x, const Box& box, const NoData nodata, Marks* gaps) {
    const i64 down = x.strides[ROWS];
    i64 unmarked = ceil_div(box.length(), WIDE);
    box.for_rows([&](i64 z, i64 y) {
        if (!unmarked) return;
        const char* row = x.row(box, z, y);
        Marks* gap = gaps;
        along_row<WIDE>(box.length(), [&](i64 i) INLINE_LAMBDA {
            prefetch_below<Bits>(row, i, down);
            const auto bits = load<Vec<Bits, WIDE>>(row + i * SIZE<Bits>);
            if (__builtin_reduce_or(nodata.holds<Bits, WIDE>(bits))) unmarked -= !*gap, *gap = 1;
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

// The pass along y for two output rows. Its taps' offsets count rows.
struct ValidRows {
    RowPair<float> pair;
    char *sums[2], *weights[2];
    Marks mark;
};

// Sums x v. It sums v too, and leaves its mark, only where WIDE elements have an invalid tap.
// With a mask there is no no-data value.
template <class T, bool MASKED> void sum_valid_rows(const ValidRows rows, const Masked& x,
                                                    const Box& box, const NoData nodata, i64 ahead,
                                                    Marks* marks) {
    using Bits = BitsOf<T>;
    using Words = Vec<i32, WIDE / 2>;
    const i64 down = x.values.strides[ROWS], mask_down = x.mask.strides[ROWS];
    const char *const values = x.values.row(box, 0, 0), *const mask = x.mask.row(box, 0, 0);
    const auto at = [&](i64 y, i64 i) INLINE_LAMBDA { return values + (y * down + i * SIZE<T>); };
    const auto fetch = [&](i64 y, i64 i, int count) INLINE_LAMBDA {
        for (int line = 0; line < count * SIZE<T>; line += 64)
            prefetch(at(y, i), ahead * down + line);
        if (MASKED) prefetch(mask, (y + ahead) * mask_down + i);
    };
    const auto has_invalid = [&](i64 y, i64 i) INLINE_LAMBDA -> bool {
        if (MASKED)
            return __builtin_reduce_or(load<Vec<u64, WIDE / 8>>(mask + (y * mask_down + i)));
        const auto bits = load<Vec<Bits, WIDE>>(at(y, i));
        if (__is_integral(T)) return __builtin_reduce_or(bits == Bits(nodata.first));
        return __builtin_reduce_or(nodata.holds<Bits, WIDE>(bits));
    };
    // The test is made in lanes as wide as the sums', since widening its result would cost more.
    const auto are_valid = [&](i64 y, i64 i) INLINE_LAMBDA -> Words {
        if constexpr (MASKED)
            return cast<i32>(load<Vec<u8, WIDE / 2>>(mask + (y * mask_down + i))) == 0;
        else if constexpr (__is_integral(T))
            return cast<i32>(load<Vec<T, WIDE / 2>>(at(y, i))) != Words(T(nodata.first));
        else
            return ~nodata.holds<u32, WIDE / 2>(cast<u32>(load<Vec<Bits, WIDE / 2>>(at(y, i))));
    };
    along_row<WIDE>(box.length(), [&](i64 i) INLINE_LAMBDA {
        Marks& marked = *marks++;
        const Tap<float>*tap = rows.pair.taps, *end = tap + rows.pair.end;
#pragma nounroll
        while (tap != end && !has_invalid(tap->offset, i)) ++tap;
        if (tap == end) {
            const auto read = [&](i64 y) INLINE_LAMBDA {
                fetch(y, i, WIDE);
                return widen<float, T>(load<Vec<Storage<T>, WIDE>>(at(y, i)));
            };
            marked |= SOME_VALID;
            return sum_vectors<float, WIDE>(rows.pair, read, [&](auto a, auto b) INLINE_LAMBDA {
                store(rows.sums[1] + 4 * i, b), store(rows.sums[0] + 4 * i, a);
            });
        }
#pragma nounroll
        for (i64 k = i; k < i + WIDE; k += WIDE / 2) {
            const auto read = [&](i64 y) INLINE_LAMBDA {
                fetch(y, k, WIDE / 2);
                const auto terms = widen<float, T>(load<Vec<Storage<T>, WIDE / 2>>(at(y, k)));
                const Words valid = are_valid(y, k);
                Vec<i32, WIDE> both;
                both.lo = bit_cast<Words>(terms) & valid, both.hi = bit_cast<i32>(1.0f) & valid;
                return bit_cast<Vec<float, WIDE>>(both);
            };
            sum_vectors<float, WIDE>(rows.pair, read, [&](auto a, auto b) INLINE_LAMBDA {
                store(rows.sums[1] + 4 * k, b.lo), store(rows.weights[1] + 4 * k, b.hi);
                store(rows.sums[0] + 4 * k, a.lo), store(rows.weights[0] + 4 * k, a.hi);
            });
        }
        marked |= rows.mark;
        if (marked & SOME_VALID) return;
        using Weights = Vec<u32, WIDE>;
        if (__builtin_reduce_or(load<Weights>(rows.weights[0] + 4 * i) |
                                load<Weights>(rows.weights[1] + 4 * i)))
            marked |= SOME_VALID;
    });
}

// Gives some WIDE elements that `sum_valid_rows` did not mark the weights that it left out.
void fill_weights(const ValidRows& rows, i64 length, const Marks* marks, Range some) {
    Vec<float, WIDE> whole[2];
    sum_vectors<float, 1>(
        rows.pair, [](i64) { return Vec<float, 1>(1); },
        [&](auto a, auto b) { whole[0] = a[0], whole[1] = b[0]; });
    for (i64 k = some.start; k < some.stop; ++k) {
        if (marks[k] & rows.mark) continue;
        const i64 i = min(k * WIDE, length - WIDE);
        store(rows.weights[1] + 4 * i, whole[1]), store(rows.weights[0] + 4 * i, whole[0]);
    }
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
               has_weights * (Volume::buffer_bytes(inputs, 1) + inputs.length() / LANES) +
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
        if (weight != Weight::validity) return by_alpha(source.values, inputs, tile, scratch);
        if (!by_bands(source, inputs, tile, scratch)) by_stage(source, inputs, tile, scratch);
    }

    // Sums one slice of a tile into a buffer, which it returns.
    Volume sum(const Volume& from, Dtype dtype, const Box& slice, Scratch& scratch) const {
        bool mended;
        return sum(from, dtype, spans[ROWS], slice, scratch, mended);
    }

    Volume sum(const Volume& from, Dtype dtype, const Spans& rows, const Box& slice,
               Scratch& scratch, bool& mended) const {
        const Volume to = Volume::buffer(slice, size_of(summed), scratch);
        const i64 z = slice[SLICES].start;
        Resampling resampling{
            {from.data, from.strides[ROWS], from.strides[COLUMNS], from.strides[CHANNELS], dtype},
            {to.data + z * to.strides[SLICES], to.strides[ROWS], to.strides[COLUMNS],
             to.strides[CHANNELS], summed},
            header.sums,
            rows,
            spans[COLUMNS],
            header.rows_first != 0,
            spans[SLICES].weights ? &spans[SLICES] : nullptr,
            z,
            from.strides[SLICES]};
        left_float_range();  // a quotient's overflow must not pass for a sum's
        mended = resample(resampling, {slice[ROWS], slice[COLUMNS], slice[CHANNELS]}, scratch);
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

    void by_stage(const Masked& source, const Box& inputs, const Box& tile, Scratch scratch) const {
        if (validity.whole < 0) return of_run(source, inputs, tile, true, scratch);
        Marks* gaps = no_marks(inputs, scratch);
        if (source.mask.data) find_gaps<u8>(source.mask, inputs, NOT_ZERO, gaps);
        if (validity.nodata.kept)
            sliding::with_size(source.values.item, [&]<class Bits>() {
                find_gaps<Bits>(source.values, inputs, validity.nodata, gaps);
            });
        for_runs(inputs, tile, gaps, [&](const Box& read, const Box& run, bool has_gaps) {
            of_run(source, read, run, has_gaps, scratch);
        });
    }

    static Marks* no_marks(const Box& inputs, Scratch& scratch) {
        const i64 count = ceil_div(inputs.length(), WIDE);
        return (Marks*)__builtin_memset(scratch.take<Marks>(count), 0, count * sizeof(Marks));
    }

    // The places of the marks of some of the columns of `inputs`.
    static Range marks_of(const Box& inputs, Range columns) {
        const i64 first = inputs[COLUMNS].start, channels = inputs[CHANNELS].size();
        return {(columns.start - first) * channels / WIDE,
                ceil_div((columns.stop - first) * channels, WIDE)};
    }

    static Marks any_of(const Marks* marks, Range some) {
        Marks found = 0;
        for (i64 i = some.start; i < some.stop; ++i) found |= marks[i];
        return found;
    }

    // Calls f(inputs, outputs, has_gaps) for runs of columns with invalid inputs, and without.
    template <class F>
    INLINE void for_runs(const Box& inputs, const Box& tile, const Marks* marks, F f) const {
        const Range all = inputs[COLUMNS], outputs = tile[COLUMNS];
        const i64 channels = tile[CHANNELS].size(), least = ceil_div(WIDE, channels);
        const i64 step = max(least, SEGMENT * outputs.size() / max(inputs.length(), tile.length()));
        Box run = tile, read = inputs;
        bool has_gaps = false;
        const bool is_clean = !(any_of(marks, marks_of(inputs, all)) & ~SOME_VALID);
        const auto finish_run = [&](i64 stop) {
            run[COLUMNS].stop = stop;
            Range& columns = read[COLUMNS];
            columns.stop = min(max(columns.stop, columns.start + least), all.stop);  // stays packed
            columns.start = max(min(columns.start, columns.stop - least), all.start);
            f(read, run, has_gaps);
            run[COLUMNS].start = stop;
        };
        for (i64 start = outputs.start, stop; !is_clean && start < outputs.stop; start = stop) {
            stop = start + 2 * step <= outputs.stop ? start + step : outputs.stop;
            const Range columns = window(spans[COLUMNS], {start, stop});
            const bool found = any_of(marks, marks_of(inputs, columns)) & ~SOME_VALID;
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
                sums = weights = zeros(slice, rest);
            }
            divide(sums, weights, slice, target);
        });
    }

    Volume zeros(const Box& slice, Scratch& scratch) const {
        const Volume made = Volume::buffer(slice, size_of(summed), scratch);
        __builtin_memset(made.row(slice, slice[SLICES].start, slice[ROWS].start), 0,
                         Volume::buffer_bytes(slice, made.item));
        return made;
    }

    void divide(const Volume& sums, const Volume& weights, const Box& slice,
                const Masked& target) const {
        with_sums([&]<class Sum>() {
            slice.for_rows([&](i64 z, i64 y) {
                store_means((Sum*)sums.row(slice, z, y), (Sum*)weights.row(slice, z, y),
                            slice.length(), validity, header.target, target.values.row(slice, z, y),
                            target.mask.row(slice, z, y));
            });
        });
    }

    // Returns false if the tile needs a stage, as it does to mend a sum that overflowed.
    bool by_bands(const Masked& source, const Box& inputs, const Box& tile, Scratch scratch) const {
        if (summed != Dtype::float32 || validity.whole < 0 || inputs.length() < WIDE) return false;
        if (!header.rows_first || header.axes != 2) return false;
        if (bool(source.mask.data) == bool(validity.nodata.kept)) return false;  // two tests
        Box band = tile, between = inputs;
        band[ROWS] = between[ROWS] = {0, BAND};
        const i64 taken = 2 * Volume::buffer_bytes(between, 4) + 4 * Volume::buffer_bytes(band, 4) +
                          BAND * spans[ROWS].span_size * sizeof(Tap<float>) +
                          inputs.length() / LANES + (1 << 10);  // with the marks, and room to align
        if (scratch.bytes_left() - taken < SCRATCH_BYTES / 2) return false;
        for (i64 y = tile[ROWS].start; y < tile[ROWS].stop; y += BAND) {
            band[ROWS] = between[ROWS] = {y, min(y + BAND, tile[ROWS].stop)};
            if (!of_band(source, between, band, scratch)) return false;
        }
        return true;
    }

    // `between` has the rows of the outputs and the columns of the inputs.
    bool of_band(const Masked& source, const Box& between, const Box& band, Scratch scratch) const {
        const Volume products = Volume::buffer(between, 4, scratch);
        const Volume valid = Volume::buffer(between, 4, scratch);
        Marks* marks = no_marks(between, scratch);
        using Add = decltype(&sum_valid_rows<u8, true>);
        const Add add = with_dtype(header.source, [&]<class T>() -> Add {
            if constexpr (SIZE<T> < 4 || same_type<T, float>)
                return source.mask.data ? sum_valid_rows<T, true> : sum_valid_rows<T, false>;
            __builtin_trap();
        });
        const Spans& rows = spans[ROWS];
        const i64 ahead = ceil_div(2 * volumes.inputs[ROWS], volumes.outputs[ROWS]);  // a pair on
        const i64 count = ceil_div(band[ROWS].size(), 2);
        ValidRows pairs[BAND / 2];
        left_float_range();
        for (i64 k = 0; k < count; ++k) {
            // A last row by itself stands for both, and the first of a pair is stored last.
            const i64 y = band[ROWS].start + 2 * k, last = min(y + 1, band[ROWS].stop - 1);
            Tap<float>* taps = scratch.take<Tap<float>>(2 * rows.span_size);
            pairs[k] = {
                row_pair(rows, y, last - y + 1, rows.starts + y, taps, [](i64 i) { return i; }),
                {products.row(between, 0, y), products.row(between, 0, last)},
                {valid.row(between, 0, y), valid.row(between, 0, last)},
                Marks(1 << k)};
            add(pairs[k], source, between, validity.nodata, ahead, marks);
        }
        bool overflowed = left_float_range() & OVERFLOWED;
        const Spans same = Spans::identity(rows.outputs);
        for_runs(between, band, marks, [&](const Box& read, const Box& run, bool has_gaps) {
            if (overflowed) return;
            const Range some = marks_of(between, read[COLUMNS]);
            for_slices(run, scratch, [&](const Box&, const Masked& target, Scratch rest) {
                Volume sums, weights;
                if (!(any_of(marks, some) & SOME_VALID)) {
                    sums = weights = zeros(run, rest);
                } else {
                    for (i64 k = 0; k < count && has_gaps; ++k)
                        fill_weights(pairs[k], between.length(), marks, some);
                    if (has_gaps) weights = sum(valid, summed, same, run, rest, overflowed);
                    sums = sum(products, summed, same, run, rest, overflowed);
                }
                divide(sums, weights, run, target);
            });
        });
        return !overflowed;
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
