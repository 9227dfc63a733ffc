// Unpooling by indices that may point anywhere in their plane of the output, in three launches:
//
//   claims[x] = 1 + the greatest position s in the plane with indices[s] == x, or 0
//   out[x] = values[claims[x] - 1], or 0
//
// An integer maximum does not depend on the order of the threads, so the result repeats bit for
// bit. An index out of range is never used as an address. Under `checks` it is reported and `out`
// stays unwritten; otherwise its value is dropped. The transpose differs only in the last launch.
//
// The host guarantees that `Claim` holds the number of values in a plane.
//
// Bound by memory, most of it the claims: they are written, updated and read.
#include "long_divisor.cuh"

constexpr int SCATTER_THREADS = 256;
constexpr int SCATTER_ITEMS = 4;  // of one thread, a block's width apart
constexpr u64 ALL_GOOD = ~u64(0);

struct ScatterShape {
    LongDivisor source_plane, target_plane;
    u64 sources, targets;
    u64 limit;  // of the good indices' bits, which those of a negative index reach
    int checks;
};

INLINE u64 item(int i) {
    return (u64(blockIdx.x) * SCATTER_ITEMS + i) * SCATTER_THREADS + threadIdx.x;
}

// Items past the end repeat the last, so that loads need no branch.
template <class Index>
INLINE Pack<u64, SCATTER_ITEMS> load_indices(const void* indices, const ScatterShape& shape) {
    Pack<u64, SCATTER_ITEMS> named;
#pragma unroll
    for (int i = 0; i < SCATTER_ITEMS; ++i)
        named[i] = static_cast<const Index*>(indices)[min(item(i), shape.sources - 1)];
    return named;
}

template <class Claim>
__global__ void __launch_bounds__(SCATTER_THREADS)
clear_claims(Claim* __restrict__ claims, u64* __restrict__ report, const ScatterShape shape) {
    if (item(0) == 0) *report = ALL_GOOD;
#pragma unroll
    for (int i = 0; i < SCATTER_ITEMS; ++i)
        if (item(i) < shape.targets) claims[item(i)] = 0;
}

// Lowers `report` to the position of the first bad index.
template <class Index, class Claim>
__global__ void __launch_bounds__(SCATTER_THREADS)
claim_targets(const void* __restrict__ indices, Claim* claims, u64* report,
              const ScatterShape shape) {
    const auto named = load_indices<Index>(indices, shape);
#pragma unroll
    for (int i = 0; i < SCATTER_ITEMS; ++i) {
        if (item(i) >= shape.sources) break;
        u64 plane = item(i);
        const u64 position = peel(plane, shape.source_plane);
        if (named[i] < shape.limit)
            atomicMax(claims + plane * shape.target_plane.value + named[i], Claim(position + 1));
        else if (shape.checks) atomicMin(report, item(i));
    }
}

template <int BYTES, class Claim>
__global__ void __launch_bounds__(SCATTER_THREADS)
take_claimed(const void* __restrict__ values, const Claim* __restrict__ claims,
             const u64* __restrict__ report, void* __restrict__ out, const ScatterShape shape) {
    if (*report != ALL_GOOD) return;
    Claim claimed[SCATTER_ITEMS];
    Word<BYTES> words[SCATTER_ITEMS] = {};
#pragma unroll
    for (int i = 0; i < SCATTER_ITEMS; ++i)
        claimed[i] = item(i) < shape.targets ? claims[item(i)] : 0;
#pragma unroll
    for (int i = 0; i < SCATTER_ITEMS; ++i) {
        u64 plane = item(i);
        peel(plane, shape.target_plane);
        const u64 at = plane * shape.source_plane.value + claimed[i] - 1;
        if (claimed[i]) words[i] = static_cast<const Word<BYTES>*>(values)[at];
    }
#pragma unroll
    for (int i = 0; i < SCATTER_ITEMS; ++i)
        if (item(i) < shape.targets) __stwb(static_cast<Word<BYTES>*>(out) + item(i), words[i]);
}

// out[s] = tangent[indices[s]] if s holds the claim there, or 0
template <int BYTES, class Index, class Claim>
__global__ void __launch_bounds__(SCATTER_THREADS)
take_won(const void* __restrict__ tangent, const void* __restrict__ indices,
         const Claim* __restrict__ claims, void* __restrict__ out, const ScatterShape shape) {
    const auto named = load_indices<Index>(indices, shape);
    Claim own[SCATTER_ITEMS], claimed[SCATTER_ITEMS] = {};
    Word<BYTES> words[SCATTER_ITEMS] = {};
#pragma unroll
    for (int i = 0; i < SCATTER_ITEMS; ++i) {
        u64 plane = min(item(i), shape.sources - 1);
        own[i] = Claim(peel(plane, shape.source_plane) + 1);
        if (named[i] >= shape.limit) continue;
        const u64 at = plane * shape.target_plane.value + named[i];
        claimed[i] = claims[at];
        words[i] = static_cast<const Word<BYTES>*>(tangent)[at];
    }
#pragma unroll
    for (int i = 0; i < SCATTER_ITEMS; ++i) {
        if (claimed[i] != own[i]) words[i] = {};
        if (item(i) < shape.sources) __stwb(static_cast<Word<BYTES>*>(out) + item(i), words[i]);
    }
}
