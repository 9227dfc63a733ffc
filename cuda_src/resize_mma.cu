// What resize_bytes.cu does, on the tensor cores of sm_80 and later: resample the rows and columns
// of [image, row, column, channel] bytes under integer weights, columns first, in one launch.
//
// Both passes are the same product of matrices. A warp weighs 32 lines into a group of 8 outputs, in
// steps of 32 taps, with a product for each of the 3 bytes of the weights. The column pass's lines
// are rows of one channel, and the row pass's are elements of the flat output row. Lines lie in
// shared memory as cells, each an octet of taps of a pair of lines, which is one lane's operand.
//
// A block owns a tile of output columns and a strip of output rows, and walks down the input in
// chunks of 32 rows.
// - Staging: 8 threads read along each pair of rows, and sort each octet of pixels by channel. No
//   byte outside a row is read, whatever the pitch and the pointer.
// - Column pass: a warp makes 8 pixels of the chunk. The bytes go to a ring of octets of rows.
// - Row pass, for the groups of rows that the ring now completes: a warp makes 8 rows of 32 elements.
//   Those are whole sectors if the pitch allows. Otherwise the rows wait in shared memory until whole.
//
// CHANNELS is 1 to 4. The plan guarantees that weights fit 24 bits, and sums and table offsets 32,
// that both ends of the windows ascend, that every step of a tile's windows lies in the staged cells,
// as do the rows that one chunk completes, and that the ring holds a chunk beside all but one octet of
// a window.
#include "quads.cuh"
#include "strides.cuh"

constexpr int MMA_THREADS = 128;
constexpr int OCTET = 8;   // taps in a cell, and outputs in a group
constexpr int LINES = 32;  // of a product, and so the rows of a chunk
constexpr int STEP_OCTETS = 4;
constexpr int SECTOR = 32;  // bytes
constexpr int CHUNK_OCTETS = LINES / OCTET;
constexpr int MMA_WARPS = MMA_THREADS / WARP;
constexpr int PAIRS = LINES / 2;
constexpr int PAIR_THREADS = MMA_THREADS / PAIRS;
constexpr int STEP_WEIGHTS = 3 * WARP;
constexpr int OCTETS_IN_FLIGHT = 3;  // of each of a thread's rows
static_assert(PAIR_THREADS == OCTET);

// x and z are the first line's taps 0 to 3 and 4 to 7, and y and w the second line's.
using Cell = uint4;

// Staged cells are [octet, channel, pair], and the ring's [octet, pair]. Both pitches are odd.
template <int CHANNELS> constexpr int STAGED_PITCH = CHANNELS * PAIRS + 1;

struct MmaShape {
    Strides target;
    i64 source_image;
    Divisor tiles, strips;
    Divisor tile_runs;  // of 32 elements, in a row of the output
    Divisor ring_octets;
    int height, width, channels, source_pitch;
    int target_height, target_width, target_pitch;
    int column_groups, row_groups, tile_groups, strip_groups;
    int column_steps, row_steps;
    int staged_cells, ring_cells, ring_pitch;
    int aligned_source;  // every row, to 8 bytes
    int waiting_pitch;   // in words, of the rows that wait in place of the staged cells; 0 stores them at once
    Rounding rounding;
};

// A run of octets: those that a group weighs, or that a tile stages.
struct __align__(8) Octets {
    int first, end;
};

// A lane gives one octet of each step for a quad of lines, and gets two outputs of those lines.
struct Lane {
    int quad;  // in an order that puts each 8 lanes on distinct banks
    int part;  // the number of its octet, and of its pair of outputs
};

INLINE Lane own_lane() {
    const int lane = threadIdx.x % WARP;
    return {(lane >> 1 & 2) | (lane >> 3 & 1) | (lane >> 2 & 4), lane % 4};
}

// The sums of a pair of lines and a pair of outputs. Only the weights' highest byte has a sign.
struct SplitSums {
    Pack<u32, 4> low, middle, high;

    INLINE void add(Cell cell, const Pack<uint2, 3>& weights) {
        add_product<false>(low, cell, weights[0]);
        add_product<false>(middle, cell, weights[1]);
        add_product<true>(high, cell, weights[2]);
    }

