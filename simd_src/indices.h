// How pooling numbers the elements, as in cuops/pooling/plan.py. An index is the index of its
// image plus a code, which Python guarantees to be under 2^31.
#pragma once
#include "sliding.h"

namespace sliding {

// With at least this many channels, lanes run along a pixel. With fewer they run along the row.
constexpr i64 MANY_CHANNELS = 16;

struct Numbering {
    struct Steps {
        i64 position[4], tap[3];
    } steps;
    Table<i64> outer;  // the length and the step of each axis in front, the last one first

    explicit Numbering(Job& job) : steps(job.read<Steps>()), outer(job.table<i64>()) {}

    i64 of_image(i64 image) const {
        i64 total = 0;
        for (i64 i = 0; i < outer.size; image /= outer[i], i += 2)
            total += image % outer[i] * outer[i + 1];
        return total;
    }

    // One axis's share of the code of a window's tap.
    i64 code(int axis, const Window& along, i64 window, i64 tap) const {
        return along.position(window, tap) * steps.position[axis] + tap * steps.tap[axis];
    }

    i64 between_taps(int axis, const Window& along) const {
        return along.dilation * steps.position[axis] + steps.tap[axis];
    }
};

// A row of taps inside the image: its share of their codes, and where it is.
struct TapRow {
    i64 code, offset;
};

// Lists the rows of the window (z, y) in row-major order, and returns their number.
INLINE i64 list_rows(TapRow* rows, const Numbering& numbering, const Window* windows, i64 z, i64 y,
                     const i64* strides) {
    const Range planes = windows[Z].taps_inside(z), lines = windows[Y].taps_inside(y);
    i64 count = 0;
    const TapRow step{numbering.between_taps(Y, windows[Y]), windows[Y].dilation * strides[Y]};
    for (i64 i = planes.start; i < planes.stop; i++) {
        TapRow row{
            numbering.code(Z, windows[Z], z, i) + numbering.code(Y, windows[Y], y, lines.start),
            windows[Z].position(z, i) * strides[Z] +
                windows[Y].position(y, lines.start) * strides[Y]};
#pragma clang loop unroll(disable) vectorize(disable)
        for (i64 j = lines.start; j < lines.stop;
             j++, row.code += step.code, row.offset += step.offset)
            rows[count++] = row;
    }
    return count;
}

template <int N> INLINE Vec<u32, N> lane_numbers() {
    Vec<u32, N> numbers;
#pragma unroll
    for (int i = 0; i < N; i++) numbers[i] = i;
    return numbers;
}

}  // namespace sliding
