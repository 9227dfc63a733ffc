// Picks columns out of the rows of an image. columns.cpp explains how.
#pragma once
#include "strips.h"

class Columns {
public:
    Columns() = default;

    // With one tap a picked row is [columns, channels], and with two [columns, channels, 2]. `rows`
    // is about how many will be picked, which decides whether finer tables repay their making.
    Columns(Scratch& scratch, const Image& image, const Strip& strip, const Inputs* taps,
            int tap_count, i64 rows);

    // Fills exactly the picked row at `out`. `ahead` is a row that will be picked soon, or `row`.
    void pick(const char* row, char* out, const char* ahead) const {
        picker(*this, row, out, ahead);
    }

    i64 bytes() const { return count * taps * channels * item_bytes; }

private:
    struct Load {
        i32 from, to;  // in the source row, and its group's place in the picked row
    };

    bool choose_groups(Scratch& scratch, i64 column_stride, i64 most_loads);
    template <int LOADS, int WIDTH>
    bool make_groups(Scratch& scratch, i64 lowest, i64 highest, i64 most_loads);
    template <int LOADS, int WIDTH>
    static void by_groups(const Columns&, const char*, char*, const char*);
    template <int BYTES> static void by_pixels(const Columns&, const char*, char*, const char*);
    template <int BYTES> static void by_items(const Columns&, const char*, char*, const char*);
    static void by_run(const Columns&, const char*, char*, const char*);

    void (*picker)(const Columns&, const char* row, char* out, const char* ahead);
    i64 count, taps, channels, item_bytes, swapped_bytes;
    i64* offsets;          // [count, taps], to the strip's first channel
    i64* channel_offsets;  // from there

    Load* loads;
    Vec<u8, 16>* orders;       // for each shuffle
    i64 groups, whole_groups;  // those after the whole ones cannot store 16 bytes
};
