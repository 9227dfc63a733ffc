// Sums of bytes under integer weights. A quad is four adjacent taps of one channel, in one word.
// Weights are split into three bytes, so three dp4a add a quad.
#pragma once
#include "packs.cuh"
#include "ptx.cuh"

// A sum in three parts, one for each byte of the weights. Only the highest byte has a sign.
struct SplitSum {
    u32 low, middle;
    int high;

    INLINE void add(u32 quad, const uint4& weights) {
        low = dot_unsigned(quad, weights.x, low);
        middle = dot_unsigned(quad, weights.y, middle);
        high = dot_unsigned_signed(quad, weights.z, high);
    }

    // The parts may wrap, but their total does not.
    INLINE int byte(int shift) const { return to_byte(int(low + (middle << 8) + (u32(high) << 16)), shift); }
};

// Four pixels, as they lie in the image or as a quad for each channel.
template <int CHANNELS> using Quads = Pack<u32, CHANNELS>;

template <int CHANNELS> INLINE Quads<CHANNELS> by_channel(const Quads<CHANNELS>& words) {
    if constexpr (CHANNELS == 1) {
        return words;
    } else if constexpr (CHANNELS == 2) {
        return {__byte_perm(words[0], words[1], 0x6420), __byte_perm(words[0], words[1], 0x7531)};
    } else if constexpr (CHANNELS == 3) {
        return {__byte_perm(__byte_perm(words[0], words[1], 0x0630), words[2], 0x5210),
                __byte_perm(__byte_perm(words[0], words[1], 0x0741), words[2], 0x6210),
                __byte_perm(__byte_perm(words[0], words[1], 0x0052), words[2], 0x7410)};
    } else {
        const Quads<2> even = by_channel<2>({words[0], words[1]}), odd = by_channel<2>({words[2], words[3]});
        const Quads<2> first = by_channel<2>({even[0], odd[0]}), second = by_channel<2>({even[1], odd[1]});
        return {first[0], second[0], first[1], second[1]};
    }
}

// Reads up to 3 bytes on either side of the four pixels.
template <int CHANNELS> INLINE Quads<CHANNELS> load_by_words(const u32* words, int skipped_bits) {
    Pack<u32, CHANNELS + 1> loaded;
#pragma unroll
    for (int i = 0; i < CHANNELS; ++i) loaded[i] = __ldg(words + i);
    loaded[CHANNELS] = skipped_bits ? __ldg(words + CHANNELS) : 0;
    Quads<CHANNELS> pixels;
#pragma unroll
    for (int i = 0; i < CHANNELS; ++i) pixels[i] = __funnelshift_r(loaded[i], loaded[i + 1], skipped_bits);
    return pixels;
}

// For the two ends of the array. Past the end the last byte stands in, under a weight of zero.
template <int CHANNELS> INLINE Quads<CHANNELS> load_by_bytes(const u8* source, i64 offset, i64 last) {
    Quads<CHANNELS> pixels = {};
#pragma unroll 1
    for (int byte = 0; byte < 4; ++byte)
#pragma unroll
        for (int i = 0; i < CHANNELS; ++i) pixels[i] |= u32(source[min(offset + 4 * i + byte, last)]) << 8 * byte;
    return pixels;
}
