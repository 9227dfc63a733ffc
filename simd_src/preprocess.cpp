// Model input in one pass:
//
//   out[m, y, x, c] = resized[m, y - top, x - left, picks[c]] * gain[c] + bias[c], or the padding
//
// The result is a batch of canvases, or rows of patches. A task owns some rows of one output. It
// resizes a tile of them at a time into a buffer that stays in the cache, and normalises them from
// there into the result, so no resized image ever exists. A channel that the result repeats is
// resized once. The weights come from a filter, computed here for each output, or from a job of
// another kernel.
//
// Python guarantees that a block of patches or a pixel, with a vector of padding, is at most
// STRIP_VALUES wide, and that the tables of an output fit their share of the scratch.
#include "corners.h"
#include "crops.h"
#include "normalise.h"
#include "take.h"
#include "weights.h"

namespace {

using sliding::Loop;

constexpr i64 BUFFER_BYTES = 192 << 10;

enum class Resizer : i64 { sampled, gather, corners, take };

// As RECORD in cuops/kernels/simd/preprocess.py. Pairs have the rows first.
struct Record {
    i64 output, image, flip, strips;
    i64 place[2], size[2];  // of the resized pixels in the output, before the flip
    i64 window[2];          // where those start among the outputs of the resize
    i64 origin[2];          // where the inputs of the resize start in the image
    i64 is_staged;          // see crops.h
    Resizer resizer;
    i64 job;  // where it is, unless there is a filter
    // For a filter.
    double start[2], length[2];
    i64 inputs[2], resized[2], span_size[2], rows_first;
    // For patches, in elements of the result.
    i64 first_element, band_stride, copies;
    Range zeros;
};

// As `PatchLayout` in cuops/preprocessing/patch_layout.py. Strides count elements.
struct Patches {
    i64 patch, merge;  // pixels along a patch, and patches along a block
    struct {
        i64 patch_stride, pixel_stride;
    } rows, columns;
    i64 block_stride, channel_stride, frame_stride;
};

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

// Rearranges the channels of a row in place. It and `spare` have room for one more vector.
void pick_channels(char* row, char* spare, i64 width, i64 depth, Table<i64> picks, i64 item) {
    const i64 from = depth * item, to = picks.size * item;
    if (const i64 group = 16 / max(from, to); SHUFFLES_BYTES && group) {
        Vec<u8, 16> order = ZERO_BYTE;
        for (i64 x = 0, i = 0; x < group; ++x)
            for (i64 c = 0; c < picks.size; ++c)
                for (i64 byte = 0; byte < item; ++byte)
                    order[i++] = u8(x * from + picks[c] * item + byte);
        for (i64 x = 0; x < width; x += group)
            store(spare + x * to, shuffle_bytes(load<Vec<u8, 16>>(row + x * from), order));
    } else {
        for (i64 c = 0; c < picks.size; ++c)
            sliding::copy_runs(spare + c * item, row + picks[c] * item, item, {},
                               {width, to, from});
    }
    __builtin_memcpy(row, spare, width * to);
}

// What all outputs share.
struct Batch {
    i64 arrays;  // one batch, or an array for each image
    i64 height, width, is_planar;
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
          outsides{call.job.table<char>().data, call.job.table<char>().data},
          reads(call.job.table<i64>()),
          picks(call.job.table<i64>()),
          patches(call.job.table<Patches>()),
          records(call.job.table<Record>()),
          images(call.arrays),
          out(after_images(call.arrays).data),
          planes(batch.is_planar ? picks.size : 1),
          depth(picks.size / planes),
          convert(batch.converts ? normaliser(batch.resized, batch.sums, batch.result) : nullptr) {
        rearranges = !batch.is_planar && picks.size != reads.size;
        for (i64 c = 0; c < picks.size; ++c) rearranges |= !batch.is_planar && picks[c] != c;
    }

