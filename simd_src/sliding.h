// The geometry of the window kernels. Each sees its arrays as [images, z, y, x, channels], with
// axes of length 1 in front of fewer spatial ones. cuops/kernels/simd/tiles.py is the other
// side.
#pragma once
#include "strided.h"

namespace sliding {

enum { Z, Y, X, C };

// Those i in `among` for which 0 <= start + i * step < size.
INLINE Range reaching(i64 start, i64 step, i64 size, Range among) {
    const auto steps_to = [step](i64 distance) {
        return distance <= 0 ? 0 : step == 1 ? distance : ceil_div(distance, step);
    };
    const i64 first = clamp(steps_to(-start), among.start, among.stop);
    return {first, clamp(steps_to(size - start), first, among.stop)};
}

// As in cuops/core/windows.py, with its `term_steps`.
struct Window {
    i64 size, taps, stride, dilation, before, grid, taps_on, windows_back;

    bool operator==(const Window&) const = default;

    i64 position(i64 window, i64 tap) const { return window * stride - before + tap * dilation; }

    // Whether no window reads the padding.
    bool inside() const { return before <= 0 && position(grid - 1, taps - 1) < size; }

    // Whether the windows lie side by side over every position.
    bool covers() const {
        return grid && dilation == 1 && (taps == stride || grid == 1) && before >= 0 &&
               position(grid - 1, taps) >= size;
    }

    Range taps_inside(i64 window) const {
        const i64 start = position(window, 0);
        if (start >= 0 && start + (taps - 1) * dilation < size) return {0, taps};
        return reaching(start, dilation, size, {0, taps});
    }

    // The windows in which all of `some` taps are inside.
    Range windows_inside(Range some) const {
        const i64 reach = (some.size() - 1) * dilation;
        return reaching(position(0, some.start), stride, size - reach, {0, grid});
    }

    // The windows in which the stretch of `some` taps meets the positions `image`.
    Range windows_touching(Range image, Range some) const {
        const i64 reach = (some.size() - 1) * dilation;
        return reaching(position(0, some.stop - 1) - image.start, stride, image.size() + reach,
                        {0, grid});
    }

    // The positions inside from the start of the first of `windows` to the end of the last.
    Range span(Range windows) const {
        const i64 start = clamp<i64>(position(windows.start, 0), 0, size);
        return {start, clamp(position(windows.stop - 1, taps - 1) + 1, start, size)};
    }

    // Some windows over some positions, both counted from their start.
    Window cropped(Range windows, Range image) const {
        Window part = *this;
        part.size = image.size(), part.grid = windows.size();
        part.before = image.start - position(windows.start, 0);
        return part;
    }
};

struct Tile {
    i64 image;
    Range along[4];

    const Range& operator[](int axis) const { return along[axis]; }
};

struct Geometry {
    i64 first_axis, spatial_axes, images, channels;
    Window windows[3];

    const Window& operator[](int axis) const { return windows[axis]; }

    // In elements of the packed image, or of the packed grid.
    i64 in_image(i64 image, i64 z, i64 y, i64 x, i64 c) const {
        return (((image * windows[Z].size + z) * windows[Y].size + y) * windows[X].size + x) *
                   channels +
               c;
    }

    i64 in_grid(i64 image, i64 z, i64 y, i64 x, i64 c) const {
        return (((image * windows[Z].grid + z) * windows[Y].grid + y) * windows[X].grid + x) *
                   channels +
               c;
    }
};

// An image or a grid with any strides. Patches have axes of taps behind those of their grid.
struct Input : Pixels {
    Merged images;
    i64 strides[3] = {}, tap_strides[3] = {};

    Input(const Array& array, Item item, const Geometry& geometry, bool patches = false)
        : Pixels(array, item, int(geometry.first_axis + geometry.spatial_axes * (1 + patches))),
          images(array, 0, int(geometry.first_axis)) {
        const i64 count = geometry.spatial_axes;
        for (i64 i = 0; i < count; i++) {
            strides[3 - count + i] = array.strides[geometry.first_axis + i];
            if (patches)
                tap_strides[3 - count + i] = array.strides[geometry.first_axis + count + i];
        }
    }

    i64 offset(i64 image, i64 z, i64 y, i64 x) const {
        return images.offset(image) + z * strides[Z] + y * strides[Y] + x * strides[X];
    }

    // How many images in turn share cache lines, as the channels of a channels-last view do.
    i64 interleaved() const {
        const int last = images.rank - 1;
        return magnitude(images.strides[last]) < magnitude(strides[X]) ? images.shape[last] : 1;
    }
};

// Cuts each image, or each grid, into tiles of one shape.
struct Tiling {
    static constexpr i64 LEAST_TASKS = 16, MOST_TILES = 64;  // in a task, which are adjacent

    static constexpr i64 SHARED_LINES = 64;

    i64 sizes[4], shape[4];

    template <class F> INLINE void for_tiles(Call& call, i64 images, i64 interleaved, F f) const {
        // Interleaved images take turns in low tiles, whose cache lines are still there for the
        // next.
        const i64 height =
            interleaved > 1 ? round_up(ceil_div(SHARED_LINES, shape[X]), 2) : shape[Y];
        const i64 cut[4] = {shape[Z], min(shape[Y], height), shape[X], shape[C]};
        i64 counts[4], total = images;
        for (int axis = Z; axis <= C; axis++)
            total *= counts[axis] = ceil_div(sizes[axis], cut[axis]);
        const i64 together = clamp<i64>(total / LEAST_TASKS, 1, MOST_TILES);
        for (i64 first; (first = call.next_task() * together) < total;) {
            for (i64 number = first; number < min(first + together, total); number++) {
                Tile tile;
                i64 rest = number;
                const auto digit = [&rest](i64 base) {
                    if (base == 1) return i64(0);
                    const i64 last = rest % base;
                    return rest /= base, last;
                };
                const i64 neighbour = digit(interleaved);
                for (int axis = C; axis >= Z; axis--) {
                    const i64 start = digit(counts[axis]) * cut[axis];
                    tile.along[axis] = {start, min(start + cut[axis], sizes[axis])};
                }
                tile.image = rest * interleaved + neighbour;
                f(tile);
            }
        }
    }
};

}  // namespace sliding
