// Resample a tile of one image. `gather` and `preprocess` both come down to this.
#pragma once
#include "spans.h"
#include "view.h"

// Python declines longer spans, so that the inputs of one output always fit the scratch.
constexpr i64 LONGEST_SPAN = 1024;
constexpr i64 LARGEST_SLICE_SPAN = 12000;  // the taps of an output in one slice of a volume

struct Resampling {
    View source, target;  // the target may have any strides that do not overlap
    Dtype sums;           // float32, float64, or int32 from uint8 to uint8
    Spans rows, columns;  // one of them may be the identity
    bool rows_first;

    // For a volume, the image is first summed from the source's slices, as the output `slice`.
    const Spans* slices = nullptr;
    i64 slice = 0, slice_stride = 0;
};

// The start of a job of `gather`. Each axis follows, as its number and its spans.
struct GatherHeader {
    Dtype source, target, sums;
    i64 rows_first, axes;
};

// Rows and columns are those of the target.
struct Region {
    Range rows, columns, channels;
};

// It needs half of a thread's scratch. No bit depends on the tile, or on any stride.
// Returns whether a sum overflowed and was made again.
bool resample(const Resampling& resampling, const Region& tile, Scratch scratch);
