// Max unpooling, its check, and its transpose:
//
//   max_unpool:  out[element named by indices[w]] = values[w], or += values[w], for w in order
//   pick:        out[w] = image[element named by indices[w]]
//
// An index that names no element of its own window is dropped. To unpool, a task owns tiles of the
// image, clears each, and visits the windows that touch it. Otherwise it owns tiles of windows.
//
// Python guarantees that the codes of a window's elements ascend in row-major order. So vectors can
// turn indices into offsets with a comparison for each row of taps and no division. What is left
// for each value is one store, into a tile that is still in the cache. Small windows with many
// channels need neither step, since a comparison for each element writes whole vectors.
#include "conversions.h"
#include "indices.h"

namespace sliding {
namespace {

constexpr int N = MANY_CHANNELS;
using Codes = Vec<u32, N>;
using Offsets = Vec<i32, N>;

struct IndexType {
    i64 bytes, is_signed;
};

// Divides the multiples of a number. Any other dividend gives more than 2^32 / divisor.
struct ExactDivisor {
    u32 inverse, shift;

    explicit ExactDivisor(u32 divisor) : shift(__builtin_ctz(divisor)) {
        const u32 odd = inverse = divisor >> shift;
        for (int i = 0; i < 4; i++) inverse *= 2 - odd * inverse;  // each doubles the right bits
    }

    INLINE Codes divide(Codes x) const {
        x *= inverse;
        return x >> shift | x << (-shift & 31);
    }
};

// Finds, a row of windows at a time, the offset in a box of the image that each index names.
struct Locator {
    const Geometry geometry;
    const Tiling tiling;
    const Numbering numbering;
    const IndexType type;
    const i64 most_windows, most_lanes = most_windows * tiling.shape[C] + N;  // of a row
    const Input indices;
    const u32 code_step = u32(max<i64>(numbering.between_taps(X, geometry[X]), 1));
    const ExactDivisor divisor{geometry[X].taps > 1 ? code_step : 1};

    char* copy;
    u32* codes;
    i32* offsets;  // -1 where an index names nothing in the box
    TapRow* rows;
    // The code and offset of a window's first column in the box, and the number of those. There is
    // one for each window, or with few channels one for each lane.
    u32 *first_codes, *first_offsets, *widths;

    Tile grid = {};
    Window windows[3] = {};
    i64 channels = 0, steps[3] = {}, first_index = 0, origin = 0;

    explicit Locator(Call& call)
        : geometry(call.job.read<Geometry>()),
          tiling(call.job.read<Tiling>()),
          numbering(call.job),
          type(call.job.read<IndexType>()),
          most_windows(call.job.read()),
          indices(call.arrays.next(), {type.bytes, type.bytes}, geometry) {
        const i64 entries = most_windows * min(tiling.shape[C], MANY_CHANNELS) + N;
        copy = call.scratch.take<char>(most_lanes * type.bytes);
        codes = call.scratch.take<u32>(most_lanes), offsets = call.scratch.take<i32>(most_lanes);
        rows = call.scratch.take<TapRow>(geometry[Z].taps * geometry[Y].taps);
        first_codes = call.scratch.take<u32>(entries), widths = call.scratch.take<u32>(entries);
        first_offsets = call.scratch.take<u32>(entries);
    }

    i64 lanes() const { return windows[X].grid * channels; }

    // The box holds the elements `image`, with `new_steps` between them and adjacent channels.
    void start(const Tile& new_grid, const Tile& image, const i64* new_steps) {
        const Window along = geometry[X].cropped(new_grid[X], image[X]);
        const bool same =
            along == windows[X] && channels == image[C].size() && steps[X] == new_steps[X];
        grid = new_grid, channels = image[C].size();
        first_index = numbering.of_image(image.image);
        origin = image[C].start * numbering.steps.position[C];
        for (int axis = Z; axis <= X; axis++) {
            windows[axis] = geometry[axis].cropped(grid[axis], image[axis]);
            steps[axis] = new_steps[axis];
            origin += image[axis].start * numbering.steps.position[axis];
        }
        if (same) return;
        const i64 copies = channels < MANY_CHANNELS ? channels : 1;
        for (i64 x = 0, lane = 0; x < along.grid; x++) {
            const Range inside = along.taps_inside(x);
            for (i64 c = 0; c < copies; c++, lane++) {
                first_codes[lane] = u32(numbering.code(X, along, x, inside.start) +
                                        c * numbering.steps.position[C]);
                first_offsets[lane] = u32(along.position(x, inside.start) * steps[X] + c);
                widths[lane] = u32(inside.size());
            }
        }
    }

