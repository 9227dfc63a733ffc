// Copy the chosen columns of one row, for each of one or two taps:
//
//   out[x, c, tap] = row[inputs[tap][x], c], or zero for an input of -1
//
// The source has any strides and byte order. Nothing is read outside the range from the lowest
// chosen byte to the highest, and nothing is written past the row.
//
// Narrow pixels are cut greedily into groups. A group is up to 16 adjacent bytes of the result, and
// takes one 16-byte load, one byte shuffle and one store. Planar channels and distant taps take a
// load and a shuffle each, and a strong shrink fills the vector with two or four short loads. The
// shuffle also reverses flipped rows and swapped bytes and makes zeros, for free. Wide pixels are
// copied whole, and what is left goes item by item.
#include "columns.h"

namespace {

using Bytes = Vec<u8, 16>;

constexpr i64 ZEROS = INT64_MIN;  // as an offset
constexpr i64 MOST_LOADS = 8192;
constexpr i64 LEAST_GROUPED_ROWS = 12;
constexpr i64 MOST_GROUPED_PIXEL = 8;  // bytes

i64 channel_offset(const Image& image, i64 channel) {
    i64 offset = 0;
    for (int axis = image.channel_rank - 1; axis > 0; axis--) {
        offset += channel % image.channel_shape[axis] * image.channel_strides[axis];
        channel /= image.channel_shape[axis];
    }
    return image.channel_rank ? offset + channel * image.channel_strides[0] : 0;
}

// The channels' one stride, unless their axes cannot be merged.
bool merge_channels(const Image& image, i64& stride) {
    i64 length = 1;
    stride = image.item_bytes;
    for (int axis = image.channel_rank - 1; axis >= 0; axis--) {
        if (image.channel_shape[axis] == 1) continue;
        if (length == 1) stride = image.channel_strides[axis];
        if (image.channel_strides[axis] != stride * length) return false;
        length *= image.channel_shape[axis];
    }
    return true;
}

void find_offsets(Inputs inputs, const Strip& strip, i64 base, i64 stride, i64* out, i64 step) {
    if (inputs.table) {
        for (i64 x = 0; x < strip.columns; x++) {
            const i64 input = inputs.table[strip.first_column + x];
            out[x * step] = input < 0 ? ZEROS : base + input * stride;
        }
        return;
    }
    i64 offset = base + inputs[strip.first_column] * stride;
    for (i64 x = 0, phase = strip.first_column % inputs.factor; x < strip.columns; x++) {
        out[x * step] = offset;
        if (++phase == inputs.factor) phase = 0, offset += stride;
    }
}

template <int BYTES> INLINE void move(char* to, const char* from) {
    __builtin_memcpy(to, from, BYTES);
}

template <int BYTES> auto unsigned_of() {
    if constexpr (BYTES == 4)
        return u32();
    else
        return u64();
}

}  // namespace

Columns::Columns(Scratch& scratch, const Image& image, const Strip& strip, const Inputs* inputs,
                 int tap_count, i64 rows)
    : count(strip.columns),
      taps(tap_count),
      channels(strip.channels),
      item_bytes(image.item_bytes),
      swapped_bytes(image.swapped_bytes),
      offsets(scratch.take<i64>(count * taps)),
      channel_offsets(nullptr) {
    const i64 base = channel_offset(image, strip.first_channel), pixel = channels * item_bytes;
    for (i64 tap = 0; tap < taps; tap++)
        find_offsets(inputs[tap], strip, base, image.column_stride, offsets + tap, taps);

    i64 channel_stride;
    const bool merged = merge_channels(image, channel_stride);
    const bool whole_pixels =
        swapped_bytes == 1 &&
        (channels == 1 || (taps == 1 && merged && channel_stride == item_bytes));
    bool is_run = whole_pixels && offsets[0] != ZEROS;
    for (i64 i = 1; is_run && i < count * taps; i++) is_run = offsets[i] == offsets[0] + i * pixel;
    picker = by_run;
    if (is_run) return;

    if (!whole_pixels || pixel <= MOST_GROUPED_PIXEL) {
        channel_offsets = scratch.take<i64>(channels);
        for (i64 c = 0; c < channels; c++)
            channel_offsets[c] =
                merged ? c * channel_stride : channel_offset(image, strip.first_channel + c) - base;

        // Groups must take fewer loads than the other ways would.
        const i64 moves = count * taps * (whole_pixels && !(pixel & (pixel - 1)) ? 1 : channels);
        if constexpr (SHUFFLES_BYTES)
            if (rows >= LEAST_GROUPED_ROWS &&
                choose_groups(scratch, image.column_stride, min(moves + 4, MOST_LOADS)))
                return;
    }

    if (whole_pixels) {
        constexpr decltype(picker) BY_SIZE[] = {by_pixels<1>, by_pixels<2>,  by_pixels<4>,
                                                by_pixels<8>, by_pixels<16>, by_pixels<32>};
        picker = BY_SIZE[min(63 - __builtin_clzll(pixel), 5)];
    } else {
        constexpr decltype(picker) BY_SIZE[] = {by_items<1>, by_items<2>, by_items<4>, by_items<8>,
                                                by_items<16>};
        picker = BY_SIZE[__builtin_ctzll(item_bytes)];
    }
}

