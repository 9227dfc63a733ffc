// The pass along y: weighted sums of whole rows.
//
// Lanes run along the row and weights are broadcast. Two output rows share each load and
// conversion. Each sum takes its taps in ascending order, and a zero weight is never a tap.
#pragma once
#include "spans.h"
#include "view.h"

constexpr i64 PREFETCH_BYTES = 256;

template <class Sum> struct Tap {
    i64 offset;  // of an input row, in bytes
    Sum weights[2];
};

// Taps before `shared` feed the first output alone, and those from `second` on the second alone.
template <class Sum> struct RowPair {
    const Tap<Sum>* taps;
    i64 shared, second, end;
    Sum biases[2];
    Rounding rounding;
};

// Lists the taps of `count` (1 or 2) outputs from `output` on. Output i reads the rows that
// `offset_of` gives for `starts[i]` and those after it.
template <class Sum, class F> INLINE RowPair<Sum> row_pair(const Spans& spans, i64 output,
                                                           i64 count, const i32* starts,
                                                           Tap<Sum>* taps, F offset_of) {
    const i64 last = output + count - 1;
    const Sum *a = spans.weights_of<Sum>(output), *b = spans.weights_of<Sum>(last);
    const i64 a_count = spans.counts[output], b_count = count > 1 ? spans.counts[last] : 0;
    const i64 gap = starts[count - 1] - starts[0];
    const bool overlap = !spans.holes && 0 <= gap && gap < a_count && gap + b_count >= a_count;
    const i64 alone = overlap ? gap : a_count;
    RowPair<Sum> pair{taps,          0, 0, 0, {spans.bias<Sum>(output), spans.bias<Sum>(last)},
                      spans.rounding};
    i64 n = 0;
    for (i64 k = 0; k < alone; ++k)
        if (a[k] != 0) taps[n++] = {offset_of(starts[0] + k), {a[k], 0}};
    pair.shared = n;
    for (i64 k = alone; k < a_count; ++k)
        taps[n++] = {offset_of(starts[0] + k), {a[k], b[k - gap]}};
    pair.second = n;
    for (i64 k = a_count - alone; k < b_count; ++k)
        if (b[k] != 0) taps[n++] = {offset_of(starts[count - 1] + k), {0, b[k]}};
    pair.end = n;
    return pair;
}

// The pair that only converts one row. Adding to -0 changes no bit.
template <class Sum> INLINE RowPair<Sum> row_copy() {
    static constexpr Tap<Sum> ONLY = {0, {1, 0}};
    return {&ONLY, 1, 1, 1, {Sum(-0.0), 0}, {}};
}

// The side that is in memory, and not in a buffer.
enum class Stream { source, target };

struct RowPass {
    const char* source;
    Runs from;
    char* targets[2];  // the second may be null
    Runs to;
    i64 count, length;           // of the runs
    i64 ahead = PREFETCH_BYTES;  // from what is streamed now to what will be soon
};

template <class Sum, int N, class Read, class Write>
INLINE void sum_vectors(const RowPair<Sum>& pair, Read read, Write write) {
    using Sums = Vec<Sum, N>;
    Sums a = pair.biases[0], b = pair.biases[1];
    const Tap<Sum>* tap = pair.taps;
#pragma nounroll
    for (; tap != pair.taps + pair.shared; ++tap)
        a = multiply_add(read(tap->offset), Sums(tap->weights[0]), a);
#pragma nounroll
    for (; tap != pair.taps + pair.second; ++tap) {
        const Sums x = read(tap->offset);
        a = multiply_add(x, Sums(tap->weights[0]), a);
        b = multiply_add(x, Sums(tap->weights[1]), b);
    }
#pragma nounroll
    for (; tap != pair.taps + pair.end; ++tap)
        b = multiply_add(read(tap->offset), Sums(tap->weights[1]), b);
    write(a, b);
}