    // The row (z, y) of an array that has the grid's shape, packed.
    const char* row_of(const Input& input, char* buffer, i64 z, i64 y) const {
        const i64 offset =
            input.offset(grid.image, grid[Z].start + z, grid[Y].start + y, grid[X].start);
        return input.row(buffer, offset, grid[C], windows[X].grid, input.strides[X]);
    }

    // The row's indices less their image's, as 32 bits. What does not fit stays out of range.
    const char* read_codes(i64 z, i64 y) const {
        const char* const from = row_of(indices, copy, z, y);
        if (type.bytes == 4 && !first_index && lanes() >= N) return from;
        u32* const to = codes;
        const u64 first = first_index;
        with_size(type.bytes, [&]<class T>() {
            const u64 sign = type.is_signed ? u64(1) << (8 * sizeof(T) - 1) : 0;
            for_vectors(lanes(), [&]<int M>(i64 i) INLINE_LAMBDA {
                if constexpr (M == N)
                    prefetch(from, i * sizeof(T) + AHEAD),
                        prefetch(from, i * sizeof(T) + AHEAD + 64);
                const auto index = cast<u64>(load<Vec<T, M>>(from + i * sizeof(T)));
                const auto code = index - first;
                const auto fits = cast<u32>((code | (index & sign) << 32) >> 32) == 0;
                store(to + i, cast<u32>(code) | bit_cast<Vec<u32, M>>(~fits));
            });
        });
        return (const char*)to;
    }

    u32 greatest_code(i64 z, i64 y) const {
        const char* const from = read_codes(z, y);
        const i64 count = lanes();
        u32 greatest = 0;
        for (i64 i = 0; i < count; i++) greatest = max(greatest, load<u32>(from + i * sizeof(u32)));
        return greatest;
    }

    // Fills `offsets` for the row of windows (z, y), and returns whether one of them is -1.
    __attribute__((noinline)) bool locate(i64 z, i64 y) const {
        const i64 count = lanes(), row_count = list_rows(rows, numbering, windows, z, y, steps);
        if (!row_count) return __builtin_memset(offsets, -1, count * sizeof(i32)), true;
        const char* const from = read_codes(z, y);
        const TapRow* const rows = this->rows;
        const ExactDivisor divisor = this->divisor;
        const u32 column_step = u32(windows[X].dilation * steps[X]), origin = u32(this->origin);
        const u32 *const first_codes = this->first_codes,
                         *const first_offsets = this->first_offsets, *const widths = this->widths;
        i32* const to = offsets;
        Offsets signs = 0;
        const auto vector = [&](i64 i, Codes first_code, Codes first_offset,
                                Codes width) INLINE_LAMBDA {
            prefetch(from, i * sizeof(u32) + AHEAD);
            const Codes code = load<Codes>(from + i * sizeof(u32)) - origin - first_code;
            Codes row_code = u32(rows[0].code), row_offset = u32(rows[0].offset);
#pragma clang loop unroll(disable)
            for (i64 r = 1; r < row_count; r++) {
                const auto earlier = bit_cast<Offsets>(code) < i32(rows[r].code);
                row_code = earlier ? row_code : Codes(u32(rows[r].code));
                row_offset = earlier ? row_offset : Codes(u32(rows[r].offset));
            }
            const Codes column = divisor.divide(code - row_code);
            const Offsets offset =
                bit_cast<Offsets>(row_offset + first_offset + column * column_step) |
                (column >= width);
            store(to + i, offset);
            signs |= offset;
        };
        if (channels < MANY_CHANNELS) {
            for (i64 next = 0; next < count; next += N) {
                const i64 i = max<i64>(min(next, count - N), 0);
                vector(i, load<Codes>(first_codes + i), load<Codes>(first_offsets + i),
                       load<Codes>(widths + i));
            }
            if (count < N) signs &= lane_numbers<N>() < u32(count);
        } else {
            const u32 counted = numbering.steps.position[C] ? ~0u : 0;
            const i64 width = windows[X].grid, depth = channels;
            for (i64 x = 0; x < width; x++) {
                for (i64 next = 0; next < depth; next += N) {
                    const i64 c = min(next, depth - N);
                    const Codes channel = lane_numbers<N>() + u32(c);
                    vector(x * depth + c, first_codes[x] + (channel & counted),
                           first_offsets[x] + channel, widths[x]);
                }
            }
        }
        return __builtin_reduce_or(signs) < 0;
    }