    // The parts may wrap, but their total does not.
    INLINE int total(int line, int output, int shift) const {
        const int i = 2 * line + output;
        return int(low[i] + ((middle[i] + (high[i] << 8)) << 8)) >> shift;
    }
};

// Weighs SETS of 32 lines that lie side by side. `next_cells()` gives this lane's for each step in turn.
// `quads[output][set]` gets the bytes of this lane's lines.
template <int SETS, class Next>
INLINE Pack<Pack<u32, SETS>, 2> weigh(Next next_cells, const uint2* weights, int steps, int shift) {
    const u32 half = 1u << shift >> 1;
    SplitSums sums[SETS][2];
#pragma unroll
    for (int i = 0; i < 2 * SETS; ++i) sums[i / 2][i % 2] = {{half, half, half, half}, {}, {}};
    const auto step = [&] {
        const Pack<uint2, 3> bytes = {__ldg(weights), __ldg(weights + WARP), __ldg(weights + 2 * WARP)};
        const Cell* cells = next_cells();
#pragma unroll
        for (int i = 0; i < 2 * SETS; ++i) sums[i / 2][i % 2].add(cells[i / 2 * PAIRS + i % 2], bytes);
        weights += STEP_WEIGHTS;
    };
    step();  // outside the loop, so that no instruction clears the sums
#pragma unroll 1
    while (--steps) step();
    Pack<Pack<u32, SETS>, 2> quads;
#pragma unroll
    for (int i = 0; i < 2 * SETS; ++i) {
        const int output = i % 2;
        const SplitSums &first = sums[i / 2][0], &second = sums[i / 2][1];
        quads[output][i / 2] = clamped_bytes(first.total(0, output, shift), first.total(1, output, shift),
                                             second.total(0, output, shift), second.total(1, output, shift));
    }
    return quads;
}

// The aligned words that hold an octet of pixels.
template <int CHANNELS, bool ALIGNED> INLINE Pack<uint2, CHANNELS + !ALIGNED> load_octet(const uint2* at) {
    Pack<uint2, CHANNELS + !ALIGNED> words;
#pragma unroll
    for (int i = 0; i < CHANNELS + !ALIGNED; ++i) words[i] = __ldg(at + i);
    return words;
}

// The first or second half of that octet, which begins `skipped` bytes into its words.
template <int CHANNELS, int WORDS>
INLINE Quads<CHANNELS> sorted_quads(const Pack<uint2, WORDS>& words, int half, int skipped) {
    const auto word = [&](int i) { return i % 2 ? words[i / 2].y : words[i / 2].x; };
    const auto moved = [&](int i) { return skipped & 4 ? word(i + 1) : word(i); };
    Quads<CHANNELS> pixels;
#pragma unroll
    for (int i = 0; i < CHANNELS; ++i) {
        const int at = half * CHANNELS + i;
        if constexpr (WORDS == CHANNELS) pixels[i] = word(at);
        else pixels[i] = __funnelshift_r(moved(at), moved(at + 1), 8 * skipped);
    }
    return by_channel(pixels);
}

// Stages up to COUNT octets, of the `left` from `words` on. The calls nest, so all loads precede any store.
template <int CHANNELS, bool ALIGNED, int COUNT>
INLINE void stage_octets(Pack<const uint2*, 2> words, Pack<int, 2> skipped, int left, Cell* cells) {
    const auto first = load_octet<CHANNELS, ALIGNED>(words[0]), second = load_octet<CHANNELS, ALIGNED>(words[1]);
    if constexpr (COUNT > 1) {
        constexpr int WORDS = PAIR_THREADS * CHANNELS, CELLS = PAIR_THREADS * STAGED_PITCH<CHANNELS>;
        if (left > PAIR_THREADS)
            stage_octets<CHANNELS, ALIGNED, COUNT - 1>({words[0] + WORDS, words[1] + WORDS}, skipped,
                                                       left - PAIR_THREADS, cells + CELLS);
    }
    const auto x = sorted_quads<CHANNELS>(first, 0, skipped[0]), y = sorted_quads<CHANNELS>(second, 0, skipped[1]);
    const auto z = sorted_quads<CHANNELS>(first, 1, skipped[0]), w = sorted_quads<CHANNELS>(second, 1, skipped[1]);
#pragma unroll
    for (int c = 0; c < CHANNELS; ++c) cells[c * PAIRS] = {x[c], y[c], z[c], w[c]};
}

