// Extract patches from a packed array. Along every axis, with the grid axes before the tap axes:
//
//   out[g, t] = in[g * stride - before + t * dilation], or the fill outside the image
//
// Both kernels count in words of BYTES, and write each once. The host picks the widest word that
// divides both pointers and every run, where an undilated patch row is one run of all its channels.
//
// extract_words serves any geometry. A thread works out where each of its words comes from, which
// is cheap beside moving 8 or 16 bytes. Index is u32 if every count is under 2^31, else u64.
//
// extract_tiles serves narrow words: RGB, or channels first. A block owns a stretch of whole
// patches. It stages the box of input that they read, padding and all, so what follows tests no
// border. All tiles have one shape, so one table from the host says where in the box each output
// word lies, and a thread assembles four words into an aligned store with no arithmetic.
//
// With REPEATS, the padding repeats the image instead of holding the fill. Words inside the image
// move as they do without it; only those outside are traced to their source.
#include "common.cuh"
#include "long_divisor.cuh"
#include "padding.cuh"

constexpr int PATCH_THREADS = 256;
constexpr int PATCH_AXES = 6;
constexpr int WORDS_PER_THREAD = 4;
constexpr int TILE_ROWS = 512;
constexpr int GROUP = 4;

struct Fill {
    u32 bits[4];
};

template <int BYTES> INLINE Word<BYTES> word_of(const Fill& fill) {
    return bit_cast<Pack<Word<BYTES>, 16 / BYTES>>(fill)[0];
}

struct Padding {
    PaddedAxis axis[PATCH_AXES];  // in the shape's order; `row` serves the first
    PaddedRow row;
    int mode;
};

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

struct TileAxis {
    Divisor tiles, staged;  // how many tiles there are, and how many positions each stages
    int size, before, tile_step, staged_step;
    i64 image_step;
};

struct TileShape {
    TileAxis axis[PATCH_AXES];  // the fastest first; along that one, `staged` counts groups
    // Tiles cut one axis of the grid. A line is a whole such axis, and its last tile may be short.
    Divisor line_tiles;
    i64 line_words;
    int axes, rows, tile_words, table_pitch;
    Fill fill;
    Padding padding;
};

// Where a staged row starts in the image, or -1 if it holds the fill.
template <bool REPEATS> INLINE i64 row_start(int row, int tile, const TileShape& shape) {
    i64 start = 0;
#pragma unroll
    for (int a = 1; a < PATCH_AXES; ++a) {
        if (a == shape.axes) break;
        const TileAxis& axis = shape.axis[a];
        int position = peel(tile, axis.tiles) * axis.tile_step - axis.before +
                       peel(row, axis.staged) * axis.staged_step;
        if (u32(position) >= u32(axis.size)) {
            if (!REPEATS) return -1;
            position = shown_at(position, shape.padding.axis[a], shape.padding.mode);
        }
        start += position * axis.image_step;
    }
    return start;
}

template <class T>
INLINE void stage_box(const T* source, T* box, const i64* row_starts, int left,
                      const TileShape& shape) {
    const TileAxis& columns = shape.axis[0];
    const T fill = word_of<sizeof(T)>(shape.fill);
#pragma unroll 2
    for (int group = threadIdx.x; group < shape.rows * int(columns.staged.value);
         group += PATCH_THREADS) {
        int row = group;
        const int column = left + GROUP * peel(row, columns.staged);
        const i64 start = row_starts[row];
        const u32 size = start < 0 ? 0 : columns.size;
        const T* from = source + (start + column);
        Pack<T, GROUP> words;
#pragma unroll
        for (int i = 0; i < GROUP; ++i) words[i] = u32(column + i) < size ? from[i] : fill;
        store_pack(box + GROUP * group, words);
    }
}

// Replaces the fill at the ends of the staged rows. Each thread revisits the groups that it staged.
template <class T>
INLINE void repeat_columns(const T* source, T* box, const i64* row_starts, int left,
                           const TileShape& shape) {
    const TileAxis& columns = shape.axis[0];
    if (left >= 0 && left + GROUP * int(columns.staged.value) <= columns.size) return;
    for (int group = threadIdx.x; group < shape.rows * int(columns.staged.value);
         group += PATCH_THREADS) {
        int row = group;
        const int column = left + GROUP * peel(row, columns.staged);
        if (column >= 0 && column + GROUP <= columns.size) continue;
        const T* from = source + row_starts[row];
        // Unrolled, this would take registers from every tile.
#pragma unroll 1
        for (int i = 0; i < GROUP; ++i) {
            if (u32(column + i) < u32(columns.size)) continue;
            box[GROUP * group + i] = padded_word(from, column + i + columns.before,
                                                 shape.padding.row, shape.padding.mode);
        }
    }
}

// `table[h * table_pitch + i]` is the byte in the box of the tile's word h + i, for h < GROUP:
// one copy for each number of words that can come before the first aligned store.
template <int BYTES, bool REPEATS>
__global__ void __launch_bounds__(PATCH_THREADS)
extract_tiles(const void* __restrict__ source, void* __restrict__ target,
              const u16* __restrict__ table, const TileShape shape) {
    using T = Word<BYTES>;
    extern __shared__ __align__(16) u8 box[];
    __shared__ i64 row_starts[TILE_ROWS];

    int tile = blockIdx.x;
    const TileAxis& columns = shape.axis[0];
    const int left = peel(tile, columns.tiles) * columns.tile_step - columns.before;
    for (int row = threadIdx.x; row < shape.rows; row += PATCH_THREADS)
        row_starts[row] = row_start<REPEATS>(row, tile, shape);
    __syncthreads();
    const T* image = static_cast<const T*>(source);
    stage_box(image, reinterpret_cast<T*>(box), row_starts, left, shape);
    if (REPEATS) repeat_columns(image, reinterpret_cast<T*>(box), row_starts, left, shape);
    __syncthreads();

    int line = blockIdx.x;
    const i64 in_line = i64(peel(line, shape.line_tiles)) * shape.tile_words;
    T* out = static_cast<T*>(target) + (line * shape.line_words + in_line);
    const int length = int(min(i64(shape.tile_words), shape.line_words - in_line));
    const int head = min(int(-(reinterpret_cast<u64>(out) / BYTES) % GROUP), length);
    const int body = (length - head) & -GROUP;
    const u16* shifted = table + head * shape.table_pitch;
#pragma unroll 4
    for (int at = GROUP * threadIdx.x; at < body; at += GROUP * PATCH_THREADS) {
        const auto places = load_pack<GROUP>(shifted + at);
        Pack<T, GROUP> words;
#pragma unroll
        for (int i = 0; i < GROUP; ++i) words[i] = *reinterpret_cast<const T*>(box + places[i]);
        store_global(out + head + at, words);
    }
    const int loose = int(threadIdx.x) < head ? threadIdx.x : threadIdx.x + body;
    if (loose < length) out[loose] = *reinterpret_cast<const T*>(box + table[loose]);
}
