// Resample the rows and columns of [image, row, column, channel] data in one launch, when the rows
// shrink. Rows go first, and each input element is loaded and converted once.
//
// A block owns a tile of 32 bytes of sums per thread along the flat row, and a strip of output rows.
// - Row pass: a thread walks down the input with LOOKAHEAD rows of loads in flight. At any shrink an
//   input row feeds at most SLOTS output rows, whose sums stay in registers. The plan lists the
//   steps: whether the oldest slot is finished, which row to read next, and its weight for each slot.
// - Column pass, after every BATCH_ROWS finished rows, from shared memory: a thread makes 4 adjacent
//   pixels. Eight adjacent lanes take the eight rows, whose pitch is an odd number of 16-byte units,
//   so no scale causes a bank conflict.
// - Results of one byte would fill a quarter of each sector from there. They go back to shared
//   memory, and are then stored in whole sectors.
//
// CHANNELS is 1 to 4, or 0 for more: then a tile holds one slab of 8 or 16 channels of its pixels.
// Sum is float, double, or int for bytes under integer weights. Every sum takes its taps in order.
// RUN is 4 if every row and slab is aligned to 4 elements, else 1. A PERMUTED target gets each channel
// of a thread's 4 pixels on its own.
//
// The plan guarantees that a batch is a multiple of ROUND_STEPS steps, that tiles and column windows
// start on multiples of 4 elements, and that the windows, padded to quads of taps, lie in their tile.
// It also keeps the rows of a strip within 2^32 bytes of its first.
#include "packs.cuh"
#include "ptx.cuh"
#include "strides.cuh"

constexpr int SHRINK_THREADS = 128;
constexpr int THREAD_BYTES = 32;
constexpr int BATCH_ROWS = 8;
constexpr int ROUND_STEPS = 4;
constexpr int SECTOR_BYTES = 32;

template <class Sum> constexpr int THREAD_ELEMENTS = THREAD_BYTES / sizeof(Sum);

// Words of bytes need twice the rows to keep as much of the memory's work in flight.
template <class In, int RUN> constexpr int LOOKAHEAD = (sizeof(In) == 1 && RUN == 4 ? 2 : 1) * ROUND_STEPS;

// A byte needs no conversion: its bits are the subnormal float byte * 2^-149. The plan makes up for
// that with powers of two in the weights of both passes, which changes no digit of a sum.
template <class In, class Sum> constexpr bool READS_SUBNORMALS = same_type<In, u8> && same_type<Sum, float>;

template <class Out, int CHANNELS> constexpr bool HOLDS_RESULTS = sizeof(Out) == 1 && CHANNELS > 0;

struct ShrinkShape {
    Strides target;
    i64 source_image;  // elements, as the pitches are
    Divisor slabs, tiles, strips;
    int source_pitch, target_pitch;
    int width, channels, target_height, target_width;
    int slab_shift;  // log2 of the channels in a slab
    int tile_groups, batches, strip_batches, quads;
    int group_bytes;  // in the table of groups: the offset of each pixel's window, and then the weights
    // In shared memory, in bytes: rows of sums, then any rows of results, then the steps.
    int sums_pitch, held_start, held_pitch, steps_start;
    int aligned_target;
    Rounding rounding;
};

// In shared memory both rows become offsets in bytes, and `row` is that of the step LOOKAHEAD later.
template <class Sum, int SLOTS> struct alignas(16) Step {
    u32 row;       // to read
    int finished;  // the row of the batch that slot 0 has completed before this step, or -1
    Sum weight[SLOTS];
};

struct BatchSteps {
    int first;  // neither this batch nor a later one needs an earlier step
    int end;
};

struct Tile {
    int origin;  // the first pixel that it reads
    int length;  // the elements that it makes of a row
};

template <class T> INLINE T* bytes_on(T* at, int bytes) { return (T*)((const u8*)at + bytes); }

