// Enlarge [image, row, column, channel] data under two taps along each axis, straight from memory to memory.
// Columns go first, and the sums have the bits of resize_enlarge.cu's.
//
// A thread owns a run of RUN adjacent elements of the flat output row, or several short runs that lie far
// apart, and walks down a strip of rows. Its column taps stay in registers. So do the last two filtered
// input rows, and the next one, which is in flight. Threads run along the row and on into the next image,
// so no lane idles on a small map.
//
// The plan guarantees that:
// - output rows are whole, aligned runs, and their first input rows never decrease;
// - no column weight of a float input is zero, so that no NaN has to be kept out there;
// - float sums from bytes into bytes stay between 0 and 255, and round their ties to even.
#include "packs.cuh"
#include "ptx.cuh"
#include "strides.cuh"

constexpr int LINEAR_THREADS = 128;
constexpr int LEAST_ELEMENTS = 4;

struct LinearShape {
    Strides source;
    i64 target_image;  // elements
    Divisor lanes, images, channels;
    int source_pitch, target_pitch, target_height, target_width;
    int strips, strip_rows;
    Rounding rounding;
};

template <class In, class Out, class Sum>
constexpr bool blends_bytes = same_type<In, u8> && same_type<Out, u8> && same_type<Sum, float>;

// Whether `finish` has nothing to do. Its tests alone would cost a copy of each sum.
template <class In, class Out, class Sum>
constexpr bool are_final = blends_bytes<In, Out, Sum> || (same_type<In, __half> && is_float<Out>);

template <class In, class Sum, int N> struct ColumnTaps {
    u32 offsets[N][2];
    Pack<Sum, 2> weights[N];
    Either<same_type<In, u8>, u32, Word<sizeof(In)>> loaded[N][2];  // a held byte would be masked again

    INLINE void load(const In* line) {
#pragma unroll
        for (int i = 0; i < N; ++i)
#pragma unroll
            for (int tap = 0; tap < 2; ++tap)
                loaded[i][tap] = __ldg(reinterpret_cast<const Word<sizeof(In)>*>(stepped(line, offsets[i][tap], sizeof(In))));
    }

    INLINE Sum value(int i, int tap) const {
        if constexpr (same_type<In, u8>) return Sum(loaded[i][tap]);
        else return widen<Sum>(bit_cast<In>(loaded[i][tap]));
    }

    INLINE Pack<Sum, N> filtered(const Rounding& rounding) const {
        Pack<Sum, N> sums = {};
#pragma unroll
        for (int i = 0; i < N; ++i) {
#pragma unroll
            for (int tap = 0; tap < 2; ++tap)  // as for an integer, with no test of the weight
                sums[i] = add_image_tap<int>(sums[i], weights[i][tap], value(i, tap));
            sums[i] = between_passes(sums[i], rounding);
        }
        return sums;
    }
};

template <class In, int RUN, class Out, class Sum> INLINE void store_run(Out* at, const Sum* sums) {
    if constexpr (same_type<Out, u8> && sizeof(Sum) == 4) {
        const auto byte = [&](int i) {
            if constexpr (blends_bytes<In, Out, Sum>) return __float_as_uint(sums[i] + MANTISSA_SHIFT);
            else return low_byte(sums[i]);
        };
        const auto pair = [&](int i) { return __byte_perm(byte(i), byte(i + 1), 0x40); };
        const auto word = [&](int i) { return __byte_perm(pair(i), pair(i + 2), 0x5410); };
        if constexpr (RUN == 1) __stwb(at, u8(byte(0)));
        else if constexpr (RUN == 2) __stwb(reinterpret_cast<u16*>(at), u16(pair(0)));
        else if constexpr (RUN == 4) __stwb(reinterpret_cast<u32*>(at), word(0));
        else __stwb(reinterpret_cast<uint2*>(at), uint2{word(0), word(4)});
    } else {
        store_global(at, narrow_pack<Out, RUN>(sums));
    }
}

// `column_inputs` and both weights are [output, tap]. `row_ends` counts the outputs that start at or
// before each input row.
template <class In, class Out, class Sum, int RUN>
__global__ void __launch_bounds__(LINEAR_THREADS, 4)
resize_linear(const In* __restrict__ source, Out* __restrict__ target, const int* __restrict__ column_inputs,
              const Sum* __restrict__ column_weights, const int* __restrict__ row_starts,
              const int* __restrict__ row_ends, const Sum* __restrict__ row_weights, const LinearShape shape) {
    constexpr int ELEMENTS = RUN > LEAST_ELEMENTS ? RUN : LEAST_ELEMENTS;
    int strip = blockIdx.x * LINEAR_THREADS + threadIdx.x;
    const int first_element = peel(strip, shape.lanes) * RUN, image = peel(strip, shape.images);
    if (strip >= shape.strips) return;
    int target_row = strip * shape.strip_rows, row = row_starts[target_row];
    const int end = target_row + min(shape.strip_rows, shape.target_height - target_row);
    const int spacing = shape.lanes.value * RUN;
    source += image_offset(image, shape.source) + i64(row) * shape.source_pitch;
    target += image * shape.target_image + i64(target_row) * shape.target_pitch + first_element;
    row_weights += 2 * i64(target_row);

    ColumnTaps<In, Sum, ELEMENTS> taps;
#pragma unroll
    for (int i = 0; i < ELEMENTS; ++i) {
        int pixel = first_element + i / RUN * spacing + i % RUN;
        if (i >= RUN) pixel = min(pixel, shape.target_pitch - 1);
        const int channel = peel(pixel, shape.channels) * int(shape.source.channel);
        const Pack<int, 2> inputs = load_pack<2>(column_inputs + 2 * pixel);
        taps.weights[i] = load_pack<2>(column_weights + 2 * pixel);
#pragma unroll
        for (int tap = 0; tap < 2; ++tap) taps.offsets[i][tap] = inputs[tap] * shape.source.pixel + channel;
    }

    taps.load(source);
    Pack<Sum, ELEMENTS> lower = taps.filtered(shape.rounding);
    taps.load(source += shape.source_pitch);
#pragma unroll 2  // so that the two rows swap names, not registers
    for (; target_row < end; ++row) {
        const int stop = min(row_ends[row], end);
        const Pack<Sum, ELEMENTS> upper = lower;
        lower = taps.filtered(shape.rounding);
        source += shape.source_pitch;
        if (stop < end) taps.load(source);
#pragma unroll 1
        for (; target_row < stop; ++target_row, row_weights += 2, target += shape.target_pitch) {
            const Pack<Sum, 2> weights = load_sums<Sum, 2>(row_weights);
            Sum sums[ELEMENTS];
#pragma unroll
            for (int i = 0; i < ELEMENTS; ++i)
                sums[i] = add_image_tap<In>(add_image_tap<In>(Sum(0), weights[0], upper[i]), weights[1], lower[i]);
            if constexpr (!are_final<In, Out, Sum>) finish<Out, ELEMENTS>(sums, shape.rounding);
#pragma unroll
            for (int run = 0; run < ELEMENTS / RUN; ++run)
                if (run == 0 || first_element + run * spacing < shape.target_pitch)
                    store_run<In, RUN>(target + run * spacing, sums + run * RUN);
        }
    }
}
