// Bilinear resizing of integers, where the order of the arithmetic is part of the result:
//
//   out[n, y, m, x, c] = blend of in[n, {low, high}[y], m, {low, high}[x], c]
//
// cuops/resample/primitives.py defines the formulas. The host guarantees that every tap is inside the
// input, and that a sum of 8-bit data fits 32 bits unless the formula is WIDE_HALF_UP.
//
// A direct gather: two taps on each axis share too little to pay for shared memory. A thread owns
// CORNER_WINDOW adjacent elements of several rows (rows.cuh), reads its columns' taps once, has
// all the loads of a row in flight together, and stores that row's elements as one word.
#include "packs.cuh"
#include "rows.cuh"

constexpr int CORNER_WINDOW = 8;

constexpr int PIXEL_FIRST = 0;
constexpr int WEIGHTS_FIRST = 1;
constexpr int EXACT_HALF_UP = 2;
constexpr int EXACT_HALF_AWAY = 3;
constexpr int WIDE_HALF_UP = 4;
constexpr int TRUNCATED_ROWS = 5;

struct CornerShape {
    Rows rows;
    LongDivisor planes, height, between, channels;  // of the output; n counts planes of images
    i64 image_stride, plane_stride, row_stride, between_stride, pixel_stride, channel_stride;  // of the source
    int weight_bits;
};

struct TapPair {
    int low, high, low_weight, high_weight;  // a float weight comes as its bits
};

INLINE TapPair load_taps(const int* __restrict__ table, i64 output) {
    return bit_cast<TapPair>(load_pack<4>(table + 4 * output));
}

// The intrinsics keep the compiler from fusing a product with a sum.
template <int FORMULA> INLINE float weighted(u8 value, int row_weight, int column_weight) {
    const float pixel = widen_word<float, u8, 1>(value)[0];
    const float y = __int_as_float(row_weight), x = __int_as_float(column_weight);
    if constexpr (FORMULA == PIXEL_FIRST) return __fmul_rn(__fmul_rn(pixel, y), x);
    else return __fmul_rn(pixel, __fmul_rn(y, x));
}

template <int FORMULA, class T>
INLINE T blend(T a, T b, T c, T d, const TapPair& y, const TapPair& x, int weight_bits) {
    if constexpr (FORMULA == PIXEL_FIRST || FORMULA == WEIGHTS_FIRST) {
        const float right = weighted<FORMULA>(b, y.low_weight, x.high_weight);
        const float below = weighted<FORMULA>(c, y.high_weight, x.low_weight);
        float sum = weighted<FORMULA>(a, y.low_weight, x.low_weight);
        sum = __fadd_rn(sum, FORMULA == PIXEL_FIRST ? below : right);
        sum = __fadd_rn(sum, FORMULA == PIXEL_FIRST ? right : below);
        sum = __fadd_rn(sum, weighted<FORMULA>(d, y.high_weight, x.high_weight));
        return T(__float2int_rz(__fadd_rn(sum, 0.5f)));
    } else if constexpr (FORMULA == TRUNCATED_ROWS) {
        const int top = (a * x.low_weight + b * x.high_weight) >> 4;
        const int bottom = (c * x.low_weight + d * x.high_weight) >> 4;
        return T((((top * y.low_weight) >> 16) + ((bottom * y.high_weight) >> 16) + 2) >> 2);
    } else {
        using Sum = Either<sizeof(T) == 1 && FORMULA != WIDE_HALF_UP, int, i64>;
        const Sum top = Sum(a) * x.low_weight + Sum(b) * x.high_weight;
        const Sum bottom = Sum(c) * x.low_weight + Sum(d) * x.high_weight;
        const Sum sum = top * y.low_weight + bottom * y.high_weight;
        const bool tie_down = FORMULA == EXACT_HALF_AWAY && sum < 0;
        return T((sum + (Sum(1) << (2 * weight_bits - 1)) - tie_down) >> (2 * weight_bits));
    }
}

template <class T, int FORMULA, class Index>
__global__ void __launch_bounds__(ROW_THREADS)
blend_corners(const T* __restrict__ source, T* __restrict__ target, const CornerShape shape,
              const int* __restrict__ row_taps, const int* __restrict__ column_taps) {
    constexpr int N = CORNER_WINDOW;
    const RowWindow<T, N, Index> window(target, shape.rows);
    const Index rows = Index(shape.rows.count);
    if (window.is_empty() || window.first_row >= rows) return;

    TapPair x[N];
    Index left[N], right[N];
#pragma unroll
    for (int i = 0; i < N; ++i) {
        Index pixel = window.column(i);
        const Index channel = peel(pixel, shape.channels) * Index(shape.channel_stride);
        x[i] = load_taps(column_taps, pixel);
        left[i] = x[i].low * Index(shape.pixel_stride) + channel;
        right[i] = x[i].high * Index(shape.pixel_stride) + channel;
    }

#pragma unroll 1
    for (int step = 0; step < ROWS_PER_THREAD && window.row(step) < rows; ++step) {
        Index image = window.row(step);
        const Index between = peel(image, shape.between);
        const TapPair y = load_taps(row_taps, peel(image, shape.height));
        const T* plane = source + peel(image, shape.planes) * shape.plane_stride + between * shape.between_stride;
        plane += image * shape.image_stride;
        const T *top = plane + y.low * shape.row_stride, *bottom = plane + y.high * shape.row_stride;
        Pack<T, N> values;
#pragma unroll
        for (int i = 0; i < N; ++i)
            values[i] = blend<FORMULA>(top[left[i]], top[right[i]], bottom[left[i]],
                                       bottom[right[i]], y, x[i], shape.weight_bits);
        window.store(target + window.row(step) * shape.rows.pitch, values);
    }
}