bool Columns::choose_groups(Scratch& scratch, i64 column_stride, i64 most_loads) {
    i64 lowest = INT64_MAX, highest = INT64_MIN, least = 0, most = 0;
    for (i64 i = 0; i < count * taps; i++)
        if (offsets[i] != ZEROS)
            lowest = min(lowest, offsets[i]), highest = max(highest, offsets[i]);
    if (lowest > highest) return false;
    for (i64 c = 0; c < channels; c++)
        least = min(least, channel_offsets[c]), most = max(most, channel_offsets[c]);
    // An output pixel reads about `reach` bytes, and the next one reads `step` further on.
    const i64 reach = most - least + item_bytes + (taps - 1) * magnitude(column_stride);
    const i64 step = (highest - lowest) / count;
    lowest += least, highest += most + item_bytes;
    if (highest - lowest < 16 || lowest < INT32_MIN || highest > INT32_MAX) return false;

    const bool planar = channels > 1 && magnitude(channel_offsets[1]) > MOST_GROUPED_PIXEL;
    const bool distant = taps == 2 && magnitude(column_stride) > MOST_GROUPED_PIXEL;
    const auto make = planar && channels == 4               ? &Columns::make_groups<4, 16>
                      : planar && channels == 3             ? &Columns::make_groups<3, 16>
                      : planar || distant                   ? &Columns::make_groups<2, 16>
                      : reach <= 4 && 2 * step + reach > 16 ? &Columns::make_groups<4, 4>
                      : reach <= 8 && step + reach > 16     ? &Columns::make_groups<2, 8>
                                                            : &Columns::make_groups<1, 16>;
    return (this->*make)(scratch, lowest, highest, most_loads);
}

// Each group has LOADS loads of WIDTH bytes, from `lowest` up to `highest`. Gives up if that takes
// more than `most_loads` in all.
template <int LOADS, int WIDTH>
bool Columns::make_groups(Scratch& scratch, i64 lowest, i64 highest, i64 most_loads) {
    constexpr int SHUFFLES = LOADS * WIDTH / 16;
    Load* next_load = loads = scratch.take<Load>(most_loads);
    Bytes* next_order = orders = scratch.take<Bytes>(most_loads);
    const Columns self = *this;  // which no store of a byte can change
    const i64 size = item_bytes, total = bytes(), flip = swapped_bytes - 1;

    // The open group's bytes, the load that has each, and the range that each load must cover.
    i64 sources[16], lows[LOADS], highs[LOADS], done = 0, made = 0, whole = 0;
    int owners[16], filled = 0, used = 0;

    const auto close = [&]() INLINE_LAMBDA {
        if (++made * LOADS > most_loads) return false;
        for (int k = 0; k < LOADS; k++) {
            lows[k] = k < used ? min(lows[k], highest - WIDTH) : lowest;
            *next_load++ = {i32(lows[k]), i32(done)};
        }
        for (int k = 0; k < SHUFFLES; k++) next_order[k] = ZERO_BYTE;
#pragma nounroll
        for (int i = 0; i < filled; i++) {
            if (sources[i] == ZEROS) continue;
            const int k = LOADS == 1 ? 0 : owners[i];
            ((u8*)next_order)[k * WIDTH / 16 * 16 + i] = u8(sources[i] - lows[k] + k * WIDTH % 16);
        }
        next_order += SHUFFLES;
        whole += done + 16 <= total;
        done += filled, filled = used = 0;
        return true;
    };
    const auto add = [&](i64 source) INLINE_LAMBDA {
        if (filled == 16) return false;
        int k = 0;
        if (source != ZEROS) {
            while (k < used && max(highs[k], source + size) - min(lows[k], source) > WIDTH) k++;
            if (k == LOADS) return false;
            if (k == used) lows[k] = highs[k] = source, used++;
            lows[k] = min(lows[k], source), highs[k] = max(highs[k], source + size);
        }
#pragma clang loop unroll(disable) vectorize(disable)
        for (i64 byte = 0; byte < size; byte++, filled++)
            sources[filled] = source == ZEROS ? ZEROS : source + (byte ^ flip), owners[filled] = k;
        return true;
    };

    for (i64 x = 0; x < self.count; x++)
        for (i64 c = 0; c < self.channels; c++)
            for (i64 tap = 0; tap < self.taps; tap++) {
                const i64 offset = self.offsets[x * self.taps + tap];
                while (!add(offset == ZEROS ? ZEROS : offset + self.channel_offsets[c]))
                    if (!close()) return false;
            }
    if (!close()) return false;
    groups = made, whole_groups = whole;
    picker = by_groups<LOADS, WIDTH, 1>, pair_picker = by_groups<LOADS, WIDTH, 2>;
    return true;
}

