// Max pooling: for each window the first greatest element, or the first NaN, and its index.
//
// A task owns tiles of windows. Python guarantees that every window holds an element, and that the
// part of the image that a tile reads fits the scratch.
//
// Each lane holds one window and channel, so a tap costs a load, two comparisons and two blends,
// and both results are written once. With many channels the lanes run along a pixel, which is read
// in place. With few they run along the row, whose pixels are first sorted by their position modulo
// the stride, so that one tap of adjacent windows is adjacent too.
#include "dtypes.h"
#include "indices.h"

namespace sliding {
namespace {

constexpr int N = MANY_CHANNELS;
using Codes = Vec<u32, N>;

// The bits of the least element, which stands for the padding because it never beats another.
template <class T> constexpr Storage<T> lowest() {
    if constexpr (same_type<T, f16>)
        return 0xFC00;
    else if constexpr (same_type<T, bf16>)
        return 0xFF80;
    else if constexpr (__is_integral(T))
        return LEAST<T>;
    else
        return -__builtin_inf();
}

// Elements as numbers that compare, in lanes at least as wide as a code's.
template <class T> INLINE auto ordered(Vec<Storage<T>, N> x) {
    if constexpr (__is_integral(T))
        return cast<i32>(x);
    else if constexpr (SIZE<T> == 2)
        return widen<float, T>(x);
    else
        return x;
}

// The inverse, which is exact for all but NaN.
template <class T, class Key> INLINE Vec<Storage<T>, N> bits_of(Vec<Key, N> x) {
    if constexpr (same_type<T, bf16>)
        return cast<u16>(bit_cast<Vec<u32, N>>(x) >> 16);
    else if constexpr (same_type<T, f16>)
        return to_float16(x);
    else
        return cast<T>(x);
}

// The taps of some windows. A tap's place and code are the sums of its row's and its column's.
struct Taps {
    const TapRow* rows;
    i64 row_count;
    const i64* columns;
    i64 column_count;
    Codes first_code, code_step;  // of the columns
};

struct Results {
    char *values, *indices;
    i64 index_bytes, first_index;
};

// Calls f(place, code) for each tap in row-major order.
template <class F> INLINE void for_taps(const char* source, i64 offset, const Taps& taps, F f) {
    const TapRow* row = taps.rows;
    do {
        Codes code = Codes(u32(row->code)) + taps.first_code;
        i64 j = 0;
#pragma clang loop unroll(disable)
        do {
            f(source + (offset + row->offset + taps.columns[j]), code);
            code += taps.code_step;
        } while (++j < taps.column_count);
    } while (++row < taps.rows + taps.row_count);
}

// Pools N lanes. `least` is the code, less `bases`, of each lane's first element.
template <class T, bool PREFETCHES>
INLINE void pool_lanes(const char* source, i64 offset, const Taps& taps, Codes least, Codes bases,
                       const Results& results, i64 at) {
    using Bits = Vec<Storage<T>, N>;
    auto best = ordered<T>(Bits(lowest<T>()));
    auto unordered = best.lo != best.lo;
    Codes codes = least;
    for_taps(source, offset, taps, [&](const char* place, Codes code) INLINE_LAMBDA {
        if constexpr (PREFETCHES) prefetch(place, AHEAD);
        const auto key = ordered<T>(load<Bits>(place));
        codes = cast<i32>(key > best) ? code : codes;
        best = key > best ? key : best;
        unordered |= (key.lo != key.lo) | (key.hi != key.hi);
    });
    Bits bits = bits_of<T>(best);
    // NaN is rare, so it gets a pass of its own, which also keeps its bits.
    if (__builtin_reduce_or(unordered) < 0) [[unlikely]] {
        Vec<i32, N> found = 0;
        for_taps(source, offset, taps, [&](const char* place, Codes code) INLINE_LAMBDA {
            const Bits x = load<Bits>(place);
            const auto first = cast<i32>(ordered<T>(x) != ordered<T>(x)) & ~found;
            bits = __builtin_convertvector(first, decltype(x != x)) ? x : bits;
            codes = first ? code : codes, found |= first;
        });
    }
    store(results.values + at * SIZE<T>, bits);
    with_size(results.index_bytes, [&]<class Index>() INLINE_LAMBDA {
        store(results.indices + at * sizeof(Index),
              cast<Index>(codes + bases) + Index(results.first_index));
    });
}

struct Pool {
    const Geometry geometry;
    const Tiling tiling;
    const Numbering numbering;
    const Dtype dtype;
    const i64 index_bytes, copy_bytes, item = size_of(dtype);
    const Input image;
    char *const values, *const indices;

