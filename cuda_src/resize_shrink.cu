// Resample the rows and columns of packed [image, row, column, channel] data in one launch, when the
// rows shrink. Rows go first, and each input element is loaded and converted once.
//
// A block owns a tile of 32 bytes of sums per thread along the flat row, and a strip of output rows.
// - Row pass: a thread walks down the input with LOOKAHEAD rows of loads in flight. At any shrink an
//   input row feeds at most SLOTS output rows, whose sums stay in registers. The plan lists the
//   steps: which row to read, its weight for each slot, and whether the oldest slot is finished.
// - Column pass, after every BATCH_ROWS finished rows, from shared memory: a thread makes 4 adjacent
//   pixels. Eight adjacent lanes take the eight rows, whose pitch is an odd number of 16-byte units,
//   so no scale causes a bank conflict.
//
// CHANNELS is 1 to 4, or 0 for more: then a tile holds one slab of 8 or 16 channels of its pixels.
// Sum is float, double, or int for bytes under integer weights. Every sum takes its taps in order.
// RUN is 4 if every row and slab is aligned to 4 elements, else 1.
//
// The plan guarantees that a batch is a multiple of LOOKAHEAD steps, that tiles and column windows
// start on multiples of 4 elements, and that the windows, padded to quads of taps, lie in their tile.
#include "packs.cuh"
#include "ptx.cuh"

constexpr int SHRINK_THREADS = 128;
constexpr int THREAD_BYTES = 32;
constexpr int BATCH_ROWS = 8;
constexpr int LOOKAHEAD = 4;
constexpr int PADDING_BYTES = 16;

template <class Sum> constexpr int THREAD_ELEMENTS = THREAD_BYTES / sizeof(Sum);

struct ShrinkShape {
    i64 source_image, target_image;  // elements
    Divisor slabs, tiles, strips;
    int width, channels, target_height, target_width;
    int slab_shift;  // log2 of the channels in a slab
    int tile_groups, strip_batches, quads;
    int aligned_target;
    Rounding rounding;
};

template <class Sum, int SLOTS> struct alignas(16) Step {
    int row_ahead;  // the input row of the step LOOKAHEAD later
    int finished;   // the row of the batch that slot 0 completes, or -1
    Sum weight[SLOTS];
};

// One thread's share of the row pass.
template <class In, class Sum, int SLOTS, int RUN> struct RowPass {
    static constexpr int RUNS = THREAD_ELEMENTS<Sum> / RUN;

    const In* source;          // at this thread's first element in row 0
    u32 row_bytes, run_bytes;  // the steps in the source
    Word<sizeof(In) * RUN> loaded[LOOKAHEAD][RUNS];
    Sum sums[SLOTS][THREAD_ELEMENTS<Sum>];
    bool oldest_finished;

    // Runs past the row's end keep their zeros, which padded windows read.
    INLINE void load(int stage, int row, int live_runs) {
        const In* first = stepped(source, row, row_bytes);
#pragma unroll
        for (int run = 0; run < RUNS; ++run) {
            const In* at = run ? stepped(first, run, run_bytes) : first;
            if (run < live_runs) loaded[stage][run] = __ldg(reinterpret_cast<const Word<sizeof(In) * RUN>*>(at));
        }
    }

    INLINE void shift() {
#pragma unroll
        for (int slot = 0; slot < SLOTS; ++slot)
#pragma unroll
            for (int i = 0; i < THREAD_ELEMENTS<Sum>; ++i) sums[slot][i] = slot + 1 < SLOTS ? sums[slot + 1][i] : 0;
    }

    // With SHIFT 1 the sums move down a slot within the multiply-add, which costs no copies.
    template <int SHIFT> INLINE void accumulate(const Sum* weights, const Pack<Sum, RUN>* values) {
#pragma unroll
        for (int slot = 0; slot < SLOTS; ++slot)
#pragma unroll
            for (int i = 0; i < THREAD_ELEMENTS<Sum>; ++i)
                sums[slot][i] = add_image_tap<In>(slot + SHIFT < SLOTS ? sums[slot + SHIFT][i] : Sum(0), weights[slot],
                                                  values[i / RUN][i % RUN]);
    }

    // `rows` is at this thread's first element in shared memory.
    INLINE void add(int stage, const Step<Sum, SLOTS>& step, Sum* rows, int row_pitch,
                    const Rounding& rounding) {
        Pack<Sum, RUN> values[RUNS];
#pragma unroll
        for (int run = 0; run < RUNS; ++run) values[run] = widen_word<Sum, In, RUN>(loaded[stage][run]);
        if constexpr (is_float<In>) {  // a skipped tap would need a copy anyway
            if (oldest_finished) shift();
            accumulate<0>(step.weight, values);
        } else {
            if (oldest_finished) accumulate<1>(step.weight, values);
            else accumulate<0>(step.weight, values);
        }
        oldest_finished = step.finished >= 0;
        if (!oldest_finished) return;
#pragma unroll
        for (int run = 0; run < RUNS; ++run) {
            Pack<Sum, RUN> finished;
#pragma unroll
            for (int i = 0; i < RUN; ++i) finished[i] = between_passes(sums[0][run * RUN + i], rounding);
            store_pack(rows + step.finished * row_pitch + run * int(blockDim.x) * RUN, finished);
        }
    }
};