    // A thread's tasks come in ascending order.
    bool run(i64 task, Scratch scratch) {
        for (; next_record < records.size && task >= first_task + record.strips; ++next_record)
            first_task += record.strips, record = records[next_record];
        const i64 strip = task - first_task;
        if (strip >= record.strips) return false;
        const auto share = [&](Range all, i64 multiple) {
            const auto cut = [&](i64 i) {
                return min(all.start + round_up(all.size() * i / record.strips, multiple),
                           all.stop);
            };
            return Range{cut(strip), cut(strip + 1)};
        };
        const i64 top = record.place[0], bottom = top + record.size[0], width = batch.width;
        const Range rows = share({top, bottom}, patches.size ? block_side() : LANES);
        const i64 left = left_of({0, record.size[1]});
        if (!patches.size) {
            pad(share({0, top}, 1), {0, width});
            pad(rows, {0, left}), pad(rows, {left + record.size[1], width});
        }
        if (rows.size()) resize({rows.start - top, rows.stop - top}, scratch);
        if (!patches.size)
            pad(share({bottom, batch.height}, 1), {0, width});
        else if (const Range zeros = share(record.zeros, 1); zeros.size())
            __builtin_memset(element(zeros.start), 0, zeros.size() * batch.result_bytes);
        return true;
    }

private:
    const Batch batch;
    const char *const gains, *const biases;  // each channel's 8 times, or 8 pixels of them
    const char *const padding, *const jobs;
    const char* const outsides[2];  // the pixel past an image's edge, and with its bytes swapped
    const Table<i64> reads;         // the input's channels that are resized
    const Table<i64> picks;         // which of those each channel of the result is
    const Table<Patches> patches;   // one, or none for canvases
    const Table<Record> records;
    const Arrays images;
    char* const out;
    const i64 planes, depth;  // of the result, and the channels in each
    const Normalise convert;
    bool rearranges;  // the channels within each pixel
    Record record{};
    i64 next_record = 0, first_task = 0;

    Array after_images(Arrays arrays) const {
        arrays.skip(batch.arrays);
        return arrays.next();
    }

    char* element(i64 index) const { return out + index * batch.result_bytes; }

    char* at(i64 plane, i64 y, i64 x) const {
        return element((((record.output * planes + plane) * batch.height + y) * batch.width + x) *
                       depth);
    }

    // Where these columns of the resized pixels start in the output, after the flip.
    i64 left_of(Range columns) const {
        return record.flip ? batch.width - record.place[1] - columns.stop
                           : record.place[1] + columns.start;
    }

    i64 block_side() const { return patches.size ? patches[0].patch * patches[0].merge : 1; }

    void pad(Range rows, Range columns) const {
        const i64 pixel = depth * batch.result_bytes;
        for (i64 plane = 0; plane < planes; ++plane)
            fill_rows(at(plane, rows.start, columns.start), batch.width * pixel, rows.size(),
                      columns.size() * pixel, padding + plane * pixel, pixel);
    }

    // Some columns of resized pixels in the scratch. They are planar or not, and flipped, as the
    // result is.
    struct Buffer {
        char* data;
        Range columns;
        i64 run_bytes, row_bytes;
        View view;  // of the same, before the flip
    };

    // For up to `width` columns from `first` on.
    Buffer buffer_at(char* data, i64 first, i64 width) const {
        const Range columns{first, min(first + width, record.size[1])};
        const i64 item = batch.resized_bytes, pixel = batch.is_planar ? item : reads.size * item;
        const i64 run = round_up(width * depth, LANES) * item;
        const i64 row = batch.is_planar ? reads.size * run : run;
        const View view{data + (record.flip ? columns.size() - 1 : 0) * pixel, row,
                        record.flip ? -pixel : pixel,
                        batch.is_planar && reads.size > 1 ? run : item, batch.resized};
        return {data, columns, run, row, view};
    }

    // Cuts the columns evenly, between blocks of patches, so that about `rows` fit the buffer.
    i64 tile_width(i64 rows) const {
        const i64 values = min(BUFFER_BYTES / (rows * batch.resized_bytes), STRIP_VALUES);
        const i64 most =
            min(max<i64>(values / picks.size, 8 * LANES), STRIP_VALUES / picks.size - LANES);
        const i64 side = block_side(), blocks = record.size[1] / side;
        return ceil_div(blocks, ceil_div(blocks, max<i64>(most / side, 1))) * side;
    }

