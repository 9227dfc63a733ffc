// Spans from a filter, by the samplers that the CUDA kernels use.
#pragma once
#include <math.h>

#include "spans.h"
#include "view.h"

using Real = double;
INLINE double times(double a, double b) { return a * b; }
INLINE double exponential(double x) { return exp(x); }
INLINE double sine(double x) { return sin(x); }
INLINE double cosine(double x) { return cos(x); }

// The sine of a rounded multiple of pi is not quite zero, and would let a NaN through.
INLINE double sinc(double x) {
    const double angle = 3.14159265358979323846 * x;
    return x == 0 ? 1 : x == double(i64(x)) ? 0 : sin(angle) / angle;
}

INLINE double unknown_filter() { __builtin_trap(); }

#include "../cuda_src/samplers.cuh"

enum class Weights : i64 { floats, integers, shorts };

// One axis of the `Sampler` in cuops/resample/primitives.py.
struct Sampling {
    i64 kind, antialias;
    double radius;
    i64 from_edges;
    Weights weights;
};

// Room for the spans of some outputs. Weights are float32, or int32 unless they are floats.
struct SpanTables {
    i32 *starts, *counts;
    void* weights;
    i64 span_size;
};

// Fills the tables with the spans of `outputs`, along one axis of a box.
Spans sampled_spans(const Sampling& sampling, const Box& box, int axis, Range outputs,
                    const SpanTables& tables);
