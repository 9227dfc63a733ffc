// Extract patches from a packed array. Along every axis, with the grid axes before the tap axes:
//
//   out[g, t] = in[g * stride - before + t * dilation], or the fill outside the image
//
// These kernels and that of patch_tiles.cu count in words of BYTES, and write each once. The host picks
// the widest word that divides both pointers and every run, where an undilated patch row is one run
// of all its channels.
//
// extract_words serves any geometry. A thread works out where each of its words comes from, which is
// cheap beside moving 8 or 16 bytes. Index is u32 if every count is under 2^31, else u64.
//
// Each kernel has a twin for an uneven grid, which takes window g from a table, as `places[g] * stride`.
#include "long_divisor.cuh"
#include "patches.cuh"

constexpr int WORDS_PER_THREAD = 4;
constexpr int RUN_BYTES = 16;

struct WordAxis {
    LongDivisor grid, taps;
    i64 size, stride, dilation, before, image_step;
    i64 table;  // where its places begin, or -1 if its windows are evenly spaced
};

struct WordShape {
    WordAxis axis[PATCH_AXES];  // the fastest first; what is left over counts images
    LongDivisor patch_words;
    i64 image_words, words;
    int axes;
    Fill fill;
    Padding padding;
};

// Where a word comes from: the start of a row of the image, and a place in that row with its padding.
template <class Index> struct Origin {
    Index row, padded;
    bool has_row;  // or else the whole row is the fill
};

template <bool REPEATS, bool UNEVEN, class Index>
INLINE Origin<Index> origin_of(Index patch, const WordShape& shape, const int* places) {
    Index tap = peel(patch, shape.patch_words);
    Origin<Index> origin = {0, 0, true};
#pragma unroll
    for (int a = 0; a < PATCH_AXES; ++a) {
        if (a == shape.axes) break;
        const WordAxis& axis = shape.axis[a];
        Index window = peel(patch, axis.grid);
        if (UNEVEN && axis.table >= 0) window = places[Index(axis.table) + window];
        const Index padded = window * Index(axis.stride) + peel(tap, axis.taps) * Index(axis.dilation);
        if (a == 0) {
            origin.padded = padded;
            continue;
        }
        // A position before the image wraps to one far past it.
        Index position = padded - Index(axis.before);
        if (!REPEATS) origin.has_row &= position < Index(axis.size);
        else if (position >= Index(axis.size))
            position = shown_at(int(position), shape.padding.axis[a], shape.padding.mode);
        origin.row += position * Index(axis.image_step);
    }
    origin.row += patch * Index(shape.image_words);
    return origin;
}

// The word at `padded` in a row of the image with its padding.
template <bool REPEATS, class T, class Index>
INLINE T word_in_row(const T* row, Index padded, const WordShape& shape) {
    const Index column = padded - Index(shape.axis[0].before);
    if (column < Index(shape.axis[0].size)) return row[column];
    if constexpr (REPEATS) return padded_word(row, int(padded), shape.padding.row, shape.padding.mode);
    else return word_of<sizeof(T)>(shape.fill);
}

template <int BYTES, class Index, bool REPEATS, bool UNEVEN>
INLINE void move_words(const void* source, void* target, const WordShape& shape, const int* places) {
    const Index first = Index(blockIdx.x) * (PATCH_THREADS * WORDS_PER_THREAD) + threadIdx.x;
    Word<BYTES> words[WORDS_PER_THREAD];
    u32 outside = 0;  // a bit for each word that is left for last
    // All loads come before the first store, so that they are in flight together.
#pragma unroll
    for (int i = 0; i < WORDS_PER_THREAD; ++i) {
        const Index to = first + i * PATCH_THREADS;
        const Origin<Index> origin = origin_of<false, UNEVEN>(to, shape, places);
        const Index column = origin.padded - Index(shape.axis[0].before), from = origin.row + column;
        const bool inside = (to < Index(shape.words)) & origin.has_row & (column < Index(shape.axis[0].size));
        words[i] = word_of<BYTES>(shape.fill);
        if (inside) words[i] = static_cast<const Word<BYTES>*>(source)[from];
        if (REPEATS && !inside) outside |= 1 << i;
    }
#pragma unroll
    for (int i = 0; i < WORDS_PER_THREAD; ++i) {
        const Index to = first + i * PATCH_THREADS;
        if (to < Index(shape.words) && !(outside >> i & 1))
            static_cast<Word<BYTES>*>(target)[to] = words[i];
    }
#pragma unroll 1
    for (Index to = first; outside && to < Index(shape.words); to += PATCH_THREADS, outside >>= 1) {
        if (!(outside & 1)) continue;
        const Origin<Index> origin = origin_of<true, UNEVEN>(to, shape, places);
        const auto* row = static_cast<const Word<BYTES>*>(source) + origin.row;
        __stwb(static_cast<Word<BYTES>*>(target) + to, word_in_row<true>(row, origin.padded, shape));
    }
}

