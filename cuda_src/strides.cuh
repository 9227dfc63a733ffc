// For a source that is a permuted view. A kernel that loads single elements follows the packed target
// and reads by these strides. One that streams whole rows follows the source, and writes by them.
#pragma once
#include "common.cuh"

// In elements, and none is negative. The rows have a pitch of their own.
struct Strides {
    i64 image, plane, channel;
    Divisor planes;  // in an image
    int pixel;
};

// A kernel counts each plane as an image.
INLINE i64 image_offset(int image, const Strides& strides) {
    const int plane = peel(image, strides.planes);
    return image * strides.image + plane * strides.plane;
}