// Adds four taps of LANES channels, which are LANES words of four sums.
template <class In, int LANES, class Sum>
INLINE void add_quad(Sum* sums, const Sum* window, int stride, const Pack<Sum, 4>& weight) {
#pragma unroll
    for (int word = 0; word < LANES; ++word) {
        const Pack<Sum, 4> values = load_pack<4>(window + word * (LANES == 4 ? stride : 4));
#pragma unroll
        for (int i = 0; i < 4; ++i) {
            const int tap = (4 * word + i) / LANES, lane = (4 * word + i) % LANES;
            sums[lane] = add_image_tap<In>(sums[lane], weight[tap], values[i]);
        }
    }
}

// Four adjacent output pixels of LANES channels. `row` holds pixels `stride` apart, from `origin` on;
// `weights` is [quad, pixel, tap].
template <class In, int LANES, class Sum>
INLINE Pack<Sum, 4 * LANES> filter_columns(const Sum* row, int stride, int origin, const int* starts,
                                             const Sum* weights, int quads) {
    const Pack<int, 4> first = load_pack<4>(starts);
    Pack<Sum, 4 * LANES> sums = {};
    // Two pixels at a time: the loads of all four would crowd the row pass's sums out of the registers.
#pragma unroll
    for (int pair = 0; pair < 4; pair += 2) {
        const Sum* windows[2] = {row + (first[pair] - origin) * stride, row + (first[pair + 1] - origin) * stride};
#pragma unroll 1
        for (int quad = 0; quad < quads; ++quad) {
            const Sum* quad_weights = stepped(weights, quad, 16 * sizeof(Sum)) + 4 * pair;
#pragma unroll
            for (int i = 0; i < 2; ++i) {
                add_quad<In, LANES>(&sums[(pair + i) * LANES], windows[i], stride,
                                    load_sums<Sum, 4>(quad_weights + 4 * i));
                windows[i] += 4 * stride;
            }
        }
    }
    return sums;
}

// `row` is the finished row in shared memory, and `target` its place in the output.
template <class In, int CHANNELS, class Out, class Sum>
INLINE void column_pass(const Sum* row, Out* target, int tile, int origin, int first_channel,
                        const int* starts, const Sum* weights, const ShrinkShape& shape) {
    constexpr int LANES = CHANNELS ? CHANNELS : 4;
    const int channels = CHANNELS ? CHANNELS : shape.channels;
    const int stride = CHANNELS ? CHANNELS : 1 << shape.slab_shift;
    const int part_shift = CHANNELS ? 0 : shape.slab_shift - 2;  // a slab has parts of 4 channels
    const int items = shape.tile_groups << part_shift;
    for (int item = threadIdx.x / BATCH_ROWS; item < items; item += blockDim.x / BATCH_ROWS) {
        const int group = tile * shape.tile_groups + (item >> part_shift);
        const int part = 4 * (item & ((1 << part_shift) - 1));
        const int pixels = shape.target_width - 4 * group, channel = first_channel + part;
        if (pixels <= 0) break;
        if (channel >= channels) continue;
        auto sums = filter_columns<In, LANES>(row + part, stride, origin, starts + 4 * group,
                                                    weights + i64(group) * shape.quads * 16, shape.quads);
        finish<Out, 4 * LANES>(&sums[0], shape.rounding);
        Out* at = target + 4 * group * channels + channel;
#pragma unroll
        for (int word = 0; word < LANES; ++word) {
            const int count = CHANNELS ? pixels * CHANNELS - 4 * word : word < pixels ? channels - channel : 0;
            store_four(at + word * (CHANNELS ? 4 : channels), &sums[4 * word], count, shape.aligned_target);
        }
    }
}

