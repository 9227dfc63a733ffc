// Extract patches from a packed array. Along every axis, with the grid axes before the tap axes:
//
//   out[g, t] = in[g * stride - before + t * dilation], or the fill outside the image
//
// This kernel and that of patch_tiles.cu count in words of BYTES, and write each once. The host picks
// the widest word that divides both pointers and every run, where an undilated patch row is one run
// of all its channels.
//
// This one serves any geometry. A thread works out where each of its words comes from, which is
// cheap beside moving 8 or 16 bytes. Index is u32 if every count is under 2^31, else u64.
#include "long_divisor.cuh"
#include "patches.cuh"

constexpr int WORDS_PER_THREAD = 4;

struct WordAxis {
    LongDivisor grid, taps;
    i64 size, stride, dilation, before, image_step;
};

struct WordShape {
    WordAxis axis[PATCH_AXES];  // the fastest first; what is left over counts images
    LongDivisor patch_words;
    i64 image_words, words;
    int axes;
    Fill fill;
    Padding padding;
};

template <class T, class Index>
INLINE T repeated_word(const T* source, Index patch, const WordShape& shape) {
    const Padding& padding = shape.padding;
    Index tap = peel(patch, shape.patch_words), row = 0, word = 0;
#pragma unroll
    for (int a = 0; a < PATCH_AXES; ++a) {
        if (a == shape.axes) break;
        const WordAxis& axis = shape.axis[a];
        const Index padded = peel(patch, axis.grid) * Index(axis.stride) +
                             peel(tap, axis.taps) * Index(axis.dilation);
        if (a == 0) {
            word = padded;
            continue;
        }
        Index position = padded - Index(axis.before);
        if (position >= Index(axis.size))
            position = shown_at(int(position), padding.axis[a], padding.mode);
        row += position * Index(axis.image_step);
    }
    source += row + patch * Index(shape.image_words);
    const Index column = word - Index(shape.axis[0].before);
    if (column < Index(shape.axis[0].size)) return source[column];
    return padded_word(source, int(word), padding.row, padding.mode);
}

template <int BYTES, class Index, bool REPEATS>
__global__ void __launch_bounds__(PATCH_THREADS)
extract_words(const void* __restrict__ source, void* __restrict__ target, const WordShape shape) {
    const Index first = Index(blockIdx.x) * (PATCH_THREADS * WORDS_PER_THREAD) + threadIdx.x;
    Word<BYTES> words[WORDS_PER_THREAD];
    u32 outside = 0;  // a bit for each word that is left for last
    // All loads come before the first store, so that they are in flight together.
#pragma unroll
    for (int i = 0; i < WORDS_PER_THREAD; ++i) {
        Index patch = first + i * PATCH_THREADS, from = 0;
        bool inside = patch < Index(shape.words);
        Index tap = peel(patch, shape.patch_words);
#pragma unroll
        for (int a = 0; a < PATCH_AXES; ++a) {
            if (a == shape.axes) break;
            const WordAxis& axis = shape.axis[a];
            // A position before the image wraps to one far past it.
            const Index position = peel(patch, axis.grid) * Index(axis.stride) +
                                   peel(tap, axis.taps) * Index(axis.dilation) - Index(axis.before);
            inside &= position < Index(axis.size);
            from += position * Index(axis.image_step);
        }
        from += patch * Index(shape.image_words);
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
        const auto word = repeated_word(static_cast<const Word<BYTES>*>(source), to, shape);
        __stwb(static_cast<Word<BYTES>*>(target) + to, word);
    }
}
