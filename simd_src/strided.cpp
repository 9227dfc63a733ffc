// Strided copies. A short run moves as one or two registers, since a call to memcpy would cost more
// than the run.
#include "strided.h"

namespace sliding {
namespace {

constexpr i64 LONG_RUN = 2048;  // bytes, from which memcpy is faster than a plain loop
constexpr i64 SHORT_LOOP = 4;

template <int BYTES> INLINE void copy(char* to, const char* from) {
    __builtin_memcpy(to, from, BYTES);
}

template <class F> INLINE void for_steps(char* to, const char* from, Loop loop, F f) {
    for (i64 i = 0; i < loop.count; i++) f(to + i * loop.to, from + i * loop.from);
}

template <int BYTES> INLINE void copy_each(char* to, const char* from, Loop loop) {
#pragma clang loop unroll_count(4) vectorize(disable)
    for (i64 i = 0; i < loop.count; i++) copy<BYTES>(to + i * loop.to, from + i * loop.from);
}

// Packs every second item of `count`, which is more than N.
template <class T, int N> INLINE void copy_even(char* to, const char* from, i64 count) {
    const auto vector = [&](i64 i) INLINE_LAMBDA {
        store(to + i * sizeof(T), load<Vec<T, 2 * N>>(from + 2 * i * sizeof(T)).even);
    };
    // A vector also reads the item behind its last, so the last of all moves alone.
    const i64 last = count - 1;
    for (i64 i = 0; i < last - N; i += N) vector(i);
    vector(last - N);
    copy<sizeof(T)>(to + last * sizeof(T), from + 2 * last * sizeof(T));
}

// For items that are adjacent along `outer` in the source, and along `inner` in the target. Each
// loop has at least a vector of them, and the last square overlaps its neighbour.
template <class T> void copy_transposed(char* to, const char* from, Loop outer, Loop inner) {
    constexpr int N = 16 / sizeof(T);
    for (i64 next_row = 0; next_row < outer.count; next_row += N)
        for (i64 next = 0; next < inner.count; next += N) {
            const i64 row = min(next_row, outer.count - N), column = min(next, inner.count - N);
            Vec<T, N> square[N];
#pragma unroll
            for (int i = 0; i < N; ++i)
                square[i] = load<Vec<T, N>>(from + row * outer.from + (column + i) * inner.from);
#pragma unroll
            for (int round = 1; round < N; round *= 2) {
                Vec<T, N> zipped[N];
#pragma unroll
                for (int i = 0; i < N / 2; ++i) {
                    Vec<T, 2 * N> both;
                    both.even = square[i], both.odd = square[i + N / 2];
                    zipped[2 * i] = both.lo, zipped[2 * i + 1] = both.hi;
                }
                __builtin_memcpy(square, zipped, sizeof square);
            }
#pragma unroll
            for (int i = 0; i < N; ++i)
                store(to + (row + i) * outer.to + column * inner.to, square[i]);
        }
}

// For runs of at least BYTES, and less than twice that.
template <int BYTES>
void copy_short(char* to, const char* from, i64 bytes, Loop outer, Loop inner) {
    const auto rows = [&](auto f) INLINE_LAMBDA { for_steps(to, from, outer, f); };
    const auto both_ends = [rest = bytes - BYTES](char* to, const char* from) INLINE_LAMBDA {
        copy<BYTES>(to, from), copy<BYTES>(to + rest, from + rest);
    };
    if constexpr (BYTES <= 4) {
        constexpr int N = 32 / BYTES;
        if (bytes == BYTES && inner.to == BYTES && inner.from == 2 * BYTES && inner.count > N)
            return with_size(BYTES, [&]<class T>() {
                rows([&](char* to, const char* from) { copy_even<T, N>(to, from, inner.count); });
            });
    }
    if constexpr (BYTES <= 8)
        if (bytes == BYTES && inner.to == BYTES && outer.from == BYTES &&
            min(inner.count, outer.count) >= 16 / BYTES)
            return with_size(BYTES, [&]<class T>() { copy_transposed<T>(to, from, outer, inner); });
    if (bytes == BYTES) {
        rows([&](char* to, const char* from) { copy_each<BYTES>(to, from, inner); });
    } else if (BYTES <= 16 && inner.to == bytes && inner.from >= bytes) {
        // One wider move spills into the next run, which is written afterwards.
        const i64 last = inner.count - 1;
        rows([&](char* to, const char* from) {
            copy_each<2 * BYTES>(to, from, {last, inner.to, inner.from});
            both_ends(to + last * inner.to, from + last * inner.from);
        });
    } else {
        rows([&](char* to, const char* from) { for_steps(to, from, inner, both_ends); });
    }
}

void copy_long(char* to, const char* from, i64 bytes, Loop outer, Loop inner) {
    for_steps(to, from, outer, [&](char* to, const char* from) {
        for_steps(to, from, inner, [&](char* to, const char* from) {
            if (bytes >= LONG_RUN) return (void)__builtin_memcpy(to, from, bytes);
#pragma clang loop unroll(disable)
            for (i64 i = 0; i < bytes - 64; i += 64) copy<64>(to + i, from + i);
            copy<64>(to + bytes - 64, from + bytes - 64);
        });
    });
}

void swap_bytes(char* parts, i64 bytes, i64 part) {
    with_size(part, [&]<class T>() {
        for (i64 i = 0; i < bytes; i += sizeof(T))
            store(parts + i, T(__builtin_bswap64(load<T>(parts + i)) >> (64 - 8 * sizeof(T))));
    });
}

}  // namespace

void copy_runs(char* to, const char* from, i64 bytes, Loop outer, Loop inner) {
    if (outer.count <= 0 || inner.count <= 0) return;
    for (int i = 0; i < 2; i++)
        if (inner.count == 1 || (inner.to == bytes && inner.from == bytes))
            bytes *= inner.count, inner = outer, outer = {};
    if (inner.count < SHORT_LOOP && inner.count < outer.count) {
        const Loop longer = outer;
        outer = inner, inner = longer;
    }
    switch (63 - __builtin_clzll(bytes)) {
        case 0: return copy_short<1>(to, from, bytes, outer, inner);
        case 1: return copy_short<2>(to, from, bytes, outer, inner);
        case 2: return copy_short<4>(to, from, bytes, outer, inner);
        case 3: return copy_short<8>(to, from, bytes, outer, inner);
        case 4: return copy_short<16>(to, from, bytes, outer, inner);
        case 5: return copy_short<32>(to, from, bytes, outer, inner);
        default: return copy_long(to, from, bytes, outer, inner);
    }
}

Merged::Merged(const Array& array, int first, int stop) {
    for (int axis = first; axis < stop; axis++) {
        const i64 size = array.shape[axis], stride = array.strides[axis];
        if (size == 1) continue;
        if (!rank || strides[rank - 1] != size * stride) shape[rank++] = 1;
        shape[rank - 1] *= size, strides[rank - 1] = stride;
    }
    if (!rank) rank = 1, shape[0] = 1, strides[0] = 0;
}

Pixels::Pixels(const Array& array, Item item, int first_channel)
    : data(array.data),
      swapped(array.swapped),
      item(item),
      channels(array, first_channel, array.rank),
      packed(!swapped && channels.rank == 1 &&
             (channels.shape[0] == 1 || channels.strides[0] == item.bytes)) {}

void Pixels::read_unpacked(char* to, i64 offset, Range some, Loop outer, Loop inner) const {
    if (inner.count < outer.count) {
        const Loop longer = outer;
        outer = inner, inner = longer;
    }
    const i64 length = channels.shape[channels.rank - 1];
    for (i64 c = some.start; c < some.stop;) {
        const Loop along{min(length - c % length, some.stop - c), item.bytes,
                         channels.strides[channels.rank - 1]};
        // The inner loop should stay within the source's cache lines.
        const bool planar = magnitude(inner.from) < magnitude(along.from) || along.count < LANES;
        for_steps(to + (c - some.start) * item.bytes, data + offset + channels.offset(c), outer,
                  [&](char* to, const char* from) {
                      copy_runs(to, from, item.bytes, planar ? along : inner,
                                planar ? inner : along);
                  });
        c += along.count;
    }
    if (!swapped) return;
    for (i64 i = 0; i < outer.count; i++)
        for (i64 j = 0; j < inner.count; j++)
            swap_bytes(to + i * outer.to + j * inner.to, some.size() * item.bytes, item.part);
}

}  // namespace sliding
