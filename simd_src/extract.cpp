// Extracting patches:
//
//   out[w, t] = image[w * stride - before + t * dilation]
//
// A position outside takes the fill, or the element that the padding repeats. A task owns tiles of
// windows, whose patches are adjacent in the output.
//
// The windows whose taps along x are all inside move a row of taps at a time, as runs. Only those
// at the borders look at single taps, and the padding is never built. An uneven grid is taken
// as its runs of evenly spaced windows.
#include "starts.h"

namespace sliding {
namespace {

// In the order of PAD_MODES in cuops/core/windows.py.
enum class Edge : i64 { constant, edge, reflect, symmetric };

// The element that a position shows, or -1 for the fill.
INLINE i64 shown(i64 position, i64 size, Edge edge) {
    if (u64(position) < u64(size)) return position;
    if (edge == Edge::constant) return -1;
    if (edge == Edge::edge || size == 1) return clamp<i64>(position, 0, size - 1);
    const i64 repeats_end = edge == Edge::symmetric, period = 2 * (size - 1 + repeats_end);
    const i64 phase = (position % period + period) % period;
    return min(phase, period - repeats_end - phase);
}

struct Extract {
    static constexpr i64 FILL_BYTES = 4096, MANY_ROWS = 8;

    const Geometry geometry;
    const Tiling tiling;
    const Starts starts[3];
    const Item item;
    const Edge edge;
    const Table<char> fill;
    const Input image;
    char* const out;
    char* const fills;

    const Range channels{0, geometry.channels};
    const i64 pixel = geometry.channels * item.bytes, row = geometry[X].taps * pixel,
              plane = geometry[Y].taps * row, patch = geometry[Z].taps * plane;  // in bytes

    explicit Extract(Call& call)
        : geometry(call.job.read<Geometry>()),
          tiling(call.job.read<Tiling>()),
          starts{Starts(call.job), Starts(call.job), Starts(call.job)},
          item(call.job.read<Item>()),
          edge(call.job.read<Edge>()),
          fill(call.job.table<char>()),
          image(call.arrays.next(), item, geometry),
          out(call.arrays.next().data),
          fills(call.scratch.take<char>(FILL_BYTES)) {
        copy_runs(fills, fill.data, fill.size, {FILL_BYTES / fill.size, fill.size, 0});
    }

    void pad(char* to, i64 bytes, Loop outer, Loop inner = {}) const {
        outer.from = inner.from = 0;
        for (i64 done = 0; done < bytes; done += FILL_BYTES)
            copy_runs(to + done, fills, min(bytes - done, FILL_BYTES), outer, inner);
    }

    // Some rows of taps of the window x, which reaches into the padding.
    void copy_border(const Window& along, char* to, i64 offset, i64 x, Loop rows) const {
        const Range inside = along.taps_inside(x);
        const auto outside = [&](Range taps) {
            if (edge == Edge::constant)
                return pad(to + taps.start * pixel, taps.size() * pixel, rows);
            for (i64 tap = taps.start; tap < taps.stop; tap++) {
                const i64 position = shown(along.position(x, tap), along.size, edge);
                image.read(to + tap * pixel, offset + position * image.strides[X], channels, rows);
            }
        };
        outside({0, inside.start}), outside({inside.stop, along.taps});
        if (inside.size())
            image.read(to + inside.start * pixel,
                       offset + along.position(x, inside.start) * image.strides[X], channels, rows,
                       {inside.size(), pixel, along.dilation * image.strides[X]});
    }

    // Some rows of taps of some windows. `to` is in the first window of all.
    void copy_rows(const Window& along, char* to, i64 offset, Range windows, Range whole,
                   Loop rows) const {
        const Loop taps{along.taps, pixel, along.dilation * image.strides[X]};
        const Loop across{whole.size(), patch, along.stride * image.strides[X]};
        const bool runs = image.packed && (taps.count == 1 || taps.from == pixel);
        for (i64 x = windows.start; x < whole.start; x++)
            copy_border(along, to + x * patch, offset, x, rows);
        for (i64 x = whole.stop; x < windows.stop; x++)
            copy_border(along, to + x * patch, offset, x, rows);
        if (!whole.size()) return;
        to += whole.start * patch, offset += along.position(whole.start, 0) * image.strides[X];
        // Writing in order is faster, unless that makes the inner loop short.
        const bool in_order = rows.count >= min(MANY_ROWS, across.count);
        const Loop outer = in_order ? across : rows, inner = in_order ? rows : across;
        if (runs) return copy_runs(to, image.data + offset, row, outer, inner);
        for (i64 i = 0; i < outer.count; i++)
            image.read(to + i * outer.to, offset + i * outer.from, channels, inner, taps);
    }

    // The `windows` along x of a tile, which are evenly spaced.
    void copy_run(const Tile& tile, Range windows) const {
        const Window along = starts[X].through(geometry[X], windows.start);
        Window depth = geometry[Z], height = geometry[Y];
        const Range inner = along.windows_inside({0, along.taps});
        const i64 first = clamp(inner.start, windows.start, windows.stop);
        const Range whole{first, clamp(inner.stop, first, windows.stop)};
        const Loop all{windows.size(), patch};
        const i64 origin = image.images.offset(tile.image);
        for (i64 z = tile[Z].start; z < tile[Z].stop; z++) {
            if (starts[Z].size) depth = starts[Z].through(depth, z);
            for (i64 y = tile[Y].start; y < tile[Y].stop; y++) {
                if (starts[Y].size) height = starts[Y].through(height, y);
                const Range inside = height.taps_inside(y);
                char* to =
                    out + ((tile.image * depth.grid + z) * height.grid + y) * along.grid * patch;
                for (i64 tz = 0; tz < depth.taps; tz++, to += plane) {
                    const i64 at_z = shown(depth.position(z, tz), depth.size, edge);
                    for (i64 ty = 0, count; ty < height.taps; ty += count) {
                        count = ty == inside.start ? max<i64>(inside.size(), 1) : 1;
                        const i64 at_y = shown(height.position(y, ty), height.size, edge);
                        if (at_z < 0 || at_y < 0)
                            pad(to + windows.start * patch + ty * row, count * row, all);
                        else
                            copy_rows(along, to + ty * row,
                                      origin + at_z * image.strides[Z] + at_y * image.strides[Y],
                                      windows, whole,
                                      {count, row, height.dilation * image.strides[Y]});
                    }
                }
            }
        }
    }

    void copy_tile(const Tile& tile) const {
        for (Range left = tile[X]; left.size();) {
            const Range run = starts[X].last_run(geometry[X], left);
            copy_run(tile, run), left.stop = run.start;
        }
    }
};

}  // namespace
}  // namespace sliding

KERNEL(extract_patches) {
    const sliding::Extract extract(call);
    extract.tiling.for_tiles(call, extract.geometry.images, extract.image.interleaved(),
                             [&](auto& tile) { extract.copy_tile(tile); });
    return 0;
}