// One thread's share of the row pass.
template <class In, class Sum, int SLOTS, int RUN> struct RowPass {
    static constexpr int RUNS = THREAD_ELEMENTS<Sum> / RUN, STAGES = LOOKAHEAD<In, RUN>;
    using Stored = Word<sizeof(In) * RUN>;

    const In* source;  // at this thread's first element in the strip's first row
    int run_pitch;
    int live_runs;  // the others lie past the row's end, and keep their zeros for padded windows
    Sum* rows;      // at this thread's first element in shared memory
    Either<same_type<In, u8>, u32, Stored> loaded[STAGES][RUNS];
    Sum sums[SLOTS][THREAD_ELEMENTS<Sum>];

    INLINE void load(int stage, u32 offset) {
        const In* first = stepped(source, offset, 1);
#pragma unroll
        for (int run = 0; run < RUNS; ++run)
            if (run < live_runs) loaded[stage][run] = __ldg(reinterpret_cast<const Stored*>(first + run * run_pitch));
    }

    INLINE Pack<Sum, RUN> values_of(int stage, int run) const {
        if constexpr (READS_SUBNORMALS<In, Sum>) {
            const u32 word = loaded[stage][run];
            Pack<Sum, RUN> values;
#pragma unroll
            for (int i = 0; i < RUN; ++i) values[i] = __uint_as_float(RUN == 1 ? word : __byte_perm(word, 0, 0x4440 + i));
            return values;
        } else {
            return widen_word<Sum, In, RUN>(loaded[stage][run]);
        }
    }

    INLINE void shift() {
#pragma unroll
        for (int slot = 0; slot < SLOTS; ++slot)
#pragma unroll
            for (int i = 0; i < THREAD_ELEMENTS<Sum>; ++i) sums[slot][i] = slot + 1 < SLOTS ? sums[slot + 1][i] : 0;
    }

    // With SHIFT 1 the sums move down a slot within the multiply-add, which costs no copies.
    template <int SHIFT> INLINE void accumulate(int stage, const Step<Sum, SLOTS>& step) {
        Pack<Sum, RUN> values[RUNS];
#pragma unroll
        for (int run = 0; run < RUNS; ++run) values[run] = values_of(stage, run);
#pragma unroll
        for (int slot = 0; slot < SLOTS; ++slot)
#pragma unroll
            for (int i = 0; i < THREAD_ELEMENTS<Sum>; ++i) {
                const Sum sum = slot + SHIFT < SLOTS ? sums[slot + SHIFT][i] : Sum(0), value = values[i / RUN][i % RUN];
                if constexpr (READS_SUBNORMALS<In, Sum>) sums[slot][i] = __fmaf_ieee_rn(step.weight[slot], value, sum);
                else sums[slot][i] = add_image_tap<In>(sum, step.weight[slot], value);
            }
    }

    INLINE void store_oldest(int offset, const Rounding& rounding) {
#pragma unroll
        for (int run = 0; run < RUNS; ++run) {
            Pack<Sum, RUN> finished;
#pragma unroll
            for (int i = 0; i < RUN; ++i) finished[i] = between_passes(sums[0][run * RUN + i], rounding);
            store_pack(bytes_on(rows, offset) + run * WARP * RUN, finished);
        }
    }

    INLINE void take(int stage, const Step<Sum, SLOTS> step, const Rounding& rounding) {
        if constexpr (is_float<In>) {  // a skipped tap would need a copy anyway
            if (step.finished >= 0) {
                store_oldest(step.finished, rounding);
                shift();
            }
            accumulate<0>(stage, step);
        } else if (step.finished >= 0) {
            store_oldest(step.finished, rounding);
            accumulate<1>(stage, step);
        } else {
            accumulate<0>(stage, step);
        }
        load(stage, step.row);
    }

    template <int FIRST_STAGE> INLINE void take_round(const Step<Sum, SLOTS>* steps, const Rounding& rounding) {
#pragma unroll
        for (int i = 0; i < ROUND_STEPS; ++i) take(FIRST_STAGE + i, steps[i], rounding);
    }

    // With two rounds of stages, a batch may begin and end between them.
    INLINE void take_batch(const Step<Sum, SLOTS>* steps, int begin, int end, const Rounding& rounding) {
        bool is_halfway = u32(begin) % STAGES;
        steps += begin;
#pragma unroll 1
        for (int left = end - begin; left; is_halfway = false) {
            if (STAGES == ROUND_STEPS || !is_halfway) {
                take_round<0>(steps, rounding);
                steps += ROUND_STEPS, left -= ROUND_STEPS;
            }
            if constexpr (STAGES > ROUND_STEPS) {
                if (!left) break;
                take_round<ROUND_STEPS>(steps, rounding);
                steps += ROUND_STEPS, left -= ROUND_STEPS;
            }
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

// Four adjacent output pixels of LANES channels. `row` holds pixels `stride` apart, and the windows
// are `offsets` bytes into it; `weights` is [quad, pixel, tap]. Windows of FLAT_QUADS take no loop.
template <class In, int LANES, int FLAT_QUADS, class Sum>
INLINE Pack<Sum, 4 * LANES> filter_columns(const Sum* row, int stride, const Pack<int, 4> offsets, const Sum* weights,
                                           int quads) {
    Pack<Sum, 4 * LANES> sums = {};
    // Two pixels at a time: the loads of all four would crowd the row pass's sums out of the registers.
#pragma unroll
    for (int pair = 0; pair < 4; pair += 2) {
        const Sum* windows[2] = {bytes_on(row, offsets[pair]), bytes_on(row, offsets[pair + 1])};
        const Sum* taps = weights + 4 * pair;
        const auto add_next = [&] {
#pragma unroll
            for (int i = 0; i < 2; ++i) {
                add_quad<In, LANES>(&sums[(pair + i) * LANES], windows[i], stride, load_sums<Sum, 4>(taps + 4 * i));
                windows[i] += 4 * stride;
            }
            taps += 16;
        };
        if (FLAT_QUADS && quads == FLAT_QUADS) {
#pragma unroll
            for (int quad = 0; quad < FLAT_QUADS; ++quad) add_next();
        } else {
#pragma unroll 1
            for (int quad = 0; quad < quads; ++quad) add_next();
        }
    }
    return sums;
}

// Four results of one byte each.
template <class Out, class Sum> INLINE u32 packed_bytes(const Sum* sums) {
    if constexpr (same_type<Out, u8> && same_type<Sum, float>) {
        return clamped_bytes(__float2int_rn(sums[0]), __float2int_rn(sums[1]), __float2int_rn(sums[2]),
                             __float2int_rn(sums[3]));
    } else {
        return bit_cast<u32>(narrow_pack<Out, 4>(sums));
    }
}

// A batch's rows of a tile in the target, and those in shared memory that hold results of one byte.
template <class Out> struct TargetRows {
    Out* first;
    u32 row_bytes;
    int length;  // elements
    u8* held;
    int held_pitch;

    INLINE Out* row_at(int row) const { return stepped(first, row, row_bytes); }

    // As far into a 16-byte word as its place in the target is.
    INLINE u8* held_row(int row) const { return held + row * held_pitch + u64(row_at(row)) % 16; }

    // The bytes of a row that lie before its first whole sector, and before the end of its last.
    INLINE int head(int row) const { return min(int(-u64(row_at(row)) % SECTOR_BYTES), length); }
    INLINE int tail(int row) const { return head(row) + ((length - head(row)) & -SECTOR_BYTES); }

    template <int BYTES> INLINE void store_held(int row, u32 place) const {
        store_global(reinterpret_cast<u8*>(row_at(row)) + place, load_pack<BYTES>(held_row(row) + place));
    }

    // Stores each sector once: whole ones in words, and a row's two ends with a lane for each byte.
    INLINE void store_held_rows(int count) const {
        if (const int row = threadIdx.x % BATCH_ROWS; row < count) {
#pragma unroll 1
            for (int i = head(row) + threadIdx.x / BATCH_ROWS * 16; i < tail(row); i += blockDim.x * (16 / BATCH_ROWS))
                store_held<16>(row, i);
        }
        if ((u64(first) | row_bytes | length) % SECTOR_BYTES == 0) return;
        const int lane = threadIdx.x % WARP;
#pragma unroll 1
        for (int row = threadIdx.x / WARP; row < count; row += blockDim.x / WARP) {
            if (lane < head(row)) store_held<1>(row, lane);
            if (tail(row) + lane < length) store_held<1>(row, tail(row) + lane);
        }
    }
};

// From `row_sums` in shared memory to `row` of the target.
template <class In, int CHANNELS, int FLAT_QUADS, int PERMUTED, class Out, class Sum>
INLINE void column_pass(const Sum* row_sums, const TargetRows<Out>& target, int row, int first_channel,
                        const int4* groups, int first_group, const ShrinkShape& shape) {
    constexpr int LANES = CHANNELS ? CHANNELS : 4;
    const int channels = CHANNELS ? CHANNELS : shape.channels;
    const int stride = CHANNELS ? CHANNELS : 1 << shape.slab_shift;
    const int part_shift = CHANNELS ? 0 : shape.slab_shift - 2;  // a slab has parts of 4 channels
    const int item = threadIdx.x / BATCH_ROWS, part = 4 * (item & ((1 << part_shift) - 1));
    const int channel = first_channel + part, groups_at_once = blockDim.x / BATCH_ROWS >> part_shift;
    if (channel >= channels) return;
    u8* held = target.held_row(row);
    const int4* group = stepped(groups, first_group + (item >> part_shift), shape.group_bytes);
#pragma unroll 1
    for (int place = 4 * (item >> part_shift) * channels; place < target.length;
         place += 4 * groups_at_once * channels, group = bytes_on(group, groups_at_once * shape.group_bytes)) {
        auto sums = filter_columns<In, LANES, FLAT_QUADS>(row_sums + part, stride, bit_cast<Pack<int, 4>>(__ldg(group)),
                                                          reinterpret_cast<const Sum*>(group + 1), shape.quads);
        Rounding rounding = shape.rounding;
        if constexpr (!is_float<In>) rounding.headroom.up = 1;  // as in every plan; now the compiler knows
        finish<Out, 4 * LANES>(&sums[0], rounding);
        if constexpr (PERMUTED) {
            const int pixel = 4 * first_group + place / channels;
            Out* at = target.row_at(row) + place / channels * shape.target.pixel + channel * shape.target.channel;
#pragma unroll
            for (int lane = 0; lane < LANES; ++lane, at += shape.target.channel) {
                const Sum four[4] = {sums[lane], sums[LANES + lane], sums[2 * LANES + lane], sums[3 * LANES + lane]};
                if (channel + lane < channels)
                    store_four(at, four, shape.target_width - pixel, shape.aligned_target, shape.target.pixel);
            }
        } else if constexpr (HOLDS_RESULTS<Out, CHANNELS>) {
            u32 words[LANES];
#pragma unroll
            for (int word = 0; word < LANES; ++word) words[word] = packed_bytes<Out>(&sums[4 * word]);
            if (shape.aligned_target) {
#pragma unroll
                for (int word = 0; word < LANES; ++word) reinterpret_cast<u32*>(held + place)[word] = words[word];
            } else {
#pragma unroll
                for (int i = 0; i < 4 * LANES; ++i) held[place + i] = words[i / 4] >> 8 * (i % 4);
            }
        } else {
            Out* at = target.row_at(row) + (place + channel);
#pragma unroll
            for (int word = 0; word < LANES; ++word) {
                const int offset = word * (CHANNELS ? 4 : channels), left = target.length - place - offset;
                store_four(at + offset, &sums[4 * word], CHANNELS || left <= 0 ? left : channels - channel,
                           shape.aligned_target);
            }
        }
    }
}

// The column pass weighs most in mild shrinks of bytes, so windows of their length get code with no
// loop, where the registers have room for it.
template <class In, class Out, class Sum, int SLOTS, int CHANNELS, int RUN> constexpr int flat_quads() {
    const bool has_room = SLOTS == 2 || (SLOTS == 4 && RUN == 4);
    return READS_SUBNORMALS<In, Sum> && HOLDS_RESULTS<Out, CHANNELS> && has_room ? SLOTS / 2 + (CHANNELS < 4) : 0;
}

// As many blocks as leave a thread room for its sums, its loads in flight and their addresses. Left
// to itself, the compiler spills to fit one more.
template <class In, class Out, class Sum, int SLOTS, int CHANNELS, int RUN> constexpr int resident_blocks() {
    if (same_type<Sum, double>) return 2;
    // Colour just fits. For one channel, sm_120's compiler loads far ahead, and the others need no limit.
    if (SLOTS == 4 && CHANNELS < 4 && flat_quads<In, Out, Sum, SLOTS, CHANNELS, RUN>()) return CHANNELS > 1 ? 4 : 2;
    const int column_sums = CHANNELS == 0 && (sizeof(In) == 1 || sizeof(Out) > sizeof(In)) ? 3 : CHANNELS % 4 == 0;
    const int loads = RUN == 1 ? 7 : sizeof(In) * LOOKAHEAD<In, RUN> / ROUND_STEPS;
    const int held = THREAD_ELEMENTS<Sum> * (SLOTS + loads + column_sums);
    return held <= 40 ? 4 : held <= 80 ? 3 : 2;
}

template <class In, class Out, class Sum, int SLOTS, int CHANNELS, int RUN, int PERMUTED = 0>
__global__ void __launch_bounds__(SHRINK_THREADS, PERMUTED ? 2 : resident_blocks<In, Out, Sum, SLOTS, CHANNELS, RUN>())
resize_shrink(const In* __restrict__ source, Out* __restrict__ target, const Step<Sum, SLOTS>* __restrict__ steps,
              const BatchSteps* __restrict__ batches, const Tile* __restrict__ tiles, const int4* __restrict__ groups,
              const ShrinkShape shape) {
    extern __shared__ float4 memory[];
    Sum* sums = reinterpret_cast<Sum*>(memory);
    Step<Sum, SLOTS>* staged = reinterpret_cast<Step<Sum, SLOTS>*>(bytes_on(memory, shape.steps_start));

    int image = blockIdx.x;
    const int first_channel = CHANNELS ? 0 : peel(image, shape.slabs) << shape.slab_shift;
    const int across = peel(image, shape.tiles), strip = peel(image, shape.strips);
    const Tile tile = tiles[across];
    const int channels = CHANNELS ? CHANNELS : shape.channels, first_batch = strip * shape.strip_batches;
    const int end_batch = min(first_batch + shape.strip_batches, shape.batches);
    const int first_step = batches[first_batch].first, step_count = batches[end_batch - 1].end - first_step;
    steps += first_step;
    const u32 first_row = steps->row, row_bytes = u32(shape.source_pitch) * sizeof(In);
    const auto offset_at = [&](int i) { return (steps[i].row - first_row) * row_bytes; };

    // A warp's runs are adjacent, so that one address serves all of a thread's loads from a row.
    RowPass<In, Sum, SLOTS, RUN> pass = {};
    const int element = threadIdx.x / WARP * WARP * THREAD_ELEMENTS<Sum> + threadIdx.x % WARP * RUN;
    const int channel = CHANNELS ? 0 : first_channel + (element & ((1 << shape.slab_shift) - 1));
    const int first = tile.origin * channels + (CHANNELS ? element : (element >> shape.slab_shift) * channels + channel);
    pass.source = stepped(source + image * shape.source_image + first, first_row, row_bytes);
    pass.run_pitch = CHANNELS ? WARP * RUN : (WARP * RUN >> shape.slab_shift) * channels;
    // The shuffle changes nothing, but keeps the compiler from working this out again for every row.
    pass.rows = sums + __shfl_sync(~0u, element, threadIdx.x % WARP);
#pragma unroll
    for (int run = 0; run < pass.RUNS; ++run)
        pass.live_runs += channel < channels && first + run * pass.run_pitch < shape.width * channels;
#pragma unroll
    for (int stage = 0; stage < pass.STAGES; ++stage)
        if (stage < ROUND_STEPS || step_count > ROUND_STEPS) pass.load(stage, offset_at(stage));

    // Read from global memory, the steps would queue behind the rows just asked for.
#pragma unroll 1
    for (int i = threadIdx.x; i < step_count; i += blockDim.x) {
        Pack<Step<Sum, SLOTS>, 1> one = load_pack<1>(steps + i);
        one[0].row = offset_at(min(i + pass.STAGES, step_count - 1));
        one[0].finished *= shape.sums_pitch;
        store_pack(staged + i, one);
    }
    __syncthreads();

    const int first_group = across * shape.tile_groups;
    if constexpr (PERMUTED) target += image_offset(image, shape.target) + 4 * first_group * shape.target.pixel;
    else target += image * shape.target.plane + 4 * first_group * channels;
    TargetRows<Out> rows = {target, u32(shape.target_pitch) * u32(sizeof(Out)), tile.length,
                            reinterpret_cast<u8*>(memory) + shape.held_start, shape.held_pitch};
    rows.first = rows.row_at(first_batch * BATCH_ROWS);
#pragma unroll 1
    for (int batch = first_batch, step = 0; batch < end_batch; ++batch, rows.first = rows.row_at(BATCH_ROWS)) {
        const int end = batches[batch].end - first_step, rows_left = shape.target_height - batch * BATCH_ROWS;
        pass.take_batch(staged, step, end, shape.rounding);
        step = end;
        __syncthreads();
        if (const int row = threadIdx.x % BATCH_ROWS; row < rows_left)
            column_pass<In, CHANNELS, flat_quads<In, Out, Sum, SLOTS, CHANNELS, RUN>(), PERMUTED>(
                bytes_on(sums, row * shape.sums_pitch), rows, row, first_channel, groups, first_group, shape);
        __syncthreads();
        if constexpr (HOLDS_RESULTS<Out, CHANNELS> && !PERMUTED) rows.store_held_rows(min(rows_left, BATCH_ROWS));
    }
}
