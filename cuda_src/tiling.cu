// Tiled inference: cut a batch of tiles, add a batch to a ring of sums, and finish a slab.
// cuops/tiling/plan.py has the layouts and the rules.
//
//   ring[i] = sum over the tiles g on i of weight[g, i - start[g]] * tile[g, i - start[g]]
//   slab[i] = ring[i] * gain, or ring[i] / (the sum of those weights)
//
// Tiles of one batch overlap. Each has threads for all its elements, but only the batch's first tile
// on an element works on it, and adds the later ones in order. So nothing is atomic, and the sums do
// not depend on how the tiles are batched.
//
// The host guarantees that positions along an axis fit an int, and that every start is ascending.
#include "convert.cuh"
#include "long_divisor.cuh"

constexpr int TILE_THREADS = 256;
constexpr int TILE_ITEMS = 4;  // of a row that a thread cuts, or of the outer axis that it blends

// What differs between launches.
struct TileBatch {
    i64 strides[6];         // in elements, of the one array that may be a view
    LongDivisor extent[3];  // of a slab
    i64 threads, first, count;
    int corner[3];  // where the source of a cut, or a slab, starts
};

struct CutAxis {
    LongDivisor patch, tiles;
    int size, first_tile, first_pad;  // the last two in the tables
};

struct Cutting {
    CutAxis axis[3];
    LongDivisor outer, inner, lanes;
    u64 fill[2];
};

struct BlendAxis {
    LongDivisor patch, tiles, period;
    int size, first_tile;
};

struct Blending {
    BlendAxis axis[3];
    LongDivisor groups, inner;
    i64 outer, plane;    // the ring has `plane` elements for each step along `outer`
    double floor, gain;  // a gain of 0 asks for the division
    int has_table;
};

INLINE i64 thread_number() { return i64(blockIdx.x) * TILE_THREADS + threadIdx.x; }

// The element that a position shows, or -1 for the fill.
INLINE int shown(int position, const CutAxis& axis, const int* starts, const int* padding) {
    if (u32(position) < u32(axis.size)) return position;
    const int place = (position < 0 ? position : position - axis.size) - starts[axis.first_tile];
    return padding[axis.first_pad + place];
}

template <int BYTES>
__global__ void __launch_bounds__(TILE_THREADS)
cut_tiles(const void* __restrict__ source, void* __restrict__ tiles, const int* __restrict__ starts,
          const int* __restrict__ padding, const Cutting shape, const TileBatch batch) {
    using T = Word<BYTES>;
    i64 rest = thread_number();
    if (rest >= batch.threads) return;
    const i64 lane = peel(rest, shape.lanes), length = shape.axis[2].patch.value * shape.inner.value;
    T* const row = static_cast<T*>(tiles) + rest * length;
    int at[3] = {};
    at[1] = int(peel(rest, shape.axis[1].patch)), at[0] = int(peel(rest, shape.axis[0].patch));
    i64 offset = peel(rest, shape.outer) * batch.strides[1];
    rest += batch.first;
#pragma unroll
    for (int a = 2; a >= 0; --a) at[a] += starts[shape.axis[a].first_tile + peel(rest, shape.axis[a].tiles)];
    offset += rest * batch.strides[0];
    bool is_filled = false;
#pragma unroll
    for (int a = 0; a < 2; ++a) {
        const int element = shown(at[a], shape.axis[a], starts, padding);
        is_filled |= element < 0;
        offset += i64(element - batch.corner[a]) * batch.strides[2 + a];
    }
    T fill;
    if constexpr (BYTES <= 4) fill = T(shape.fill[0]);
    else if constexpr (BYTES == 8) fill = bit_cast<T>(shape.fill[0]);
    else fill = bit_cast<T>(Pack<u64, 2>{{shape.fill[0], shape.fill[1]}});
    // All loads come before the first store, so that they are in flight together.
    T words[TILE_ITEMS];
#pragma unroll
    for (int i = 0; i < TILE_ITEMS; ++i) {
        i64 column = min(lane + i * i64(shape.lanes.value), length - 1);
        const i64 channel = peel(column, shape.inner);
        const int element = shown(at[2] + int(column), shape.axis[2], starts, padding);
        const i64 place = offset + i64(element - batch.corner[2]) * batch.strides[4] + channel * batch.strides[5];
        words[i] = fill;
        if (!is_filled && element >= 0) words[i] = static_cast<const T*>(source)[place];
    }
#pragma unroll
    for (int i = 0; i < TILE_ITEMS; ++i)
        if (const i64 place = lane + i * i64(shape.lanes.value); place < length) row[place] = words[i];
}