// `rows` are this thread's pair, and `cells` is that pair's first of these octets.
template <int CHANNELS, bool ALIGNED> INLINE void stage_words(Pack<const u8*, 2> rows, Octets octets, Cell* cells) {
    constexpr int ROUND = OCTETS_IN_FLIGHT * PAIR_THREADS;
    const int own = threadIdx.x % PAIR_THREADS;
    Pack<const uint2*, 2> words;
    Pack<int, 2> skipped;
#pragma unroll
    for (int row = 0; row < 2; ++row) {
        const u64 start = u64(rows[row]) + u32((octets.first + own) * OCTET * CHANNELS);
        skipped[row] = ALIGNED ? 0 : start & 7;
        words[row] = reinterpret_cast<const uint2*>(ALIGNED ? start : start & ~u64(7));
    }
    cells += own * STAGED_PITCH<CHANNELS>;
#pragma unroll 1
    for (int left = octets.end - octets.first - own; left > 0; left -= ROUND) {
        stage_octets<CHANNELS, ALIGNED, OCTETS_IN_FLIGHT>(words, skipped, left, cells);
        words[0] += ROUND * CHANNELS, words[1] += ROUND * CHANNELS;
        cells += ROUND * STAGED_PITCH<CHANNELS>;
    }
}

// The same for the ends of the rows, with a pixel for each thread. The last one stands in for any after it.
template <int CHANNELS> INLINE void stage_bytes(Pack<const u8*, 2> rows, Octets octets, Cell* cells, int width) {
    const int own = threadIdx.x % PAIR_THREADS;
#pragma unroll 1
    for (int octet = octets.first; octet < octets.end; ++octet, cells += STAGED_PITCH<CHANNELS>) {
        const u32 offset = min(octet * OCTET + own, width - 1) * CHANNELS;
#pragma unroll
        for (int i = 0; i < 2 * CHANNELS; ++i) {
            const int row = i % 2, c = i / 2;
            reinterpret_cast<u8*>(cells + c * PAIRS)[own / 4 * 8 + 4 * row + own % 4] = __ldg(rows[row] + offset + c);
        }
    }
}

// Those of the octets whose aligned words lie inside every row.
template <int CHANNELS> INLINE Octets inner_octets(Octets octets, const MmaShape& shape) {
    const int spare = shape.aligned_source ? 0 : sizeof(uint2);
    const int first = min(max(octets.first, int(!shape.aligned_source)), octets.end);
    return {first, max(min(octets.end, (shape.width * CHANNELS - spare) / (OCTET * CHANNELS)), first)};
}

// Stages the chunk from `first_row` on. Rows after `last_row` repeat that one.
template <int CHANNELS>
INLINE void stage_chunk(const u8* image, int first_row, int last_row, Octets octets, Octets inner, Cell* staged,
                        const MmaShape& shape) {
    const int pair = threadIdx.x / PAIR_THREADS;
    const auto row = [&](int i) { return image + i64(min(first_row + 2 * pair + i, last_row)) * shape.source_pitch; };
    const auto cells = [&](int octet) { return staged + (octet - octets.first) * STAGED_PITCH<CHANNELS> + pair; };
    const Pack<const u8*, 2> rows = {row(0), row(1)};
    if (shape.aligned_source) stage_words<CHANNELS, true>(rows, inner, cells(inner.first));
    else stage_words<CHANNELS, false>(rows, inner, cells(inner.first));
    stage_bytes<CHANNELS>(rows, {octets.first, inner.first}, cells(octets.first), shape.width);
    stage_bytes<CHANNELS>(rows, {inner.end, octets.end}, cells(inner.end), shape.width);
}

// Brings back a position that has passed the end of the ring, by less than its length.
INLINE u32 wrapped(u32 cell, const MmaShape& shape) { return min(cell, cell - u32(shape.ring_cells)); }

// Where the octet of rows of this number begins in the ring.
INLINE u32 ring_cell(int octet, const MmaShape& shape) { return peel(octet, shape.ring_octets) * shape.ring_pitch; }

