// Copies between strided layouts, which bring any view into the order that a window kernel wants.
#pragma once
#include "call.h"

namespace sliding {

// One loop of a copy, with its steps in bytes.
struct Loop {
    i64 count = 1, to = 0, from = 0;
};

// Copies a run of `bytes` at each step of two loops, and writes nothing else.
void copy_runs(char* to, const char* from, i64 bytes, Loop outer, Loop inner = {});

constexpr i64 AHEAD = 1024;  // bytes that a stream is prefetched by

// Prefetches a stretch of memory in some steps, so that it arrives while other work goes on.
class Lookahead {
public:
    Lookahead() = default;
    Lookahead(const char* place, i64 distance, i64 bytes, i64 steps)
        : next(uintptr_t(place) + distance), stop(next + bytes), share(ceil_div(bytes, steps)) {}

    INLINE void step() {
        for (const uintptr_t end = min(next + share, stop); next < end; next += 64)
            __builtin_prefetch((const char*)next);
    }

private:
    uintptr_t next = 0, stop = 0, share = 0;
};

// Some adjacent axes of an array, counted in row-major order as one.
struct Merged {
    int rank = 0;  // at least 1
    i64 shape[MOST_AXES], strides[MOST_AXES];

    Merged(const Array& array, int first, int stop);

    i64 offset(i64 position) const {
        i64 total = 0;
        for (int axis = rank - 1; axis > 0; position /= shape[axis--])
            total += position % shape[axis] * strides[axis];
        return total + position * strides[0];
    }
};

// The size of an element, and of the parts whose bytes are swapped, which a complex one has two of.
struct Item {
    i64 bytes, part;
};

// An input whose axes from `first_channel` on make up a pixel.
struct Pixels {
    const char* data;
    bool swapped;
    Item item;
    Merged channels;
    bool packed;  // a pixel's channels are adjacent, and in the processor's byte order

    Pixels(const Array& array, Item item, int first_channel);

    // Copies some channels of each pixel of two loops, and packs them.
    void read(char* to, i64 offset, Range some, Loop outer, Loop inner = {}) const {
        if (!packed) return read_unpacked(to, offset, some, outer, inner);
        copy_runs(to, data + offset + some.start * item.bytes, some.size() * item.bytes, outer,
                  inner);
    }

    // Some channels of `count` pixels without gaps: where they lie, or else in `buffer`.
    const char* row(char* buffer, i64 offset, Range some, i64 count = 1, i64 stride = 0) const {
        const i64 bytes = some.size() * item.bytes;
        if (packed && (count == 1 || stride == bytes))
            return data + offset + some.start * item.bytes;
        read(buffer, offset, some, {count, bytes, stride});
        return buffer;
    }

private:
    void read_unpacked(char* to, i64 offset, Range some, Loop outer, Loop inner) const;
};

// Calls f.operator()<T>() with the unsigned type T of 1, 2, 4 or 8 bytes.
template <class F> INLINE void with_size(i64 bytes, F f) {
    switch (bytes) {
        case 1: return f.template operator()<u8>();
        case 2: return f.template operator()<u16>();
        case 4: return f.template operator()<u32>();
        default: return f.template operator()<u64>();
    }
}

// The same for the sizes of all elements.
template <class F> INLINE void with_item(i64 bytes, F f) {
    if (bytes == 16) return f.template operator()<Vec<u64, 2>>();
    with_size(bytes, f);
}

// Calls f.operator()<N>(i) for vectors of N lanes that cover `count` elements exactly once.
template <class F> INLINE void for_vectors(i64 count, F f) {
    i64 i = 0;
    for (; i + 2 * LANES <= count; i += 2 * LANES) f.template operator()<2 * LANES>(i);
    for (; i + 4 <= count; i += 4) f.template operator()<4>(i);
#pragma clang loop unroll(disable) vectorize(disable)
    for (; i < count; i++) f.template operator()<1>(i);
}

}  // namespace sliding
