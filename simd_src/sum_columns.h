// The pass along x, and the transposes around it.
//
// Eight rows are transposed so that each lane holds one row. Weights are then broadcast, as in the
// pass along y, and one loop serves any span, channel count and order of pixels with no shuffles.
// With many channels the lanes hold channels instead, and nothing is transposed.
#pragma once
#include "sum_rows.h"

// The vectors of an input pixel are adjacent, and those of an output pixel `out_vector` apart.
// Steps count sums.
template <class Sum> struct ColumnPass {
    const Sum* in;  // where input 0 would be
    i64 in_pixel;
    Sum* out;  // the first output
    i64 out_pixel, out_vector;
};

// OUTPUTS by VECTORS sums are in flight, which hides the latency of an addition. If TAPS is not 0,
// it is every output's count.
template <class Sum, int OUTPUTS, int VECTORS, int TAPS, bool HOLES>
INLINE void sum_pixels(const Spans& spans, i64 output, const ColumnPass<Sum>& pass) {
    Lanes<Sum> sums[OUTPUTS][VECTORS];
    const Sum *weights = spans.weights_of<Sum>(output), *inputs[OUTPUTS];
    i32 common = TAPS ? TAPS : spans.counts[output];
#pragma unroll
    for (int o = 0; o < OUTPUTS; ++o) {
        if (!TAPS) common = min(common, spans.counts[output + o]);
        inputs[o] = pass.in + spans.starts[output + o] * pass.in_pixel;
#pragma unroll
        for (int v = 0; v < VECTORS; ++v) sums[o][v] = spans.bias<Sum>(output + o);
    }
    const auto add = [&](int o, i64 k) INLINE_LAMBDA {
        const Sum weight = weights[o * spans.span_size + k];
        if (!HOLES || weight != 0)
#pragma unroll
            for (int v = 0; v < VECTORS; ++v) {
                const auto x = load<Lanes<Sum>>(inputs[o] + v * LANES);
                sums[o][v] = multiply_add(x, Lanes<Sum>(weight), sums[o][v]);
            }
        inputs[o] += pass.in_pixel;
    };
#pragma unroll TAPS ? TAPS : 1
    for (i64 k = 0; k < common; ++k)
#pragma unroll
        for (int o = 0; o < OUTPUTS; ++o) add(o, k);
    if constexpr (!TAPS && OUTPUTS > 1)
#pragma unroll
        for (int o = 0; o < OUTPUTS; ++o)
#pragma nounroll
            for (i64 k = common; k < spans.counts[output + o]; ++k) add(o, k);
#pragma unroll
    for (int o = 0; o < OUTPUTS; ++o)
#pragma unroll
        for (int v = 0; v < VECTORS; ++v)
            store(pass.out + o * pass.out_pixel + v * pass.out_vector,
                  rounded(sums[o][v], spans.rounding));
}

// Spans with holes, with biases or with rounded floats are rare, and take the plainest loop.
template <class Sum, int VECTORS>
void sum_any_pixels(const Spans spans, Range outputs, ColumnPass<Sum> pass) {
    for (i64 o = outputs.start; o < outputs.stop; ++o, pass.out += pass.out_pixel)
        sum_pixels<Sum, 1, VECTORS, 0, true>(spans, o, pass);
}

// Short sums overlap by themselves, so only long ones go in groups. Those of TAPS are unrolled.
template <class Sum, int VECTORS, int TAPS, int OUTPUTS>
void sum_plain_pixels(Spans spans, Range outputs, ColumnPass<Sum> pass) {
    spans.biases = nullptr;
    if constexpr (same_type<Sum, float>) spans.rounding.active = false;
    i64 o = outputs.start;
    if constexpr (OUTPUTS > 1)
        for (; o + OUTPUTS <= outputs.stop; o += OUTPUTS, pass.out += OUTPUTS * pass.out_pixel)
            sum_pixels<Sum, OUTPUTS, VECTORS, 0, false>(spans, o, pass);
#pragma nounroll
    for (; o < outputs.stop; ++o, pass.out += pass.out_pixel)
        if (TAPS && __builtin_expect(spans.counts[o] == TAPS, true))
            sum_pixels<Sum, 1, VECTORS, TAPS, false>(spans, o, pass);
        else
            sum_pixels<Sum, 1, VECTORS, 0, false>(spans, o, pass);
}

