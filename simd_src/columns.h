// Picks columns out of the rows of an image. columns.cpp explains how.
#pragma once
#include "strips.h"

// One row to pick.
struct Pick {
    const char* row;
    char* out;          // of which exactly the picked row is written
    const char* ahead;  // a row that will be picked soon, or `row`
};

class Columns {
public:
    Columns() = default;

    // With one tap a picked row is [columns, channels], and with two, of which neither may be
    // -1, it is [columns, channels, 2]. `rows` is about how many will be picked, which decides
    // whether finer tables repay their making.
    Columns(Scratch& scratch, const Image& image, const Strip& strip, const Inputs* taps,
            int tap_count, i64 rows);

    void pick(const Pick& one) const { picker(*this, &one); }

    // Faster than one by one, since the two share their reads of the tables.
    void pick_two(const Pick (&two)[2]) const {
        if (pair_picker)
            pair_picker(*this, two);
        else
            pick(two[0]), pick(two[1]);
    }

    i64 bytes() const { return count * taps * channels * item_bytes; }

private:
    struct Load {
        i32 from, to;  // in the source row, and its group's place in the picked row
    };

    bool choose_groups(Scratch& scratch, i64 column_stride, i64 most_loads);
    template <int LOADS, int WIDTH>
    bool make_groups(Scratch& scratch, i64 lowest, i64 highest, i64 most_loads);
    template <int LOADS, int WIDTH, int ROWS> static void by_groups(const Columns&, const Pick*);
    template <int BYTES> static void by_pixels(const Columns&, const Pick*);
    template <int BYTES> static void by_items(const Columns&, const Pick*);
    static void by_run(const Columns&, const Pick*);

    void (*picker)(const Columns&, const Pick*);
    void (*pair_picker)(const Columns&, const Pick*) = nullptr;
    i64 count, taps, channels, item_bytes, swapped_bytes;
    i64* offsets;          // [count, taps], to the strip's first channel
    i64* channel_offsets;  // from there

    Load* loads = nullptr;
    Vec<u8, 16>* orders = nullptr;     // for each shuffle
    i64 groups = 0, whole_groups = 0;  // those after the whole ones cannot store 16 bytes
};
