// Windows that are not evenly spaced, as cuops/patches/grids.py places them. Python guarantees that
// their starts ascend from 0, that they lie inside the image, and that they leave no gap.
#pragma once
#include "sliding.h"

namespace sliding {

// Where each window along an axis starts. It is empty if the `Window` says so.
struct Starts : Table<i64> {
    explicit Starts(Job& job) : Table<i64>(job.table<i64>()) {}

    // How many windows start before `position`.
    i64 under(i64 position) const {
        i64 low = 0, high = size;
        while (low < high) {
            const i64 middle = (low + high) / 2;
            if (data[middle] < position)
                low = middle + 1;
            else
                high = middle;
        }
        return low;
    }

    Range windows_touching(const Window& along, Range image) const {
        if (!size) return along.windows_touching(image, {0, along.taps});
        return {under(image.start - (along.taps - 1) * along.dilation), under(image.stop)};
    }

    // The last of `windows`, as far back as they are a stride apart.
    Range last_run(const Window& along, Range windows) const {
        if (!size) return windows;
        i64 first = windows.stop - 1;
        while (first > windows.start && data[first] - data[first - 1] == along.stride) first--;
        return {first, windows.stop};
    }

    // Evenly spaced windows, among which `window` and the rest of its run have their places.
    Window through(Window along, i64 window) const {
        if (size) along.before = window * along.stride - data[window];
        return along;
    }
};

}  // namespace sliding
