// Weighted sums along one, two or three axes of an array of any rank.
//
// The axes are sorted into the slices, rows, columns and channels of an image, and a batch of all
// the others. Which of the unresampled axes serves as the channels depends on the strides, and
// changes no sum. A task is a tile of one image.
#include "resample.h"

namespace {

constexpr i64 TASK_BYTES = 1 << 20;  // read and written

struct Axis {
    i64 size = 1, source_stride = 0, target_stride = 0;
};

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

    // Those that lie within a pixel of the source, or else within one of the target.
    Axis take_channels(const Axis& pixels) {
        const Axis near = take(source_distance, magnitude(pixels.source_stride));
        return near.size > 1 ? near
                             : take([](Axis a) { return a.target_stride; }, pixels.target_stride);
    }

    static i64 source_distance(Axis axis) {
        return axis.source_stride ? magnitude(axis.source_stride) : INT64_MAX;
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

}  // namespace

KERNEL(gather) {
    const Array source = call.arrays.next(), target = call.arrays.next();
    const auto [source_dtype, target_dtype, sums, rows_first, count] =
        call.job.read<GatherHeader>();

    // Slices, rows and columns, of which the last `count` are given.
    Axis axes[3];
    Spans spans[3] = {};
    i64 inputs[3] = {1, 1, 1};
    OtherAxes others;
    for (i64 i = 3 - count, axis = 0; axis < source.rank; ++axis) {
        const Axis described{target.shape[axis], source.strides[axis], target.strides[axis]};
        if (i < 3 && Job(call.job).read() == axis) {
            call.job.read();
            inputs[i] = source.shape[axis], axes[i] = described, spans[i++] = Spans::read(call.job);
        } else {
            others.add(described);
        }
    }
    auto& [slices, rows, columns] = axes;
    const Axis channels = others.take_channels(columns);
    if (count == 1 && channels.size >= 2 * LANES) {  // long enough to be the rows' elements
        rows = columns, spans[1] = spans[2], inputs[1] = inputs[2];
        columns = others.take(OtherAxes::source_distance, magnitude(rows.source_stride));
        spans[2] = Spans::identity(inputs[2] = columns.size);
    } else if (count == 1) {
        rows = others.take([](Axis axis) { return -axis.size; });
        spans[1] = Spans::identity(inputs[1] = rows.size);
    }

    const View from{source.data,  rows.source_stride, columns.source_stride, channels.source_stride,
                    source_dtype, source.swapped};
    const View to{target.data, rows.target_stride, columns.target_stride, channels.target_stride,
                  target_dtype};
    Resampling resampling{from, to, sums, spans[1], spans[2], rows_first != 0};
    if (count == 3) resampling.slices = &spans[0], resampling.slice_stride = slices.source_stride;

    const Parts channel_parts(channels.size, spans[2].weights ? 256 : 4096, 4 * LANES);
    const i64 depth = min(channel_parts.length, channels.size);
    const Parts column_parts(columns.size, max<i64>((16 << 10) / depth, 1), 1);
    const double pixel_bytes =
        double(inputs[1]) * inputs[2] / rows.size / columns.size * size_of(source_dtype) +
        size_of(target_dtype);
    // With the columns first, neighbouring tasks both resample the input rows that they share.
    const i64 least_rows =
        rows_first ? LANES : 8 * (spans[1].span_size + 2) * rows.size / inputs[1];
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
        for (int i = others.count - 1; i >= 0; --i) {
            const Axis& axis = others.axes[i];
            resampling.source.data += task % axis.size * axis.source_stride;
            resampling.target.data += task % axis.size * axis.target_stride;
            task /= axis.size;
        }
        if (task) return 0;
        resample(resampling, tile, call.scratch);
    }
}
