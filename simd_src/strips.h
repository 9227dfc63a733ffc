// Images in strips of columns, which `take` and `blend_corners` fill row by row.
#pragma once
#include "call.h"

// A source with any strides, seen as (height, width, channels). Its address is given apart, so that
// the images of a batch share their tables.
struct Image {
    i64 row_stride, column_stride;
    int channel_rank;  // the channels may be several axes, or none
    const i64 *channel_shape, *channel_strides;
    i64 item_bytes;
    i64 swapped_bytes;  // the length of the runs of bytes to reverse, which is 1 if there are none
};

// The image whose rows lie along `y_axis`, or that has one row if that is -1. An item holds one
// number of `number_bytes`, or two if it is complex.
INLINE Image image_of(const Array& x, int y_axis, int x_axis, i64 item_bytes, i64 number_bytes) {
    return {y_axis < 0 ? 0 : x.strides[y_axis],
            x.strides[x_axis],
            x.rank - x_axis - 1,
            x.shape + x_axis + 1,
            x.strides + x_axis + 1,
            item_bytes,
            x.swapped ? number_bytes : 1};
}

// The most values in a row of a strip. Its tables then take less than half of the scratch.
constexpr i64 STRIP_VALUES = 1 << 14;

// The columns and channels of the result that are filled together. It is not empty.
struct Strip {
    i64 first_column, columns, first_channel, channels;

    i64 values() const { return columns * channels; }
};

// Where a strip's rows go, each packed. With a `stride` of 0 they pass through one buffer, which
// `finished` must read and leave unchanged.
struct Destination {
    char* first_row;
    i64 stride;
    void (*finished)(void* context, i64 y, const char* row) = nullptr;
    void* context = nullptr;

    INLINE void finish(i64 y, const char* row) const {
        if (finished) finished(context, y, row);
    }
};

// The input that each output along an axis reads: table[output], where -1 stands for zeros, or
// without a table output / factor.
struct Inputs {
    const i32* table = nullptr;
    i64 factor = 1;

    i64 operator[](i64 output) const {
        return table ? table[output] : factor == 1 ? output : output / factor;
    }
};

// Takes tasks until none is left. A task is some rows of one strip of `out`, whose width lies along
// `x_axis` and whose height lies along `y_axis`. The other axes before the width count images, and
// follow `inputs`. A strip holds a multiple of `period` columns where it can.
//
// Calls start(strip, rows) whenever the strip changes, with the number of rows that it has, and
// fill(image, first, stop, destination) for the rows. The image's address is null if it is zeros.
template <class Start, class Fill>
INLINE void for_each_strip(Call& call, const Array& x, const Array& out, int y_axis, int x_axis,
                           const Inputs* inputs, i64 item_bytes, i64 period, Start start,
                           Fill fill) {
    // A task is long enough to repay its start, and where it can has huge pages of its own.
    constexpr i64 WANTED_TASKS = 16, LEAST_BYTES = 16 << 10, MOST_BYTES = 4 << 20;

    i64 rows = 1, channels = 1;
    for (int axis = 0; axis < x_axis; axis++) rows *= out.shape[axis];
    for (int axis = x_axis + 1; axis < out.rank; axis++) channels *= out.shape[axis];
    const i64 height = y_axis < 0 ? 1 : out.shape[y_axis], width = out.shape[x_axis];
    // NumPy promises nothing of the stride of an axis of length 1.
    i64 strides[MOST_AXES];
    strides[x_axis] = channels * item_bytes;
    for (int axis = x_axis; axis > 0; axis--) strides[axis - 1] = strides[axis] * out.shape[axis];

    const i64 strip_channels = min(channels, STRIP_VALUES), fitting = STRIP_VALUES / strip_channels;
    const i64 strip_columns =
        width <= fitting ? width : fitting - (period <= fitting ? fitting % period : 0);
    const i64 across = ceil_div(width, strip_columns);
    const i64 strips = across * ceil_div(channels, strip_channels);
    const i64 task_bytes =
        clamp(rows * width * channels * item_bytes / WANTED_TASKS, LEAST_BYTES, MOST_BYTES);
    const i64 task_rows = ceil_div(task_bytes, strip_columns * strip_channels * item_bytes);
    const i64 down = ceil_div(rows, task_rows);

    Strip strip{};
    for (i64 task, started = -1; (task = call.next_task()) < strips * down;) {
        if (task / down != started) {
            started = task / down;
            const i64 column = started % across * strip_columns;
            const i64 channel = started / across * strip_channels;
            strip = {column, min(strip_columns, width - column), channel,
                     min(strip_channels, channels - channel)};
            start(strip, rows);
        }
        const i64 stop = min((task % down + 1) * task_rows, rows);
        for (i64 row = task % down * task_rows; row < stop;) {
            const i64 y = row % height, count = min(height - y, stop - row);
            const i64 stride = y_axis < 0 ? 0 : strides[y_axis];
            i64 from = 0, to = (strip.first_column * channels + strip.first_channel) * item_bytes;
            bool zeros = false;
            for (i64 axis = x_axis - 1, rest = row / height; axis >= 0; axis--) {
                if (axis == y_axis) continue;
                const i64 output = rest % out.shape[axis], input = inputs[axis][output];
                rest /= out.shape[axis];
                zeros |= input < 0;
                from += input * x.strides[axis], to += output * strides[axis];
            }
            fill(zeros ? nullptr : x.data + from, y, y + count,
                 Destination{out.data + to + y * stride, stride});
            row += count;
        }
    }
}
