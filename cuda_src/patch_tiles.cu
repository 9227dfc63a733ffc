// Extract patches as patches.cu does, for narrow words: RGB, or channels first.
//
// A block owns a stretch of whole patches. It stages the box of input that they read, padding and
// all, so what follows tests no border. All tiles have one shape, so one table from the host says
// where in the box each output word lies, and a thread assembles four words into an aligned store
// with no arithmetic.
#include "patches.cuh"

constexpr int TILE_ROWS = 512;
constexpr int GROUP = 4;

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
