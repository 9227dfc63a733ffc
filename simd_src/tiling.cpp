// Tiled inference: cut a batch of tiles, add a batch to a ring of sums, and finish a slab.
// cuops/tiling/plan.py has the layouts and the rules.
//
//   ring[i] = sum over the tiles g on i of weight[g, i - start[g]] * tile[g, i - start[g]]
//   slab[i] = ring[i] * gain, or ring[i] / (the sum of those weights)
//
// A task of the sums owns some rows of the ring, and adds every tile of the batch to them in order.
// Weights are made from their factors in registers, so a row costs one stream in and one of sums.
//
// The first array holds the numbers that differ between calls. No array has swapped bytes.
#include "conversions.h"

namespace sliding {
namespace {

constexpr i64 TASK_ELEMENTS = 1 << 15;
constexpr i64 AHEAD_BYTES = 2048;
constexpr i64 BLOCK = 1 << 14;           // elements that are finished at a time
constexpr i64 PIECE = 4096;              // of a row that are added at a time
constexpr i64 STREAMED_BYTES = 8 << 20;  // a larger batch would not stay in the caches

// A tile's rows are short and far apart, so the processor does not foresee them. This is the
// distance from each to the one to prefetch, which may lie in the next plane.
struct Ahead {
    i64 turn, near, far;  // rows from `turn` on look into the next plane

    Ahead(i64 height, i64 left, i64 row_bytes, i64 pitch, i64 plane) {
        const i64 rows = min(AHEAD_BYTES / row_bytes + 1, height);
        turn = left - rows, near = rows * pitch, far = plane - (height - rows) * pitch;
    }

    i64 at(i64 row) const { return row < turn ? near : far; }
};

Range meet(Range a, Range b) { return {max(a.start, b.start), min(a.stop, b.stop)}; }

// For rows of at least a cache line.
void copy_short_rows(char* to, const char* from, i64 bytes, Loop rows, Ahead ahead) {
    for (i64 y = 0; y < rows.count; y++, to += rows.to, from += rows.from) {
        const auto line = [=, distance = ahead.at(y)](i64 i) INLINE_LAMBDA {
            prefetch(from + i, distance);
            __builtin_memcpy(to + i, from + i, 64);
        };
#pragma clang loop unroll(disable)
        for (i64 i = 0; i < bytes - 64; i += 64) line(i);
        line(bytes - 64);
        prefetch(from + bytes - 1, ahead.at(y));
    }
}

// For rows of whole cache lines, which are then not read before they are written.
void stream_short_rows(char* to, const char* from, i64 bytes, Loop rows, Ahead ahead) {
    using CacheLine = Vec<u32, 16>;
    for (i64 y = 0; y < rows.count; y++, to += rows.to, from += rows.from) {
#pragma clang loop unroll(disable)
        for (i64 i = 0; i < bytes; i += 64) {
            prefetch(from + i, ahead.at(y));
            __builtin_nontemporal_store(load<CacheLine>(from + i), (CacheLine*)(to + i));
        }
        prefetch(from + bytes - 1, ahead.at(y));
    }
}

struct CutAxis {
    const i64 size;
    const Table<i64> starts, padding;

    explicit CutAxis(Job& job)
        : size(job.read()), starts(job.table<i64>()), padding(job.table<i64>()) {}

    // The element that a position shows, or -1 for the fill.
    i64 shown(i64 position) const {
        if (u64(position) < u64(size)) return position;
        return padding[(position < 0 ? position : position - size) - starts[0]];
    }
};

struct Cut {
    const CutAxis axes[3];
    const Table<char> fill;
    const Array place, source, tiles;

    const i64 first = load<i64>(place.data), item = fill.size, inner = tiles.shape[5];
    const i64 *const patch = tiles.shape + 2, *const strides = source.strides + 2;
    const i64 pixel = inner * item, row = patch[2] * pixel;  // in bytes
    const bool has_runs =
        (inner == 1 || strides[3] == item) && (patch[2] == 1 || strides[2] == pixel);
    const bool streams =
        tiles.shape[0] * tiles.shape[1] * patch[0] * patch[1] * row > STREAMED_BYTES&& row % 64 ==
        0;

    explicit Cut(Call& call)
        : axes{CutAxis(call.job), CutAxis(call.job), CutAxis(call.job)},
          fill(call.job.table<char>()),
          place(call.arrays.next()),
          source(call.arrays.next()),
          tiles(call.arrays.next()) {}

