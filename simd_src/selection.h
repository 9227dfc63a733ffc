// What the kernels that select one of each output's taps share: the order of a dtype, and a walk
// over the outputs by rows, which lie along the axis that is the closest in the source's memory.
//
// Python guarantees that each span is one run of weights above zero, that neither end of a span
// comes before the previous span's, that an output whose taps are all valid is valid, and the
// limits below.
#pragma once
#include "call.h"

namespace selection {

constexpr i64 MOST_COLUMNS = 4096;  // of a tile, and so of a span; as in selection.py
constexpr i64 MOST_ROWS = 4096;     // that one row of outputs reads; likewise

template <class F> INLINE void with_bits(i64 bytes, F f) {
    if (bytes == 1) return f.template operator()<u8>();
    if (bytes == 2) return f.template operator()<u16>();
    if (bytes == 4) return f.template operator()<u32>();
    return f.template operator()<u64>();
}

template <class T> INLINE T reversed(T x) { return T(__builtin_bswap64(x) >> (64 - 8 * sizeof x)); }

// A key is an unsigned number in the order of the values, with every NaN at the top:
//
//   key = (min(bits, most) ^ (negative if the top bit is set) ^ flip) - turn
struct Keys {
    u64 bytes, most, negative, flip, turn;
    u64 nodata, nodata_keys;  // the first key that is invalid, and how many are
    u64 blank;                // as bits
    double threshold;
    i64 masked;

    template <class T> INLINE T of(T bits) const {
        bits = min(bits, T(most));
        return T((bits ^ (bits >> (8 * sizeof(T) - 1) ? negative : 0) ^ flip) - turn);
    }

    template <class T> INLINE T bits_of(T key) const {
        key = T((key + turn) ^ flip);
        return T(key ^ (key >> (8 * sizeof(T) - 1) ? negative : 0));
    }

    template <class T, int N> INLINE Vec<T, N> of(Vec<T, N> bits) const {
        if constexpr (sizeof(T) == 1) bits = __builtin_elementwise_min(bits, Vec<T, N>(T(most)));
        return (mirrored(bits) ^ T(flip)) - T(turn);
    }

    template <class T, int N> INLINE Vec<T, N> bits_of(Vec<T, N> key) const {
        return mirrored((key + T(turn)) ^ T(flip));
    }

    template <class T, int N> INLINE Vec<T, N> mirrored(Vec<T, N> x) const {
        if constexpr (sizeof(T) == 1) return x;
        return x ^ (-(x >> (8 * sizeof(T) - 1)) & T(negative));
    }

    template <class T, int N> INLINE Vec<T, N> are_nodata(Vec<T, N> key) const {
        return bit_cast<Vec<T, N>>(key - T(nodata) < T(nodata_keys));
    }

    template <class T> INLINE bool is_nodata(T key) const { return T(key - nodata) < nodata_keys; }
};

// Where an input is: in bytes of the source and of its mask, and in row-major order.
struct Place {
    i64 value, mask, order;

    Place moved(const Place& step, i64 count) const {
        return {value + step.value * count, mask + step.mask * count, order + step.order * count};
    }
};

struct Row {
    Place place;  // of its column 0
    double weight;
};

struct Axis {
    i64 inputs = 1, outputs = 1;
    Place step = {};
    i64 out_step = 0;  // in elements
    i64 span_size = 1;
    // All null if the axis is not spatial.
    const i32 *starts = nullptr, *stops = nullptr, *favourites = nullptr;
    const double* weights = nullptr;

    i64 start(i64 o) const { return starts ? starts[o] : o; }
    i64 stop(i64 o) const { return starts ? stops[o] : o + 1; }
    i64 favourite(i64 o) const { return starts ? favourites[o] : o; }
    const double* weights_of(i64 o) const {
        static constexpr double WHOLE = 1;
        return starts ? weights + o * span_size : &WHOLE;
    }

    // Each of `count` rows becomes one for each tap of output `o`. Returns how many that makes.
    i64 spread(i64 o, const Row* rows, i64 count, Row* to) const {
        const i64 first = start(o), taps = stop(o) - first;
        const double* const factors = weights_of(o);
        for (i64 r = count - 1; r >= 0; r--) {
            const Row row = rows[r];  // `to` may be `rows`
            for (i64 k = 0; k < taps; k++)
                to[r * taps + k] = {row.place.moved(step, first + k), row.weight * factors[k]};
        }
        return count * taps;
    }
};

// Some rows of outputs, at one position along all the other axes.
struct Tile {
    Range down, across;  // outputs
    Range columns;       // inputs
    const Row* layers;   // the taps along the other axes
    i64 layer_count;
    Place favourite;  // along the other axes
    i64 out;          // likewise
};

class Walk {
public:
    const Keys keys;
    Axis across, down, channels;  // a few interleaved channels may be part of a row
    const char *values, *mask = nullptr;
    bool swapped;
    char *out, *out_mask = nullptr;
    i64 taps = 1;  // of one output, at most

