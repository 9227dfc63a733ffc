// Whole rows between a dtype and the type of its sums.
#pragma once
#include "dtypes.h"
#include "strided.h"

namespace sliding {

template <class Sum> void widen_row(Sum* sums, const char* from, Dtype dtype, i64 count) {
    with_dtype(dtype, [&]<class T>() {
        for_vectors(count, [&]<int N>(i64 i) INLINE_LAMBDA {
            store(sums + i, widen<Sum, T>(load<Vec<Storage<T>, N>>(from + i * SIZE<T>)));
        });
    });
}

// Reads up to a vector of sums past the end.
template <class Sum> void narrow_row(char* to, Dtype dtype, const Sum* sums, i64 count) {
    constexpr int N = 2 * LANES;
    with_dtype(dtype, [&]<class T>() {
        for (i64 next = 0; next < count; next += N) {
            const i64 i = max<i64>(min(next, count - N), 0);
            const auto x = narrow<T>(load<Vec<Sum, N>>(sums + i));
            if (count >= N) {
                store(to + i * SIZE<T>, x);
            } else {
                const auto part = x;
                __builtin_memcpy(to, &part, count * SIZE<T>);
            }
        }
    });
}

// Rounds packed `sums` into `count` pixels of an output, which has `pitch` channels.
template <class Sum>
void narrow_pixels(char* to, Dtype dtype, const Sum* sums, i64 count, i64 channels, i64 pitch) {
    if (channels == pitch) return narrow_row(to, dtype, sums, count * channels);
    for (i64 x = 0; x < count; x++)
        narrow_row(to + x * pitch * size_of(dtype), dtype, sums + x * channels, channels);
}

// Zeroes some channels of `count` pixels of an output. Both sizes are in bytes.
INLINE void clear_pixels(char* to, i64 count, i64 bytes, i64 pitch) {
    if (bytes == pitch) bytes *= count, count = 1;
    for (i64 x = 0; x < count; x++) __builtin_memset(to + x * pitch, 0, bytes);
}

}  // namespace sliding
