// Runs of resized pixels become `pixel * gain + bias`, in the dtype of the result.
#pragma once
#include "dtypes.h"
#include "strided.h"

// Gains and biases for the elements of a run. They repeat after `period` elements, and the tables
// hold LANES periods.
struct Levels {
    const void *gains, *biases;
    i64 period;
};

// Converts a run of `length` at each step of `runs`. A run shorter than a vector is read as one.
using Normalise = void (*)(char* out, const char* in, i64 length, sliding::Loop runs, Levels);

Normalise normaliser(Dtype source, Dtype sums, Dtype target);
