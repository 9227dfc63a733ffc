// Model input in one pass:
//
//   out[m, y, x, c] = resized[m, y - top, x - left, c] * gain[c] + bias[c], or else the padding
//
// A task owns some rows of one output. It resizes a few of them at a time into a buffer that stays
// in the cache, and normalises them from there into the result, so no resized image ever exists.
// The weights come from a filter, computed here for each output, or from a job of another kernel.
//
// Python guarantees that a row, and the tables of an output, fit their shares of the scratch.
#include "corners.h"
#include "resample.h"
#include "take.h"
#include "weights.h"

namespace {

constexpr i64 BUFFER_BYTES = 192 << 10;

enum class Resizer : i64 { sampled, gather, corners, take };

// As RECORD in cuops/kernels/simd/preprocess.py. Pairs have the rows first.
struct Record {
    i64 output, image, flip;
    i64 place[2], size[2];  // of the resized pixels in the output, before the flip
    i64 window[2];          // where those start among the outputs of the resize
    Resizer resizer;
    // For a job: where it is, and where its source starts in the image.
    i64 job, source[2];
    // For a filter.
    double start[2], length[2];
    i64 resized[2], span_size[2], rows_first;
};

// Gains and biases for the elements of a run. They repeat after `period` vectors.
struct Levels {
    const void *gains, *biases;
    i64 period;
};

// `in` is padded to whole vectors. The product is rounded before the sum, as in NumPy.
template <class In, class Sum, class Out>
void normalise(const char* in, char* out, i64 length, const Levels levels) {
    const auto vector = [&](i64 i, i64 phase) INLINE_LAMBDA {
        const auto x = widen<Sum, In>(load<Lanes<Storage<In>>>(in + i * SIZE<In>));
        const auto gain = load<Lanes<Sum>>((const Sum*)levels.gains + phase * LANES);
        return narrow<Out>(x * gain + load<Lanes<Sum>>((const Sum*)levels.biases + phase * LANES));
    };
    i64 i = 0, phase = 0;
    for (; i + LANES <= length; i += LANES, phase = phase + 1 < levels.period ? phase + 1 : 0)
        store(out + i * SIZE<Out>, vector(i, phase));
    if (i == length) return;
    const auto last = vector(i, phase);
    __builtin_memcpy(out + i * SIZE<Out>, &last, (length - i) * SIZE<Out>);
}

using Normalise = void (*)(const char*, char*, i64, Levels);

Normalise normaliser(Dtype source, Dtype sums, Dtype target) {
    return with_dtype(source, [&]<class In>() {
        return with_dtype(target, [&]<class Out>() -> Normalise {
            if constexpr (SIZE<In> < 4 || same_type<In, float>)
                if constexpr (SIZE<Out> < 4 || same_type<Out, float>)
                    if (sums == Dtype::float32) return normalise<In, float, Out>;
            return normalise<In, double, Out>;
        });
    });
}

// Copies packed pixels into a row of `to`. Clang vectorises the loops whose steps it knows.
template <class Item, int CHANNELS>
void arrange_as(const char* row, const View& to, i64 width, i64 channels) {
    const Item* __restrict in = (const Item*)row;
    Item* __restrict out = (Item*)to.data;
    const i64 pixel = to.pixel_stride / i64(sizeof(Item)),
              plane = to.channel_stride / i64(sizeof(Item));
    const i64 depth = CHANNELS ? CHANNELS : channels;
    const auto copy = [&](i64 step) INLINE_LAMBDA {
#pragma clang loop vectorize(assume_safety)
        for (i64 x = 0; x < width; ++x)
            for (i64 c = 0; c < depth; ++c) out[x * step + c * plane] = in[x * depth + c];
    };
    if (CHANNELS && pixel == 1) return copy(1);
    for (i64 x = 0; x < width; ++x)
        for (i64 c = 0; c < depth; ++c) out[x * pixel + c * plane] = in[x * depth + c];
}

template <class Item> void arrange(const char* row, const View& to, i64 width, i64 channels) {
    if (to.pixel_stride == channels * i64(sizeof(Item)))
        return (void)__builtin_memcpy(to.data, row, width * to.pixel_stride);
    (channels == 3 ? arrange_as<Item, 3> : arrange_as<Item, 0>)(row, to, width, channels);
}

// What all outputs share.
struct Batch {
    i64 arrays;  // one batch, or an array for each image
    i64 channels_first, strips;
    i64 item_bytes, resized_bytes, result_bytes;
    i64 converts;  // otherwise resized pixels are copied, and the dtypes matter only to sums
    Dtype source, resized, sums, result;
    Sampling sampling[2];
};

class Preprocessor {
public:
    explicit Preprocessor(Call& call)
        : batch(call.job.read<Batch>()),
          gains(call.job.table<char>().data),
          biases(call.job.table<char>().data),
          padding(call.job.table<char>().data),
          jobs(call.job.table<char>().data),
          records(call.job.table<Record>()),
          images(call.arrays),
          out(after_images(call.arrays)),
          channels(out.shape[batch.channels_first ? 1 : 3]),
          height(out.shape[1 + batch.channels_first]),
          width(out.shape[2 + batch.channels_first]),
          planes(batch.channels_first ? channels : 1),
          depth(channels / planes),
          convert(batch.converts ? normaliser(batch.resized, batch.sums, batch.result) : nullptr) {}

