// What weighted_mean.cpp and block_mean.cpp share: tiles as packed rows, the test for no-data, and
// the way from sums to means. cuops/kernels/simd/means.py is the other side.
#pragma once
#include "strided.h"
#include "view.h"

namespace means {

constexpr int WIDE = 4 * LANES;  // every packed row has room for this many elements

enum { SLICES, ROWS, COLUMNS, CHANNELS, AXES };

// A row of a box holds its columns' channels.
struct Box {
    Range along[AXES];

    Range& operator[](int axis) { return along[axis]; }
    const Range& operator[](int axis) const { return along[axis]; }
    i64 length() const { return along[COLUMNS].size() * along[CHANNELS].size(); }

    template <class F> INLINE void for_rows(F f) const {
        for (i64 z = along[SLICES].start; z < along[SLICES].stop; ++z)
            for (i64 y = along[ROWS].start; y < along[ROWS].stop; ++y) f(z, y);
    }
};

struct Volume {
    char* data = nullptr;  // where index 0 of every axis would be; null if there is no such array
    i64 strides[AXES] = {};
    i64 item = 1;
    bool swapped = false, is_buffer = false;

    // No part of a box takes more than the whole.
    static i64 buffer_bytes(const Box& box, i64 item);
    static Volume buffer(const Box& box, i64 item, Scratch& scratch);

    char* row(const Box& box, i64 z, i64 y) const {
        if (!data) return nullptr;
        return data +
               (z * strides[SLICES] + y * strides[ROWS] + box[COLUMNS].start * strides[COLUMNS] +
                box[CHANNELS].start * strides[CHANNELS]);
    }

    // Whether vectors can walk the rows of the box where they lie.
    bool is_packed(const Box& box) const;
};

// An array and its mask.
struct Masked {
    Volume values, mask;

    // Each where it lies if it is packed, and else a buffer: with a copy, or to be filled.
    Masked read(const Box& box, Scratch& scratch) const;
    Masked room(const Box& box, Scratch& scratch) const;

    // Takes what `room` gave.
    void write(const Masked& filled, const Box& box) const;
};

// A call's arrays as volumes, one for each position along their other axes.
class Volumes {
public:
    i64 inputs[AXES], outputs[AXES];  // the sizes

    Volumes(Call& call, Dtype source, Dtype target);

    // The axis of the arrays that plays this part, or -1.
    i64 axis(int part) const { return axes[part]; }

    // Finds a task among tiles of this size. Returns whether there is one.
    bool seek(i64 task, const Box& largest, Box& tile, Masked& x, Masked& out) const;

private:
    Array arrays[4] = {};  // the input, its mask, the output, and its mask
    i64 items[4], axes[AXES];
};

// The bits b of no-data are those with (b & kept) - first <= more, as unsigned numbers.
struct NoData {
    u64 kept, first, more;

    // -1 or 0 in each lane. A comparison of bytes gives chars, which have no sign on Arm.
    template <class Bits, int N> INLINE auto holds(Vec<Bits, N> bits) const {
        return cast<__make_signed(Bits)>((bits & Bits(kept)) - Bits(first) <= Bits(more));
    }

    // For the elements of a row from `i` on. There may be no mask.
    template <class Bits, int N>
    INLINE auto invalid(Vec<Bits, N> bits, const char* mask, i64 i) const {
        const auto found = holds<Bits, N>(bits);
        if (!mask) return found;
        const auto masked = cast<Bits>(load<Vec<u8, N>>(mask + i)) != Bits(0);
        return found | cast<__make_signed(Bits)>(masked);
    }
};

// `Validity` in cuops/resample/reductions.py. Values of a dtype are given by their bits.
struct Validity {
    i64 active;
    NoData nodata;
    double threshold;
    double whole;  // a valid weight this close to 1 counts as 1; negative if none does
    u64 blank;
    NoData avoided;  // what no valid mean is stored as
    u64 below, above;
    double blank_number;
};

template <int BYTES> auto unsigned_of() {
    if constexpr (BYTES == 1) return u8();
    if constexpr (BYTES == 2) return u16();
    if constexpr (BYTES == 4) return u32();
    if constexpr (BYTES == 8) return u64();
}

template <class T> using BitsOf = decltype(unsigned_of<SIZE<T>>());

// Calls f(i) for vectors that cover a packed row. The last overlaps its neighbour.
template <int N, class F> INLINE void along_row(i64 length, F f) {
    const i64 last = max<i64>(length - N, 0);
#pragma nounroll
    for (i64 next = 0; next < length; next += N) f(min(next, last));
}

// Stores a packed row of quotients. Without weights, each is 1. There may be no mask.
template <class Sum> void store_means(const Sum* sums, const Sum* weights, i64 length,
                                      const Validity& validity, Dtype dtype, char* out, char* mask);

}  // namespace means
