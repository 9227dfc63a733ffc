// What both kernels that extract patches share.
//
// With REPEATS, the padding repeats the image instead of holding the fill. Words inside the image
// move as they do without it; only those outside are traced to their source.
#pragma once
#include "padding.cuh"

constexpr int PATCH_THREADS = 256;
constexpr int PATCH_AXES = 6;

struct Fill {
    u32 bits[4];
};

template <int BYTES> INLINE Word<BYTES> word_of(const Fill& fill) {
    return bit_cast<Pack<Word<BYTES>, 16 / BYTES>>(fill)[0];
}

struct Padding {
    PaddedAxis axis[PATCH_AXES];  // in the shape's order; `row` serves the first
    PaddedRow row;
    int mode;
};
