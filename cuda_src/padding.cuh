// Padding that repeats the image: "edge", "reflect" and "symmetric", as numpy.pad names them.
#pragma once
#include "common.cuh"

constexpr int PAD_EDGE = 1;
constexpr int PAD_REFLECT = 2;
constexpr int PAD_SYMMETRIC = 3;

struct PaddedAxis {
    Divisor lap;  // the positions from one mirror to the next
    int last;
};

// The element that `position` shows, however far outside the axis it is.
INLINE int shown_at(int position, const PaddedAxis& axis, int mode) {
    if (mode == PAD_EDGE) return min(max(position, 0), axis.last);
    int laps = position < 0 ? -position - (mode == PAD_SYMMETRIC) : position;
    const int rest = peel(laps, axis.lap);
    return laps & 1 ? axis.last - rest : rest;
}

// A word of a row may cross pixels, and a mirror reverses the pixels but not their channels. So a
// word of padding is put together from units, the widest words that divide a pixel too.
struct PaddedRow {
    PaddedAxis pixels;
    Divisor pixel_units;
    int before, unit_bytes;  // `before` counts pixels
};

// Word `word` of the padded row, counted from the start of its padding.
template <class T, int UNIT = sizeof(T)>
INLINE T padded_word(const T* row, int word, const PaddedRow& padded, int mode) {
    if constexpr (UNIT > 1) {
        if (padded.unit_bytes < UNIT) return padded_word<T, UNIT / 2>(row, word, padded, mode);
    }
    constexpr int UNITS = sizeof(T) / UNIT;
    Pack<Word<UNIT>, UNITS> units;
#pragma unroll
    for (int i = 0; i < UNITS; ++i) {
        int pixel = word * UNITS + i;
        const int channel = peel(pixel, padded.pixel_units);
        const int shown = shown_at(pixel - padded.before, padded.pixels, mode);
        const int unit = shown * int(padded.pixel_units.value) + channel;
        units[i] = reinterpret_cast<const Word<UNIT>*>(row)[unit];
    }
    return bit_cast<T>(units);
}