    i64 offset(int axis, i64 element) const {
        return (element - load<i64>(place.data + 8 * (axis + 1))) * strides[axis];
    }

    void pad(char* to, i64 pixels, i64 rows) const {
        copy_runs(to, fill.data, item, {rows, row}, {pixels * inner, item});
    }

    void copy_pixels(char* to, const char* from, i64 count, Loop rows) const {
        if (const i64 bytes = count * pixel; has_runs && bytes >= 64 && bytes <= AHEAD_BYTES) {
            const Ahead ahead{rows.count, rows.count, bytes, rows.from, strides[0]};
            if (streams && bytes == row && uintptr_t(to) % 64 == 0)
                return stream_short_rows(to, from, bytes, rows, ahead);
            return copy_short_rows(to, from, bytes, rows, ahead);
        }
        if (has_runs) return copy_runs(to, from, count * pixel, rows);
        for (i64 y = 0; y < rows.count; y++)
            copy_runs(to + y * rows.to, from + y * rows.from, item, {count, pixel, strides[2]},
                      {inner, item, strides[3]});
    }

    // Rows of a tile that are `strides[1]` apart in the source.
    void copy_block(char* to, const char* from, i64 start, i64 count) const {
        const Range inside = meet({0, patch[2]}, {-start, axes[2].size - start});
        const Loop rows{count, row, strides[1]};
        copy_pixels(to + inside.start * pixel, from + offset(2, start + inside.start),
                    inside.size(), rows);
        const Range outside[] = {{0, inside.start}, {inside.stop, patch[2]}};
        for (const Range taps : outside) {
            if (taps.size() && axes[2].shown(start + taps.start) < 0) {
                pad(to + taps.start * pixel, taps.size(), count);
                continue;
            }
            for (i64 tap = taps.start; tap < taps.stop; tap++)
                copy_pixels(to + tap * pixel, from + offset(2, axes[2].shown(start + tap)), 1,
                            rows);
        }
    }

    // Some rows of one plane of the tiles.
    void copy_rows(i64 plane, Range rows) const {
        const i64 outer = plane / patch[0] % tiles.shape[1];
        i64 rest = first + plane / patch[0] / tiles.shape[1], starts[3];
        for (int a = 2; a >= 0; rest /= axes[a--].starts.size)
            starts[a] = axes[a].starts[rest % axes[a].starts.size];
        const char* const image =
            source.data + rest * source.strides[0] + outer * source.strides[1];
        const i64 z = axes[0].shown(starts[0] + plane % patch[0]);
        for (i64 tap = rows.start, count; tap < rows.stop; tap += count) {
            char* const to = tiles.data + (plane * patch[1] + tap) * row;
            const i64 position = starts[1] + tap, y = axes[1].shown(position);
            count = position < 0 ? 1 : clamp<i64>(axes[1].size - position, 1, rows.stop - tap);
            if (z < 0 || y < 0)
                pad(to, patch[2], count);
            else
                copy_block(to, image + offset(0, z) + offset(1, y), starts[2], count);
        }
    }