// One position, and along each axis the tiles on it, by their places in the tables.
template <class Sum> struct Cover {
    const Blending& shape;
    const int* starts;
    const i64* rows;
    const Sum* weights;
    int at[3], low[3], high[3];

    // `tile` is any of those along the axis.
    INLINE void find(int a, int tile) {
        const BlendAxis& axis = shape.axis[a];
        const int end = axis.first_tile + int(axis.tiles.value), least = at[a] - int(axis.patch.value);
        low[a] = tile, high[a] = tile + 1;
        while (low[a] > axis.first_tile && starts[low[a] - 1] > least) --low[a];
        while (high[a] < end && starts[high[a]] <= at[a]) ++high[a];
    }

    INLINE i64 number(int z, int y, int x) const {
        const i64 row = i64(z) * i64(shape.axis[1].tiles.value) + (y - shape.axis[1].first_tile);
        return row * i64(shape.axis[2].tiles.value) + (x - shape.axis[2].first_tile);
    }

    INLINE Sum weight(int z, int y, int x) const {
        const int tz = at[0] - starts[z], ty = at[1] - starts[y], tx = at[2] - starts[x];
        if (shape.has_table)
            return weights[(i64(tz) * i64(shape.axis[1].patch.value) + ty) * i64(shape.axis[2].patch.value) + tx];
        const Sum product = weights[rows[z] + tz] * weights[rows[y] + ty] * weights[rows[x] + tx];
        return product < Sum(shape.floor) ? Sum(shape.floor) : product;
    }

    INLINE i64 in_ring(i64 channel) const {
        i64 place = 0;
#pragma unroll
        for (int a = 0; a < 3; ++a) {
            int position = at[a];
            place = place * i64(shape.axis[a].period.value) + peel(position, shape.axis[a].period);
        }
        return place * i64(shape.inner.value) + channel;
    }
};

// No float holds these, so their sums are of differences from an anchor.
template <class T> constexpr bool is_anchored = sizeof(T) == 8 && !is_float<T>;

template <class In, class Sum>
__global__ void __launch_bounds__(TILE_THREADS, 2)
add_tiles(const In* __restrict__ tiles, Sum* __restrict__ ring, const int* __restrict__ starts,
          const i64* __restrict__ rows, const Sum* __restrict__ weights, const Blending shape,
          const TileBatch batch) {
    i64 rest = thread_number();
    if (rest >= batch.threads) return;
    Cover<Sum> cover{shape, starts, rows, weights, {}, {}, {}};
    const i64 channel = peel(rest, shape.inner);
#pragma unroll
    for (int a = 2; a >= 0; --a) cover.at[a] = int(peel(rest, shape.axis[a].patch));
    const i64 outer = peel(rest, shape.groups) * TILE_ITEMS, own = batch.first + rest;
    rest = own;
#pragma unroll
    for (int a = 2; a >= 0; --a) {
        const int tile = shape.axis[a].first_tile + int(peel(rest, shape.axis[a].tiles));
        cover.at[a] += starts[tile];
        if (u32(cover.at[a]) >= u32(shape.axis[a].size)) return;
        cover.find(a, tile);
    }
    const int items = int(min(shape.outer - outer, i64(TILE_ITEMS)));
    Sum* const held = ring + outer * shape.plane + cover.in_ring(channel);
    const bool is_fresh = cover.number(cover.low[0], cover.low[1], cover.low[2]) == own;
    Sum sums[TILE_ITEMS] = {};
    In anchors[is_anchored<In> ? TILE_ITEMS : 1] = {};
    for (int z = cover.low[0]; z < cover.high[0]; ++z)
        for (int y = cover.low[1]; y < cover.high[1]; ++y) {
            // Only the tiles of this batch.
            const i64 before = cover.number(z, y, cover.low[2]) - batch.first, most = cover.high[2] - cover.low[2];
            const int begin = int(min(max(-before, i64(0)), most)), end = int(min(max(batch.count - before, i64(0)), most));
            for (int step = begin; step < end; ++step) {
                const i64 number = batch.first + before + step;
                if (number < own) return;
                const int x = cover.low[2] + step;
                const Sum weight = cover.weight(z, y, x);
                const In* const from = tiles + (before + step) * batch.strides[0] + outer * batch.strides[1] +
                                       (cover.at[0] - starts[z]) * batch.strides[2] +
                                       (cover.at[1] - starts[y]) * batch.strides[3] +
                                       (cover.at[2] - starts[x]) * batch.strides[4] + channel * batch.strides[5];
#pragma unroll
                for (int i = 0; i < TILE_ITEMS; ++i) {
                    if (i >= items) break;
                    const In value = from[i * batch.strides[1]];
                    if (number == own && !is_fresh) sums[i] = held[i * shape.plane];
                    if constexpr (is_anchored<In>) {
                        In* const anchor = reinterpret_cast<In*>(held + (shape.outer + i) * shape.plane);
                        if (number == own) anchors[i] = is_fresh ? In(1) : *anchor;
                        if (anchors[i] & 1) *anchor = anchors[i] = weight != 0 ? value & ~In(1) : In(1);
                        const u64 up = u64(value) - u64(anchors[i]);
                        sums[i] = fma(weight, value < anchors[i] ? -Sum(0 - up) : Sum(up), sums[i]);
                    } else {
                        sums[i] = add_tap<In>(sums[i], weight, widen<Sum>(value));
                    }
                }
            }
        }
#pragma unroll
    for (int i = 0; i < TILE_ITEMS; ++i)
        if (i < items) held[i * shape.plane] = sums[i];
}