// `windows` and `weights` begin at the tile, and `staged` at the octet `origin`. `ring` is this lane's octet.
template <int CHANNELS>
INLINE void column_pass(const Cell* staged, int origin, Cell* ring, int groups, const Octets* windows,
                        const uint2* weights, const MmaShape& shape) {
    constexpr int SETS = CHANNELS == 4 ? 2 : CHANNELS;  // the sums of four would not fit the registers
    const Lane lane = own_lane();
#pragma unroll 1
    for (int group = threadIdx.x / WARP; group < groups; group += MMA_WARPS) {
        const int octet = __ldg(&windows[u32(group)].first) - origin + lane.part;
        u32 elements[2 * CHANNELS];
#pragma unroll
        for (int channel = 0; channel < CHANNELS; channel += SETS) {
            constexpr int STEP = STEP_OCTETS * STAGED_PITCH<CHANNELS>;
            int cell = octet * STAGED_PITCH<CHANNELS> + channel * PAIRS + 2 * lane.quad - STEP;
            const auto quads = weigh<SETS>([&] { return staged + (cell += STEP); },
                                           weights + u32(group * shape.column_steps * STEP_WEIGHTS),
                                           shape.column_steps, shape.rounding.between_shift);
#pragma unroll
            for (int i = 0; i < 2 * SETS; ++i) elements[i % 2 * CHANNELS + channel + i / 2] = quads[i % 2][i / 2];
        }
        uint2* halves = reinterpret_cast<uint2*>(ring + (4 * group + lane.part) * CHANNELS) + lane.quad % 2;
#pragma unroll
        for (int i = 0; i < CHANNELS; ++i) halves[2 * i] = {elements[2 * i], elements[2 * i + 1]};
    }
}

// The part of the target that a block fills.
struct TargetTile {
    u8* first;  // in row 0 of the image
    int pitch, height, elements;

    INLINE u8* at(int row, int element) const { return first + (i64(row) * pitch + element); }
};

// Makes the tile's rows in these groups. `task` counts the runs of the strip's groups, at which the
// warps take turns. `store(row, element, quad)` takes four elements, which may lie outside the tile.
template <class Store>
INLINE void row_pass(const Cell* ring, int& task, int strip, int end_group, const Octets* windows, const uint2* weights,
                     const MmaShape& shape, Store store) {
    const Lane lane = own_lane();
#pragma unroll 1
    for (; task < (end_group - strip) * int(shape.tile_runs.value); task += MMA_WARPS) {
        int group = task;
        const int run = peel(group, shape.tile_runs);
        group += strip;
        const Cell* pairs = ring + run * PAIRS + 2 * lane.quad;
        u32 cell = ring_cell(__ldg(&windows[u32(group)].first) + lane.part, shape);
        const auto next_cells = [&] {
            const Cell* cells = pairs + cell;
            cell = wrapped(cell + STEP_OCTETS * shape.ring_pitch, shape);
            return cells;
        };
        const auto quads = weigh<1>(next_cells, weights + u32(group * shape.row_steps * STEP_WEIGHTS), shape.row_steps,
                                    shape.rounding.final_shift);
#pragma unroll
        for (int i = 0; i < 2; ++i) store(OCTET * group + 2 * lane.part + i, run * LINES + 4 * lane.quad, quads[i][0]);
    }
}

// A warp moves a row from shared memory, and stores to each sector once: in words where it has all of it.
INLINE void store_by_sectors(const u32* words, u8* target, int count) {
    const u8* bytes = reinterpret_cast<const u8*>(words);
    const int lane = threadIdx.x % WARP;
    const int head = min(int(-u64(target) % SECTOR), count), tail = count - u32(count - head) % SECTOR;
    if (lane < head) target[lane] = bytes[lane];
    if (tail + lane < count) target[tail + lane] = bytes[tail + lane];
    words += u32(head) / 4 + lane;
#pragma unroll 1
    for (int at = head + 4 * lane; at < tail; at += 4 * WARP, words += WARP)
        *reinterpret_cast<u32*>(target + u32(at)) = __funnelshift_r(words[0], head % 4 ? words[1] : 0, 8 * head);
}

// The same into a permuted target, with a pixel for each lane.
template <int CHANNELS> INLINE void store_by_channel(const u32* words, u8* target, int count, const Strides& strides) {
    const u8* bytes = reinterpret_cast<const u8*>(words);
#pragma unroll 1
    for (int pixel = threadIdx.x % WARP; pixel * CHANNELS < count; pixel += WARP)
#pragma unroll
        for (int c = 0; c < CHANNELS; ++c) target[pixel * strides.pixel + c * strides.channel] = bytes[pixel * CHANNELS + c];
}