    bool run(i64 task, Scratch scratch) {
        if (task >= records.size * batch.strips) return false;
        record = records[task / batch.strips];
        const i64 strip = task % batch.strips, top = record.place[0], bottom = top + record.size[0];
        const auto cut = [&](i64 i) {
            return top + min(round_up(record.size[0] * i / batch.strips, LANES), record.size[0]);
        };
        const Range rows{cut(strip), cut(strip + 1)};
        left = record.flip ? width - record.place[1] - record.size[1] : record.place[1];
        if (strip == 0) pad({0, top}, {0, width}), pad({bottom, height}, {0, width});
        pad(rows, {0, left}), pad(rows, {left + record.size[1], width});
        if (rows.size()) resize({rows.start - top, rows.stop - top}, scratch);
        return true;
    }

private:
    const Batch batch;
    const char *const gains, *const biases;  // each channel's 8 times, or 8 pixels of them
    const char *const padding, *const jobs;
    const Table<Record> records;
    const Arrays images;
    const Array out;
    const i64 channels, height, width;
    const i64 planes, depth;  // of the result, and the channels in each
    const Normalise convert;
    Record record;
    i64 left;  // of the resized pixels in the output, after the flip

    Array after_images(Arrays arrays) const {
        arrays.skip(batch.arrays);
        return arrays.next();
    }

    char* at(i64 plane, i64 y, i64 x) const {
        return out.data + (((record.output * planes + plane) * height + y) * width + x) * depth *
                              batch.result_bytes;
    }

    void pad(Range rows, Range columns) const {
        const i64 pixel = depth * batch.result_bytes, bytes = columns.size() * pixel;
        for (i64 plane = 0; plane < planes && rows.size() && bytes; ++plane) {
            char* first = at(plane, rows.start, columns.start);
            __builtin_memcpy(first, padding + plane * pixel, pixel);
            for (i64 done = pixel; done < bytes; done *= 2)
                __builtin_memcpy(first + done, first, min(done, bytes - done));
            for (i64 y = rows.start + 1; y < rows.stop; ++y)
                __builtin_memcpy(at(plane, y, columns.start), first, bytes);
        }
    }

    // A row of resized pixels in a buffer, in the order of the result.
    i64 run_bytes() const { return round_up(record.size[1] * depth, LANES) * batch.resized_bytes; }

    View buffer_view(char* buffer) const {
        const i64 pixel = depth * batch.resized_bytes;
        return {buffer + (record.flip ? record.size[1] - 1 : 0) * pixel, planes * run_bytes(),
                record.flip ? -pixel : pixel, planes > 1 ? run_bytes() : batch.resized_bytes,
                batch.resized};
    }

    // From such a row into the result.
    void finish(const char* row, i64 y) const {
        const i64 length = record.size[1] * depth, level_bytes = LANES * size_of(batch.sums);
        for (i64 plane = 0; plane < planes; ++plane, row += run_bytes()) {
            char* to = at(plane, record.place[0] + y, left);
            if (convert)
                convert(row, to, length,
                        {gains + plane * level_bytes, biases + plane * level_bytes, depth});
            else
                __builtin_memcpy(to, row, length * batch.result_bytes);
        }
    }

    Array image() const {
        Arrays list = images;
        Array x = Arrays(images).next();
        if (x.rank == 4)
            return {x.data + record.image * x.strides[0], x.swapped, 3, x.shape + 1, x.strides + 1};
        list.skip(record.image);
        return list.next();
    }