// Rounded, and within the range of T.
template <class T> INLINE T moved_by(T anchor, double step) {
    constexpr u64 LEAST = T(-1) < 0 ? u64(1) << 63 : 0;
    const u64 size = narrow<u64>(fabs(step)), below = u64(anchor) - LEAST;
    return T(step < 0 ? u64(anchor) - min(size, below) : u64(anchor) + min(size, ~below));
}

template <class Out, class Sum>
__global__ void __launch_bounds__(TILE_THREADS, 2)
finish_tiles(const Sum* __restrict__ ring, Out* __restrict__ slab, const int* __restrict__ starts,
             const i64* __restrict__ rows, const Sum* __restrict__ weights, const Blending shape,
             const TileBatch batch) {
    constexpr Sum LARGEST = Sum(same_type<Sum, double> ? 1.7976931348623157e308 : 3.4028234663852886e38);
    i64 rest = thread_number();
    if (rest >= batch.threads) return;
    Cover<Sum> cover{shape, starts, rows, weights, {}, {}, {}};
    const i64 channel = peel(rest, shape.inner);
    Out* to = slab + channel * batch.strides[5];
#pragma unroll
    for (int a = 2; a >= 0; --a) {
        const i64 position = peel(rest, batch.extent[a]);
        to += position * batch.strides[2 + a];
        cover.at[a] = int(position) + batch.corner[a];
    }
    Sum gain = Sum(shape.gain);
    if (gain == 0) {
#pragma unroll
        for (int a = 0; a < 3; ++a) {
            int tile = shape.axis[a].first_tile;  // becomes the last that starts by this position
            for (int left = int(shape.axis[a].tiles.value); left > 1; left -= left / 2)
                if (starts[tile + left / 2] <= cover.at[a]) tile += left / 2;
            cover.find(a, tile);
        }
        for (int z = cover.low[0]; z < cover.high[0]; ++z)
            for (int y = cover.low[1]; y < cover.high[1]; ++y)
                for (int x = cover.low[2]; x < cover.high[2]; ++x) gain += cover.weight(z, y, x);
        if (gain != 0) gain = 1 / gain;
    }
    const Sum* const held = ring + cover.in_ring(channel);
#pragma unroll
    for (int i = 0; i < TILE_ITEMS; ++i) {
        const i64 outer = rest * TILE_ITEMS + i;
        if (outer >= shape.outer) break;
        const Sum sum = held[outer * shape.plane], mean = sum * gain;
        Out result;
        if constexpr (is_anchored<Out>)
            result = gain != 0 ? moved_by(bit_cast<Out>(held[(shape.outer + outer) * shape.plane]), mean) : 0;
        else  // the mean of finite numbers is finite
            result = narrow<Out>(fabs(mean) > LARGEST && fabs(sum) <= LARGEST ? copysign(LARGEST, sum) : mean);
        to[outer * batch.strides[1]] = result;
    }
}