    // Calls f(z, y) for each row of the windows.
    template <class F> INLINE void for_rows(F f) const {
        for (i64 z = 0; z < windows[Z].grid; z++)
            for (i64 y = 0; windows[X].grid && y < windows[Y].grid; y++) f(z, y);
    }

    Tile touching(const Tile& image) const {
        Tile tile = image;
        for (int axis = Z; axis <= X; axis++)
            tile.along[axis] =
                geometry[axis].windows_touching(image[axis], {0, geometry[axis].taps});
        return tile;
    }

    Tile span(const Tile& some) const {
        Tile tile = some;
        for (int axis = Z; axis <= X; axis++) tile.along[axis] = geometry[axis].span(some[axis]);
        return tile;
    }

    i64 in_image(const Tile& tile, i64 z, i64 y) const {
        return geometry.in_image(tile.image, tile[Z].start + z, tile[Y].start + y, tile[X].start,
                                 tile[C].start);
    }

    template <class F> INLINE void for_tiles(Call& call, F f) const {
        tiling.for_tiles(call, geometry.images, indices.interleaved(), f);
    }
};

struct PackedSteps {
    i64 steps[3];

    PackedSteps(i64 height, i64 width, i64 channels)
        : steps{height * width * channels, width * channels, channels} {}
    explicit PackedSteps(const Geometry& whole)
        : PackedSteps(whole[Y].size, whole[X].size, whole.channels) {}
};

template <class T> void place(char* box, const i32* offsets, const char* values, i64 count,
                              bool drops, Lookahead& lookahead) {
    Lookahead ahead = lookahead;
    T dropped;
    const auto each = [&](auto address) INLINE_LAMBDA {
        for_vectors(count, [&]<int M>(i64 first) INLINE_LAMBDA {
            if constexpr (M == N) ahead.step(), prefetch(values, first * sizeof(T) + AHEAD);
#pragma unroll
            for (int i = 0; i < M; i++)
                store(address(offsets[first + i]), load<T>(values + (first + i) * sizeof(T)));
        });
    };
    if (drops) {
        // Which values belong to another tile is random, so a branch would often be mispredicted.
        each([&](i32 offset) {
            const uintptr_t inside = uintptr_t(box) + offset * i64(sizeof(T));
            return (char*)(__builtin_unpredictable(offset < 0) ? uintptr_t(&dropped) : inside);
        });
    } else {
        each([&](i32 offset) { return box + offset * i64(sizeof(T)); });
    }
    lookahead = ahead;
}

// For one row of windows with many channels that share no element: writes to each element of a
// window its value, if the index names that element, and otherwise zero.
template <class T>
void spread(char* box, const Locator& locator, const char* values, i64 z, i64 y) {
    using Values = Vec<T, N>;
    const Numbering& numbering = locator.numbering;
    const Window along = locator.windows[X];
    const TapRow* const rows = locator.rows;
    const i64 row_count = list_rows(locator.rows, numbering, locator.windows, z, y, locator.steps);
    const char* const codes = locator.read_codes(z, y);
    const i64 channels = locator.channels, column_step = along.dilation * locator.steps[X];
    const u32 counted = numbering.steps.position[C] ? ~0u : 0, code_step = locator.code_step;
    for (i64 x = 0; x < along.grid; x++) {
        const u32 width = locator.widths[x],
                  first_code = u32(locator.origin) + locator.first_codes[x];
        const i64 first_offset = locator.first_offsets[x];
        for (i64 r = 0; r < row_count; r++) {
            for (u32 column = 0; column < width; column++) {
                const u32 code = first_code + u32(rows[r].code) + column * code_step;
                char* const to =
                    box + (first_offset + rows[r].offset + column * column_step) * sizeof(T);
                const auto vector = [&](i64 c, Codes own) INLINE_LAMBDA {
                    const i64 i = x * channels + c;
                    const auto named = load<Codes>(codes + i * sizeof(u32)) == own;
                    store(to + c * sizeof(T),
                          load<Values>(values + i * sizeof(T)) & cast<T>(named));
                };
                const Codes first = code + (lane_numbers<N>() & counted);
                Codes own = first;
                for (i64 c = 0; c < channels - N; c += N, own += N & counted) vector(c, own);
                vector(channels - N, first + (u32(channels - N) & counted));
            }
        }
    }
}

template <class Sum> void add_values(Call& call, Locator& locator, Dtype dtype) {
    const i64 item = size_of(dtype), *shape = locator.tiling.shape;
    const Input values(call.arrays.next(), {item, item}, locator.geometry);
    char *const out = call.arrays.next().data, *const copy = call.scratch.take<char>(
                                                   locator.most_lanes * item);
    Sum* const terms = call.scratch.take<Sum>(locator.most_lanes);
    // What is dropped goes to the sum in front of the tile's.
    Sum* const sums = call.scratch.take<Sum>(shape[Z] * shape[Y] * shape[X] * shape[C] + 2 * N) + N;
    locator.for_tiles(call, [&](const Tile& tile) {
        const PackedSteps box(tile[Y].size(), tile[X].size(), tile[C].size());
        __builtin_memset(sums - 1, 0, (tile[Z].size() * box.steps[Z] + 1) * sizeof(Sum));
        locator.start(locator.touching(tile), tile, box.steps);
        locator.for_rows([&](i64 z, i64 y) {
            locator.locate(z, y);
            const i64 count = locator.lanes();
            const i32* const offsets = locator.offsets;
            widen_row(terms, locator.row_of(values, copy, z, y), dtype, count);
#pragma clang loop unroll_count(4)
            for (i64 i = 0; i < count; i++) sums[offsets[i]] += terms[i];
        });
        for (i64 z = 0; z < tile[Z].size(); z++)
            for (i64 y = 0; y < tile[Y].size(); y++)
                narrow_pixels(out + locator.in_image(tile, z, y) * item, dtype,
                              sums + z * box.steps[Z] + y * box.steps[Y], tile[X].size(),
                              tile[C].size(), locator.geometry.channels);
    });
}

}  // namespace
}  // namespace sliding