    Walk(Call& call, bool interleaves) : keys(call.job.read<Keys>()), call(call) {
        const Array source = call.arrays.next();
        const Array hidden = keys.masked ? call.arrays.next() : source;
        const Array target = call.arrays.next();
        values = source.data, swapped = source.swapped, out = target.data;
        if (keys.masked) out_mask = call.arrays.next().data;
        i64 order = 1, out_step = 1, spatial = call.job.read();
        bool varies = false;
        for (int a = source.rank - 1; a >= 0; a--) {
            Axis axis{source.shape[a], target.shape[a], {source.strides[a], 0, order}, out_step};
            if (keys.masked && axis.inputs > 1) axis.step.mask = hidden.strides[a];
            order *= axis.inputs, out_step *= axis.outputs, varies |= axis.step.mask != 0;
            if (a == spatial) {
                axis.span_size = call.job.read(), taps *= axis.span_size;
                axis.starts = call.job.table<i32>().data, axis.stops = call.job.table<i32>().data;
                axis.favourites = call.job.table<i32>().data;
                axis.weights = call.job.table<double>().data;
                spatial = call.job.read();
            }
            add(axis);
        }
        if (keys.masked && (varies || *hidden.data)) mask = hidden.data;
        across = taken([&](const Axis& axis) -> i64 {
            if (taps > MOST_ROWS && !axis.starts) return -1;
            if (axis.inputs < LONG || !axis.step.value) return min(axis.inputs, LONG);
            return INT64_MAX - magnitude(axis.step.value);
        });
        if (interleaves && across.step.value < LONG * i64(keys.bytes))
            channels = taken([&](const Axis& axis) -> i64 {
                const bool fits = !axis.starts && axis.inputs * across.span_size <= MOST_COLUMNS;
                const bool packed = axis.step.value == i64(keys.bytes) &&
                                    axis.step.value * axis.inputs == across.step.value;
                return fits && packed ? 0 : -1;
            });
        down = taken([](const Axis& axis) -> i64 { return axis.starts != nullptr; });
    }

    // Calls f(tile) for each tile of this thread's tasks.
    template <class F> INLINE void for_tiles(i64 row_bytes, F f) {
        const i64 width =
            max(min<i64>(row_bytes / keys.bytes, MOST_COLUMNS) / channels.inputs, across.span_size);
        const i64 strips = ceil_div(across.outputs, MOST_COLUMNS);
        const i64 height = clamp<i64>(TASK_TAPS / taps / min(across.outputs, width), 1, 128);
        const i64 bands = ceil_div(down.outputs, height);
        i64 tasks = strips * bands;
        for (int a = 0; a < count; a++) tasks *= others[a].outputs;
        Row* const layers = call.scratch.take<Row>(MOST_ROWS);
        for (i64 task; (task = call.next_task()) < tasks;) {
            const i64 left = task % strips * MOST_COLUMNS, top = task / strips % bands * height;
            const i64 right = min(left + MOST_COLUMNS, across.outputs);
            Tile tile{{top, min(top + height, down.outputs)}, {left, left}, {}, layers, 1, {}, 0};
            layers[0] = {{}, 1};
            task /= strips * bands;
            for (int a = 0; a < count; task /= others[a++].outputs) {
                const Axis& axis = others[a];
                const i64 o = task % axis.outputs;
                tile.layer_count = axis.spread(o, layers, tile.layer_count, layers);
                tile.favourite = tile.favourite.moved(axis.step, axis.favourite(o));
                tile.out += o * axis.out_step;
            }
            while (tile.across.stop < right) {
                const i64 first = tile.across.stop, column = across.start(first);
                i64 stop = min(first + width, right);
                while (across.stop(stop - 1) - column > width) stop--;
                tile.across = {first, stop}, tile.columns = {column, across.stop(stop - 1)};
                f(tile);
            }
        }
    }

    bool writes_in_place() const {
        return across.out_step == channels.outputs && channels.out_step <= 1;
    }

    // The first element of a tile's row of outputs.
    i64 out_index(const Tile& tile, i64 y) const {
        return tile.out + y * down.out_step + tile.across.start * across.out_step;
    }

    // Copies a packed row of outputs to its place.
    template <class T> void scatter(char* to, const char* row, i64 pixels) const {
        const i64 depth = channels.outputs, step = across.out_step * sizeof(T);
        for (i64 c = 0; c < depth; c++, to += c < depth ? channels.out_step * sizeof(T) : 0)
            for (i64 i = 0; i < pixels; i++)
                store(to + i * step, load<T>(row + (i * depth + c) * sizeof(T)));
    }

private:
    static constexpr i64 LONG = 16;  // inputs that make a row worth its while
    static constexpr i64 TASK_TAPS = 1 << 21;

    Call& call;
    Axis others[MOST_AXES];  // from the last
    int count = 0;

    void add(const Axis& axis) {
        if (!axis.starts && axis.inputs == 1) return;
        if (!axis.starts && count && !others[count - 1].starts) {
            Axis& inner = others[count - 1];
            const Place next = Place{}.moved(inner.step, inner.inputs);
            if (next.value == axis.step.value && next.mask == axis.step.mask) {
                inner.outputs = inner.inputs *= axis.inputs;
                return;
            }
        }
        others[count++] = axis;
    }

    // Removes the axis with the best score, or gives one of length 1 if all scores are negative.
    template <class F> Axis taken(F score) {
        int best = -1;
        for (int a = 0; a < count; a++)
            if (score(others[a]) > (best < 0 ? -1 : score(others[best]))) best = a;
        if (best < 0) return {};
        const Axis axis = others[best];
        for (count--; best < count; best++) others[best] = others[best + 1];
        return axis;
    }
};

}  // namespace selection
