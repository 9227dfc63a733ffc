// The greatest or least valid tap, as the greatest key, along one axis after another.
//
// A task owns a band of rows. Each row of inputs becomes keys once, and waits in a ring for the
// outputs that share it. Along a row, level j holds the greatest of every 2^j neighbours, so a span
// of any length is the greater of two entries. An invalid input has the key 0, and the keys below
// no-data's move up by one to leave it free. A threshold adds planes of flags, which take the same
// steps. So does a mask, from the first valid input whose key is 0.
#include "selection.h"

namespace selection {
namespace {

constexpr i64 RING = 8, LEVELS = 12, ROW_BYTES = 4 << 10;
static_assert(1 << LEVELS >= MOST_COLUMNS);

enum Plane { KEYS, SOME_VALID, SOME_INVALID, PLANES };

template <class T> class Extreme {
public:
    Extreme(Walk& walk, Scratch& scratch)
        : walk(walk),
          depth(walk.channels.inputs),
          slots(min(walk.down.span_size, RING)),
          ring(scratch.take<T>(RING * PLANES * PITCH)),
          levels(scratch.take<T>(LEVELS * PITCH)),
          results(scratch.take<T>(PLANES * PITCH)),
          spare(scratch.take<T>(PLANES * PITCH)),
          kept(scratch.take<T>(PITCH)),
          packed(scratch.take<T>(PITCH)),
          packed_mask(scratch.take<u8>(PITCH)),
          pairs(scratch.take<Pair>(MOST_COLUMNS)),
          shuffles(scratch.take<Shuffle>(2 * MOST_COLUMNS / PART)),
          sums(scratch.take<double>(MOST_COLUMNS)) {}

    void fill(const Tile& tile) {
        const Axis& down = walk.down;
        length = tile.columns.size() * depth, outputs = tile.across.size() * depth;
        if (walk.across.starts && tile.across != paired) pair_up(tile);
        for (i64& row : held) row = -1;
        Range done{};
        for (i64 y = tile.down.start; y < tile.down.stop; y++) {
            const Range rows{down.start(y), down.stop(y)};
            if (rows != done) reduce(tile, done = rows);
            if (met_zero && planes == 1) {
                planes = 2;
                for (i64& row : held) row = -1;
                reduce(tile, rows);
            }
            if (planes > SOME_INVALID) weigh(tile, y);
            write(tile, y);
        }
    }

private:
    static constexpr int N = 32 / sizeof(T);
    static constexpr i64 PITCH = MOST_COLUMNS + 6 * N;  // whole vectors may pass a row's end
    using V = Vec<T, N>;
    struct Pair {
        u16 first, second;  // in `levels`
    };
    static constexpr int PART = 16 / sizeof(T);
    struct Shuffle {  // one side of PART pairs, if it lies within 16 bytes, as in an enlargement
        u8 order[16];
        i64 from;
    };
    static_assert(LEVELS * PITCH <= 1 << 16);

    const Walk& walk;
    const i64 depth, slots;
    T *const ring, *const levels, *const results, *const spare, *const kept, *const packed;
    u8* const packed_mask;
    Pair* const pairs;
    Shuffle* const shuffles;
    double* const sums;
    i64 planes = walk.keys.threshold > 0 ? 3 : 1;
    bool met_zero = false;        // a valid key was 0
    i64 length = 0, outputs = 0;  // of a row, in elements
    i64 held[RING];               // the row in each slot
    Range paired{};
    i64 top_level = 0;
    bool shuffled = false;
    bool halves = false;  // each output has the next two inputs

    T* slot_of(i64 row) const { return ring + row % slots * PLANES * PITCH; }

    static INLINE V greater(V a, V b) { return __builtin_elementwise_max(a, b); }

    static void merge(T* to, const T* a, const T* b, i64 count) {
        for (i64 i = 0; i < count; i += N) store(to + i, greater(load<V>(a + i), load<V>(b + i)));
    }

    void pair_up(const Tile& tile) {
        paired = tile.across, top_level = 0, halves = depth == 1;
        Pair* pair = pairs;
        for (i64 o = paired.start; o < paired.stop; o++) {
            const i64 start = walk.across.starts[o] - tile.columns.start;
            const i64 count = walk.across.stops[o] - walk.across.starts[o];
            const i64 level = 63 - __builtin_clzll((count - 1) | 1);
            const i64 first = level * PITCH + start * depth, rest = (count - (1 << level)) * depth;
            for (i64 c = 0; c < depth; c++) *pair++ = {u16(first + c), u16(first + rest + c)};
            top_level = max(top_level, level);
            halves &= count == 2 && start == 2 * (o - paired.start);
        }
        shuffled = SHUFFLES_BYTES && PART > 2;
        for (i64 i = 0; shuffled && i < outputs; i += PART)
            shuffled = fits(i, &Pair::first, shuffles[i / PART * 2]) &&
                       fits(i, &Pair::second, shuffles[i / PART * 2 + 1]);
    }

    bool fits(i64 first, u16 Pair::* side, Shuffle& shuffle) const {
        const auto entry = [&](i64 k) -> i64 { return pairs[min(first + k, outputs - 1)].*side; };
        shuffle.from = entry(0);
        for (i64 k = 1; k < PART; k++) shuffle.from = min(shuffle.from, entry(k));
        for (i64 b = 0; b < 16; b++) {
            const i64 byte = (entry(b / sizeof(T)) - shuffle.from) * sizeof(T) + b % sizeof(T);
            if (byte >= 16) return false;
            shuffle.order[b] = u8(byte);
        }
        return true;
    }

    // The planes of one row of inputs, or with `joins` the greater of them and what `to` holds.
    void read(const Tile& tile, Place place, T* to, bool joins) {
        const Axis &across = walk.across, &channels = walk.channels;
        place = place.moved(across.step, tile.columns.start);
        const char *from = walk.values + place.value, *mask = nullptr;
        const i64 count = length, pixels = tile.columns.size();
        const i64 step = depth > 1 ? sizeof(T) : across.step.value;
        if (step != sizeof(T) || walk.swapped || count < N) {
            T* const copy = packed;
            for (i64 i = 0; i < count; i++) copy[i] = load<T>(from + i * step);
            if (walk.swapped)
                for (i64 i = 0; i < count; i++) copy[i] = reversed(copy[i]);
            from = (const char*)copy;
        }
        if (walk.mask) {
            mask = walk.mask + place.mask;
            const i64 along = across.step.mask, within = channels.step.mask, n = depth;
            if (along != n || (n > 1 && within != 1) || count < N) {
                u8* const copy = packed_mask;
                for (i64 c = 0; c < n; c++)
                    for (i64 i = 0; i < pixels; i++) copy[i * n + c] = mask[i * along + c * within];
                mask = (const char*)copy;
            }
        }
        if (planes > 1 || mask) return convert<true>(from, mask, to, joins);
        convert<false>(from, mask, to, joins);
    }

    template <bool FLAGS> void convert(const char* from, const char* mask, T* to, bool joins) {
        const Keys keys = walk.keys;
        const i64 last = max<i64>(length - N, 0);
        const i64 ahead = walk.down.step.value;  // the next row
        const i64 wanted = planes;
        V zeros = 0;
        const auto put = [&](T* at, V x)
                             INLINE_LAMBDA { store(at, joins ? greater(x, load<V>(at)) : x); };
        for (i64 next = 0; next < last + N; next += N) {
            const i64 i = min(next, last);
            const V x = keys.of(load<V>(from + i * sizeof(T)));
            prefetch(from, i * sizeof(T) + ahead);
            V invalid = keys.are_nodata(x);
            if (FLAGS && mask) invalid |= bit_cast<V>(cast<T>(load<Vec<u8, N>>(mask + i)) != 0);
            const V key = x - bit_cast<V>(x < T(keys.nodata));
            put(to + i, key & ~invalid);
            if (FLAGS) zeros |= bit_cast<V>((key | invalid) == 0);
            if (FLAGS && wanted > SOME_VALID) put(to + SOME_VALID * PITCH + i, ~invalid);
            if (FLAGS && wanted > SOME_INVALID) put(to + SOME_INVALID * PITCH + i, invalid);
        }
        met_zero |= __builtin_reduce_or(zeros) != 0;
    }

    // Leaves each plane's greatest over every output's taps in `results`.
    void reduce(const Tile& tile, Range rows) {
        const T* columns = nullptr;
        for (i64 y = rows.start; y < rows.stop; y++) {
            T* const slot = slot_of(y);
            for (i64 l = 0; held[y % slots] != y && l < tile.layer_count; l++)
                read(tile, tile.layers[l].place.moved(walk.down.step, y), slot, l > 0);
            held[y % slots] = y;
            for (i64 p = 0; columns && p < planes; p++) {
                T* const to = planes > 1 ? spare + p * PITCH : levels;
                merge(to, columns + p * PITCH, slot + p * PITCH, length);
            }
            columns = !columns ? slot : planes > 1 ? spare : levels;
        }
        for (i64 p = 0; p < planes; p++) along(columns + p * PITCH, results + p * PITCH);
    }

    void along(const T* row, T* to) const {
        const i64 count = outputs;
        if (!walk.across.starts) return merge(to, row, row, count);
        if (halves) {
            for (i64 i = 0; i < count; i += N) {
                const auto both = load<Vec<T, 2 * N>>(row + 2 * i);
                store(to + i, greater(both.even, both.odd));
            }
            return;
        }
        T* const table = levels;
        if (row != table) merge(table, row, row, length);
        for (i64 level = 0; level < top_level; level++) {
            T* const below = table + level * PITCH;
            const i64 shift = depth << level;
            merge(below + PITCH, below, below + shift, length - shift);
        }
        if (shuffled) {
            const auto picked = [table](const Shuffle& shuffle) INLINE_LAMBDA {
                using Bytes = Vec<u8, 16>;
                return bit_cast<Vec<T, PART>>(
                    shuffle_bytes(load<Bytes>(table + shuffle.from), load<Bytes>(shuffle.order)));
            };
            const Shuffle* both = shuffles;
            for (i64 i = 0; i < count; i += PART, both += 2)
                store(to + i, __builtin_elementwise_max(picked(both[0]), picked(both[1])));
            return;
        }
        const Pair* const pair = pairs;
#pragma clang loop vectorize(disable) unroll_count(4)
        for (i64 i = 0; i < count; i++) to[i] = max(table[pair[i].first], table[pair[i].second]);
    }

    // Fills `kept`, with 0 where the valid weight is too small. Only mixed outputs need their sums.
    void weigh(const Tile& tile, i64 y) {
        const Axis &down = walk.down, &across = walk.across;
        const T* const valid = results + SOME_VALID * PITCH;
        const T* const invalid = results + SOME_INVALID * PITCH;
        T* const keeps = kept;
        const i64 count = outputs, columns = length;
        T mixed = 0;
        for (i64 i = 0; i < count; i++) keeps[i] = valid[i], mixed |= valid[i] & invalid[i];
        if (!mixed) return;
        double* const column_sums = sums;
        for (i64 i = 0; i < columns; i++) column_sums[i] = 0;
        for (i64 k = 0; k < down.stop(y) - down.start(y); k++) {
            for (i64 l = 0; l < tile.layer_count; l++) {
                const Row& layer = tile.layers[l];
                const i64 row = down.start(y) + k;
                const bool is_held = tile.layer_count == 1 && held[row % slots] == row;
                if (!is_held) read(tile, layer.place.moved(down.step, row), spare, false);
                const double weight = layer.weight * down.weights_of(y)[k];
                const T* const flags = (is_held ? slot_of(row) : spare) + SOME_VALID * PITCH;
                for (i64 i = 0; i < columns; i++) column_sums[i] += flags[i] ? weight : 0;
            }
        }
        for (i64 o = tile.across.start, i = 0; o < tile.across.stop; o++) {
            for (i64 c = 0; c < depth; c++, i++) {
                if (!(valid[i] & invalid[i])) continue;
                const double* const from = sums + (across.start(o) - tile.columns.start) * depth;
                double sum = 0;
                for (i64 k = 0; k < across.stop(o) - across.start(o); k++)
                    sum += across.weights_of(o)[k] * from[k * depth + c];
                kept[i] = sum > walk.keys.threshold;
            }
        }
    }

    void write(const Tile& tile, i64 y) const {
        const Keys keys = walk.keys;
        const i64 at = walk.out_index(tile, y), last = max<i64>(outputs - N, 0);
        const bool in_place = walk.writes_in_place() && outputs >= N;
        char* const to = in_place ? walk.out + at * sizeof(T) : (char*)packed;
        char* const to_mask = in_place && keys.masked ? walk.out_mask + at : (char*)packed_mask;
        const T* const from = results;
        const T* const valid = planes > SOME_INVALID ? kept : from + (planes - 1) * PITCH;
        const V may_lack = T(planes > 1 || walk.mask || keys.nodata_keys ? -1 : 0);
        for (i64 next = 0; next < last + N; next += N) {
            const i64 i = min(next, last);
            const V invalid = bit_cast<V>(load<V>(valid + i) == 0) & may_lack;
            const V key = load<V>(from + i);
            const V x = keys.bits_of(key + bit_cast<V>(key - 1 < T(keys.nodata)));
            store(to + i * sizeof(T), (x & ~invalid) | (invalid & T(keys.blank)));
            if (keys.masked) store(to_mask + i, cast<u8>(invalid & 1));
        }
        if (in_place) return;
        walk.scatter<T>(walk.out + at * sizeof(T), to, tile.across.size());
        if (keys.masked) walk.scatter<u8>(walk.out_mask + at, to_mask, tile.across.size());
    }
};

}  // namespace
}  // namespace selection

using namespace selection;

KERNEL(extreme) {
    Walk walk(call, true);
    with_bits(walk.keys.bytes, [&]<class T>() {
        Extreme<T> extreme(walk, call.scratch);
        walk.for_tiles(ROW_BYTES, [&](const Tile& tile) { extreme.fill(tile); });
    });
    return 0;
}