using namespace sliding;

// Returns how many indices there are from the first bad one on, so the greatest result counts.
KERNEL(check_unpool) {
    Locator locator(call);
    const Geometry& geometry = locator.geometry;
    const PackedSteps image(geometry);
    const i64 total = geometry.in_grid(geometry.images, 0, 0, 0, 0);
    // If the codes of a window's elements count up from 0, their number, and otherwise 0.
    const u32 taps = u32(call.job.read());
    i64 first_bad = total;
    locator.for_tiles(call, [&](const Tile& tile) {
        locator.start(tile, locator.span(tile), image.steps);
        const Window* const windows = locator.windows;
        const bool quick =
            taps && windows[Z].inside() && windows[Y].inside() && windows[X].inside();
        locator.for_rows([&](i64 z, i64 y) {
            if ((quick && locator.greatest_code(z, y) < taps) || !locator.locate(z, y)) return;
            i64 i = 0;
            while (locator.offsets[i] >= 0) i++;
            const i64 x = tile[X].start + i / tile[C].size(),
                      c = tile[C].start + i % tile[C].size();
            first_bad = min(first_bad, geometry.in_grid(tile.image, tile[Z].start + z,
                                                        tile[Y].start + y, x, c));
        });
    });
    return total - first_bad;
}

KERNEL(max_unpool) {
    Locator locator(call);
    const Item item = call.job.read<Item>();
    const bool small_cells = call.job.read();  // the windows have few taps and do not overlap
    const Input values(call.arrays.next(), item, locator.geometry);
    char *const out = call.arrays.next().data, *const copy = call.scratch.take<char>(
                                                   locator.most_lanes * item.bytes);
    const PackedSteps image(locator.geometry);
    const auto clear = [&](const Tile& tile) {
        const i64 together = tile[X].size() == locator.geometry[X].size ? tile[Y].size() : 1;
        for (i64 z = 0; z < tile[Z].size(); z++)
            for (i64 y = 0; y < tile[Y].size(); y += together)
                clear_pixels(out + locator.in_image(tile, z, y) * item.bytes,
                             together * tile[X].size(), tile[C].size() * item.bytes,
                             image.steps[X] * item.bytes);
    };
    locator.for_tiles(call, [&](const Tile& tile) {
        char* const box = out + locator.in_image(tile, 0, 0) * item.bytes;
        locator.start(locator.touching(tile), tile, image.steps);
        const Window* const windows = locator.windows;
        const bool spreads = small_cells && tile[C].size() >= MANY_CHANNELS && item.bytes <= 8;
        if (!(spreads && windows[Z].covers() && windows[Y].covers() && windows[X].covers()))
            clear(tile);
        // Whole rows are followed by the next tile's, which can be fetched in the meantime.
        const i64 bytes = tile[Y].size() * image.steps[Y] * item.bytes;
        const i64 vectors = windows[Z].grid * windows[Y].grid * (locator.lanes() / N);
        const bool whole = tile[Z].size() == 1 && tile[X].size() * tile[C].size() == image.steps[Y];
        Lookahead next_tile =
            whole && vectors ? Lookahead(box, bytes, bytes, vectors) : Lookahead();
        locator.for_rows([&](i64 z, i64 y) {
            const char* const row = locator.row_of(values, copy, z, y);
            if (spreads)
                return with_size(item.bytes,
                                 [&]<class T>() { spread<T>(box, locator, row, z, y); });
            const bool drops = locator.locate(z, y);
            with_item(item.bytes, [&]<class T>() {
                place<T>(box, locator.offsets, row, locator.lanes(), drops, next_tile);
            });
        });
    });
    return 0;
}

