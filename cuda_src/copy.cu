// Copy between two views of one shape, with any strides. The other kernels see only pointers, so
// strided inputs and outputs pass through here.
//
// The host sorts the axes by the target's strides and merges what it can. It picks the widest word
// that divides every address, so a sliced image still moves 16 bytes at a time. It launches at most
// 2^31 words at once; byte offsets are 64-bit.
#include "common.cuh"

constexpr int COPY_THREADS = 256;
constexpr int COPY_WORDS_PER_THREAD = 4;
constexpr int COPY_AXES = 8;

struct CopyShape {
    i64 source_stride[COPY_AXES], target_stride[COPY_AXES];  // in bytes, the fastest axis first
    Divisor size[COPY_AXES];
    int axes, words;
};

template <int BYTES>
__global__ void __launch_bounds__(COPY_THREADS)
copy_strided(const void* __restrict__ source, void* __restrict__ target, const CopyShape shape) {
    const u32 first = blockIdx.x * (COPY_THREADS * COPY_WORDS_PER_THREAD) + threadIdx.x;
    Word<BYTES> words[COPY_WORDS_PER_THREAD];
    i64 places[COPY_WORDS_PER_THREAD];
    // All loads come before the first store, so that they are in flight together.
#pragma unroll
    for (int i = 0; i < COPY_WORDS_PER_THREAD; ++i) {
        int position = min(first + i * COPY_THREADS, u32(shape.words - 1));
        i64 from = 0, to = 0;
#pragma unroll
        for (int axis = 0; axis < COPY_AXES; ++axis) {
            if (axis == shape.axes) break;
            const int coordinate = peel(position, shape.size[axis]);
            from += coordinate * shape.source_stride[axis];
            to += coordinate * shape.target_stride[axis];
        }
        words[i] = *reinterpret_cast<const Word<BYTES>*>(static_cast<const u8*>(source) + from);
        places[i] = to;
    }
#pragma unroll
    for (int i = 0; i < COPY_WORDS_PER_THREAD; ++i)
        if (first + i * COPY_THREADS < u32(shape.words))
            *reinterpret_cast<Word<BYTES>*>(static_cast<u8*>(target) + places[i]) = words[i];
}