    // Runs of one plane, from a buffer into the result.
    void write(char* to, const char* from, i64 length, Loop runs, i64 plane) const {
        if (!convert) return sliding::copy_runs(to, from, length * batch.result_bytes, runs);
        const i64 levels = plane * LANES * size_of(batch.sums);
        convert(to, from, length, runs, {gains + levels, biases + levels, depth});
    }

    const char* plane_of(const Buffer& buffer, i64 plane) const {
        return buffer.data + (batch.is_planar ? picks[plane] * buffer.run_bytes : 0);
    }

    // From the start of the buffer into these rows of the resized pixels.
    void finish(const Buffer& buffer, Range rows, Scratch scratch) const {
        char* const spare = scratch.take<char>(buffer.run_bytes + 16);
        for (i64 j = 0; rearranges && j < rows.size(); ++j)
            pick_channels(buffer.data + j * buffer.row_bytes, spare, buffer.columns.size(),
                          reads.size, picks, batch.resized_bytes);
        if (patches.size) return finish_patches(buffer, rows, scratch);
        const Loop runs{rows.size(), batch.width * depth * batch.result_bytes, buffer.row_bytes};
        for (i64 plane = 0; plane < planes; ++plane)
            write(at(plane, record.place[0] + rows.start, left_of(buffer.columns)),
                  plane_of(buffer, plane), buffer.columns.size() * depth, runs, plane);
    }