template <class Sum, int VECTORS>
void sum_vectors_of(const Spans& spans, Range outputs, const ColumnPass<Sum>& pass) {
    constexpr bool IS_FLOAT32 = same_type<Sum, float>;
    if (spans.holes || spans.biases || (IS_FLOAT32 && spans.rounding.active))
        return sum_any_pixels<Sum, VECTORS>(spans, outputs, pass);
    const i32 usual = spans.counts[(outputs.start + outputs.stop) / 2];
    if constexpr (sizeof(Sum) == 4) {
        if (usual == 2) return sum_plain_pixels<Sum, VECTORS, 2, 1>(spans, outputs, pass);
        if (usual == 4) return sum_plain_pixels<Sum, VECTORS, 4, 1>(spans, outputs, pass);
        if (usual == 8) return sum_plain_pixels<Sum, VECTORS, 8, 1>(spans, outputs, pass);
    }
    if constexpr (IS_FLOAT32)
        if (usual > 8)
            return sum_plain_pixels<Sum, VECTORS, 0, VECTORS == 1 ? 4 : 2>(spans, outputs, pass);
    sum_plain_pixels<Sum, VECTORS, 0, 1>(spans, outputs, pass);
}

template <class Sum>
void sum_columns(const Spans& spans, Range outputs, i64 vectors, const ColumnPass<Sum>& pass) {
    static constexpr decltype(&sum_vectors_of<Sum, 1>) BY_COUNT[] = {
        sum_vectors_of<Sum, 1>, sum_vectors_of<Sum, 2>, sum_vectors_of<Sum, 3>,
        sum_vectors_of<Sum, 4>};
    // The last vector goes first, since it may spill into the first of the next pixel.
    for (i64 v = (vectors - 1) / 4 * 4; v >= 0; v -= 4) {
        ColumnPass<Sum> some = pass;
        some.in += v * LANES, some.out += v * pass.out_vector;
        BY_COUNT[min<i64>(vectors - v, 4) - 1](spans, outputs, some);
    }
}

// Hands `take` the 8 columns of an 8 x 8 block. `quads(i, h)` gives four elements of row i from
// column h on, followed by the same of row i + 4, so that no shuffle crosses a half of a register.
template <class Quads, class Take> INLINE void transpose(Quads quads, Take take) {
#pragma unroll
    for (int h = 0; h < LANES; h += 4) {
        const auto a = quads(0, h), b = quads(1, h), c = quads(2, h), d = quads(3, h);
        const auto p = __builtin_shufflevector(a, b, 0, 8, 1, 9, 4, 12, 5, 13);
        const auto q = __builtin_shufflevector(a, b, 2, 10, 3, 11, 6, 14, 7, 15);
        const auto r = __builtin_shufflevector(c, d, 0, 8, 1, 9, 4, 12, 5, 13);
        const auto s = __builtin_shufflevector(c, d, 2, 10, 3, 11, 6, 14, 7, 15);
        take(h, __builtin_shufflevector(p, r, 0, 1, 8, 9, 4, 5, 12, 13));
        take(h + 1, __builtin_shufflevector(p, r, 2, 3, 10, 11, 6, 7, 14, 15));
        take(h + 2, __builtin_shufflevector(q, s, 0, 1, 8, 9, 4, 5, 12, 13));
        take(h + 3, __builtin_shufflevector(q, s, 2, 3, 10, 11, 6, 7, 14, 15));
    }
}

template <class T> INLINE Lanes<T> joined(Vec<T, 4> low, Vec<T, 4> high) {
    return __builtin_shufflevector(low, high, 0, 1, 2, 3, 4, 5, 6, 7);
}

// Small integers are transposed as 32-bit words, several at a time.
template <class T> constexpr int PER_WORD = __is_integral(T) ? 4 / SIZE<T> : 1;

struct EightRows {
    char* rows[LANES];
    i64 ahead;  // bytes from each to what will be read next
};