    char* copy;  // of the tile's part of the image
    TapRow* rows;
    i64* columns;
    u32 *least, *bases;  // for each lane of a row, with few channels

    // The tile's windows over its part of the image, and where that is.
    Window windows[3] = {};
    i64 channels = 0, strides[3] = {};
    const char* source = nullptr;

    explicit Pool(Call& call)
        : geometry(call.job.read<Geometry>()),
          tiling(call.job.read<Tiling>()),
          numbering(call.job),
          dtype(call.job.read<Dtype>()),
          index_bytes(call.job.read()),
          copy_bytes(call.job.read()),
          image(call.arrays.next(), {item, item}, geometry),
          values(call.arrays.next().data),
          indices(call.arrays.next().data) {
        const i64 lanes = tiling.shape[X] * min(tiling.shape[C], MANY_CHANNELS) + N;
        copy = call.scratch.take<char>(copy_bytes + N * item);
        rows = call.scratch.take<TapRow>(geometry[Z].taps * geometry[Y].taps);
        columns = call.scratch.take<i64>(geometry[X].taps);
        least = call.scratch.take<u32>(lanes), bases = call.scratch.take<u32>(lanes);
    }

    void find_pixels(i64 offset, Range some) {
        if (image.packed) {
            source = image.data + offset + some.start * item;
            for (int axis = Z; axis <= X; axis++) strides[axis] = image.strides[axis];
        } else {
            source = copy, strides[X] = channels * item;
            strides[Y] = windows[X].size * strides[X], strides[Z] = windows[Y].size * strides[Y];
            for (i64 z = 0; z < windows[Z].size; z++)
                for (i64 y = 0; y < windows[Y].size; y++)
                    image.read(copy + z * strides[Z] + y * strides[Y],
                               offset + z * image.strides[Z] + y * image.strides[Y], some,
                               {windows[X].size, strides[X], image.strides[X]});
        }
        for (i64 tap = 0; tap < windows[X].taps; tap++)
            columns[tap] = tap * windows[X].dilation * strides[X];
    }

    // Phase p of a row holds tap p of each window, and of those that would follow.
    i64 phases() const { return min(windows[X].taps, windows[X].taps_on); }
    i64 phase_length() const {
        return windows[X].grid +
               (windows[X].taps - 1) / windows[X].taps_on * windows[X].windows_back;
    }

    // Works out what all tiles of one shape share, the padding included.
    template <class T> void lay_out_phases() {
        const Window& along = windows[X];
        const i64 length = phase_length();
        source = copy, strides[X] = channels * item;
        strides[Y] = phases() * length * strides[X], strides[Z] = windows[Y].size * strides[Y];
        for (i64 tap = 0; tap < along.taps; tap++)
            columns[tap] =
                (tap % along.taps_on * length + tap / along.taps_on * along.windows_back) *
                strides[X];
        if (!along.inside())
            for (i64 i = 0; i < windows[Z].size * strides[Z]; i += N * item)
                store(copy + i, Vec<Storage<T>, N>(lowest<T>()));
        for (i64 x = 0, lane = 0; x < along.grid; x++) {
            const i64 first = along.taps_inside(x).start * numbering.between_taps(X, along);
            for (i64 c = 0; c < channels; c++, lane++) {
                least[lane] = u32(first);
                bases[lane] = u32(numbering.code(X, along, x, 0) + c * numbering.steps.position[C]);
            }
        }
    }

    void read_phases(i64 offset, Range some) {
        const Window& along = windows[X];
        const i64 length = phase_length();
        for (i64 phase = 0; phase < phases(); phase++) {
            const Range inside =
                reaching(along.position(0, phase), along.stride, along.size, {0, length});
            for (i64 z = 0; inside.size() && z < windows[Z].size; z++)
                image.read(copy + z * strides[Z] + (phase * length + inside.start) * strides[X],
                           offset + z * image.strides[Z] +
                               along.position(inside.start, phase) * image.strides[X],
                           some, {windows[Y].size, strides[Y], image.strides[Y]},
                           {inside.size(), strides[X], along.stride * image.strides[X]});
        }
    }