    // Block by block and patch by patch, which is the order of the result.
    void finish_patches(const Buffer& buffer, Range rows, Scratch scratch) const {
        const Patches p = patches[0];
        const i64 item = batch.result_bytes, length = p.patch * depth;
        char* const spare = scratch.take<char>(length * item);
        const auto write_patch = [&](i64 first, i64 offset, i64 count) {
            const Loop runs{count, p.rows.pixel_stride * item, buffer.row_bytes};
            for (i64 plane = 0; plane < planes; ++plane)
                for (i64 copy = 0; copy < record.copies; ++copy) {
                    char* to = element(first + plane * p.channel_stride + copy * p.frame_stride);
                    const char* from = plane_of(buffer, plane) + offset;
                    if (p.columns.pixel_stride == depth) {
                        write(to, from, length, runs, plane);
                        continue;
                    }
                    for (i64 j = 0; j < count; ++j) {  // the pixels of a row lie apart
                        write(spare, from + j * runs.from, length, {}, plane);
                        sliding::copy_runs(to + j * runs.to, spare, item, {},
                                           {length, p.columns.pixel_stride * item, item});
                    }
                }
        };
        const i64 side = block_side(), pixel = depth * batch.resized_bytes;
        for (i64 band = rows.start / side; band * side < rows.stop; ++band)
            for (i64 x = buffer.columns.start, block = x / side; x < buffer.columns.stop;
                 x += side, ++block)
                for (i64 i = 0, top = band * side; i < p.merge; ++i, top += p.patch) {
                    const Range some{max(top, rows.start), min(top + p.patch, rows.stop)};
                    const i64 first = record.first_element + band * record.band_stride +
                                      block * p.block_stride + i * p.rows.patch_stride +
                                      (some.start - top) * p.rows.pixel_stride;
                    for (i64 j = 0; j < p.merge && some.size() > 0; ++j)
                        write_patch(first + j * p.columns.patch_stride,
                                    (some.start - rows.start) * buffer.row_bytes +
                                        (x - buffer.columns.start + j * p.patch) * pixel,
                                    some.size());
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
    void resize(Range rows, Scratch scratch) const {
        const Array x = image();
        const Crop crop(x, record.origin, reads, outsides[x.swapped], batch.item_bytes,
                        record.is_staged, scratch);
        char* const memory = scratch.take<char>(BUFFER_BYTES);
        if (record.resizer == Resizer::corners || record.resizer == Resizer::take) {
            for (i64 left = 0, width = tile_width(1); left < record.size[1]; left += width)
                pick(crop, rows, buffer_at(memory, left, width), scratch);
            return;
        }
        Resampling resampling;
        resampling.source.dtype = batch.source;
        i64 first_row = record.window[0], first_column = record.window[1];
        if (record.resizer == Resizer::gather) {
            read_gather(resampling);
        } else {
            resampling.sums =
                batch.sampling[0].weights == Weights::floats ? Dtype::float32 : Dtype::int32;
            resampling.rows_first = record.rows_first;
            resampling.rows = sample(0, rows, scratch);
            resampling.columns = sample(1, {0, record.size[1]}, scratch);
            first_row = -rows.start, first_column = 0;
        }
        // With the columns first, the input rows that two tiles share are resampled twice.
        const i64 width = tile_width(resampling.rows_first ? LANES : 6 * LANES);
        const i64 fitting = BUFFER_BYTES / buffer_at(memory, 0, width).row_bytes,
                  step = fitting < LANES ? fitting : fitting / LANES * LANES;
        for (i64 y = rows.start; y < rows.stop; y += step)
            for (i64 left = 0; left < record.size[1]; left += width) {
                const Buffer buffer = buffer_at(memory, left, width);
                const i64 stop = min(y + step, rows.stop);
                resampling.target = buffer.view.from(-(first_row + y), -(first_column + left), 0);
                crop.resample(resampling,
                              {{first_row + y, first_row + stop},
                               {first_column + left, first_column + buffer.columns.stop},
                               {0, reads.size}},
                              scratch);
                finish(buffer, {y, stop}, scratch);
            }
    }

    Spans sample(int axis, Range kept, Scratch& scratch) const {
        const Box box{{record.start[0], record.start[1]},
                      {record.length[0], record.length[1]},
                      {int(record.inputs[0]), int(record.inputs[1])},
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

    // The kernels that make packed rows, one at a time. Those of a band of patches wait in the
    // buffer, so that each patch is written at once.
    void pick(const Crop& crop, Range rows, const Buffer& buffer, Scratch scratch) const {
        const i64 step = min(block_side(), BUFFER_BYTES / buffer.row_bytes),
                  width = buffer.columns.size();
        const i64 bytes = batch.resized_bytes;
        const auto copy = bytes == 1   ? arrange<u8>
                          : bytes == 2 ? arrange<u16>
                          : bytes == 4 ? arrange<u32>
                                       : arrange<u64>;
        i64 first = rows.start;  // in the buffer
        auto finished = [&](i64 output, const char* row) {
            const i64 y = output - record.window[0], stop = y + 1;
            copy(row, buffer.view.from(y - first, 0, 0), width, reads.size);
            if (stop - first < step && stop < rows.stop) return;
            finish(buffer, {first, stop}, scratch);
            first = stop;
        };
        const Destination destination{
            scratch.take<char>(buffer.row_bytes), 0,
            [](void* known, i64 y, const char* row) { (*(decltype(finished)*)known)(y, row); },
            &finished};
        const Strip strip{record.window[1] + buffer.columns.start, width, 0, reads.size};
        const Range outputs{record.window[0] + rows.start, record.window[0] + rows.stop};
        Job job(jobs + record.job);
        if (record.resizer == Resizer::corners) {
            const Corners plan = read_corners(job);
            return crop.fill({plan.rows.low, plan.rows.high}, {plan.columns.low, plan.columns.high},
                             outputs, strip, destination, [&](const Image& image) {
                                 return CornerBlender(scratch, image, strip, plan, rows.size());
                             });
        }
        const i32 *down = job.table<i32>().data, *across = job.table<i32>().data;
        crop.fill({down, down}, {across, across}, outputs, strip, destination,
                  [&](const Image& image) {
                      return Taker(scratch, image, strip, {down}, {across}, rows.size());
                  });
    }
};

}  // namespace

KERNEL(preprocess) {
    Preprocessor preprocessor(call);
    while (preprocessor.run(call.next_task(), call.scratch)) continue;
    return 0;
}
