// Clamp each image of a packed [images, length] array to the range of another array's image.
//
// `find_ranges` writes the least and the greatest value of each part of an image. Those pairs are
// an image of doubles themselves, so a second launch joins them, with no atomics and nothing to
// clear. fmin and fmax pass over NaN. `clamp_to_ranges` reads the result where it lies, so the host
// never waits.
//
// A warp owns a part: every 2^part_bits-th run of 32 packs of its image. PACK divides the length,
// and the array is aligned to it. Offsets are 64-bit.
#include "convert.cuh"

constexpr int CLIP_THREADS = 256;

struct ClipShape {
    i64 length, parts;  // the parts of all images
    int part_bits;
};

struct ClipBounds {
    double gain, floor, cval;
};

// Calls work(part, image, first, step) for this warp's parts; the lane starts at element `first`.
template <int PACK, class Work> INLINE void for_each_part(const ClipShape& shape, Work work) {
    constexpr int WARPS = CLIP_THREADS / WARP;
    const i64 step = i64(WARP * PACK) << shape.part_bits, warps = i64(gridDim.x) * WARPS;
    for (i64 part = i64(blockIdx.x) * WARPS + threadIdx.x / WARP; part < shape.parts; part += warps) {
        const i64 image = part >> shape.part_bits, run = part - (image << shape.part_bits);
        work(part, image, (run * WARP + threadIdx.x % WARP) * PACK, step);
    }
}

template <class T, int PACK>
__global__ void __launch_bounds__(CLIP_THREADS)
find_ranges(const T* __restrict__ source, double* __restrict__ ranges, const ClipShape shape) {
    using Sum = SumOf<T, T>;
    for_each_part<PACK>(shape, [&](i64 part, i64 image, i64 first, i64 step) {
        const T* values = source + image * shape.length;
        Sum low = widen<Sum>(values[0]), high = low;
#pragma unroll 4
        for (i64 at = first; at < shape.length; at += step) {
            const Pack<T, PACK> pack = load_pack<PACK>(values + at);
#pragma unroll
            for (int i = 0; i < PACK; ++i) {
                low = fmin(low, widen<Sum>(pack[i]));
                high = fmax(high, widen<Sum>(pack[i]));
            }
        }
#pragma unroll
        for (int distance = WARP / 2; distance; distance /= 2) {
            low = fmin(low, __shfl_down_sync(~0u, low, distance));
            high = fmax(high, __shfl_down_sync(~0u, high, distance));
        }
        if (threadIdx.x % WARP == 0) ranges[2 * part] = low, ranges[2 * part + 1] = high;
    });
}

// If `own_ranges`, the target's, is given and holds cval, the range grows to hold it too.
// Only the values outside the range are written.
template <class T, int PACK>
__global__ void __launch_bounds__(CLIP_THREADS)
clamp_to_ranges(T* __restrict__ target, const double* __restrict__ ranges,
                const double* __restrict__ own_ranges, const ClipShape shape, const ClipBounds bounds) {
    using Sum = SumOf<T, T>;
    for_each_part<PACK>(shape, [&](i64, i64 image, i64 first, i64 step) {
        Sum low = Sum(fmax(ranges[2 * image] * bounds.gain, bounds.floor));
        Sum high = Sum(fmax(ranges[2 * image + 1] * bounds.gain, bounds.floor));
        const Sum cval = Sum(bounds.cval);
        if (own_ranges && own_ranges[2 * image] <= cval && cval <= own_ranges[2 * image + 1])
            low = fmin(low, cval), high = fmax(high, cval);
        T* values = target + image * shape.length;
#pragma unroll 4
        for (i64 at = first; at < shape.length; at += step) {
            const Pack<T, PACK> pack = load_pack<PACK>(values + at);
#pragma unroll
            for (int i = 0; i < PACK; ++i) {
                const Sum value = widen<Sum>(pack[i]);
                if (value < low || value > high) values[at + i] = narrow<T>(value < low ? low : high);
            }
        }
    });
}
