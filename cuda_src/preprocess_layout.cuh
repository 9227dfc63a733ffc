// What both orders of passes in preprocess.cu work on: the records, an image, its tables and its output.
#pragma once
#include "quads.cuh"

using Real = float;
INLINE float times(float a, float b) { return __fmul_rn(a, b); }
INLINE double times(double a, double b) { return __dmul_rn(a, b); }
INLINE float sinc(float x) { return x < 1e-6f ? 1 : sinpif(x) / (3.14159265f * x); }
INLINE float exponential(float x) { return expf(x); }
INLINE float unknown_filter() { return __trap(), 0; }
#include "samplers.cuh"

constexpr int RAGGED_THREADS = 256;
constexpr int RAGGED_WARPS = RAGGED_THREADS / WARP;

struct Tiling {
    int height, width, across, count;
    int columns_first;
    int line_bytes;  // for each warp
    // Offsets in shared memory, which starts with the windows.
    int row_weights, column_weights, lines, middle, shared_bytes;
};

struct Record {
    i64 place[2];  // the image's address, and its pitch in bytes
    Box box;
    int corner[2], flip, first_tile;
    Tiling tiling;
};

struct Batch {
    i64 channel_stride, pixel_stride, output_stride;  // of the target
    int height, width;
    int moves;  // nearest, and not normalised
    Filter row_filter, column_filter;
    float gain[4], bias[4], padding[4];  // padding is already normalised
};

// Rows and columns of an output, before the flip.
struct Area {
    int top, left, height, width;

    INLINE bool holds(int y, int x) const { return u32(y - top) < u32(height) && u32(x - left) < u32(width); }
};

// One output, addressed from the corner of an area.
template <class Out, int CHANNELS> struct Canvas {
    const Batch& batch;
    Out* corner;
    int step;

    INLINE Canvas(Out* output, const Area& area, bool flip, const Batch& all) : batch(all) {
        const int left = flip ? batch.width - 1 - area.left : area.left;
        corner = output + (i64(area.top) * batch.width + left) * batch.pixel_stride;
        step = int(flip ? -batch.pixel_stride : batch.pixel_stride);
    }

    INLINE Out* place(int y, int x) const { return corner + y * (batch.width * batch.pixel_stride) + x * step; }

    INLINE void store(int y, int x, const Pack<float, CHANNELS>& values) const {
        Out* at = place(y, x);
#pragma unroll
        for (int c = 0; c < CHANNELS; ++c) at[c * batch.channel_stride] = narrow_pack<Out, 1>(&values[c])[0];
    }

    INLINE void put(int y, int x, Pack<float, CHANNELS> pixel) const {
#pragma unroll
        for (int c = 0; c < CHANNELS; ++c) pixel[c] = fmaf(pixel[c], batch.gain[c], batch.bias[c]);
        store(y, x, pixel);
    }
};

template <class In, int CHANNELS> struct Image {
    i64 address, pitch;
    i64 low, high;  // the addresses that it spans

    INLINE Image(const Record& record) : address(record.place[0]), pitch(record.place[1]) {
        const i64 down = (record.box.inputs[0] - 1) * pitch;
        low = address + min(down, i64(0));
        high = address + max(down, i64(0)) + record.box.inputs[1] * i64(CHANNELS * sizeof(In));
    }

    INLINE i64 at(int row, int column) const { return address + row * pitch + column * i64(CHANNELS * sizeof(In)); }

    // Whether the aligned words around these bytes lie inside.
    INLINE bool holds_words(i64 start, int bytes) const { return start - 3 >= low && start + bytes + 3 <= high; }
};

template <int WORDS> INLINE Pack<u32, WORDS> load_unaligned(i64 address) {
    return load_by_words<WORDS>(reinterpret_cast<const u32*>(address & ~i64(3)), 8 * (address & 3));
}

// A tile's outputs along one axis. Weights are [tap, output], or [quad, output] split into bytes.
struct Table {
    Window* windows;
    void* weights;
    int outputs;

    INLINE Window span() const { return {windows[0].first, windows[outputs - 1].end}; }
};

INLINE float as_float(int byte) { return __uint_as_float(MANTISSA_SHIFT_BITS | byte) - MANTISSA_SHIFT; }