// As many blocks as leave a thread room for its sums, its loads in flight and their addresses. Left
// to itself, the compiler spills to fit one more.
template <class In, class Out, class Sum, int SLOTS, int CHANNELS, int RUN> constexpr int resident_blocks() {
    if (same_type<Sum, double>) return 2;
    const int column_sums = CHANNELS == 0 && sizeof(Out) > sizeof(In) ? 3 : CHANNELS % 4 == 0;
    const int held = THREAD_ELEMENTS<Sum> * (SLOTS + (RUN == 1 ? 7 : sizeof(In)) + column_sums);
    return held <= 40 ? 4 : held <= 80 ? 3 : 2;
}

template <class In, class Out, class Sum, int SLOTS, int CHANNELS, int RUN>
__global__ void __launch_bounds__(SHRINK_THREADS, resident_blocks<In, Out, Sum, SLOTS, CHANNELS, RUN>())
resize_shrink(const In* __restrict__ source, Out* __restrict__ target, const Step<Sum, SLOTS>* __restrict__ steps,
              const int* __restrict__ strip_begins, const int* __restrict__ batch_ends,
              const int* __restrict__ tile_origins, const int* __restrict__ column_starts,
              const Sum* __restrict__ column_weights, const ShrinkShape shape) {
    extern __shared__ float4 memory[];
    const int threads = blockDim.x, thread = threadIdx.x;
    const int row_pitch = threads * THREAD_ELEMENTS<Sum> + PADDING_BYTES / int(sizeof(Sum));
    Sum* rows = reinterpret_cast<Sum*>(memory);
    Step<Sum, SLOTS>* staged = reinterpret_cast<Step<Sum, SLOTS>*>(rows + BATCH_ROWS * row_pitch);

    int image = blockIdx.x;
    const int first_channel = CHANNELS ? 0 : peel(image, shape.slabs) << shape.slab_shift;
    const int tile = peel(image, shape.tiles), strip = peel(image, shape.strips);
    const int channels = CHANNELS ? CHANNELS : shape.channels, origin = tile_origins[tile];
    const int first_batch = strip * shape.strip_batches;
    const int end_batch = min(first_batch + shape.strip_batches, (shape.target_height - 1) / BATCH_ROWS + 1);
    const int begin = strip_begins[strip], step_count = batch_ends[end_batch - 1] - begin;

    RowPass<In, Sum, SLOTS, RUN> pass = {};
    const int slab_mask = (1 << shape.slab_shift) - 1, element = thread * RUN;
    const int channel = CHANNELS ? 0 : first_channel + (element & slab_mask);
    const int first = origin * channels + (CHANNELS ? element : (element >> shape.slab_shift) * channels + channel);
    pass.source = source + image * shape.source_image + first;
    const int pitch = shape.width * channels;
    const int run_pitch = CHANNELS ? threads * RUN : (threads * RUN >> shape.slab_shift) * channels;
    pass.row_bytes = u32(pitch) * sizeof(In);
    pass.run_bytes = u32(run_pitch) * sizeof(In);
    int live_runs = 0;
#pragma unroll
    for (int run = 0; run < pass.RUNS; ++run)
        live_runs += channel < channels && first + run * run_pitch < pitch;
#pragma unroll
    for (int stage = 0; stage < LOOKAHEAD; ++stage)
        pass.load(stage, steps[begin - LOOKAHEAD + stage].row_ahead, live_runs);

    // Read from global memory, the steps would queue behind the rows just asked for.
    for (int i = thread; i < step_count; i += threads) staged[i] = steps[begin + i];
    __syncthreads();

    int step = 0;
    for (int batch = first_batch; batch < end_batch; ++batch) {
        for (const int end = batch_ends[batch] - begin; step < end; step += LOOKAHEAD) {
            const int runs_ahead = step + LOOKAHEAD < step_count ? live_runs : 0;
#pragma unroll
            for (int stage = 0; stage < LOOKAHEAD; ++stage) {
                const Step<Sum, SLOTS> current = staged[step + stage];
                pass.add(stage, current, rows + element, row_pitch, shape.rounding);
                pass.load(stage, current.row_ahead, runs_ahead);
            }
        }
        __syncthreads();
        const int row = thread % BATCH_ROWS, target_row = batch * BATCH_ROWS + row;
        if (target_row < shape.target_height)
            column_pass<In, CHANNELS>(
                rows + row * row_pitch,
                target + image * shape.target_image + i64(target_row) * (shape.target_width * channels),
                tile, origin, first_channel, column_starts, column_weights, shape);
        __syncthreads();
    }
}