    template <class T> void pool_pixels(Taps taps, const Results results) const {
        const Window along = windows[X];
        const i64 count = channels, pitch = geometry.channels;
        const u32 channel_step = u32(numbering.steps.position[C]);
        const Codes ramp = lane_numbers<N>() * channel_step;
        for (i64 x = 0; x < along.grid; x++) {
            const Range inside = along.taps_inside(x);
            const i64 offset = along.position(x, inside.start) * strides[X];
            taps.column_count = inside.size();
            taps.first_code = u32(numbering.code(X, along, x, inside.start));
            for (i64 next = 0; next < count; next += N) {
                const i64 c = min(next, count - N);
                pool_lanes<T, true>(source, offset + c * SIZE<T>, taps,
                                    u32(taps.rows[0].code) + taps.first_code,
                                    ramp + u32(c) * channel_step, results, x * pitch + c);
            }
        }
    }

    template <class T>
    void pool_row(const Taps taps, const Results results, Lookahead& next_tile) const {
        const i64 count = windows[X].grid * channels;
        // A row is written in place if it fills a vector and has all its channels.
        const bool in_place = count >= N && channels == geometry.channels;
        char spare_values[N * SIZE<T>], spare_indices[N * sizeof(i64)];
        const Results spare{spare_values, spare_indices, index_bytes, results.first_index};
        const Results target = in_place ? results : spare;
        for (i64 next = 0; next < count; next += N) {
            const i64 i = in_place ? min(next, count - N) : next;
            pool_lanes<T, false>(source, i * SIZE<T>, taps,
                                 load<Codes>(least + i) + u32(taps.rows[0].code),
                                 load<Codes>(bases + i), target, in_place ? i : 0);
            if (!in_place) write_lanes(spare, results, {i, min(i + N, count)});
            next_tile.step();
        }
    }

    void write_lanes(const Results& from, const Results& to, Range lanes) const {
        const bool whole = channels == geometry.channels;
        const i64 run = whole ? lanes.size() : 1;
        for (i64 i = lanes.start; i < lanes.stop; i += run) {
            const i64 at = whole ? i : i / channels * geometry.channels + i % channels;
            const i64 lane = i - lanes.start;
            __builtin_memcpy(to.values + at * item, from.values + lane * item, run * item);
            __builtin_memcpy(to.indices + at * index_bytes, from.indices + lane * index_bytes,
                             run * index_bytes);
        }
    }

    template <class T> __attribute__((noinline)) void pool_tile(const Tile& tile) {
        i64 offset = image.images.offset(tile.image);
        i64 first_index =
            numbering.of_image(tile.image) + tile[C].start * numbering.steps.position[C];
        bool same_shape = channels == tile[C].size();
        channels = tile[C].size();
        for (int axis = Z; axis <= X; axis++) {
            const Range span = geometry[axis].span(tile[axis]);
            const Window part = geometry[axis].cropped(tile[axis], span);
            same_shape &= part == windows[axis], windows[axis] = part;
            offset += span.start * image.strides[axis];
            first_index += span.start * numbering.steps.position[axis];
        }
        const bool many = channels >= MANY_CHANNELS;
        if (!many && !same_shape) lay_out_phases<T>();
        many ? find_pixels(offset, tile[C]) : read_phases(offset, tile[C]);

        // The rows below are probably the next tile's, which can be fetched in the meantime.
        const i64 row_bytes = windows[X].size * channels * item;
        Lookahead next_tile;
        if (!many && windows[Z].size == 1 && image.strides[Y] == row_bytes)
            next_tile =
                Lookahead(image.data + offset, windows[Y].size * row_bytes,
                          min(windows[Y].grid * windows[Y].stride, windows[Y].size) * row_bytes,
                          windows[Y].grid * ceil_div(windows[X].grid * channels, N));

        const u32 code_step = u32(numbering.between_taps(X, windows[X]));
        for (i64 z = 0; z < windows[Z].grid; z++) {
            for (i64 y = 0; y < windows[Y].grid; y++) {
                const i64 count = list_rows(rows, numbering, windows, z, y, strides);
                const Taps taps{rows, count, columns, windows[X].taps, 0, code_step};
                const i64 at = geometry.in_grid(tile.image, tile[Z].start + z, tile[Y].start + y,
                                                tile[X].start, tile[C].start);
                const Results results{values + at * item, indices + at * index_bytes, index_bytes,
                                      first_index};
                many ? pool_pixels<T>(taps, results) : pool_row<T>(taps, results, next_tile);
            }
        }
    }
};

}  // namespace
}  // namespace sliding

KERNEL(max_pool) {
    sliding::Pool pool(call);
    pool.tiling.for_tiles(call, pool.geometry.images, pool.image.interleaved(), [&](auto& tile) {
        with_dtype(pool.dtype, [&]<class T>() { pool.pool_tile<T>(tile); });
    });
    return 0;
}
