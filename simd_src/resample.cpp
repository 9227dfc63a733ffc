// Both passes of a resampling, joined in buffers that stay in the cache.
//
// With the rows first, each group of output rows is summed from the source and then resampled
// along x. With the columns first, each input row is resampled along x once, and waits in a ring
// for the outputs that read it. Either way the source is read where it lies, and the target is
// written once.
#include "resample.h"

#include "headroom.h"
#include "sum_columns.h"

namespace {

constexpr i64 CACHED_BYTES = 400 << 10;  // of a tile's buffers
constexpr i64 NEAR_BYTES = 64 << 10;     // of source rows that may wait in the cache
constexpr i64 MENDING_BYTES = 24 << 10;  // the least that is left for sums that are made again
constexpr i64 MOST_BYTES = SCRATCH_BYTES / 2 - MENDING_BYTES - (4 << 10);  // with room to align

template <class Sum> constexpr Dtype DTYPE_OF = same_type<Sum, float>    ? Dtype::float32
                                                : same_type<Sum, double> ? Dtype::float64
                                                                         : Dtype::int32;

// Whether sums of this type ever read or write the dtype T.
template <class Sum, class T> constexpr bool MEETS = same_type<Sum, T> || same_type<Sum, double> ||
                                                     same_type<T, u8> ||
                                                     (same_type<Sum, float> && SIZE<T> < 4);

// The functions that convert between one dtype and the sums.
template <class Sum> struct Reader {
    void (*rows)(RowPair<Sum>, RowPass);
    void (*transposed)(EightRows, i64, Sum*, i64);

    static Reader of(Dtype dtype) {
        return with_dtype(dtype, []<class T>() -> Reader {
            if constexpr (MEETS<Sum, T>)
                return {sum_rows<T, Sum, Sum, Stream::source>, load_transposed<T, Sum>};
            __builtin_trap();
        });
    }
};

template <class Sum> struct Writer {
    void (*rows)(RowPair<Sum>, RowPass);
    void (*transposed)(const Sum*, i64, EightRows);

    static Writer of(Dtype dtype) {
        return with_dtype(dtype, []<class T>() -> Writer {
            if constexpr (MEETS<Sum, T>)
                return {sum_rows<Sum, Sum, T, Stream::target>, store_transposed<Sum, T>};
            __builtin_trap();
        });
    }
};

template <class Sum> class RegionResampler {
public:
    RegionResampler(const Resampling& resampling, const Region& tile, Range inputs)
        : y(resampling.rows),
          x(resampling.columns),
          tile(tile),
          inputs(inputs),
          channels(tile.channels.size()),
          source(resampling.source.from(0, inputs.start, tile.channels.start)),
          target(resampling.target.from(0, tile.columns.start, tile.channels.start)),
          in(source, inputs.size(), channels, x.weights != nullptr),
          out(target, tile.columns.size(), channels, false),
          reader(Reader<Sum>::of(source.dtype)),
          writer(Writer<Sum>::of(target.dtype)),
          rows_first(y.weights && (resampling.rows_first || !x.weights)) {
        // A last vector that is not full spills into the next pixel, which must come later.
        const bool whole = channels % LANES == 0 || (channels > 2 * LANES && out.pixel_step > 0);
        wide = whole && in.channel_step == 1 && out.channel_step == 1;
        group = wide || !x.weights ? 2 : LANES;
    }

    // An upper bound of the scratch that `run` takes.
    i64 bytes() const {
        const i64 taps = 2 * y.span_size * sizeof(Tap<Sum>);
        const i64 along_x = group * 2 * (pitch(in) + pitch(out)) * sizeof(Sum);
        if (rows_first || !y.weights) return taps + along_x;
        const i64 lists = tile.rows.size() * (y.span_size + 1) * sizeof(i32);
        return taps + along_x + lists + (3 * y.span_size + 2 * group) * pitch(out) * sizeof(Sum);
    }

    void run(Scratch scratch) {
        taps = scratch.take<Tap<Sum>>(2 * y.span_size);
        in_rows = scratch.take<Sum>(group * pitch(in));
        in_tile = scratch.take<Sum>(group * pitch(in));
        out_tile = scratch.take<Sum>(group * pitch(out));
        out_rows = scratch.take<Sum>(group * pitch(out));
        if (rows_first) return run_rows_first();
        if (y.weights) return run_columns_first(scratch);
        run_columns_alone();
    }

private:
    const Spans &y, &x;
    const Region& tile;
    const Range inputs;  // the columns that the tile reads
    const i64 channels;
    const View source, target;
    const RowLayout in, out;
    const Reader<Sum> reader;
    const Writer<Sum> writer;
    const bool rows_first;
    bool wide;  // lanes hold channels in the pass along x, instead of rows
    i64 group;  // rows that go through that pass together
    Tap<Sum>* taps;
    Sum *in_rows, *in_tile, *out_tile, *out_rows;

    // An odd number of cache lines keeps the rows of a buffer out of each other's sets.
    static i64 pitch(const RowLayout& layout) {
        return round_up(layout.size() + LANES - 16, 32) + 16;
    }

    // A group of rows of one array. Past the last, it names the last again.
    struct Rows {
        EightRows at;
        i64 count;
        Runs runs;
        bool are_sums;  // in a buffer, and not in the source or the target
    };

    Rows buffered(Sum* first, const RowLayout& layout, i64 count) const {
        Rows rows{{{}, 0}, count, layout.in_buffer(sizeof(Sum)), true};
        for (i64 j = 0; j < LANES; ++j)
            rows.at.rows[j] = (char*)(first + min(j, count - 1) * pitch(layout));
        return rows;
    }

    template <class F>
    Rows rows_of(const View& image, const RowLayout& layout, i64 count, F row) const {
        Rows rows{{{}, 0}, count, layout.runs, false};
        for (i64 j = 0; j < LANES; ++j)
            rows.at.rows[j] = image.data + row(min(j, count - 1)) * image.row_stride;
        return rows;
    }

    Rows target_rows(i64 first, i64 count) const {
        return rows_of(target, out, count, [&](i64 j) { return first + j; });
    }

    static void copy(void (*convert)(RowPair<Sum>, RowPass), const Rows& from, const Rows& to,
                     const RowLayout& layout) {
        for (i64 j = 0; j < from.count; ++j)
            convert(row_copy<Sum>(), {from.at.rows[j],
                                      from.runs,
                                      {to.at.rows[j], nullptr},
                                      to.runs,
                                      layout.count,
                                      layout.length});
    }

    static EightRows run_of(const Rows& rows, i64 run) {
        EightRows at = rows.at;
        for (char*& row : at.rows) row += rows.runs.offset + run * rows.runs.stride;
        return at;
    }

    // The pass along x.
    void resample_columns(Rows from, const Rows& to) {
        if (!from.are_sums && (wide || !in.is_plain(size_of(source.dtype)))) {
            const Rows converted = buffered(in_rows, in, from.count);
            copy(reader.rows, from, converted, in);
            from = converted;
        }
        const bool direct = to.are_sums || (!wide && out.is_plain(size_of(target.dtype)));
        const Rows made = direct ? to : buffered(out_rows, out, to.count);
        if (wide)
            for (i64 j = 0; j < from.count; ++j)
                sum_columns<Sum>(
                    x, tile.columns, ceil_div(channels, LANES),
                    {(Sum*)from.at.rows[j] + in.origin - inputs.start * in.pixel_step,
                     in.pixel_step, (Sum*)made.at.rows[j] + out.origin, out.pixel_step, LANES});
        else
            resample_transposed(from, made);
        if (!direct) copy(writer.rows, made, to, out);
    }

    void resample_transposed(const Rows& from, const Rows& to) {
        // Planes are interleaved on the way, so that the channels of a pixel are adjacent.
        const i64 planes = magnitude(in.channel_step) == 1 ? 1 : channels;
        for (i64 run = 0; run < in.count; ++run) {
            Sum* part = in_tile + run * (planes > 1 ? 1 : in.padded()) * LANES;
            if (from.are_sums)
                load_transposed<Sum, Sum>(run_of(from, run), in.padded(), part, planes * LANES);
            else
                reader.transposed(run_of(from, run), in.length, part, planes * LANES);
        }
        // Reversed channels are summed from the last.
        const i64 last = in.channel_step < 0 ? channels - 1 : 0,
                  in_pixel = in.pixel_step * planes * LANES;
        sum_columns<Sum>(x, tile.columns, channels,
                         {in_tile + (in.origin - last) * planes * LANES - inputs.start * in_pixel,
                          in_pixel, out_tile + (out.origin + last * out.channel_step) * LANES,
                          out.pixel_step * LANES, (last ? -LANES : LANES) * out.channel_step});
        for (i64 run = 0; run < out.count; ++run) {
            const Sum* part = out_tile + run * out.padded() * LANES;
            if (to.are_sums)
                store_transposed<Sum, Sum>(part, out.padded(), run_of(to, run));
            else
                writer.transposed(part, out.length, run_of(to, run));
        }
    }

    // Without a pass along x, the source's order of elements has to become the target's here.
    void store_rows(const Rows& from, const Rows& to) {
        if (in.origin == out.origin && in.pixel_step == out.pixel_step &&
            in.channel_step == out.channel_step && in.count == out.count)
            return copy(writer.rows, from, to, out);
        const Rows ordered = buffered(out_rows, out, from.count);
        for (i64 j = 0; j < from.count; ++j)
            for (i64 c = 0; c < channels; ++c) {
                const Sum* a = (Sum*)from.at.rows[j] + in.origin + c * in.channel_step;
                Sum* b = (Sum*)ordered.at.rows[j] + out.origin + c * out.channel_step;
                for (i64 p = 0; p < inputs.size(); ++p)
                    b[p * out.pixel_step] = a[p * in.pixel_step];
            }
        copy(writer.rows, ordered, to, out);
    }

    void run_rows_first() {
        // Short rows end before a prefetch along them pays, so those of a later pair are fetched.
        const i64 later = 2 * y.span_size * source.row_stride;
        const i64 ahead = magnitude(later) <= NEAR_BYTES ? later : PREFETCH_BYTES;
        for (i64 first = tile.rows.start; first < tile.rows.stop; first += group) {
            const i64 count = min(group, tile.rows.stop - first);
            const Rows sums = buffered(in_rows, in, count);
            for (i64 j = 0; j < count; j += 2) {
                const i64 pair = min<i64>(count - j, 2);
                const auto offset_of = [&](i64 row) { return row * source.row_stride; };
                reader.rows(row_pair(y, first + j, pair, y.starts + first + j, taps, offset_of),
                            {source.data,
                             in.runs,
                             {sums.at.rows[j], pair > 1 ? sums.at.rows[j + 1] : nullptr},
                             sums.runs,
                             in.count,
                             in.length,
                             ahead});
            }
            if (x.weights)
                resample_columns(sums, target_rows(first, count));
            else
                store_rows(sums, target_rows(first, count));
        }
    }

    void run_columns_alone() {
        for (i64 first = tile.rows.start; first < tile.rows.stop; first += group) {
            const i64 count = min(group, tile.rows.stop - first);
            Rows from = rows_of(source, in, count, [&](i64 j) { return first + j; });
            from.at.ahead = group * source.row_stride;
            resample_columns(from, target_rows(first, count));
        }
    }

    // The input rows in the order in which they enter the ring. Rows without a weight never do.
    struct Queue {
        i32* rows;
        i32* starts;  // for each output, the place of its first row
        i64 size = 0;
        i64 held = 0;  // the most rows that a pair of outputs needs at once
    };

    Queue queue_of_rows(Scratch& scratch) const {
        Queue queue{scratch.take<i32>(tile.rows.size() * y.span_size),
                    scratch.take<i32>(tile.rows.size())};
        Range last{0, 0};  // the consecutive rows at the end of the queue
        for (i64 o = tile.rows.start, i = 0; o < tile.rows.stop; ++o, ++i) {
            const i64 start = y.counts[o] ? y.starts[o] : last.stop;
            if (start > last.stop || start < max(last.start, last.stop - 2 * y.span_size))
                last = {start, start};
            queue.starts[i] = i32(queue.size - (last.stop - start));
            while (last.stop < start + y.counts[o]) queue.rows[queue.size++] = i32(last.stop++);
            queue.held = max(queue.held, queue.size - min(queue.starts[i], queue.starts[i & ~1]));
        }
        return queue;
    }

    void run_columns_first(Scratch scratch) {
        const Queue queue = queue_of_rows(scratch);
        const i64 capacity = round_up(queue.held + group - 1, group);
        const i64 row_bytes = pitch(out) * sizeof(Sum);
        Sum* ring = scratch.take<Sum>(capacity * pitch(out));
        for (i64 o = tile.rows.start, made = 0; o < tile.rows.stop; o += 2) {
            const i64 pair = min<i64>(tile.rows.stop - o, 2);
            const i32* starts = queue.starts + (o - tile.rows.start);
            const i64 needed =
                max(starts[0] + y.counts[o], starts[pair - 1] + y.counts[o + pair - 1]);
            for (; made < needed; made += group) {
                const i64 count = min(group, queue.size - made);
                Rows from = rows_of(source, in, count, [&](i64 j) { return queue.rows[made + j]; });
                if (made + group < queue.size)
                    from.at.ahead =
                        (queue.rows[made + group] - queue.rows[made]) * source.row_stride;
                resample_columns(from, buffered(ring + made % capacity * pitch(out), out, count));
            }
            const auto offset_of = [&](i64 place) {
                return u32(place) % u32(capacity) * row_bytes;
            };
            char* row = target.data + o * target.row_stride;
            writer.rows(row_pair(y, o, pair, starts, taps, offset_of),
                        {(char*)ring,
                         out.in_buffer(sizeof(Sum)),
                         {row, pair > 1 ? row + target.row_stride : nullptr},
                         out.runs,
                         out.count,
                         out.length,
                         2 * target.row_stride});
        }
    }
};

template <class Sum> void resample_in(const Resampling&, const Region&, Scratch);

// Sums the slices of a volume into a block of the scratch, and resamples that as an image.
template <class Sum> void resample_slice(const Resampling& volume, const Region& tile, Range rows,
                                         Range columns, const RowLayout& layout, Scratch scratch) {
    const Spans& z = *volume.slices;
    const View source = volume.source.from(0, columns.start, tile.channels.start);
    const auto offset_of = [&](i64 slice) { return slice * volume.slice_stride; };
    const RowPair<Sum> pair = row_pair(z, volume.slice, 1, z.starts + volume.slice,
                                       scratch.take<Tap<Sum>>(z.span_size), offset_of);
    Sum* block = scratch.take<Sum>(rows.size() * layout.size());
    const auto sum = Reader<Sum>::of(source.dtype).rows;
    for (i64 row = rows.start; row < rows.stop; ++row)
        sum(pair, {source.data + row * source.row_stride,
                   layout.runs,
                   {(char*)(block + (row - rows.start) * layout.size()), nullptr},
                   layout.in_buffer(sizeof(Sum)),
                   layout.count,
                   layout.length});
    constexpr i64 ITEM = sizeof(Sum);
    const View summed{(char*)(block + layout.origin), layout.size() * ITEM,
                      layout.pixel_step * ITEM, layout.channel_step * ITEM, DTYPE_OF<Sum>};
    Resampling image = volume;
    image.source = summed.from(-rows.start, -columns.start, -tile.channels.start);
    image.slices = nullptr;
    resample_in<Sum>(image, tile, scratch);
}

template <class Sum> void resample_halves(const Resampling& resampling, const Region& tile,
                                          Range Region::* axis, Scratch scratch) {
    const Range whole = tile.*axis;
    if (whole.size() < 2) __builtin_trap();  // Python let through a span that is too long
    const i64 half = whole.size() / 2,
              middle = whole.start + (half > LANES ? round_up(half, LANES) : half);
    Region first = tile, second = tile;
    (first.*axis).stop = (second.*axis).start = middle;
    resample_in<Sum>(resampling, first, scratch);
    resample_in<Sum>(resampling, second, scratch);
}

// Halves the tile until its buffers suit the cache, or until its halves would mostly overlap.
template <class Sum>
void resample_in(const Resampling& resampling, const Region& tile, Scratch scratch) {
    const auto halve = [&](Range Region::* axis) {
        resample_halves<Sum>(resampling, tile, axis, scratch);
    };
    const Range columns = window(resampling.columns, tile.columns);
    const bool is_broad =
        tile.columns.size() > 1 && columns.size() > 8 * resampling.columns.span_size;
    const auto shrink = [&] {
        if (is_broad) return halve(&Region::columns);
        if (tile.channels.size() > 1) return halve(&Region::channels);
        halve(tile.rows.size() > tile.columns.size() ? &Region::rows : &Region::columns);
    };
    if (resampling.slices) {
        const Range rows = window(resampling.rows, tile.rows);
        const RowLayout layout(resampling.source, columns.size(), tile.channels.size(), true);
        if (rows.size() * layout.size() * i64(sizeof(Sum)) <= CACHED_BYTES)
            return resample_slice<Sum>(resampling, tile, rows, columns, layout, scratch);
        const bool is_tall = tile.rows.size() > 1 && rows.size() > 8 * resampling.rows.span_size;
        return is_tall ? halve(&Region::rows) : shrink();
    }
    if (tile.rows.size() * resampling.rows.span_size > 64 * LONGEST_SPAN)
        return halve(&Region::rows);
    RegionResampler<Sum> resampler(resampling, tile, columns);
    const bool splits_freely = is_broad || tile.channels.size() > 8 * LANES;
    const i64 cached = resampling.rows_first ? CACHED_BYTES : CACHED_BYTES / 3;
    if (resampler.bytes() > (splits_freely ? cached : MOST_BYTES)) return shrink();
    resampler.run(scratch);
}

// A copy of the rows `outputs` of a table, times the scale, at the same row numbers.
template <class Sum>
const void* scaled_rows(const void* table, Range outputs, i64 width, Scratch& scratch) {
    if (!table) return nullptr;
    Sum* copy = scratch.take<Sum>(outputs.size() * width);
    for (i64 i = 0; i < outputs.size() * width; ++i)
        copy[i] = ((const Sum*)table)[outputs.start * width + i] * Sum(HEADROOM_SCALE);
    return (const void*)(uintptr_t(copy) - outputs.start * width * sizeof(Sum));
}

// Makes a tile again, as plain and as scaled sums, and writes the better of each pair.
template <class Sum> void mend(const Resampling& given, const Region& tile, Scratch scratch) {
    constexpr i64 ITEM = sizeof(Sum);
    Resampling again = given;
    Spans slices = given.slices ? *given.slices : Spans::identity(1);
    const bool rows_first = given.rows.weights && (given.rows_first || !given.columns.weights);
    Spans* const axes[] = {&slices, &again.rows, &again.columns};
    const Range outputs[] = {{given.slice, given.slice + 1}, tile.rows, tile.columns};
    const int first = given.slices ? 0 : rows_first ? 1 : 2;

    const i64 channels = tile.channels.size(), row = tile.columns.size() * channels;
    const i64 count = tile.rows.size() * row;
    const i64 tables = outputs[first].size() * axes[first]->span_size + tile.rows.size() + row;
    const i64 for_slices = given.slices ? CACHED_BYTES + LONGEST_SPAN * sizeof(Tap<Sum>) : 0;
    const i64 room = scratch.bytes_left() - SCRATCH_BYTES / 2 - for_slices + MENDING_BYTES;
    if ((2 * count + tables) * ITEM > min(room, CACHED_BYTES) - (1 << 10)) {
        Range Region::* axis =
            tile.rows.size() > tile.columns.size() ? &Region::rows : &Region::columns;
        if (channels > (tile.*axis).size()) axis = &Region::channels;
        Region low = tile, high = tile;
        (low.*axis).stop = (high.*axis).start = ((tile.*axis).start + (tile.*axis).stop) / 2;
        mend<Sum>(given, low, scratch);
        return mend<Sum>(given, high, scratch);
    }

    Sum *const sums = scratch.take<Sum>(count), *const scaled = scratch.take<Sum>(count);
    const auto add_into = [&](Sum* buffer) {
        again.target = View{(char*)buffer, row * ITEM, channels * ITEM, ITEM, DTYPE_OF<Sum>}.from(
            -tile.rows.start, -tile.columns.start, -tile.channels.start);
        resample_in<Sum>(again, tile, scratch);
    };
    add_into(sums);
    if (!(left_float_range() & OVERFLOWED) && same_type<Sum, float>) return;
    double slack = 0;
    for (int i = 0; i < 3; ++i) {
        Spans& spans = *axes[i];
        if (!spans.weights) continue;
        slack += spans.excess + (spans.span_size + 4) * (ITEM == 4 ? 0x1p-23 : 0x1p-52);
        spans.biases = scaled_rows<Sum>(spans.biases, outputs[i], 1, scratch);
        if (i == first)
            spans.weights = scaled_rows<Sum>(spans.weights, outputs[i], spans.span_size, scratch);
    }
    if (given.slices) again.slices = &slices;
    add_into(scaled);
    mend_overflows(sums, scaled, count, given.target.dtype, slack);

    const View to = given.target.from(tile.rows.start, tile.columns.start, tile.channels.start);
    const bool packed = to.pixel_stride == channels * to.channel_stride;
    for (i64 y = 0; y < tile.rows.size(); ++y)
        Writer<Sum>::of(to.dtype).rows(
            row_copy<Sum>(),
            {(char*)(sums + y * row),
             {0, ITEM, packed ? ITEM : channels * ITEM, false},
             {to.data + y * to.row_stride, nullptr},
             {0, to.channel_stride, packed ? to.channel_stride : to.pixel_stride, false},
             packed ? 1 : channels,
             packed ? row : tile.columns.size()});
}

template <class Sum>
bool resample_floats(const Resampling& resampling, const Region& tile, Scratch scratch) {
    resample_in<Sum>(resampling, tile, scratch);
    const bool rounds = resampling.rows.rounding.active || resampling.columns.rounding.active;
    if (rounds || !reaches_the_limit(resampling.source.dtype)) return false;
    if (!(left_float_range() & OVERFLOWED)) return false;
    mend<Sum>(resampling, tile, scratch);
    left_float_range();
    return true;
}

}  // namespace

bool resample(const Resampling& resampling, const Region& tile, Scratch scratch) {
    if (resampling.sums == Dtype::float32) return resample_floats<float>(resampling, tile, scratch);
    if (resampling.sums == Dtype::float64)
        return resample_floats<double>(resampling, tile, scratch);
    resample_in<i32>(resampling, tile, scratch);
    return false;
}
