// Copy items along any number of axes, bit for bit:
//
//   out[i, j, ...] = x[inputs[0][i], inputs[1][j], ...], or zero if one of those is -1
//
// The last axis that changes is the width, the axes after it are channels, and the one before it is
// the height. A task owns some rows of a strip of columns, and writes each byte once.
//
// Python guarantees that every entry of a table is -1 or lies inside its axis.
//
// Bound by memory: columns.cpp picks up to 16 bytes at a time, and a row with the same input as the
// one above is copied from that, which is still in the cache.
#include "take.h"

#include "strided.h"

void Taker::fill(const char* data, i64 first, i64 stop, const Destination& destination) const {
    const i64 bytes = columns.bytes();
    const i64 stride = destination.stride;
    const auto input_of = [&](i64 y) { return data && y < stop ? rows[y] : -1; };
    const auto pick_of = [&](i64 input, char* out, i64 later) {
        return Pick{data + input * row_stride, out,
                    data + (later < 0 ? input : later) * row_stride};
    };
    for (i64 y = first, input = input_of(y); y < stop;) {
        i64 end = y + 1, next;
        while ((next = input_of(end)) == input && end < stop) end++;
        char* const row = destination.first_row + (y - first) * stride;
        if (input < 0) {
            __builtin_memset(row, 0, bytes);
        } else if (const i64 third = input_of(y + 2);
                   stride && end == y + 1 && next >= 0 && third != next) {
            columns.pick_two(
                {pick_of(input, row, third), pick_of(next, row + stride, input_of(y + 3))});
            destination.finish(y, row), destination.finish(y + 1, row + stride);
            y += 2, input = third;
            continue;
        } else {
            columns.pick(pick_of(input, row, next));
        }
        destination.finish(y++, row);
        for (char* copy = row; y < end; y++) {
            copy += stride;
            if (stride) __builtin_memcpy(copy, row, bytes);
            destination.finish(y, copy);
        }
        input = next;
    }
}

namespace {

// The long axis along which an array runs, or -1.
int fastest_axis(const Array& array, const Array& out) {
    int fastest = -1;
    for (int axis = 0; axis < array.rank; ++axis)
        if (out.shape[axis] >= LANES && array.strides[axis] &&
            (fastest < 0 || magnitude(array.strides[axis]) < magnitude(array.strides[fastest])))
            fastest = axis;
    return fastest;
}

// For a source that runs along `down`, and a target that runs along `across`. A task picks a tile
// of those two axes in the source's order, and transposes it.
template <class T> void take_transposed(Call& call, const Array& x, const Array& out,
                                        const Inputs* inputs, int down, int across) {
    constexpr i64 HEIGHT = 2048 / sizeof(T), WIDTH = 256 / sizeof(T), PITCH = HEIGHT + LANES;
    T* const tile = call.scratch.take<T>(WIDTH * PITCH);
    i64* const rows = call.scratch.take<i64>(HEIGHT);
    for (Range known{0, 0};;) {
        i64 task = call.next_task(), from = 0, to = 0;
        Range some[2];
        bool is_zero = false;
        for (int axis = out.rank - 1; axis >= 0; --axis) {
            const i64 length = axis == down ? HEIGHT : axis == across ? WIDTH : 1;
            const i64 count = ceil_div(out.shape[axis], length), first = task % count * length;
            task /= count, to += first * out.strides[axis];
            if (length > 1)
                some[axis == across] = {first, min(first + length, out.shape[axis])};
            else
                is_zero |= inputs[axis][first] < 0, from += inputs[axis][first] * x.strides[axis];
        }
        if (task) return;
        const i64 height = some[0].size(), width = some[1].size();
        if (known != some[0])
            for (i64 i = 0; i < height; ++i) rows[i] = inputs[down][some[0].start + i];
        known = some[0];
        for (i64 j = 0; j < width; ++j) {
            const i64 column = is_zero ? -1 : inputs[across][some[1].start + j];
            const i64 start = from + column * x.strides[across], step = x.strides[down];
            for (i64 i = 0; i < height; ++i)
                tile[j * PITCH + i] =
                    (column | rows[i]) < 0 ? 0 : load<T>(x.data + (start + rows[i] * step));
        }
        sliding::copy_runs(out.data + to, (char*)tile, sizeof(T),
                           {height, out.strides[down], sizeof(T)},
                           {width, out.strides[across], PITCH * sizeof(T)});
    }
}

}  // namespace

KERNEL(take) {
    const i64 item_bytes = call.job.read(), number_bytes = call.job.read();
    Inputs inputs[MOST_AXES];
    int x_axis = 0;
    for (i64 left = call.job.read(); left; left--) {
        x_axis = int(call.job.read());
        if (!(inputs[x_axis].factor = call.job.read()))
            inputs[x_axis].table = call.job.table<i32>().data;
    }
    const Array x = call.arrays.next(), out = call.arrays.next();
    const int down = fastest_axis(x, out), across = fastest_axis(out, out);
    if (down >= 0 && down != across && magnitude(x.strides[down]) == item_bytes &&
        item_bytes <= 8 && !x.swapped) {
        sliding::with_size(
            item_bytes, [&]<class T>() { take_transposed<T>(call, x, out, inputs, down, across); });
        return 0;
    }
    int y_axis = x_axis - 1;
    while (y_axis > 0 && out.shape[y_axis] == 1) y_axis--;
    const Image image = image_of(x, y_axis, x_axis, item_bytes, number_bytes);
    const Inputs rows = y_axis < 0 ? Inputs{} : inputs[y_axis], columns = inputs[x_axis];

    Taker taker;
    Strip made{};
    i64 shift = 0;
    const auto start = [&](const Strip& strip, i64 row_count) {
        // Integer factors make the strips alike, so one's tables serve the others, further along.
        if (!columns.table) {
            const i64 distance = strip.first_column - made.first_column;
            shift = distance / columns.factor * image.column_stride;
            if (strip.columns == made.columns && strip.first_channel == made.first_channel &&
                distance % columns.factor == 0)
                return;
            if (strip.columns % columns.factor == 0) row_count *= out.shape[x_axis] / strip.columns;
        }
        Scratch scratch = call.scratch;
        taker = Taker(scratch, image, strip, rows, columns, row_count);
        made = strip, shift = 0;
    };
    const auto fill = [&](const char* data, i64 first, i64 stop, const Destination& destination) {
        taker.fill(data ? data + shift : nullptr, first, stop, destination);
    };
    for_each_strip(call, x, out, y_axis, x_axis, inputs, item_bytes, max<i64>(columns.factor, 1),
                   start, fill);
    return 0;
}
