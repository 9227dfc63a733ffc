// Nearest neighbours for one strip of any number of images. take.cpp has the formula.
#pragma once
#include "columns.h"

class Taker {
public:
    Taker() = default;

    // `row_count` is about how many rows will be filled in all.
    Taker(Scratch& scratch, const Image& image, const Strip& strip, Inputs rows, Inputs columns,
          i64 row_count)
        : columns(scratch, image, strip, &columns, 1, row_count),
          rows(rows),
          row_stride(image.row_stride) {}

    // Makes the rows from `first` up to `stop` out of the image at `data`, or of zeros for null.
    void fill(const char* data, i64 first, i64 stop, const Destination& destination) const;

private:
    Columns columns;
    Inputs rows;
    i64 row_stride;
};