// From a run of at least 8 elements in each row to a vector for each, `step` sums apart.
template <class In, class Sum>
void load_transposed(const EightRows in, i64 length, Sum* tile, i64 step) {
    constexpr int PARTS = PER_WORD<In>, BITS = 8 * SIZE<In>;
    const auto prefetch_rows = [&](i64 i) INLINE_LAMBDA {
        if (in.ahead)
#pragma unroll
            for (char* row : in.rows) prefetch(row, i * SIZE<In> + in.ahead);
    };
    if constexpr (PARTS > 1) {
        for (i64 next = 0; next < length && length >= LANES * PARTS; next += LANES * PARTS) {
            const i64 i = min(next, length - LANES * PARTS);
            if (next * SIZE<In> % 64 == 0) prefetch_rows(i);
            const auto quads = [&](int row, int h) INLINE_LAMBDA {
                const i64 at = i * SIZE<In> + 4 * h;
                return joined(load<Vec<u32, 4>>(in.rows[row] + at),
                              load<Vec<u32, 4>>(in.rows[row + 4] + at));
            };
            transpose(quads, [&](int word, Lanes<u32> x) INLINE_LAMBDA {
#pragma unroll
                for (int part = 0; part < PARTS; ++part) {
                    const Lanes<u32> top = x << (32 - BITS - BITS * part);
                    const Lanes<i32> value = __is_signed(In) ? cast<i32>(top) >> (32 - BITS)
                                                             : cast<i32>(top >> (32 - BITS));
                    store(tile + (i + word * PARTS + part) * step, cast<Sum>(value));
                }
            });
        }
        if (length >= LANES * PARTS) return;
    }
    for (i64 next = 0; next < length; next += LANES) {
        const i64 i = min(next, length - LANES);
        if (next * SIZE<In> % 64 == 0) prefetch_rows(i);
        const auto quads = [&](int row, int h) INLINE_LAMBDA {
            using Quad = Vec<Storage<In>, 4>;
            const i64 at = (i + h) * SIZE<In>;
            return widen<Sum, In>(
                joined(load<Quad>(in.rows[row] + at), load<Quad>(in.rows[row + 4] + at)));
        };
        transpose(quads, [&](int column, Lanes<Sum> x)
                             INLINE_LAMBDA { store(tile + (i + column) * step, x); });
    }
}

// The way back. Lanes that hold equal values may name one row.
template <class Sum, class Out>
void store_transposed(const Sum* tile, i64 length, const EightRows out) {
    constexpr int PARTS = PER_WORD<Out>, BITS = 8 * SIZE<Out>;
    if constexpr (PARTS > 1) {
        for (i64 next = 0; next < length && length >= LANES * PARTS; next += LANES * PARTS) {
            const i64 i = min(next, length - LANES * PARTS);
            Lanes<u32> words[LANES];
#pragma unroll
            for (int word = 0; word < LANES; ++word) {
                words[word] = 0;
#pragma unroll
                for (int part = 0; part < PARTS; ++part) {
                    const auto x = load<Lanes<Sum>>(tile + (i + word * PARTS + part) * LANES);
                    Lanes<u32> bits = cast<u32>(saturated<Out>(x));
                    if constexpr (__is_signed(Out)) bits &= (1 << BITS) - 1;
                    words[word] |= bits << BITS * part;
                }
            }
            const auto quads = [&](int word, int h) INLINE_LAMBDA {
                return h ? joined(words[word].hi, words[word + 4].hi)
                         : joined(words[word].lo, words[word + 4].lo);
            };
            transpose(quads, [&](int row, Lanes<u32> x)
                                 INLINE_LAMBDA { store(out.rows[row] + i * SIZE<Out>, x); });
        }
        if (length >= LANES * PARTS) return;
    }
    for (i64 next = 0; next < length; next += LANES) {
        const i64 i = min(next, length - LANES);
        const auto quads = [&](int column, int h) INLINE_LAMBDA {
            const Sum* at = tile + (i + column) * LANES + h;
            return joined(load<Vec<Sum, 4>>(at), load<Vec<Sum, 4>>(at + 4 * LANES));
        };
        transpose(quads, [&](int row, Lanes<Sum> x) INLINE_LAMBDA {
            store(out.rows[row] + i * SIZE<Out>, narrow<Out>(x));
        });
    }
}
