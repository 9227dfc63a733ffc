// Weighted sums along one, two or three axes of an array of any rank.
//
// The axes are sorted into the slices, rows, columns and channels of an image, and a batch of all
// the others. Which of the unresampled axes serves as the channels depends on the strides, and
// changes no sum. A task is a tile of one image, or a block if the source runs along another axis
// than the target.
#include "blocks.h"

namespace {

constexpr i64 TASK_BYTES = 1 << 20;  // read and written

using Stride = i64 Axis::*;
constexpr Stride SOURCE = &Axis::source_stride, TARGET = &Axis::target_stride;

// A broadcast axis leads nowhere.
i64 distance(const Axis& axis, Stride stride) {
    return axis.*stride ? magnitude(axis.*stride) : INT64_MAX;
}

// The axes that are not resampled, with neighbours merged where both arrays allow it.
struct OtherAxes {
    Axis axes[MOST_AXES];
    int count = 0;

    void add(const Axis& axis) {
        if (axis.size == 1) return;
        if (count) {
            Axis& last = axes[count - 1];
            if (last.source_stride == axis.size * axis.source_stride &&
                last.target_stride == axis.size * axis.target_stride) {
                last = {last.size * axis.size, axis.source_stride, axis.target_stride};
                return;
            }
        }
        axes[count++] = axis;
    }

    // Takes out the axis of the least cost, if that is under `limit`.
    template <class Cost> Axis take(Cost cost, i64 limit = INT64_MAX) {
        int best = -1;
        for (int i = 0; i < count; ++i)
            if (cost(axes[i]) < limit) best = i, limit = cost(axes[i]);
        if (best < 0) return {};
        const Axis taken = axes[best];
        for (--count; best < count; ++best) axes[best] = axes[best + 1];
        return taken;
    }

    // The one along which an array runs, if that is within `limit`.
    Axis take_nearest(Stride stride, i64 limit) {
        return take([&](const Axis& axis) { return distance(axis, stride); }, limit);
    }

    // Those that lie within a pixel of the array `first`, or else up to `most` within one of
    // `second`.
    Axis take_channels(const Axis& pixels, Stride first, Stride second, i64 most) {
        const Axis near = take_nearest(first, magnitude(pixels.*first));
        if (near.size > 1) return near;
        return take([&](const Axis& a) { return a.size <= most ? distance(a, second) : INT64_MAX; },
                    magnitude(pixels.*second));
    }

    // Moves to the image with this number. Returns whether there is one.
    bool seek(i64 image, char*& source, char*& target) const {
        for (int i = count - 1; i >= 0; image /= axes[i--].size) {
            source += image % axes[i].size * axes[i].source_stride;
            target += image % axes[i].size * axes[i].target_stride;
        }
        return !image;
    }
};

// Equal parts of an axis, of at most about `length`.
struct Parts {
    i64 size, length, count;

    Parts(i64 size, i64 most, i64 multiple) : size(size) {
        length = round_up(ceil_div(size, ceil_div(size, max<i64>(most, 1))), multiple);
        count = ceil_div(size, length);
    }