template <int LOADS, int WIDTH, int ROWS>
void Columns::by_groups(const Columns& self, const Pick* given) {
    constexpr int SHUFFLES = LOADS * WIDTH / 16, RUN = 4 / LOADS;  // groups for each prefetch
    const Load* loads = self.loads;
    const Bytes* orders = self.orders;
    Pick picks[ROWS];
    for (int r = 0; r < ROWS; r++) picks[r] = given[r];

    const auto gathered = [&](const char* row) INLINE_LAMBDA {
        if constexpr (WIDTH == 16) {
            Bytes result = 0;
#pragma unroll
            for (int k = 0; k < LOADS; k++)
                result |= shuffle_bytes(load<Bytes>(row + loads[k].from), orders[k]);
            return result;
        } else {
            using Part = decltype(unsigned_of<WIDTH>());
            Vec<Part, LOADS> parts;
#pragma unroll
            for (int k = 0; k < LOADS; k++) parts[k] = load<Part>(row + loads[k].from);
            return shuffle_bytes(bit_cast<Bytes>(parts), *orders);
        }
    };
    const auto next_group = [&](i64 skipped) INLINE_LAMBDA {
        const Bytes results[] = {gathered(picks[0].row), gathered(picks[ROWS - 1].row)};
        const i64 to = loads->to - skipped;
        for (int r = 0; r < ROWS; r++) store(picks[r].out + to, results[r]);
        loads += LOADS, orders += SHUFFLES;
    };

    i64 left = self.whole_groups;
    for (; left >= RUN; left -= RUN) {
        for (int r = 0; r < ROWS; r++) __builtin_prefetch(picks[r].ahead + loads->from);
#pragma unroll
        for (int i = 0; i < RUN; i++) next_group(0);
    }
#pragma nounroll
    for (; left; left--) next_group(0);
    if (!(left = self.groups - self.whole_groups)) return;

    char tails[ROWS][32];
    const i64 start = loads->to;
    for (int r = 0; r < ROWS; r++) picks[r].out = tails[r];
#pragma nounroll
    for (; left; left--) next_group(start);
    for (int r = 0; r < ROWS; r++)
        __builtin_memcpy(given[r].out + start, tails[r], self.bytes() - start);
}

// BYTES is the largest power of two in a pixel, up to 32. The last move overlaps the one before.
template <int BYTES> void Columns::by_pixels(const Columns& self, const Pick* pick) {
    const char *const row = pick->row, *const ahead = pick->ahead;
    char* out = pick->out;
    const i64 *const offsets = self.offsets, count = self.count * self.taps;
    const i64 pixel = BYTES == 1 ? 1 : self.channels * self.item_bytes;
    const auto each = [&](auto copy) INLINE_LAMBDA {
        for (i64 i = 0; i < count; i++, out += pixel) {
            const i64 offset = offsets[i];
            if (offset == ZEROS) [[unlikely]] {
                __builtin_memset(out, 0, pixel);
            } else {
                __builtin_prefetch(ahead + offset);
                copy(row + offset);
            }
        }
    };
    if (pixel == BYTES)
        return each([&](const char* from) INLINE_LAMBDA { move<BYTES>(out, from); });
    each([&](const char* from) INLINE_LAMBDA {
        move<BYTES>(out, from);
        if constexpr (BYTES == 32)
            for (i64 i = BYTES; i < pixel - BYTES; i += BYTES) move<BYTES>(out + i, from + i);
        move<BYTES>(out + pixel - BYTES, from + pixel - BYTES);
    });
}

template <int BYTES> void Columns::by_items(const Columns& self, const Pick* pick) {
    const char* const row = pick->row;
    char* out = pick->out;
    const i64 *const offsets = self.offsets, *const channel_offsets = self.channel_offsets;
    const i64 count = self.count, taps = self.taps, channels = self.channels;
    const i64 step = taps * BYTES, flip = self.swapped_bytes - 1;
    if (taps == 2 && !flip) {  // how blends go on a processor without byte shuffles
        for (i64 x = 0; x < count; x++) {
            const i64 low = offsets[2 * x], high = offsets[2 * x + 1];
#pragma clang loop unroll(disable) vectorize(disable)
            for (i64 c = 0; c < channels; c++, out += 2 * BYTES) {
                const i64 channel = channel_offsets[c];
                move<BYTES>(out, row + (low + channel));
                move<BYTES>(out + BYTES, row + (high + channel));
            }
        }
        return;
    }
    for (i64 x = 0; x < count; x++, out += channels * step)
        for (i64 tap = 0; tap < taps; tap++) {
            const i64 offset = offsets[x * taps + tap];
            char* to = out + tap * BYTES;
#pragma nounroll
            for (i64 c = 0; c < channels; c++, to += step) {
                if (offset == ZEROS) {
                    __builtin_memset(to, 0, BYTES);
                    continue;
                }
                const char* from = row + (offset + channel_offsets[c]);
                if (BYTES == 1 || !flip)
                    move<BYTES>(to, from);
                else
                    for (int byte = 0; byte < BYTES; byte++) to[byte] = from[byte ^ flip];
            }
        }
}

void Columns::by_run(const Columns& self, const Pick* pick) {
    __builtin_memcpy(pick->out, pick->row + self.offsets[0], self.bytes());
}
