// The four-corner blend of one strip of any number of images. corners.cpp has the formula.
#pragma once
#include "columns.h"
#include "dtypes.h"

// In the order of `Formula` in cuops/resample/primitives.py, which defines them.
enum class Formula : i64 {
    pixel_first,
    weights_first,
    exact_half_up,
    exact_half_away,
    wide_half_up,
    truncated_rows,
};

struct TapPairs {
    const i32 *low, *high;
    const i32 *low_weight, *high_weight;  // the bits of float32, for the formulas that take those
};

struct Corners {
    Dtype dtype;
    Formula formula;
    i64 weight_bits;
    TapPairs rows, columns;
};

// Reads what `corners.fields` in Python wrote.
Corners read_corners(Job& job);

class CornerBlender {
public:
    CornerBlender() = default;

    // `row_count` is about how many rows will be filled in all.
    CornerBlender(Scratch& scratch, const Image& image, const Strip& strip, const Corners& plan,
                  i64 row_count);

    // Makes the rows from `first` up to `stop` out of the image at `data`. Rows are remembered
    // by their address, so no image may change while the blender is in use.
    void fill(const char* data, i64 first, i64 stop, const Destination& destination) {
        filler(*this, data, first, stop, destination);
    }

private:
    // An input row after the work along x.
    struct Kept {
        const char* source;
        char *pairs, *values;  // the same, if the formula does all its sums at once
    };

    template <class Blend> void prepare(Scratch& scratch, const Strip& strip);
    template <class Blend>
    static void fill_by(CornerBlender&, const char*, i64, i64, const Destination&);
    template <int CHANNELS>
    static void halve(CornerBlender&, const char*, i64, i64, const Destination&);

    void (*filler)(CornerBlender&, const char*, i64, i64, const Destination&);
    Corners plan;
    Columns columns;
    i64 row_stride, count;
    i64 first_byte = 0;  // of the strip in an input row, when halving
    char* weights = nullptr;
    Kept kept[2] = {};
};