// Weights are [group, step, byte of the weight, output, octet], with zeros outside each span.
template <int CHANNELS, int PERMUTED = 0>
__global__ void __launch_bounds__(MMA_THREADS, 4)
resize_mma(const u8* __restrict__ source, u8* __restrict__ target, const Octets* __restrict__ column_windows,
           const uint2* __restrict__ column_weights, const Octets* __restrict__ row_windows,
           const uint2* __restrict__ row_weights, const MmaShape shape) {
    extern __shared__ float4 memory[];
    Cell* staged = reinterpret_cast<Cell*>(memory);
    Cell* ring = staged + shape.staged_cells;

    int image = blockIdx.x;
    const int tile = peel(image, shape.tiles) * shape.tile_groups;  // both count groups
    const int strip = peel(image, shape.strips) * shape.strip_groups;
    const int tile_groups = min(shape.tile_groups, shape.column_groups - tile);
    const int strip_end = min(strip + shape.strip_groups, shape.row_groups);
    const Octets columns = {column_windows[tile].first, column_windows[tile + tile_groups - 1].end};
    const Octets rows = {row_windows[strip].first, row_windows[strip_end - 1].end};
    const Octets inner = inner_octets<CHANNELS>(columns, shape);
    source += image * shape.source_image;
    if constexpr (PERMUTED) target += image_offset(image, shape.target) + tile * OCTET * shape.target.pixel;
    else target += image * shape.target.plane + tile * OCTET * CHANNELS;
    const TargetTile own = {target, shape.target_pitch, shape.target_height,
                            min(tile_groups * OCTET, shape.target_width - tile * OCTET) * CHANNELS};
    column_weights += tile * shape.column_steps * STEP_WEIGHTS + threadIdx.x % WARP;
    row_weights += threadIdx.x % WARP;

    // A last step reads past its window, under weights of zero, where nothing may have been written.
#pragma unroll 1
    for (int cell = (columns.end - columns.first) * STAGED_PITCH<CHANNELS> + threadIdx.x;
         cell < shape.staged_cells + shape.ring_cells; cell += MMA_THREADS)
        staged[cell] = make_uint4(0, 0, 0, 0);

    int task = threadIdx.x / WARP, end_group = strip;
#pragma unroll 1
    for (int octet = rows.first; octet < rows.end; octet += CHUNK_OCTETS) {
        stage_chunk<CHANNELS>(source, OCTET * octet, min(OCTET * rows.end, shape.height) - 1, columns, inner, staged, shape);
        const int first_row = OCTET * end_group;
#pragma unroll 1
        while (end_group < strip_end && __ldg(&row_windows[u32(end_group)].end) <= octet + CHUNK_OCTETS) ++end_group;
        __syncthreads();
        column_pass<CHANNELS>(staged, columns.first, ring + ring_cell(octet + own_lane().quad / 2, shape), tile_groups,
                              column_windows + tile, column_weights, shape);
        __syncthreads();
        if (!PERMUTED && !shape.waiting_pitch) {
            row_pass(ring, task, strip, end_group, row_windows, row_weights, shape, [&](int row, int element, u32 quad) {
                if (row < own.height && element < own.elements) *reinterpret_cast<u32*>(own.at(row, element)) = quad;
            });
            continue;
        }
        u32* waiting = reinterpret_cast<u32*>(staged);
        row_pass(ring, task, strip, end_group, row_windows, row_weights, shape, [&](int row, int element, u32 quad) {
            waiting[(row - first_row) * shape.waiting_pitch + element / 4] = quad;
        });
        __syncthreads();
#pragma unroll 1
        for (int row = first_row + threadIdx.x / WARP; row < min(OCTET * end_group, own.height); row += MMA_WARPS) {
            const u32* words = waiting + (row - first_row) * shape.waiting_pitch;
            if constexpr (PERMUTED) store_by_channel<CHANNELS>(words, own.at(row, 0), own.elements, shape.target);
            else store_by_sectors(words, own.at(row, 0), own.elements);
        }
        __syncthreads();
    }
}