KERNEL(unpool_sums) {
    Locator locator(call);
    const Dtype dtype = call.job.read<Dtype>();
    const bool wide = call.job.read<Dtype>() == Dtype::float64;
    wide ? add_values<double>(call, locator, dtype) : add_values<float>(call, locator, dtype);
    return 0;
}

KERNEL(pick) {
    Locator locator(call);
    const Geometry& geometry = locator.geometry;
    const Item item = call.job.read<Item>();
    const Input image(call.arrays.next(), item, geometry);
    char* const out = call.arrays.next().data;
    // What names nothing takes the zero in front of the copy.
    char* const copy = call.scratch.take<char>((call.job.read() + N) * item.bytes) + N * item.bytes;
    __builtin_memset(copy - item.bytes, 0, item.bytes);
    locator.for_tiles(call, [&](const Tile& tile) {
        const Tile span = locator.span(tile);
        const i64 channels = tile[C].size();
        const PackedSteps box(span[Y].size(), span[X].size(), channels);
        for (i64 z = 0; span[Y].size() && span[X].size() && z < span[Z].size(); z++)
            image.read(copy + z * box.steps[Z] * item.bytes,
                       image.offset(tile.image, span[Z].start + z, span[Y].start, span[X].start),
                       tile[C], {span[Y].size(), box.steps[Y] * item.bytes, image.strides[Y]},
                       {span[X].size(), channels * item.bytes, image.strides[X]});
        locator.start(tile, span, box.steps);
        const i64 run = channels == geometry.channels ? locator.lanes() : channels;
        locator.for_rows([&](i64 z, i64 y) {
            locator.locate(z, y);
            with_item(item.bytes, [&]<class T>() {
                for (i64 x = 0; x * run < locator.lanes(); x++) {
                    const i32* const offsets = locator.offsets + x * run;
                    char* const to =
                        out + geometry.in_grid(tile.image, tile[Z].start + z, tile[Y].start + y,
                                               tile[X].start + x, tile[C].start) *
                                  item.bytes;
#pragma clang loop unroll_count(4)
                    for (i64 i = 0; i < run; i++)
                        store(to + i * sizeof(T), load<T>(copy + offsets[i] * i64(sizeof(T))));
                }
            });
        });
    });
    return 0;
}
