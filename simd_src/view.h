// A strided (rows, columns, channels) view, and how one of its rows lies in a buffer.
#pragma once
#include "dtypes.h"

struct View {
    char* data;
    i64 row_stride, pixel_stride, channel_stride;  // in bytes
    Dtype dtype;
    bool swapped = false;

    // The view that starts at this element.
    View from(i64 row, i64 column, i64 channel) const {
        View view = *this;
        view.data += row * row_stride + column * pixel_stride + channel * channel_stride;
        return view;
    }
};

// The elements of a row, as runs that vectors can walk. Offsets and strides are in bytes.
struct Runs {
    i64 offset;  // of the first run, from the row's first pixel
    i64 stride;  // between runs
    i64 step;    // within a run
    bool swapped;
};

// A row in a buffer keeps the order that it has in memory, so that flipped, planar and
// interleaved rows all load as whole vectors. Each run is padded to whole vectors.
struct RowLayout {
    i64 count, length;  // of the runs
    Runs runs;
    i64 origin, pixel_step, channel_step;  // where an element is in the buffer

    i64 padded() const { return round_up(length, LANES); }
    i64 size() const { return count * padded(); }

    // With `gaps`, a run may pass over a few elements between pixels, such as a dropped alpha.
    RowLayout(const View& view, i64 columns, i64 channels, bool gaps) {
        const i64 item = size_of(view.dtype);
        const i64 across = channels > 1 ? view.channel_stride : item;
        const i64 along = columns > 1 ? view.pixel_stride : channels * item;
        const i64 pixel = magnitude(along), widest = gaps ? max<i64>(2 * channels, 4) : channels;
        const bool adjacent = magnitude(across) == item;
        const i64 first_channel = across == -item ? channels - 1 : 0;
        if (adjacent && pixel % item == 0 && channels * item <= pixel && pixel <= widest * item) {
            count = 1, length = (columns - 1) * (pixel / item) + channels;
            pixel_step = along / item, channel_step = across / item;
            origin = first_channel + (along < 0 ? length - channels : 0);
            runs = {-origin * item, 0, item, view.swapped};
        } else if (adjacent && channels >= LANES) {
            count = columns, length = channels;
            origin = first_channel, pixel_step = padded(), channel_step = across / item;
            runs = {-origin * item, along, item, view.swapped};
        } else {
            count = channels, length = columns;
            origin = along < 0 ? columns - 1 : 0;
            pixel_step = along < 0 ? -1 : 1, channel_step = padded();
            runs = {origin * along, across, pixel, view.swapped};
        }
    }

    // Whether the runs hold whole vectors in the processor's own form.
    bool is_plain(i64 item) const { return runs.step == item && !runs.swapped && length >= LANES; }

    // The same runs, in a buffer of elements of this size.
    Runs in_buffer(i64 item) const { return {0, padded() * item, item, false}; }
};