template <int BYTES, class Index, bool REPEATS>
__global__ void __launch_bounds__(PATCH_THREADS)
extract_words(const void* __restrict__ source, void* __restrict__ target, const WordShape shape) {
    move_words<BYTES, Index, REPEATS, false>(source, target, shape, nullptr);
}

template <int BYTES, class Index, bool REPEATS>
__global__ void __launch_bounds__(PATCH_THREADS)
extract_uneven_words(const void* __restrict__ source, void* __restrict__ target, const WordShape shape,
                     const int* __restrict__ places) {
    move_words<BYTES, Index, REPEATS, true>(source, target, shape, places);
}

// For words of up to 4 bytes, as an image of odd width has, in patch rows of whole runs of RUN_BYTES.
// A thread works out one origin for each run, and joins the aligned 4-byte words that hold it.
// The host guarantees that the target is aligned to a run, and that every count is under 2^31.
template <int BYTES, bool REPEATS, bool UNEVEN>
INLINE void move_runs(const void* source, void* target, const WordShape& shape, u32 source_words,
                      const int* places) {
    using T = Word<BYTES>;
    constexpr u32 RUN = RUN_BYTES / BYTES, PARTS = RUN_BYTES / 4;
    const u32 first = (blockIdx.x * (PATCH_THREADS * WORDS_PER_THREAD) + threadIdx.x) * RUN;
    const u32 size = u32(shape.axis[0].size);
    const T* image = static_cast<const T*>(source);
    Origin<u32> origins[WORDS_PER_THREAD];
    u32 parts[WORDS_PER_THREAD][PARTS + 1], skew[WORDS_PER_THREAD];
    bool is_whole[WORDS_PER_THREAD];  // inside the image, or all of it the fill
#pragma unroll
    for (int i = 0; i < WORDS_PER_THREAD; ++i) {
        const u32 to = first + i * PATCH_THREADS * RUN;
        const Origin<u32> origin = origins[i] = origin_of<REPEATS, UNEVEN>(to, shape, places);
        const u32 column = origin.padded - u32(shape.axis[0].before), from = origin.row + column;
        // The aligned words reach past a run, which they must not do at the ends of the array.
        const bool inside = (to < u32(shape.words)) & origin.has_row & (column < size) &
                            (column + RUN <= size) & (from >= RUN) & (from + 2 * RUN <= source_words);
        const bool touches = origin.has_row & (column + RUN - 1 < size + RUN - 1);
        is_whole[i] = inside | (!REPEATS & !touches);
        skew[i] = inside && BYTES < 4 ? u32(u64(image) + from * BYTES) % 4 : 0;
#pragma unroll
        for (int k = 0; k <= PARTS; ++k) {
            parts[i][k] = shape.fill.bits[k % PARTS];
            if (inside && (BYTES < 4 || k < PARTS))
                parts[i][k] = __ldg(reinterpret_cast<const u32*>(image + from - skew[i] / BYTES) + k);
        }
    }
#pragma unroll
    for (int i = 0; i < WORDS_PER_THREAD; ++i) {
        const u32 to = first + i * PATCH_THREADS * RUN;
        if (to >= u32(shape.words)) break;
        T* out = static_cast<T*>(target) + to;
        if (is_whole[i]) {
            Pack<u32, PARTS> run;
#pragma unroll
            for (int k = 0; k < PARTS; ++k) run[k] = __funnelshift_r(parts[i][k], parts[i][k + 1], 8 * skew[i]);
            store_global(reinterpret_cast<u32*>(out), run);
            continue;
        }
#pragma unroll 1
        for (u32 k = 0; k < RUN; ++k)
            out[k] = word_in_row<REPEATS>(image + origins[i].row, origins[i].padded + k, shape);
    }
}

template <int BYTES, bool REPEATS>
__global__ void __launch_bounds__(PATCH_THREADS, 1)
extract_runs(const void* __restrict__ source, void* __restrict__ target, const WordShape shape,
             const u32 source_words) {
    move_runs<BYTES, REPEATS, false>(source, target, shape, source_words, nullptr);
}

template <int BYTES, bool REPEATS>
__global__ void __launch_bounds__(PATCH_THREADS, 1)
extract_uneven_runs(const void* __restrict__ source, void* __restrict__ target, const WordShape shape,
                    const u32 source_words, const int* __restrict__ places) {
    move_runs<BYTES, REPEATS, true>(source, target, shape, source_words, places);
}
