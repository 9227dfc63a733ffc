// The means of blocks along up to three axes.
//
// The slices and rows of a row of blocks are added in registers, and its columns from that one row
// of sums. Integers are added as floats too: Python chooses a type in which the sums are exact and
// no quotient rounds across a tie.
#include "headroom.h"
#include "means.h"

namespace {

using namespace means;

constexpr i64 ROW_BYTES = 16 << 10;     // of sums, which stay in the nearest cache
constexpr i64 STAGE_BYTES = 512 << 10;  // of copied inputs; as in block_mean.py
constexpr i64 LAYER_ITEMS = 32 << 10;   // in one row of all the slices of a block
constexpr i64 MOST_STREAMS = 8;         // rows that are read side by side

struct Header {
    Dtype source, target, sums;
    i64 factors[AXES];
};

template <class Sum> struct Totals {
    Sum *sums, *counts;
};

// Adds the packed rows of a box to `before`, or else to zeros. The slices come first.
template <class Sum, class T, bool COUNTS>
void add_rows(const Masked& x, const Box& box, const NoData nodata, Sum scale,
              const Totals<Sum> before, const Totals<Sum> after) {
    constexpr int N = (COUNTS ? 64 : 128) / sizeof(Sum);
    using Sums = Vec<Sum, N>;
    using Bits = BitsOf<T>;
    const i64 slices = box[SLICES].size(), rows = box[ROWS].size();
    const char* const first = x.values.row(box, box[SLICES].start, box[ROWS].start);
    const char* const masks = x.mask.row(box, box[SLICES].start, box[ROWS].start);
    const i64 down = x.values.strides[ROWS], deep = x.values.strides[SLICES];
    const i64 mask_down = x.mask.strides[ROWS], mask_deep = x.mask.strides[SLICES];
    along_row<N>(box.length(), [&](i64 i) INLINE_LAMBDA {
        Sums total = before.sums ? load<Sums>(before.sums + i) : Sums(0);
        Vec<i32, N> count = i32(slices * rows);
#pragma nounroll
        for (i64 y = 0; y < rows; ++y) {
            const auto term = [&](i64 z) INLINE_LAMBDA {
                const char* at = first + (y * down + z * deep + i * SIZE<T>);
                for (int line = 0; line < N * SIZE<T>; line += 64) prefetch(at, rows * down + line);
                auto bits = load<Vec<Bits, N>>(at);
                if constexpr (COUNTS) {
                    const auto invalid =
                        nodata.invalid<Bits, N>(bits, masks, y * mask_down + z * mask_deep + i);
                    bits &= ~cast<Bits>(invalid);
                    count += cast<i32>(invalid);
                }
                const Sums value = widen<Sum, T>(bit_cast<Vec<Storage<T>, N>>(bits));
                return same_type<T, double> ? value * scale : value;
            };
            Sums part = term(0);  // the zero in `total` takes the sign off a sum of -0.0
#pragma nounroll
            for (i64 z = 1; z < slices; ++z) part += term(z);
            total += part;
        }
        store(after.sums + i, total);
        if constexpr (COUNTS)
            store(after.counts + i, before.sums ? load<Sums>(before.counts + i) + cast<Sum>(count)
                                                : cast<Sum>(count));
    });
}

// Adds each `factor` pixels of a row. It may read and write a vector past the ends.
template <class Sum>
void add_columns(const Sum* in, i64 pixels, i64 channels, i64 factor, Sum* out) {
    i64 x = 0;
    if (channels == 1 && factor == 2)
        for (; x + 2 * LANES <= pixels; x += 2 * LANES, out += LANES) {
            const auto pairs = load<Vec<Sum, 2 * LANES>>(in + x);
            store(out, pairs.even + pairs.odd);
        }
    const auto add = [&](i64 count) INLINE_LAMBDA {
        for (; x + count <= pixels; x += count, out += channels)
#pragma nounroll
            for (i64 c = 0; c < channels; c += 4) {
                const Sum* at = in + x * channels + c;
                auto total = load<Vec<Sum, 4>>(at);
#pragma nounroll
                for (i64 k = 1; k < count; ++k) total += load<Vec<Sum, 4>>(at + k * channels);
                store(out + c, total);
            }
    };
    if (channels == 1) {
        for (; x + 4 * factor <= pixels; x += 4 * factor, out += 4) {
            Vec<Sum, 4> totals = 0;
#pragma nounroll
            for (const Sum *at = in + x, *end = at + factor; at < end; ++at)
                totals += Vec<Sum, 4>{at[0], at[factor], at[2 * factor], at[3 * factor]};
            store(out, totals);
        }
    } else if (channels <= 4 && factor == 2) {
        for (; x + 2 <= pixels; x += 2, out += channels)
            store(out, load<Vec<Sum, 4>>(in + x * channels) +
                           load<Vec<Sum, 4>>(in + (x + 1) * channels));
    }
    add(factor);
    if (x < pixels) add(pixels - x);
}

template <class Sum> class BlockMean {
public:
    BlockMean(Call& call, const Header& header)
        : header(header),
          validity(call.job.read<Validity>()),
          volumes(call, header.source, header.target),
          add(with_dtype(header.source, [&]<class T>() -> Add {
              if constexpr (same_type<Sum, double> || (__is_integral(T) && SIZE<T> < 4))
                  return validity.active ? add_rows<Sum, T, true> : add_rows<Sum, T, false>;
              __builtin_trap();
          })) {}

    void run(Call& call) {
        const i64* factors = header.factors;
        const i64 length = min<i64>(ROW_BYTES / sizeof(Sum), LAYER_ITEMS / factors[SLICES]);
        const i64 channels = clamp<i64>(length / factors[COLUMNS], 1, volumes.outputs[CHANNELS]);
        const i64 most_columns = max<i64>(length / factors[COLUMNS] / channels, 1);
        const i64 columns =
            ceil_div(volumes.outputs[COLUMNS], ceil_div(volumes.outputs[COLUMNS], most_columns));
        const i64 items = max<i64>(columns * factors[COLUMNS] * channels, WIDE);
        staged_rows = max<i64>(STAGE_BYTES / (factors[SLICES] * (9 * items + 128)), 1);
        const Box largest{
            {{0, 1}, {0, max<i64>(staged_rows / factors[ROWS], 1)}, {0, columns}, {0, channels}}};
        const auto row = [&] { return call.scratch.take<Sum>(items + WIDE); };
        for (Totals<Sum>& totals : rows) totals = {row(), row()};
        blocks = {row(), row()}, scaled = {row(), row()};
        Box tile;
        Masked x, out;
        while (volumes.seek(call.next_task(), largest, tile, x, out))
            fill(x, out, tile, call.scratch);
    }

private:
    using Add = void (*)(const Masked&, const Box&, NoData, Sum, Totals<Sum>, Totals<Sum>);

    const Header header;
    const Validity validity;
    const Volumes volumes;
    const Add add;
    i64 staged_rows;
    Totals<Sum> rows[2], blocks, scaled;

    Box inputs_of(Box box) const {
        for (int axis = 0; axis < AXES; ++axis)
            box[axis] = {box[axis].start * header.factors[axis],
                         min(box[axis].stop * header.factors[axis], volumes.inputs[axis])};
        return box;
    }

    // Adds up one row of blocks. Only invalid inputs make it count them.
    void add_blocks(const Masked& x, const Box& inputs, Sum scale, Totals<Sum> to,
                    Scratch scratch) const {
        const i64 step = min(staged_rows, MOST_STREAMS);
        Totals<Sum> so_far{};
        Box some = inputs;
        for (i64 y = inputs[ROWS].start, turn = 0; y < inputs[ROWS].stop; y += step, turn ^= 1) {
            some[ROWS] = {y, min(y + step, inputs[ROWS].stop)};
            Scratch rest = scratch;
            add(x.read(some, rest), some, validity.nodata, scale, so_far, rows[turn]);
            so_far = rows[turn];
        }
        const i64 pixels = inputs[COLUMNS].size(), channels = inputs[CHANNELS].size();
        add_columns(so_far.sums, pixels, channels, header.factors[COLUMNS], to.sums);
        if (validity.active)
            add_columns(so_far.counts, pixels, channels, header.factors[COLUMNS], to.counts);
    }

    void count_all(const Box& inputs, i64 length) const {
        const i64 factor = header.factors[COLUMNS], last = length - inputs[CHANNELS].size();
        const i64 layers = inputs[SLICES].size() * inputs[ROWS].size();
        const Sum whole = Sum(layers * factor);
        const Sum cut = Sum(layers * ((inputs[COLUMNS].size() - 1) % factor + 1));
        for (i64 i = 0; i < length; ++i) blocks.counts[i] = i < last ? whole : cut;
    }

    // Replaces each total that is not finite by its mean from scaled inputs, with a count of 1.
    void mend(const Masked& x, const Box& inputs, i64 length, Scratch scratch) const {
        add_blocks(x, inputs, HEADROOM_SCALE, scaled, scratch);
        for (i64 i = 0; i < length; ++i)
            if (!__builtin_isfinite(blocks.sums[i])) {
                blocks.sums[i] = scaled.sums[i] / blocks.counts[i] / Sum(HEADROOM_SCALE);
                blocks.counts[i] = 1;
            }
    }

    void fill(Masked x, const Masked& out, const Box& tile, Scratch scratch) const {
        if (header.factors[ROWS] <= staged_rows) x = x.read(inputs_of(tile), scratch);
        const Masked target = out.room(tile, scratch);
        i64 counted_rows = 0;
        tile.for_rows([&](i64 z, i64 y) {
            Box row = tile;
            row[ROWS] = {y, y + 1};
            const Box inputs = inputs_of(row);
            add_blocks(x, inputs, 1, blocks, scratch);
            if (!validity.active && counted_rows != inputs[ROWS].size())
                count_all(inputs, tile.length()), counted_rows = inputs[ROWS].size();
            if (header.source == Dtype::float64 && left_float_range() & OVERFLOWED)
                mend(x, inputs, tile.length(), scratch), counted_rows = 0;
            store_means(blocks.sums, blocks.counts, tile.length(), validity, header.target,
                        target.values.row(tile, z, y), target.mask.row(tile, z, y));
        });
        out.write(target, tile);
    }
};

}  // namespace

KERNEL(block_mean) {
    const auto header = call.job.read<Header>();
    if (header.sums == Dtype::float32)
        BlockMean<float>(call, header).run(call);
    else
        BlockMean<double>(call, header).run(call);
    return 0;
}
