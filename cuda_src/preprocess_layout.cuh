// What the paths of preprocess.cu work on: the records, an image, its tables and its output.
#pragma once
#include "preprocess_sine.cuh"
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
constexpr int HEADER_BYTES = 96;

// `Positions` and `Weights` in cuops/resample/primitives.py describe these.
constexpr int POSITIONS_EXACT = 0;
constexpr int POSITIONS_EDGES = 1;
constexpr int POSITIONS_EDGES32 = 2;
constexpr int POSITIONS_CENTRES = 3;
constexpr int POSITIONS_CENTRES32 = 4;
constexpr int POSITIONS_STARTS = 5;
constexpr int POSITIONS_FUSED = 6;  // from here on, the step is one quotient
constexpr int POSITIONS_FUSED32 = 7;
constexpr int POSITIONS_STARTS32 = 8;
constexpr int POSITIONS_MIDDLES32 = 9;
constexpr int POSITIONS_SUMMED = 10;

constexpr int WEIGHTS_FLOAT = 0;
constexpr int WEIGHTS_ONES = 1;
constexpr int WEIGHTS_DOUBLE = 2;
constexpr int WEIGHTS_INTEGER = 3;  // from here on, sums are integers
constexpr int WEIGHTS_SHORT = 4;
constexpr int WEIGHTS_FIXED11 = 5;  // from here on, no byte is kept between the passes
constexpr int WEIGHTS_FIXED8 = 6;
constexpr int WEIGHTS_TRUNCATED = 7;

struct Tiling {
    int height, width, across, count;
    int columns_first, is_direct;
    int line_bytes;  // for each warp
    // Offsets in shared memory, which starts with the `Header` and the windows.
    int row_weights, column_weights, lines, middle, shared_bytes;
};

// How an output is made. Its sizes decide that.
struct Recipe {
    Filter filters[2];
    int positions, weights;
    Tiling tiling;
};

struct Record {
    i64 place[4];  // the image's address, and the bytes between its rows, its pixels and its channels
    Box box;
    int corner[2], flip, first_tile;
    Recipe recipe;
};

struct Batch {
    i64 channel_stride, pixel_stride, output_stride;  // of the target
    int height, width;
    int normalises;
    float gain[4], bias[4], padding[4];  // padding is already normalised
};

// Rows and columns of an output, before the flip.
struct Area {
    int top, left, height, width;

    INLINE bool holds(int y, int x) const { return u32(y - top) < u32(height) && u32(x - left) < u32(width); }
};

// Where an area of one output lies in the target. Only this and `Canvas::write` know the target's layout.
struct Spot {
    i64 corner;
    int step;

    INLINE Spot(int output, const Area& area, bool flip, const Batch& batch) {
        const int left = flip ? batch.width - 1 - area.left : area.left;
        corner = output * batch.output_stride + (i64(area.top) * batch.width + left) * batch.pixel_stride;
        step = int(flip ? -batch.pixel_stride : batch.pixel_stride);
    }
};

// One output, addressed from the corner of an area.
template <class Out, int CHANNELS> struct Canvas {
    const Batch& batch;
    Out* target;
    Spot spot;
    bool reverses;  // the channels of what is `put`

    INLINE void write(int y, int x, const Pack<Out, CHANNELS>& pixel) const {
        Out* at = target + spot.corner + y * (batch.width * batch.pixel_stride) + x * spot.step;
#pragma unroll
        for (int c = 0; c < CHANNELS; ++c) at[c * batch.channel_stride] = pixel[c];
    }

    INLINE void store(int y, int x, const Pack<float, CHANNELS>& values) const {
        Pack<Out, CHANNELS> pixel;
#pragma unroll
        for (int c = 0; c < CHANNELS; ++c) pixel[c] = narrow_pack<Out, 1>(&values[c])[0];
        write(y, x, pixel);
    }

    INLINE void put(int y, int x, const Pack<float, CHANNELS>& read) const {
        Pack<float, CHANNELS> pixel;
#pragma unroll
        for (int c = 0; c < CHANNELS; ++c) pixel[c] = fmaf(reverses ? read[CHANNELS - 1 - c] : read[c], batch.gain[c], batch.bias[c]);
        store(y, x, pixel);
    }
};

// Any strides will do. Bytes are read by words where the pixels are packed or the channels planar.
template <class In, int CHANNELS> struct Image {
    i64 address, pitch, pixel_stride, channel_stride;
    int is_reversed;  // the channels are read from the last to the first, which is how they lie
    int is_packed, is_planar;
    i64 low, high;  // the addresses that its packed pixels, or its first plane, span

    INLINE Image(const Record& record)
        : address(record.place[0]), pitch(record.place[1]), pixel_stride(record.place[2]), channel_stride(record.place[3]) {
        is_reversed = sizeof(In) == 1 && CHANNELS > 1 && channel_stride == -1;
        if (is_reversed) address -= CHANNELS - 1, channel_stride = 1;
        is_packed = pixel_stride == CHANNELS * int(sizeof(In)) && (CHANNELS == 1 || channel_stride == int(sizeof(In)));
        is_planar = CHANNELS > 1 && pixel_stride == int(sizeof(In));
        const i64 down = (record.box.inputs[0] - 1) * pitch;
        low = address + min(down, i64(0));
        high = address + max(down, i64(0)) + record.box.inputs[1] * pixel_stride;
    }

    INLINE i64 at(int row, int column) const { return address + row * pitch + column * pixel_stride; }

    // Whether the aligned words around these bytes lie inside, in the rows from one start to the other.
    INLINE bool holds_words(i64 start, i64 other, int bytes) const {
        return min(start, other) - 3 >= low && max(start, other) + bytes + 3 <= high;
    }

    // `stride` is that of the channels, which a caller may know as a constant.
    template <class Sum> INLINE Pack<Sum, CHANNELS> load(i64 pixel, i64 stride) const {
        Pack<Sum, CHANNELS> values;
#pragma unroll
        for (int c = 0; c < CHANNELS; ++c) {
            const In* element = reinterpret_cast<const In*>(pixel + c * stride);
            if constexpr (same_type<Sum, int>) values[c] = __ldg(element);
            else values[c] = load_sums<Sum, 1>(element)[0];
        }
        return values;
    }
};

template <int WORDS> INLINE Pack<u32, WORDS> load_unaligned(i64 address) {
    return load_by_words<WORDS>(reinterpret_cast<const u32*>(address & ~i64(3)), 8 * (address & 3));
}

template <int CHANNELS> INLINE Quads<CHANNELS> load_planar(i64 address, i64 channel_stride) {
    Quads<CHANNELS> quads;
#pragma unroll
    for (int c = 0; c < CHANNELS; ++c) quads[c] = load_unaligned<1>(address + c * channel_stride)[0];
    return quads;
}

// A tile's outputs along one axis. Weights are [tap, output], or [quad, output] split into bytes.
struct Table {
    Window* windows;
    void* weights;
    int outputs;

    template <class T> INLINE T* weights_of(int output) const { return static_cast<T*>(weights) + output; }
    INLINE Window span() const { return {windows[0].first, windows[outputs - 1].end}; }
};

INLINE float as_float(int byte) { return __uint_as_float(MANTISSA_SHIFT_BITS | byte) - MANTISSA_SHIFT; }