    // `rows` count from the first resized row that the output shows.
    void resize(Range rows, Scratch scratch) {
        Array x = image();
        x.data += record.source[0] * x.strides[0] + record.source[1] * x.strides[1];
        char* buffer = scratch.take<char>(BUFFER_BYTES);
        if (record.resizer == Resizer::corners || record.resizer == Resizer::take)
            return pick(x, rows, buffer, scratch);
        Resampling resampling;
        resampling.source = {x.data,       x.strides[0], x.strides[1],
                             x.strides[2], batch.source, x.swapped};
        i64 first_row = record.window[0], first_column = record.window[1];
        if (record.resizer == Resizer::gather) {
            read_gather(resampling);
        } else {
            resampling.sums =
                batch.sampling[0].weights == Weights::floats ? Dtype::float32 : Dtype::int32;
            resampling.rows_first = record.rows_first;
            resampling.rows = sample(x, 0, rows, scratch);
            resampling.columns = sample(x, 1, {0, record.size[1]}, scratch);
            first_row = -rows.start, first_column = 0;
        }
        const View buffered = buffer_view(buffer);
        const i64 fitting = BUFFER_BYTES / buffered.row_stride,
                  step = fitting < LANES ? fitting : fitting / LANES * LANES;
        for (i64 y = rows.start; y < rows.stop; y += step) {
            const i64 count = min(step, rows.stop - y);
            resampling.target = buffered.from(-(first_row + y), -first_column, 0);
            resample(resampling,
                     {{first_row + y, first_row + y + count},
                      {first_column, first_column + record.size[1]},
                      {0, channels}},
                     scratch);
            for (i64 j = 0; j < count; ++j) finish(buffer + j * buffered.row_stride, y + j);
        }
    }

    Spans sample(const Array& x, int axis, Range kept, Scratch& scratch) const {
        const Box box{{record.start[0], record.start[1]},
                      {record.length[0], record.length[1]},
                      {int(x.shape[0]), int(x.shape[1])},
                      {int(record.resized[0]), int(record.resized[1])}};
        const i64 count = kept.size(), first = record.window[axis] + kept.start;
        const SpanTables tables{scratch.take<i32>(count), scratch.take<i32>(count),
                                scratch.take<i32>(count * record.span_size[axis]),
                                record.span_size[axis]};
        Spans spans =
            sampled_spans(batch.sampling[axis], box, axis, {first, first + count}, tables);
        spans.holes &= batch.source >= Dtype::float16;  // integers have no NaN
        return spans;
    }

    void read_gather(Resampling& resampling) const {
        Job job(jobs + record.job);
        const auto header = job.read<GatherHeader>();
        resampling.sums = header.sums, resampling.rows_first = header.rows_first;
        resampling.rows = resampling.columns = Spans::identity(0);
        for (i64 i = 0; i < header.axes; ++i) {
            Spans& spans = job.read() ? resampling.columns : resampling.rows;
            spans = Spans::read(job);
        }
    }

    // The kernels that make packed rows, one at a time.
    void pick(const Array& x, Range rows, char* buffer, Scratch& scratch) {
        struct Context {
            const Preprocessor* self;
            char* buffer;
        } context{this, buffer};
        const auto finished = [](void* known, i64 y, const char* row) {
            const auto [self, buffer] = *(Context*)known;
            const i64 bytes = self->batch.resized_bytes;
            const auto copy = bytes == 1   ? arrange<u8>
                              : bytes == 2 ? arrange<u16>
                              : bytes == 4 ? arrange<u32>
                                           : arrange<u64>;
            copy(row, self->buffer_view(buffer), self->record.size[1], self->channels);
            self->finish(buffer, y - self->record.window[0]);
        };
        const Destination destination{scratch.take<char>(planes * run_bytes()), 0, finished,
                                      &context};
        const Image image = image_of(x, 0, 1, batch.item_bytes, batch.item_bytes);
        const Strip strip{record.window[1], record.size[1], 0, channels};
        const i64 first = record.window[0] + rows.start, end = first + rows.size();
        Job job(jobs + record.job);
        if (record.resizer == Resizer::corners)
            return CornerBlender(scratch, image, strip, read_corners(job), rows.size())
                .fill(x.data, first, end, destination);
        const Inputs down{job.table<i32>().data}, across{job.table<i32>().data};
        Taker(scratch, image, strip, down, across, rows.size())
            .fill(x.data, first, end, destination);
    }
};

}  // namespace

KERNEL(preprocess) {
    Preprocessor preprocessor(call);
    while (preprocessor.run(call.next_task(), call.scratch)) continue;
    return 0;
}
