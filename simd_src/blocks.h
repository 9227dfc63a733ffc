// Resample a source whose axes lie in another order than the target's, as a Fortran array's do.
#pragma once
#include "resample.h"

struct Axis {
    i64 size = 1, source_stride = 0, target_stride = 0;
    i64 inputs = size;
    Spans spans = Spans::identity(size);
    int pass = 0;  // its place in the order of the passes, if it has weights
};

// The axes that are not resampled are DEPTH and CHANNELS, and perhaps some of the others.
enum { DEPTH, SLICES, ROWS, COLUMNS, CHANNELS, BLOCK_AXES };

struct Block {
    Range along[BLOCK_AXES];

    Range& operator[](int axis) { return along[axis]; }
    const Range& operator[](int axis) const { return along[axis]; }
};

// Reorders the smaller of the two arrays, a block at a time. The passes run along the other, whose
// order in memory the axes from SLICES on must have.
struct BlockResampler {
    Axis axes[BLOCK_AXES];
    Dtype source_dtype, target_dtype, sums;
    bool swapped;
    bool reorders_source;

    // Whether the inputs of a single output fit the buffers.
    bool fits() const;

    // The size of the blocks that take the least time.
    Block largest_block() const;

    void resample(char* source, char* target, const Block& outputs, Scratch scratch) const;

private:
    bool precedes_slices(int axis) const;
    double buffer_bytes(const double* inputs, const double* outputs) const;
};
