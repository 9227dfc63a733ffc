// Copy the chosen columns of one row, for each of one or two taps:
//
//   out[x, c, tap] = row[inputs[tap][x], c], or zero for an input of -1
//
// The source has any strides and byte order. Nothing is read outside the range from the lowest
// chosen byte to the highest, and nothing is written past the row.
//
// Narrow pixels are cut greedily into groups. A group is up to 16 adjacent bytes of the result, and
// takes one 16-byte load, one byte shuffle and one store; planar channels and distant taps take a
// load each. The shuffle also reverses flipped rows and swapped bytes and makes zeros, for free.
// Wide pixels are copied whole, and what is left goes item by item.
#include "columns.h"

namespace {

using Bytes = Vec<u8, 16>;

constexpr i64 ZEROS = INT64_MIN;  // as an offset
constexpr int MOST_LOADS_EACH = 4;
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
    is_run = whole_pixels && offsets[0] != ZEROS;
    for (i64 i = 1; is_run && i < count * taps; i++) is_run = offsets[i] == offsets[0] + i * pixel;
    picker = by_run;
    if (is_run) return;

    if (!whole_pixels || pixel <= MOST_GROUPED_PIXEL) {
        channel_offsets = scratch.take<i64>(channels);
        for (i64 c = 0; c < channels; c++)
            channel_offsets[c] =
                merged ? c * channel_stride : channel_offset(image, strip.first_channel + c) - base;

        const bool planar = channels > 1 && channels <= MOST_LOADS_EACH &&
                            magnitude(channel_offsets[1]) > MOST_GROUPED_PIXEL;
        const bool distant = magnitude(image.column_stride) > MOST_GROUPED_PIXEL;
        const i64 moves = count * taps * (whole_pixels && !(pixel & (pixel - 1)) ? 1 : channels);
        if (SHUFFLES_BYTES && rows >= LEAST_GROUPED_ROWS &&
            make_groups(scratch,
                        int(planar    ? channels
                            : distant ? taps
                                      : 1),
                        min(moves * 3 / 4, MOST_LOADS)))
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

// Gives up if that takes more than `most_loads`.
bool Columns::make_groups(Scratch& scratch, int loads_each, i64 most_loads) {
    i64 lowest = INT64_MAX, highest = INT64_MIN, least = 0, most = 0;
    for (i64 i = 0; i < count * taps; i++)
        if (offsets[i] != ZEROS)
            lowest = min(lowest, offsets[i]), highest = max(highest, offsets[i]);
    if (lowest > highest) return false;
    for (i64 c = 0; c < channels; c++)
        least = min(least, channel_offsets[c]), most = max(most, channel_offsets[c]);
    lowest += least, highest += most + item_bytes;
    if (highest - lowest < 16 || lowest < INT32_MIN || highest > INT32_MAX) return false;

    loads = scratch.take<Load>(most_loads);
    orders = scratch.take<Bytes>(most_loads);
    groups = whole_groups = 0;

    // The items of the open group, and the range that each of its loads must cover.
    const i64 size = item_bytes, total = bytes(), flip = swapped_bytes - 1;
    i64 sources[16], lows[MOST_LOADS_EACH], highs[MOST_LOADS_EACH], done = 0;
    int owners[16], items = 0, used = 0;

    const auto close = [&]() INLINE_LAMBDA {
        const i64 first = groups++ * loads_each;
        if (first + loads_each > most_loads) return false;
        for (int k = 0; k < loads_each; k++) {
            loads[first + k] = {i32(k < used ? min(lows[k], highest - 16) : lowest), i32(done)};
            orders[first + k] = ZERO_BYTE;
        }
        for (int i = 0; i < items; i++) {
            if (sources[i] == ZEROS) continue;
            const i64 owner = first + owners[i], start = sources[i] - loads[owner].from;
            u8* order = (u8*)(orders + owner) + i * size;
            if (size == 1)
                *order = u8(start);
            else
#pragma nounroll
                for (i64 byte = 0; byte < size; byte++) order[byte] = u8(start + (byte ^ flip));
        }
        whole_groups += done + 16 <= total;
        done += items * size, items = used = 0;
        return true;
    };
    const auto add = [&](i64 source) INLINE_LAMBDA {
        if (items * size == 16) return false;
        int k = 0;
        if (source != ZEROS) {
            while (k < used && max(highs[k], source + size) - min(lows[k], source) > 16) k++;
            if (k == loads_each) return false;
            if (k == used) lows[k] = highs[k] = source, used++;
            lows[k] = min(lows[k], source), highs[k] = max(highs[k], source + size);
        }
        sources[items] = source, owners[items++] = k;
        return true;
    };

    for (i64 x = 0; x < count; x++)
        for (i64 c = 0; c < channels; c++)
            for (i64 tap = 0; tap < taps; tap++) {
                const i64 offset = offsets[x * taps + tap];
                while (!add(offset == ZEROS ? ZEROS : offset + channel_offsets[c]))
                    if (!close()) return false;
            }
    if (!close()) return false;
    constexpr decltype(picker) BY_LOADS[] = {by_groups<1>, by_groups<2>, by_groups<3>,
                                             by_groups<4>};
    picker = BY_LOADS[loads_each - 1];
    return true;
}

template <int LOADS>
void Columns::by_groups(const Columns& self, const char* row, char* out, const char* ahead) {
    const Load* const loads = self.loads;
    const Bytes* const orders = self.orders;
    const auto group = [&](i64 first) INLINE_LAMBDA {
        Bytes result = 0;
#pragma unroll
        for (i64 k = first; k < first + LOADS; k++) {
            const i64 from = loads[k].from;
            __builtin_prefetch(ahead + from);
            result |= shuffle_bytes(load<Bytes>(row + from), orders[k]);
        }
        return result;
    };
    const i64 whole = self.whole_groups * LOADS, all = self.groups * LOADS;
#pragma unroll 4
    for (i64 i = 0; i < whole; i += LOADS) store(out + loads[i].to, group(i));
    if (whole == all) return;
    char tail[32];
    const i64 start = loads[whole].to;
    for (i64 i = whole; i < all; i += LOADS) store(tail + (loads[i].to - start), group(i));
    __builtin_memcpy(out + start, tail, self.bytes() - start);
}

// BYTES is the largest power of two in a pixel, up to 32. The last move overlaps the one before.
template <int BYTES>
void Columns::by_pixels(const Columns& self, const char* row, char* out, const char* ahead) {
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

template <int BYTES>
void Columns::by_items(const Columns& self, const char* row, char* out, const char*) {
    const i64 *const offsets = self.offsets, *const channel_offsets = self.channel_offsets;
    const i64 count = self.count, taps = self.taps, channels = self.channels;
    const i64 step = taps * BYTES, flip = self.swapped_bytes - 1;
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

void Columns::by_run(const Columns& self, const char* row, char* out, const char*) {
    __builtin_memcpy(out, self.in_place(row), self.bytes());
}
