// The heaviest label among each output's valid taps.
//
// A task owns a band of rows. Vectors compare the rows of inputs under a row of outputs, and the
// outputs between two changes take their one label. At a boundary, vectors weigh one label and
// then another, which settles the vote if the rest could not win. Any other output adds its taps
// into a hash table, at a cost that does not depend on the number of labels. Blocks of 2 along
// each axis, a pyramid's step, are counted in vectors instead, each tap against every other.
#include "selection.h"

namespace selection {
namespace {

constexpr double TIED = 1 - 0x1p-36;  // as in reductions.py
constexpr i64 MOST_LABELS = 1 << 15;  // in one vote; as in selection.py
constexpr u8 MIXED = 1, NEW = 2;      // a column differs within itself, or from the one before

// The keys that make one label of several floats.
struct Aliases {
    u64 minus_zero, zero, nan;
    i64 favours;   // an output's favourite input wins a tie; otherwise it is only a likely winner
    double whole;  // no output's weights add up to more
};

// Adds MIXED and NEW to the flags of `count` columns.
template <class T> void mark(const char* data, i64 step, i64 Place::* field, const Row* rows,
                             i64 row_count, u8* flags, i64 count) {
    constexpr int N = sizeof(T) == 8 ? 16 : 32;
    using V = Vec<T, N>;
    using Flags = Vec<u8, N>;
    const char* const top = data + rows[0].place.*field;
    if (step != sizeof(T) || count <= N) {
        for (i64 i = 1; i < count; i++)
            flags[i] |= load<T>(top + i * step) != load<T>(top + (i - 1) * step) ? NEW : 0;
        for (i64 r = 1; r < row_count; r++) {
            const char* const row = data + rows[r].place.*field;
            for (i64 i = 0; i < count; i++)
                flags[i] |= load<T>(row + i * step) != load<T>(top + i * step);
        }
        return;
    }
    const auto add = [&](i64 i, V differences, u8 flag) INLINE_LAMBDA {
        store(flags + i, load<Flags>(flags + i) | (cast<u8>(differences != 0) & flag));
    };
    for (i64 next = 0; next < count; next += N) {
        const i64 i = min(next, count - N);
        const V first = load<V>(top + i * sizeof(T));
        V differences = 0;
        for (i64 r = 1; r < row_count; r++)
            differences |= first ^ load<V>(data + rows[r].place.*field + i * sizeof(T));
        add(i, differences, MIXED);
    }
    for (i64 next = 1; next < count; next += N) {
        const char* const at = top + min(next, count - N) * sizeof(T);
        add(min(next, count - N), load<V>(at) ^ load<V>(at - sizeof(T)), NEW);
    }
}

template <class T> class Vote {
public:
    Vote(Walk& walk, const Aliases& aliases, Scratch& scratch)
        : walk(walk),
          keys(walk.keys),
          aliases(aliases),
          across(walk.across),
          is_float(keys.negative != 0),
          is_plain(!is_float && keys.most != 1 && !keys.nodata_keys && !walk.mask),
          has_vectors(across.step.value == sizeof(T) && across.inputs >= LANES &&
                      (!walk.mask || across.step.mask == 1)),
          slot_bits(sizeof(T) == 1 ? 8 : clamp(68 - __builtin_clzll(walk.taps), 11, 16)),
          rows(scratch.take<Row>(MOST_ROWS)),
          flags(scratch.take<u8>(MOST_COLUMNS + 16)),
          finished(scratch.take<u16>(MOST_COLUMNS + 1)),
          slots(scratch.take<Slot>(1 << slot_bits)),
          used(scratch.take<u16>(MOST_LABELS + 1)),
          row_out(scratch.take<char>(MOST_COLUMNS * sizeof(T))),
          row_mask(scratch.take<char>(MOST_COLUMNS)) {
        __builtin_memset(slots, 0, sizeof(Slot) << slot_bits);
        for (Weighed& label : weighed) label.sums = scratch.take<double>(MOST_COLUMNS + 2 * LANES);
    }

    void fill(const Tile& tile) {
        if (tile.across != indexed) index(tile);
        const bool in_place = walk.writes_in_place();
        for (i64 y = tile.down.start; y < tile.down.stop; y++) {
            row_count = walk.down.spread(y, tile.layers, tile.layer_count, rows);
            favourite = tile.favourite.moved(walk.down.step, walk.down.favourite(y));
            const i64 at = walk.out_index(tile, y);
            char* const to = in_place ? walk.out + at * sizeof(T) : row_out;
            char* const to_mask = in_place && keys.masked ? walk.out_mask + at : row_mask;
            fill_row(tile, to, to_mask);
            if (in_place) continue;
            walk.scatter<T>(walk.out + at * sizeof(T), to, tile.across.size());
            if (keys.masked) walk.scatter<u8>(walk.out_mask + at, to_mask, tile.across.size());
        }
    }

private:
    static constexpr int N = 32 / sizeof(T);
    using Signed = __make_signed(T);  // comparing bytes gives chars, which are unsigned on Arm

    struct Slot {
        double sum;  // 0 while it is free
        T label;
    };

    // The weight of one label in each of some columns, under the current row of outputs.
    struct Weighed {
        T raw;
        Range columns;
        double* sums;  // from LANES before the tile's first column
    };

    struct Winner {
        T bits;
        bool valid;
    };

    const Walk& walk;
    const Keys keys;
    const Aliases aliases;
    const Axis across;
    const bool is_float, is_plain, has_vectors;
    const int slot_bits;
    Row* const rows;
    u8* const flags;
    u16* const finished;  // how many of the tile's outputs end at or before each column
    Slot* const slots;
    u16* const used;
    char *const row_out, *const row_mask;
    Range indexed{};
    i64 row_count = 0, origin = 0;
    i64 halved = 0;  // of the tile's first outputs, each has the next two inputs, equally
    Place favourite{};
    Weighed weighed[2];

    // A raw value is in the source's byte order.
    INLINE T raw_at(const Place& row, i64 column) const {
        return load<T>(walk.values + row.value + column * across.step.value);
    }
    INLINE bool is_hidden(const Place& row, i64 column) const {
        return walk.mask && walk.mask[row.mask + column * across.step.mask];
    }
    INLINE T bits_of(T raw) const { return min(walk.swapped ? reversed(raw) : raw, T(keys.most)); }
    INLINE T label_of(T raw) const {
        const T key = keys.of(bits_of(raw));
        return key == T(aliases.minus_zero) ? T(aliases.zero) : min(key, T(aliases.nan));
    }
    INLINE bool is_nodata(T raw) const { return keys.nodata_keys && keys.is_nodata(label_of(raw)); }

    void index(const Tile& tile) {
        indexed = tile.across, origin = tile.columns.start;
        for (i64 i = 0, o = indexed.start; i <= tile.columns.size(); i++) {
            while (o < indexed.stop && across.stop(o) <= origin + i) o++;
            finished[i] = u16(o - indexed.start);
        }
        const bool fits = has_vectors && !walk.mask && !walk.swapped && keys.threshold == 0;
        for (halved = 0; fits && halved < indexed.size(); halved++) {
            const i64 o = indexed.start + halved, start = origin + 2 * halved;
            if (across.start(o) != start || across.stop(o) != start + 2) break;
            if (across.weights_of(o)[0] != across.weights_of(o)[1]) break;
            if (aliases.favours && across.favourite(o) != start + 1) break;
        }
    }

    bool has_blocks() const {
        if (halved < N || (row_count != 2 && row_count != 4)) return false;
        for (i64 r = 1; r < row_count; r++)
            if (rows[r].weight != rows[0].weight) return false;
        return !aliases.favours || favourite.order == rows[row_count - 1].place.order;
    }

    // N outputs from the tile's `i`th, whose favourite is the last tap. False if it met aliases.
    template <int TAPS> bool count_blocks(i64 i, char* to, char* to_mask) const {
        using V = Vec<T, N>;
        using Score = Vec<Signed, N>;
        const char* const from = walk.values + (origin + 2 * i) * sizeof(T);
        V labels[TAPS], odd = 0;
#pragma unroll
        for (int k = 0; k < TAPS; k += 2) {
            const auto both = keys.of(load<Vec<T, 2 * N>>(from + rows[k / 2].place.value));
            labels[k] = both.even, labels[k + 1] = both.odd;
        }
        Score best = 1;  // the lowest score wins
        V winner = 0;
#pragma unroll
        for (int k = TAPS - 1; k >= 0; k--) {
            // A label's last tap gets its whole count.
            Score score = -1;
#pragma unroll
            for (int j = 0; j < k; j++) score += bit_cast<Score>(labels[j] == labels[k]);
            score += score;
            if (k == TAPS - 1 && aliases.favours) score -= 1;
            const V valid = ~keys.are_nodata(labels[k]);
            score &= bit_cast<Score>(valid);
            if (sizeof(T) > 1 && is_float)
                odd |= valid & bit_cast<V>((labels[k] == T(aliases.minus_zero)) |
                                           (labels[k] >= T(aliases.nan)));
            const auto wins = (score < best) | ((score == best) & (labels[k] < winner));
            best = wins ? score : best, winner = wins ? labels[k] : winner;
        }
        if (__builtin_reduce_or(odd)) return false;
        store(to + i * sizeof(T), best == 0 ? V(T(keys.blank)) : keys.bits_of(winner));
        if (keys.masked) store(to_mask + i, cast<u8>(best == 0) & 1);
        return true;
    }

    // The first column after `start` that is not all as `start` is, or `start` if it is mixed.
    INLINE i64 next_change(i64 start) const {
        if (flags[start] & MIXED) return start;
        for (start++;; start += 8)
            if (const u64 some = load<u64>(flags + start)) return start + __builtin_ctzll(some) / 8;
    }

    void fill_row(const Tile& tile, char* to, char* to_mask) {
        const i64 columns = tile.columns.size(), count = tile.across.size();
        const Place left = Place{}.moved(across.step, origin);
        __builtin_memset(flags, 0, columns);
        store(flags + columns, u64(NEW));
        mark<T>(walk.values + left.value, across.step.value, &Place::value, rows, row_count, flags,
                columns);
        if (walk.mask)
            mark<u8>(walk.mask + left.mask, across.step.mask, &Place::mask, rows, row_count, flags,
                     columns);
        for (Weighed& label : weighed) label.raw = 0, label.columns = {};
        const i64 blocks = has_blocks() ? halved : 0;
        i64 aliased = 0;  // where the last blocks with aliases end
        int misses = 0;   // since the last plain stretch; in noise, weighing two labels is wasted
        for (i64 i = 0; i < count;) {
            const i64 o = tile.across.start + i, start = across.start(o);
            const i64 stop = finished[next_change(start - origin)];
            if (stop > i) {
                const T raw = raw_at(rows[0].place, start);
                const bool invalid = is_hidden(rows[0].place, start) || is_nodata(raw);
                repeat(invalid ? T(keys.blank) : bits_of(raw), to, i, stop, count);
                if (keys.masked) __builtin_memset(to_mask + i, invalid, stop - i);
                if (stop > i + 1) misses = 0;
                i = stop;
                continue;
            }
            if (const i64 first = min(i, blocks - N); i < blocks && first >= aliased) {
                if (row_count == 2 ? count_blocks<4>(first, to, to_mask)
                                   : count_blocks<8>(first, to, to_mask)) {
                    i = first + N;
                    continue;
                }
                aliased = first + N;
            }
            Winner winner{0, true};
            if (!has_vectors || misses > 6 || !settles(o, winner.bits))
                misses += 3, winner = is_plain ? counted<true>(o) : counted<false>(o);
            else
                misses -= misses > 0;
            store(to + i * sizeof(T), winner.bits);
            if (keys.masked) to_mask[i] = !winner.valid;
            i++;
        }
    }

    // It may write past `stop`, up to `count`.
    static INLINE void repeat(T bits, char* to, i64 i, i64 stop, i64 count) {
        for (; i < stop && i + N <= count; i += N) store(to + i * sizeof(T), Vec<T, N>(bits));
#pragma clang loop vectorize(disable) unroll(disable)
        for (; i < stop; i++) store(to + i * sizeof(T), bits);
    }

    // Weighs the label in LANES more columns. Where it has other bits too, the sum is NaN.
    void extend(Weighed& label) const {
        using V = Lanes<T>;
        const i64 first = min(label.columns.stop, across.inputs - LANES);
        const char* const from = walk.values + first * sizeof(T);
        const V raw = label.raw;
        const auto widened = [](auto hits) { return cast<i64>(bit_cast<Lanes<Signed>>(hits)); };
        const auto add = [&](Lanes<double> sums, auto hits, i64 r) INLINE_LAMBDA {
            const auto weights = bit_cast<Lanes<i64>>(Lanes<double>(rows[r].weight));
            return sums + bit_cast<Lanes<double>>(widened(hits) & weights);
        };
        Lanes<double> sums = 0;
        if (is_plain) {
            for (i64 r = 0; r < row_count; r++)
                sums = add(sums, load<V>(from + rows[r].place.value) == raw, r);
        } else {
            const T sign = T(T(1) << (8 * sizeof(T) - 1));
            const bool is_zero = is_float && label_of(label.raw) == T(aliases.zero);
            const V other = T(label.raw ^ (walk.swapped ? reversed(sign) : sign));
            V others = 0;
            for (i64 r = 0; r < row_count; r++) {
                const V x = load<V>(from + rows[r].place.value);
                V hits = bit_cast<V>(x == raw);
                if (walk.mask)
                    hits &= bit_cast<V>(
                        cast<T>(load<Lanes<u8>>(walk.mask + rows[r].place.mask + first)) == 0);
                others |= sizeof(T) == 1 ? x & T(~keys.most) : bit_cast<V>(x == other);
                sums = add(sums, hits, r);
            }
            if (is_zero || sizeof(T) == 1)
                sums = widened(others != 0) ? Lanes<double>(__builtin_nan("")) : sums;
        }
        store(label.sums + LANES + first - origin, sums);
        label.columns.stop = first + LANES;
    }

    // NaN if the label must be counted tap by tap.
    INLINE double weight_of(T raw, i64 o, Weighed& label) const {
        const i64 start = across.start(o), stop = across.stop(o);
        if (!is_plain && (is_nodata(raw) || (is_float && label_of(raw) == T(aliases.nan))))
            return __builtin_nan("");
        if (label.raw != raw || label.columns.stop < start)
            label.raw = raw, label.columns = {start, start};
        while (label.columns.stop < stop) extend(label);
        const double *const sums = label.sums + LANES + start - origin, *const weights =
                                                                            across.weights_of(o);
        double sum = 0;
#pragma clang loop vectorize(disable) unroll(disable)
        for (i64 k = 0; k < stop - start; k++) sum += weights[k] * sums[k];
        return sum;
    }

    // A value other than `raw` among an output's taps, if there is one.
    T other_than(T raw, i64 o) const {
        for (i64 column = across.start(o); column < across.stop(o); column++)
            for (i64 r = 0; r < (flags[column - origin] & MIXED ? row_count : 1); r++)
                if (const T x = raw_at(rows[r].place, column); x != raw) return x;
        return raw;
    }

    // Whether the favourite's label and one other decide the output.
    INLINE bool settles(i64 o, T& bits) {
        constexpr double CLEAR = 1 - 0x1p-20;
        const i64 column = across.favourite(o);
        const T first = raw_at(favourite, column);
        const bool side = weighed[1].raw == first;
        const double weight = weight_of(first, o, weighed[side]);
        bits = bits_of(first);
        if (weight * CLEAR > max(aliases.whole - weight, keys.threshold)) return true;
        const T second = other_than(first, o);
        if (second == first || weight != weight) return false;
        const double rival = weight_of(second, o, weighed[!side]), both = weight + rival;
        const double heaviest = max(weight, rival);
        if (!(heaviest * CLEAR > aliases.whole - both && both * CLEAR > keys.threshold))
            return false;
        const bool favoured = aliases.favours && !is_hidden(favourite, column);
        const bool wins_ties = favoured || label_of(first) < label_of(second);
        if (wins_ties ? weight < TIED * heaviest : rival >= TIED * heaviest) bits = bits_of(second);
        return true;
    }

    // Plain labels are counted by their raw values.
    template <bool PLAIN> __attribute__((noinline)) Winner counted(i64 o) const {
        const i64 start = across.start(o), taps = across.stop(o) - start, step = across.step.value;
        const double* const weights = across.weights_of(o);
        const u64 last = (u64(1) << slot_bits) - 1;
        const int shift = 64 - slot_bits;
        Slot* const table = slots;
        u16* const list = used;
        const auto slot_of = [&](T label) INLINE_LAMBDA -> u64 {
            if constexpr (sizeof(T) == 1) return label;
            u64 at = label * 0x9E3779B97F4A7C15ull >> shift;
            while (min<u64>(load<u64>(&table[at].sum), table[at].label ^ label)) [[unlikely]]
                at = (at + 1) & last;
            return at;
        };
        i64 count = 0;
        double heaviest = 0, total = 0;
        for (const Row *row = rows, *const end = rows + row_count; row < end; row++) {
            const char* const from = walk.values + row->place.value + start * step;
            const double row_weight = row->weight;
#pragma clang loop unroll(disable)
            for (i64 k = 0; k < taps; k++) {
                T label = load<T>(from + k * step);
                const double weight = row_weight * weights[k];
                if constexpr (!PLAIN) {
                    label = label_of(label);
                    if (keys.is_nodata(label) || is_hidden(row->place, start + k)) continue;
                    total += weight;
                }
                const u64 at = slot_of(label);
                const double before = table[at].sum, sum = before + weight;
                list[count] = u16(at), count += bit_cast<u64>(before) == 0;
                table[at].sum = sum, table[at].label = label;
                heaviest = max(heaviest, sum);
            }
        }
        const double least = TIED * heaviest;
        const i64 column = across.favourite(o);
        const T liked = raw_at(favourite, column);
        const bool favoured = aliases.favours && (PLAIN || !is_hidden(favourite, column)) &&
                              table[slot_of(PLAIN ? liked : label_of(liked))].sum >= least;
        const T flip = T(keys.flip);
        const bool swapped = walk.swapped;
        T lowest = T(-1);
        for (i64 i = 0; i < count; i++) {
            Slot& slot = table[list[i]];
            const T label =
                PLAIN ? (swapped ? reversed(slot.label) : slot.label) ^ flip : slot.label;
            lowest = min(lowest, T(label | -u64(slot.sum < least)));
            slot.sum = 0;
        }
        if constexpr (PLAIN) return {favoured ? bits_of(liked) : T(lowest ^ flip), true};
        if (total <= keys.threshold) return {T(keys.blank), false};
        const T label = favoured ? label_of(liked) : lowest;
        const bool has_aliases = is_float && (label == T(aliases.zero) || label == T(aliases.nan));
        return {has_aliases ? first_bits(label, o) : keys.bits_of(label), true};
    }

    // Those of the first valid tap with this label, in row-major order.
    T first_bits(T label, i64 o) const {
        i64 first = INT64_MAX;
        T raw = 0;
        for (i64 r = 0; r < row_count; r++) {
            const Place& row = rows[r].place;
            for (i64 column = across.start(o); column < across.stop(o); column++) {
                const i64 order = row.order + column * across.step.order;
                if (order > first) break;
                if (label_of(raw_at(row, column)) == label && !is_hidden(row, column))
                    first = order, raw = raw_at(row, column);
            }
        }
        return bits_of(raw);
    }
};

}  // namespace
}  // namespace selection

using namespace selection;

KERNEL(vote) {
    const Aliases aliases = call.job.read<Aliases>();
    Walk walk(call, false);
    with_bits(walk.keys.bytes, [&]<class T>() {
        Vote<T> vote(walk, aliases, call.scratch);
        walk.for_tiles(MOST_COLUMNS * sizeof(T), [&](const Tile& tile) { vote.fill(tile); });
    });
    return 0;
}