// Runs of at least N adjacent elements. The last vector overlaps its neighbour.
template <class In, class Sum, class Out, Stream STREAM, int N>
INLINE void sum_plain_run(const RowPair<Sum>& pair, const char* source, char* first, char* second,
                          i64 length, i64 ahead) {
    for (i64 next = 0; next < length; next += N) {
        const i64 i = min(next, length - N);
        const char* in = source + i * SIZE<In>;
        const auto read = [&](i64 offset) INLINE_LAMBDA {
            if constexpr (N > LANES && STREAM == Stream::source)
                for (int line = 0; line < N * SIZE<In>; line += 64)
                    prefetch(in + offset, ahead + line);
            return widen<Sum, In>(load<Vec<Storage<In>, N>>(in + offset));
        };
        sum_vectors<Sum, N>(pair, read, [&](Vec<Sum, N> a, Vec<Sum, N> b) INLINE_LAMBDA {
            if constexpr (N > LANES && STREAM == Stream::target)
                for (int line = 0; line < N * SIZE<Out>; line += 64)
                    prefetch(first, i * SIZE<Out> + ahead + line),
                        prefetch(second ? second : first, i * SIZE<Out> + ahead + line);
            store(first + i * SIZE<Out>, narrow<Out>(rounded(a, pair.rounding)));
            if (second) store(second + i * SIZE<Out>, narrow<Out>(rounded(b, pair.rounding)));
        });
    }
}

template <class T> INLINE T byte_swapped(T x) {
    if constexpr (sizeof(T) == 2) return bit_cast<T>(__builtin_bswap16(bit_cast<u16>(x)));
    if constexpr (sizeof(T) == 4) return bit_cast<T>(__builtin_bswap32(bit_cast<u32>(x)));
    if constexpr (sizeof(T) == 8) return bit_cast<T>(__builtin_bswap64(bit_cast<u64>(x)));
    return x;
}

// Short, strided and byte-swapped runs move one element at a time, through the same arithmetic.
template <class In, class Sum, class Out>
INLINE void sum_any_run(const RowPair<Sum>& pair, const RowPass& pass, const char* source,
                        char* first, char* second) {
    for (i64 i = 0; i < pass.length; i += LANES) {
        const i64 last = min<i64>(pass.length - i, LANES) - 1;
        const auto read = [&](i64 offset) INLINE_LAMBDA {
            Lanes<Storage<In>> x;
#pragma unroll
            for (i64 lane = 0; lane < LANES; ++lane) {
                const i64 at = offset + (i + min(lane, last)) * pass.from.step;
                const auto element = load<Storage<In>>(source + at);
                x[lane] = pass.from.swapped ? byte_swapped(element) : element;
            }
            return widen<Sum, In>(x);
        };
        const auto write = [&](char* target, Lanes<Sum> sums) INLINE_LAMBDA {
            const auto x = narrow<Out>(rounded(sums, pair.rounding));
#pragma nounroll
            for (i64 lane = 0; lane <= last; ++lane)
                store<Storage<Out>>(target + (i + lane) * pass.to.step, x[lane]);
        };
        sum_vectors<Sum, LANES>(pair, read, [&](Lanes<Sum> a, Lanes<Sum> b) INLINE_LAMBDA {
            write(first, a);
            if (second) write(second, b);
        });
    }
}

template <class In, class Sum, class Out, Stream STREAM>
void sum_rows(const RowPair<Sum> pair, const RowPass pass) {
    constexpr int WIDE = 128 / sizeof(Sum);  // two rows of these fill half of the registers
    const bool plain =
        pass.from.step == SIZE<In> && !pass.from.swapped && pass.to.step == SIZE<Out>;
    for (i64 run = 0; run < pass.count; ++run) {
        const char* source = pass.source + (pass.from.offset + run * pass.from.stride);
        const i64 to = pass.to.offset + run * pass.to.stride;
        char *first = pass.targets[0] + to,
             *second = pass.targets[1] ? pass.targets[1] + to : nullptr;
        if (plain && pass.length >= WIDE)
            sum_plain_run<In, Sum, Out, STREAM, WIDE>(pair, source, first, second, pass.length,
                                                      pass.ahead);
        else if (plain && pass.length >= LANES)
            sum_plain_run<In, Sum, Out, STREAM, LANES>(pair, source, first, second, pass.length,
                                                       pass.ahead);
        else
            sum_any_run<In, Sum, Out>(pair, pass, source, first, second);
    }
}
