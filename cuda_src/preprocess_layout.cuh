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
constexpr int HEADER_BYTES = 176;
constexpr int MOST_CHANNELS = 4;
constexpr int ZEROS_PER_BLOCK = 16384;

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
    // Offsets in shared memory, which starts with the `Header`, the windows and any `Spot<true>`.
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

// What an EXTENDED kernel knows of an output besides. These follow the last record.
struct Extension {
    i64 start, band_step;  // in the target; see `target_offset`
    i64 first_zero, zeros;  // a run of the target, which the blocks after the record's tiles clear
    int size[2];
    // The top, left, height and width of what the image has of the resize's input. `place` is its corner.
    int inside[4];
    int copies;
};

struct Batch {
    i64 channel_stride, pixel_stride, output_stride;  // of the target
    int height, width;
    int normalises;
    float gain[MOST_CHANNELS], bias[MOST_CHANNELS], padding[MOST_CHANNELS];  // padding is already normalised

    // Only an EXTENDED kernel reads the rest. It filters the image's channels `reads`, which have the bits
    // `outside` past the image's edge, and each of the target's `channels` then `picks` one of those.
    int channels, reads[MOST_CHANNELS], picks[MOST_CHANNELS];
    u32 outside[MOST_CHANNELS];
    Divisor patch, block;                // their sides, in pixels
    i64 pixel_steps[2], patch_steps[2];  // down and across
    i64 block_step, copy_stride;         // across; down, it is each output's `band_step`
};

// Rows and columns of an output, before the flip.
struct Area {
    int top, left, height, width;

    INLINE bool holds(int y, int x) const { return u32(y - top) < u32(height) && u32(x - left) < u32(width); }
};

// Where an area of one output lies in the target.
template <bool EXTENDED> struct Spot {
    i64 corner;
    int step;

    INLINE Spot(int output, const Area& area, bool flip, const Batch& batch) {
        const int left = flip ? batch.width - 1 - area.left : area.left;
        corner = output * batch.output_stride + (i64(area.top) * batch.width + left) * batch.pixel_stride;
        step = int(flip ? -batch.pixel_stride : batch.pixel_stride);
    }

    template <class Out> INLINE Out* at(Out* target, int y, int x, const Batch& batch) const {
        return target + corner + y * (batch.width * batch.pixel_stride) + x * step;
    }
};

// Each of its rows and columns has an offset in shared memory, since those of patches take divisions.
template <> struct Spot<true> {
    const i64 *rows, *columns;
    const int* copies;  // there too, where it holds no register

    template <class Out> INLINE Out* at(Out* target, int y, int x, const Batch&) const { return target + (rows[y] + columns[x]); }
};

// A row or a column lies a step further for each pixel, each whole patch and each whole block before it.
INLINE i64 target_offset(int axis, int index, const Extension& extension, const Batch& batch) {
    const i64 patches = quotient(index, batch.patch), blocks = quotient(index, batch.block);
    return axis ? index * batch.pixel_steps[1] + patches * batch.patch_steps[1] + blocks * batch.block_step
                : index * batch.pixel_steps[0] + patches * batch.patch_steps[0] + blocks * extension.band_step + extension.start;
}

// One output, addressed from the corner of an area.
template <class Out, int CHANNELS, bool EXTENDED> struct Canvas {
    static constexpr int RESULTS = EXTENDED ? MOST_CHANNELS : CHANNELS;  // room for the target's channels

    const Batch& batch;
    Out* target;
    Spot<EXTENDED> spot;
    bool reverses;  // the channels of what is `put`

    template <class T> INLINE Pack<T, RESULTS> picked(const Pack<T, CHANNELS>& read) const {
        Pack<T, RESULTS> pixel;
#pragma unroll
        for (int c = 0; c < RESULTS; ++c) {
            pixel[c] = read[EXTENDED ? 0 : c];
#pragma unroll
            for (int i = 1; i < CHANNELS; ++i) {
                const T other = read[i];
                if (EXTENDED && batch.picks[c] == i) pixel[c] = other;
            }
        }
        return pixel;
    }

    INLINE void emit(int y, int x, const Pack<Out, RESULTS>& pixel) const {
        Out* at = spot.at(target, y, x, batch);
        if constexpr (EXTENDED) {
            int copies = *spot.copies;
#pragma unroll 1
            do {
                Out* element = at;
#pragma unroll
                for (int c = 0; c < RESULTS; ++c, element += batch.channel_stride)
                    if (c == 0 || c < batch.channels) *element = pixel[c];
                at += batch.copy_stride;
            } while (--copies);
        } else {
#pragma unroll
            for (int c = 0; c < CHANNELS; ++c) at[c * batch.channel_stride] = pixel[c];
        }
    }

    INLINE void emit_rounded(int y, int x, const Pack<float, RESULTS>& values) const {
        Pack<Out, RESULTS> pixel;
#pragma unroll
        for (int c = 0; c < RESULTS; ++c) pixel[c] = narrow_pack<Out, 1>(&values[c])[0];
        emit(y, x, pixel);
    }

    // These three take a pixel as it was read: to keep its bits, to round it, or to normalise it too.
    INLINE void write(int y, int x, const Pack<Word<sizeof(Out)>, CHANNELS>& read) const {
        emit(y, x, bit_cast<Pack<Out, RESULTS>>(picked(read)));
    }

    INLINE void store(int y, int x, const Pack<float, CHANNELS>& read) const { emit_rounded(y, x, picked(read)); }

    INLINE void put(int y, int x, const Pack<float, CHANNELS>& read) const {
        Pack<float, CHANNELS> in_order;
#pragma unroll
        for (int c = 0; c < CHANNELS; ++c) in_order[c] = reverses ? read[CHANNELS - 1 - c] : read[c];
        Pack<float, RESULTS> pixel = picked(in_order);
#pragma unroll
        for (int c = 0; c < RESULTS; ++c) pixel[c] = fmaf(pixel[c], batch.gain[c], batch.bias[c]);
        emit_rounded(y, x, pixel);
    }
};