    // Splits this axis's part off the number of a task.
    Range peel(i64& task) const {
        const i64 first = task % count * length;
        task /= count;
        return {first, min(first + length, size)};
    }
};

// Whether both arrays run along the same long axis, and the slices of a volume lie furthest apart.
bool runs_like_target(const Axis* resampled, i64 count, const OtherAxes& others) {
    const Axis *along_source = nullptr, *along_target = nullptr;
    for (int i = 0; i < count + others.count; ++i) {
        const Axis& axis = i < count ? resampled[i] : others.axes[i - count];
        if (axis.inputs < LANES || !axis.source_stride) continue;
        if (count == 3 && i < count && distance(resampled[0], SOURCE) < distance(axis, SOURCE))
            return false;
        if (!along_source || distance(axis, SOURCE) < distance(*along_source, SOURCE))
            along_source = &axis;
        if (!along_target || axis.target_stride <= along_target->target_stride)
            along_target = &axis;
    }
    return along_source == along_target;
}

// Chooses the channels, and for a single resampled axis the other one of the image.
Axis complete_image(Axis& rows, Axis& columns, OtherAxes& others, Stride first, Stride second,
                    i64 most_channels) {
    const Axis channels = others.take_channels(columns, first, second, most_channels);
    if (rows.spans.weights) return channels;
    if (channels.size >= 2 * LANES) {  // long enough to be the rows' elements
        rows = columns;
        columns = others.take_nearest(first, magnitude(rows.*first));
    } else {
        rows = others.take([](const Axis& axis) { return -axis.size; });
    }
    return channels;
}

// Returns false, having done nothing, if the spans are too long for blocks.
bool gather_blocks(Call& call, const Array& source, const Array& target, const GatherHeader& header,
                   const Axis (&resampled)[3], OtherAxes others) {
    double growth = double(size_of(header.target)) / size_of(header.source);
    for (const Axis& axis : resampled) growth *= double(axis.size) / axis.inputs;
    BlockResampler blocks{{{}, resampled[0], resampled[1], resampled[2], {}},
                          header.source,
                          header.target,
                          header.sums,
                          source.swapped,
                          growth > 1};
    Axis* const axes = blocks.axes;
    const Stride along = growth > 1 ? TARGET : SOURCE, across = growth > 1 ? SOURCE : TARGET;
    for (int i = COLUMNS - header.axes + 2; i <= COLUMNS && along == SOURCE; ++i)
        for (int j = i; j > COLUMNS - header.axes + 1; --j)
            if (distance(axes[j - 1], SOURCE) < distance(axes[j], SOURCE)) {
                const Axis slower = axes[j];
                axes[j] = axes[j - 1], axes[j - 1] = slower;
            }
    axes[CHANNELS] = complete_image(axes[ROWS], axes[COLUMNS], others, along, across, LANES - 1);
    axes[DEPTH] = others.take_nearest(across, INT64_MAX);
    if (!blocks.fits()) return false;

    const Block largest = blocks.largest_block();
    for (;;) {
        i64 task = call.next_task();
        Block block;
        for (int axis = BLOCK_AXES - 1; axis >= 0; --axis)
            block[axis] = Parts(axes[axis].size, largest[axis].size(), 1).peel(task);
        char *from = source.data, *to = target.data;
        if (!others.seek(task, from, to)) return true;
        blocks.resample(from, to, block, call.scratch);
    }
}

}  // namespace

KERNEL(gather) {
    const Array source = call.arrays.next(), target = call.arrays.next();
    const auto header = call.job.read<GatherHeader>();
    const auto [source_dtype, target_dtype, sums, rows_first, count] = header;

    // Slices, rows and columns, of which the last `count` are given.
    Axis axes[3];
    OtherAxes others;
    for (i64 i = 3 - count, axis = 0; axis < source.rank; ++axis) {
        Axis described{target.shape[axis], source.strides[axis], target.strides[axis],
                       source.shape[axis]};
        if (i < 3 && Job(call.job).read() == axis) {
            call.job.read();
            described.spans = Spans::read(call.job),
            described.pass = int(i && !rows_first ? 3 - i : i);
            axes[i++] = described;
        } else {
            others.add(described);
        }
    }
    if (!runs_like_target(axes + 3 - count, count, others) &&
        gather_blocks(call, source, target, header, axes, others))
        return 0;
    auto& [slices, rows, columns] = axes;
    const Axis channels = complete_image(rows, columns, others, SOURCE, TARGET, INT64_MAX);

    const View from{source.data,  rows.source_stride, columns.source_stride, channels.source_stride,
                    source_dtype, source.swapped};
    const View to{target.data, rows.target_stride, columns.target_stride, channels.target_stride,
                  target_dtype};
    Resampling resampling{from, to, sums, rows.spans, columns.spans, rows_first != 0};
    if (count == 3)
        resampling.slices = &slices.spans, resampling.slice_stride = slices.source_stride;

    const Parts channel_parts(channels.size, columns.spans.weights ? 256 : 4096, 4 * LANES);
    const i64 depth = min(channel_parts.length, channels.size);
    const Parts column_parts(columns.size, max<i64>((16 << 10) / depth, 1), 1);
    const double pixel_bytes =
        double(rows.inputs) * columns.inputs / rows.size / columns.size * size_of(source_dtype) +
        size_of(target_dtype);
    // With the columns first, neighbouring tasks both resample the input rows that they share.
    const i64 least_rows =
        rows_first ? LANES : 8 * (rows.spans.span_size + 2) * rows.size / rows.inputs;
    const Parts row_parts(
        rows.size, max(i64(TASK_BYTES / (pixel_bytes * column_parts.length * depth)), least_rows),
        LANES);

    for (;;) {
        i64 task = call.next_task();
        Region tile;
        tile.channels = channel_parts.peel(task), tile.columns = column_parts.peel(task);
        resampling.slice = task % slices.size, task /= slices.size;
        tile.rows = row_parts.peel(task);
        resampling.source.data = source.data;
        resampling.target.data = target.data + resampling.slice * slices.target_stride;
        if (!others.seek(task, resampling.source.data, resampling.target.data)) return 0;
        resample(resampling, tile, call.scratch);
    }
}