    void run(Call& call) const {
        const i64 height = ceil_div(TASK_ELEMENTS, patch[2] * inner);
        const i64 bands = ceil_div(patch[1], height);
        const i64 count = tiles.shape[0], planes = tiles.shape[1] * patch[0];
        // Neighbours overlap, so each takes its turn while the rows are in the cache.
        for (i64 task; (task = call.next_task()) < planes * bands * count;) {
            const i64 band = task / count, top = band % bands * height;
            copy_rows(task % count * planes + band / bands, {top, min(top + height, patch[1])});
        }
        if (streams) __atomic_thread_fence(__ATOMIC_SEQ_CST);  // those stores have no order
    }
};

template <class Sum> struct Line {
    const i64 size, patch;
    const Table<i64> starts, rows;
    const Table<Sum> table;

    explicit Line(Job& job)
        : size(job.read()),
          patch(job.read()),
          starts(job.table<i64>()),
          rows(job.table<i64>()),
          table(job.table<Sum>()) {}

    const Sum* factors(i64 tile) const { return table.data + rows[tile] * patch; }
    Range extent(i64 tile) const { return {starts[tile], starts[tile] + patch}; }

    // From here on, no tile before this one reaches.
    i64 first_fresh(i64 tile) const { return tile ? starts[tile - 1] + patch : 0; }

    i64 starting_before(i64 position) const {
        Range left{0, starts.size};
        while (left.size()) {
            const i64 middle = left.start + left.size() / 2;
            left = starts[middle] < position ? Range{middle + 1, left.stop}
                                             : Range{left.start, middle};
        }
        return left.start;
    }

    Range covering(Range part) const {
        return {starting_before(part.start - patch + 1), starting_before(part.stop)};
    }
};

// A row's weights are max(scale * factors[i], floor).
template <class Sum> struct RowWeights {
    const Sum* factors;
    Sum scale, floor;

    template <int N> INLINE Vec<Sum, N> at(i64 i) const {
        const Vec<Sum, N> product = scale * load<Vec<Sum, N>>(factors + i), least = floor;
        return product < least ? least : product;
    }
};

// Those of a tile's rows in one plane, from some row on.
template <class Sum> struct BlockWeights {
    const Sum *factors, *scales;
    i64 step;  // of the factors from row to row, which only a table has
    Sum scale, floor;

    INLINE RowWeights<Sum> row(i64 y) const {
        return {factors + y * step, scale * scales[y], floor};
    }
};

// What adding and finishing share. Along x a box counts elements, so pixels times `inner`.
template <class Sum> struct Blend {
    const Line<Sum> lines[3];
    const Dtype dtype;
    const i64 lead;
    const Sum floor, gain;  // a gain of 0 asks for the division
    const Table<Sum> table;
    const Array place;
    const i64 at;        // the first tile of a batch, or the first row of a slab
    const i64 own_rows;  // of a slab that is part of the ring, and so is not passed; or else 0
    const Array source, target;
    Sum *const spread, *const buffer;

    explicit Blend(Call& call)
        : lines{Line<Sum>(call.job), Line<Sum>(call.job), Line<Sum>(call.job)},
          dtype(call.job.read<Dtype>()),
          lead(call.job.read()),
          floor(Sum(call.job.read<double>())),
          gain(Sum(call.job.read<double>())),
          table(call.job.table<Sum>()),
          place(call.arrays.next()),
          at(load<i64>(place.data)),
          own_rows(load<i64>(place.data + 8)),
          source(call.arrays.next()),
          target(own_rows ? source : call.arrays.next()),
          spread(call.scratch.take<Sum>(BLOCK)),
          buffer(call.scratch.take<Sum>(BLOCK + 2 * LANES)) {}

    // Beside a table, the factors are all 1.
    BlockWeights<Sum> weights(const i64 (&tile)[3], i64 z, i64 y) const {
        z -= lines[0].starts[tile[0]], y -= lines[1].starts[tile[1]];
        const i64 step = table.size ? lines[2].patch : 0;
        return {step ? table.data + (z * lines[1].patch + y) * step : lines[2].factors(tile[2]),
                lines[1].factors(tile[1]) + y, step, lines[0].factors(tile[0])[z], floor};
    }

    // A value for each of some elements of a row, from one for each pixel.
    const Sum* for_elements(const Sum* pixels, Range elements, i64 inner) const {
        if (inner == 1) return pixels + elements.start;
        Sum* to = spread;
        for (i64 pixel = elements.start / inner, i = elements.start; i < elements.stop; pixel++)
            for (const i64 stop = min((pixel + 1) * inner, elements.stop); i < stop; i++)
                *to++ = pixels[pixel];
        return spread;
    }

    // Calls f(box, sums) for the parts of some rows that do not wrap around the ring. An element's
    // sum is `sums` bytes further on than its position says.
    template <class F> void for_boxes(const Array& ring, Range rows, F f) const {
        const i64 depth = ring.shape[1 + lead];
        for (i64 turn = rows.start / depth * depth; turn < rows.stop; turn += depth) {
            Range box[] = {{0, lines[0].size}, {0, lines[1].size}, {0, lines[2].size}};
            box[lead] = meet(rows, {turn, turn + depth});
            f(box, -turn * ring_stride(ring, lead));
        }
    }

    // In bytes, for an axis from -1, which is the outer one.
    static i64 ring_stride(const Array& ring, i64 axis) {
        i64 stride = sizeof(Sum);
        for (i64 later = axis + 2; later < ring.rank; later++) stride *= ring.shape[later];
        return stride;
    }
};

template <class Sum> struct Add : Blend<Sum> {
    using Blend<Sum>::lines, Blend<Sum>::lead, Blend<Sum>::dtype, Blend<Sum>::at;
    const Array &tiles = this->source, &ring = this->target;
    const i64 inner = tiles.shape[5], item = size_of(dtype), *const strides = tiles.strides + 2;
    const i64 plane = this->ring_stride(ring, 0), pitch = this->ring_stride(ring, 1);
    const bool has_runs =
        (inner == 1 || strides[3] == item) && (lines[2].patch == 1 || strides[2] == inner * item);
    const bool is_plain = dtype == (same_type<Sum, float> ? Dtype::float32 : Dtype::float64);
    char* const gathered;

    explicit Add(Call& call) : Blend<Sum>(call), gathered(call.scratch.take<char>(BLOCK * 8)) {}

    // Some elements of some rows of a tile, as packed sums. They are whole pixels, or lie in one.
    const char* packed(const char* from, i64 rows, Range elements) const {
        const i64 count = elements.size(), bytes = count * item;
        from += elements.start / inner * strides[2] + elements.start % inner * strides[3];
        if (has_runs) copy_runs(gathered, from, bytes, {rows, bytes, strides[1]});
        for (i64 y = 0; y < rows && !has_runs; y++)
            copy_runs(gathered + y * bytes, from + y * strides[1], item,
                      {ceil_div(count, inner), inner * item, strides[2]},
                      {min(count, inner), item, strides[3]});
        if (is_plain) return gathered;
        widen_row(this->buffer, gathered, dtype, rows * count);
        return (const char*)this->buffer;
    }

    // Equal rows, and the steps between them. Only the first `old` sums of each hold a value yet.
    struct Rows {
        Sum* sums;
        const char* values;
        BlockWeights<Sum> weights;
        i64 count, length, old, sums_step, values_step;
        Ahead ahead;
    };

    __attribute__((noinline)) static void add_rows(Rows rows) {
        for (i64 y = 0; y < rows.count; y++) {
            Sum* const sums = rows.sums + y * rows.sums_step;
            const char* const values = rows.values + y * rows.values_step;
            const RowWeights<Sum> weights = rows.weights.row(y);
            const i64 ahead = rows.ahead.at(y);
            const auto add = [&]<bool FRESH>(Range part) INLINE_LAMBDA {
                for_vectors(part.size(), [&]<int N>(i64 i) INLINE_LAMBDA {
                    using V = Vec<Sum, N>;
                    i += part.start;
                    if (N > LANES) {
                        prefetch((const char*)(sums + i), ahead);
                        prefetch(values + i * sizeof(Sum), AHEAD_BYTES);
                    }
                    const V weight = weights.template at<N>(i),
                            old = FRESH ? V(0) : load<V>(sums + i);
                    const V value = weight != 0 ? load<V>(values + i * sizeof(Sum)) : V(0);
                    store(sums + i, multiply_add(weight, value, old));
                });
            };
            add.template operator()<false>({0, rows.old});
            add.template operator()<true>({rows.old, rows.length});
        }
    }

    // Some rows of a tile's plane z, and of those the elements `piece`.
    void add_piece(const char* values, const i64 (&tile)[3], i64 z, Range rows, Range piece,
                   i64 sums) const {
        constexpr i64 BYTES = sizeof(Sum);
        const i64 start = lines[2].starts[tile[2]] * inner, count = piece.size();
        const Range taps{piece.start - start, piece.stop - start};
        const i64 old =
            z < lines[0].first_fresh(tile[0])
                ? count
                : clamp<i64>(lines[2].first_fresh(tile[2]) * inner - piece.start, 0, count);
        const i64 fresh = lines[1].first_fresh(tile[1]);
        const bool in_place = has_runs && is_plain;
        // A table is spread over the channels a row at a time.
        const i64 most = inner > 1 && this->table.size ? 1 : BLOCK / count;
        for (i64 y = rows.start, height; y < rows.stop; y += height) {
            height = min((y < fresh ? min(fresh, rows.stop) : rows.stop) - y, most);
            BlockWeights<Sum> weights = this->weights(tile, z, y);
            weights.factors = this->for_elements(weights.factors, taps, inner);
            const char* const from = values + (y - lines[1].starts[tile[1]]) * strides[1];
            add_rows({
                .sums = (Sum*)(ring.data + (sums + y * pitch + piece.start * BYTES)),
                .values = in_place ? from + taps.start * BYTES : packed(from, height, taps),
                .weights = weights,
                .count = height,
                .length = count,
                .old = y < fresh ? count : old,
                .sums_step = pitch / BYTES,
                .values_step = in_place ? strides[1] : count * BYTES,
                .ahead = {rows.size(), rows.stop - y, count * BYTES, pitch, plane},
            });
        }
    }

    void add_tile(const char* values, const i64 (&tile)[3], const Range (&box)[3], i64 sums) const {
        for (i64 z = box[0].start; z < box[0].stop; z++)
            for (i64 start = box[2].start * inner, stop; start < box[2].stop * inner;
                 start = stop) {
                const i64 most =
                    inner <= PIECE ? PIECE / inner * inner : min(PIECE, inner - start % inner);
                stop = min(start + most, box[2].stop * inner);
                add_piece(values + (z - lines[0].starts[tile[0]]) * strides[0], tile, z, box[1],
                          {start, stop}, sums + z * plane);
            }
    }

    // The tiles of the batch that reach into a box.
    void add_box(const Range (&box)[3], i64 outer, i64 sums, i64 per_layer) const {
        const Range layers = lines[lead].covering(box[lead]);
        const Range numbers =
            meet({at, at + tiles.shape[0]}, {layers.start * per_layer, layers.stop * per_layer});
        for (i64 number = numbers.start; number < numbers.stop; number++) {
            i64 tile[3], rest = number;
            Range part[3];
            for (int a = 2; a >= 0; rest /= lines[a--].starts.size) {
                tile[a] = rest % lines[a].starts.size;
                part[a] = meet(box[a], lines[a].extent(tile[a]));
            }
            add_tile(tiles.data + (number - at) * tiles.strides[0] + outer * tiles.strides[1], tile,
                     part, sums + outer * this->ring_stride(ring, -1));
        }
    }

    void run(Call& call) const {
        i64 per_layer = 1, row = inner;
        for (i64 a = lead + 1; a < 3; a++) per_layer *= lines[a].starts.size, row *= lines[a].patch;
        const Line<Sum>& line = lines[lead];
        const i64 last = (at + tiles.shape[0] - 1) / per_layer;
        const Range rows =
            meet({0, line.size}, {line.starts[at / per_layer], line.extent(last).stop});
        // Few planes at a time, so that the sums stay in the cache from one tile to the next.
        const i64 height = ceil_div(lead ? TASK_ELEMENTS : TASK_ELEMENTS / 4, row);
        const i64 bands = ceil_div(rows.size(), height);
        // Tasks follow the tiles' memory, in which a model may have put the channels last.
        const i64 outers = tiles.shape[1];
        const bool interleaved = magnitude(tiles.strides[1]) < magnitude(strides[lead]);
        for (i64 task; (task = call.next_task()) < bands * outers;) {
            const i64 top = rows.start + (interleaved ? task / outers : task % bands) * height;
            this->for_boxes(ring, {top, min(top + height, rows.stop)}, [&](auto& box, i64 sums) {
                add_box(box, interleaved ? task % outers : task / bands, sums, per_layer);
            });
        }
    }
};

template <class Sum> struct Finish : Blend<Sum> {
    using Blend<Sum>::lines, Blend<Sum>::lead, Blend<Sum>::dtype, Blend<Sum>::at;
    static constexpr Sum LARGEST = same_type<Sum, float> ? __FLT_MAX__ : __DBL_MAX__;
    static constexpr Sum LEAST_NORMAL = same_type<Sum, float> ? __FLT_MIN__ : __DBL_MIN__;
    const Array &ring = this->source, &slab = this->target;
    const i64 inner = ring.shape[4], item = size_of(dtype);
    const i64 channel = this->ring_stride(ring, -1), plane = this->ring_stride(ring, 0),
              pitch = this->ring_stride(ring, 1);
    const bool is_plain = dtype == (same_type<Sum, float> ? Dtype::float32 : Dtype::float64);
    Sum* const gains;

    explicit Finish(Call& call) : Blend<Sum>(call), gains(call.scratch.take<Sum>(BLOCK + 1)) {}

    // The reciprocal of the weight on each pixel of a rectangle in the plane z.
    void find_gains(i64 z, Range rows, Range pixels) const {
        const i64 width = pixels.size();
        __builtin_memset(gains, 0, rows.size() * width * sizeof(Sum));
        const Range deep = lines[0].covering({z, z + 1}), down = lines[1].covering(rows),
                    across = lines[2].covering(pixels);
        for (i64 tile[3] = {deep.start}; tile[0] < deep.stop; tile[0]++)
            for (tile[1] = down.start; tile[1] < down.stop; tile[1]++)
                for (tile[2] = across.start; tile[2] < across.stop; tile[2]++) {
                    const Range high = meet(rows, lines[1].extent(tile[1])),
                                wide = meet(pixels, lines[2].extent(tile[2]));
                    BlockWeights<Sum> weights = this->weights(tile, z, high.start);
                    weights.factors += wide.start - lines[2].starts[tile[2]];
                    Sum* to =
                        gains + (high.start - rows.start) * width + (wide.start - pixels.start);
                    for (i64 y = 0; y < high.size(); y++, to += width)
                        for_vectors(
                            wide.size(), [to, row = weights.row(y)]<int N>(i64 i) INLINE_LAMBDA {
                                store(to + i, load<Vec<Sum, N>>(to + i) + row.template at<N>(i));
                            });
                }
        for_vectors(rows.size() * width, [to = gains]<int N>(i64 i) INLINE_LAMBDA {
            // Where no weight falls the sum is 0, so any finite gain will do.
            const Vec<Sum, N> total = load<Vec<Sum, N>>(to + i), least = LEAST_NORMAL;
            store(to + i, 1 / (total < least ? least : total));
        });
    }

    void finish_row(char* to, const char* sums, const Sum* factors, i64 count) const {
        char* const means = is_plain ? to : (char*)this->buffer;
        for_vectors(count, [=, gain = this->gain]<int N>(i64 i) INLINE_LAMBDA {
            using V = Vec<Sum, N>;
            const V sum = load<V>(sums + i * sizeof(Sum)),
                    mean = sum * (factors ? load<V>(factors + i) : V(gain));
            // The mean of finite numbers is finite.
            const V most = LARGEST, size = __builtin_elementwise_abs(sum);
            const V bound = size > most ? size : most, under = mean > bound ? bound : mean;
            store(means + i * sizeof(Sum), under < -bound ? -bound : under);
        });
        if (!is_plain) narrow_row(to, dtype, this->buffer, count);
    }

    // Whole rows are taken together where they are adjacent in the slab too.
    void finish_box(const Range (&box)[3], i64 sums) const {
        const i64 top = this->own_rows ? 0 : at;
        const i64 corner[] = {top * (lead == 0), top * (lead == 1), top * (lead == 2) * inner};
        const Range row{box[2].start * inner, box[2].stop * inner};
        const i64 height =
            slab.strides[2] == row.size() * item ? max<i64>(BLOCK / row.size(), 1) : 1;
        for (i64 z = box[0].start; z < box[0].stop; z++)
            for (i64 y = box[1].start; y < box[1].stop; y += height)
                for (i64 start = row.start; start < row.stop; start += BLOCK) {
                    const Range rows{y, min(y + height, box[1].stop)};
                    const i64 stop = min(start + BLOCK, row.stop),
                              count = rows.size() * (stop - start);
                    const Sum* factors = nullptr;
                    if (this->gain == 0) {
                        find_gains(z, rows, {start / inner, ceil_div(stop, inner)});
                        factors = this->for_elements(gains, {start % inner, start % inner + count},
                                                     inner);
                    }
                    const i64 from = sums + z * plane + y * pitch + start * i64(sizeof(Sum));
                    const i64 to = (z - corner[0]) * slab.strides[1] +
                                   (y - corner[1]) * slab.strides[2] + (start - corner[2]) * item;
                    for (i64 outer = 0; outer < slab.shape[0]; outer++)
                        finish_row(slab.data + (to + outer * slab.strides[0]),
                                   ring.data + (from + outer * channel), factors, count);
                }
    }

    void run(Call& call) const {
        const i64 rows = this->own_rows ? this->own_rows : slab.shape[1 + lead];
        const i64 height = ceil_div(TASK_ELEMENTS * sizeof(Sum), this->ring_stride(ring, lead));
        for (i64 top; (top = call.next_task() * height) < rows;)
            this->for_boxes(ring, {at + top, at + min(top + height, rows)},
                            [&](auto& box, i64 sums) { finish_box(box, sums); });
    }
};

template <template <class> class Kernel> i64 in_sums(Call& call) {
    if (call.job.read<Dtype>() == Dtype::float32)
        Kernel<float>(call).run(call);
    else
        Kernel<double>(call).run(call);
    return 0;
}

}  // namespace
}  // namespace sliding

KERNEL(cut_tiles) {
    sliding::Cut(call).run(call);
    return 0;
}

KERNEL(add_tiles) { return sliding::in_sums<sliding::Add>(call); }

KERNEL(finish_tiles) { return sliding::in_sums<sliding::Finish>(call); }