// What only an EXTENDED image has.
template <int CHANNELS, bool EXTENDED> struct Selection {};
template <int CHANNELS> struct Selection<CHANNELS, true> {
    i64 offsets[CHANNELS];  // from the first channel
    u32 outside[CHANNELS];
    Area inside;
};

// Any strides will do. Bytes are read by words where the pixels are packed or the channels planar.
template <class In, int CHANNELS, bool EXTENDED> struct Image : Selection<CHANNELS, EXTENDED> {
    using Bits = Word<sizeof(In)>;

    i64 address, pitch, pixel_stride, channel_stride;
    int is_reversed;  // the channels are read from the last to the first, which is how they lie
    int is_packed, is_planar;
    i64 low, high;  // the addresses that its packed pixels, or its first plane, span

    INLINE Image(const Record& record, const Extension* extension, const Batch& batch)
        : address(record.place[0]), pitch(record.place[1]), pixel_stride(record.place[2]), channel_stride(record.place[3]) {
        Area inside = {0, 0, record.box.inputs[0], record.box.inputs[1]};
        bool is_run = true;  // of adjacent channels
        if constexpr (EXTENDED) {
            this->inside = inside = bit_cast<Area>(extension->inside);
#pragma unroll
            for (int c = 0; c < CHANNELS; ++c) is_run &= batch.reads[c] == c;
        }
        is_reversed = sizeof(In) == 1 && CHANNELS > 1 && is_run && channel_stride == -1;
        if (is_reversed) address -= CHANNELS - 1, channel_stride = 1;
        is_packed = pixel_stride == CHANNELS * int(sizeof(In)) && (CHANNELS == 1 || (is_run && channel_stride == int(sizeof(In))));
        is_planar = CHANNELS > 1 && pixel_stride == int(sizeof(In));
        const i64 down = (inside.height - 1) * pitch;
        low = address + min(down, i64(0));
        high = address + max(down, i64(0)) + inside.width * pixel_stride;
        if constexpr (EXTENDED) {
            address = at(-inside.top, -inside.left);
#pragma unroll
            for (int c = 0; c < CHANNELS; ++c) {
                this->offsets[c] = batch.reads[c] * channel_stride;
                this->outside[c] = is_reversed ? batch.outside[CHANNELS - 1 - c] : batch.outside[c];
            }
        }
    }

    INLINE i64 at(int row, int column) const { return address + row * pitch + column * pixel_stride; }

    INLINE i64 offset(int channel) const {
        if constexpr (EXTENDED) return channel ? this->offsets[channel] : 0;
        else return channel * channel_stride;
    }

    // A crop may pass the image's edge.
    INLINE bool has(int row, int column) const {
        if constexpr (EXTENDED) return this->inside.holds(row, column);
        else return true;
    }

    INLINE bool has(const Window& rows, const Window& columns) const {
        return has(rows.first, columns.first) && has(rows.end - 1, columns.end - 1);
    }

    // Whether the aligned words around these bytes lie inside, in the rows from one start to the other.
    INLINE bool holds_words(i64 start, i64 other, int bytes) const {
        return min(start, other) - 3 >= low && max(start, other) + bytes + 3 <= high;
    }

    // A caller that knows the image to be PACKED has constant offsets.
    template <bool PACKED = false> INLINE Bits bits(i64 pixel, bool is_inside, int channel) const {
        if constexpr (EXTENDED) {
            if (!is_inside) return Bits(this->outside[channel]);
        }
        return __ldg(reinterpret_cast<const Bits*>(pixel + (PACKED ? channel * int(sizeof(In)) : offset(channel))));
    }

    template <class Sum, bool PACKED = false> INLINE Pack<Sum, CHANNELS> load(i64 pixel, bool is_inside) const {
        Pack<Sum, CHANNELS> values;
#pragma unroll
        for (int c = 0; c < CHANNELS; ++c) {
            if constexpr (same_type<Sum, int>) values[c] = bits<PACKED>(pixel, is_inside, c);
            else values[c] = widen_word<Sum, In, 1>(bits<PACKED>(pixel, is_inside, c))[0];
        }
        return values;
    }
};

template <int WORDS> INLINE Pack<u32, WORDS> load_unaligned(i64 address) {
    return load_by_words<WORDS>(reinterpret_cast<const u32*>(address & ~i64(3)), 8 * (address & 3));
}

template <int CHANNELS, bool EXTENDED> INLINE Quads<CHANNELS> load_planar(const Image<u8, CHANNELS, EXTENDED>& image, i64 address) {
    Quads<CHANNELS> quads;
#pragma unroll
    for (int c = 0; c < CHANNELS; ++c) quads[c] = load_unaligned<1>(address + image.offset(c))[0];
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
