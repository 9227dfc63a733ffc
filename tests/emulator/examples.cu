// Correct kernels for the emulator's own tests, which plant bugs by editing this text.
// All are templates, so that a module compiles only the one that it names.
#include <cuda_bf16.h>
#include <cuda_fp16.h>

template <class T> __global__ void __launch_bounds__(256) scale(const T* in, T* out, T by, int n) {
    const int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) out[i] = in[i] * by;
}

template <class Word> __global__ void copy_words(const void* in, void* out) {
    static_cast<Word*>(out)[threadIdx.x] = __ldg(static_cast<const Word*>(in) + threadIdx.x);
}

template <class T> __global__ void copy_bytes(const T* in, T* out, int size) {
    memcpy(out, in, size);
}

// Moves each of a block's 64 values two places to the left.
template <class T> __global__ void rotate(T* data) {
    __shared__ T before[64], ring[64], after[64];
    const int t = threadIdx.x, i = blockIdx.x * 64 + t;
    before[t] = data[i];
    ring[t] = before[t];
    __syncthreads();  // filled
    const T next = ring[(t + 1) % 64];
    __syncthreads();  // read
    ring[t] = next;
    __syncthreads();  // refilled
    const T* slots = ring;
    after[t] = slots[(t + 1) % 64];
    data[i] = after[t];
}

namespace nested {
// Both names mean the same bytes.
template <class T> __global__ void reverse(T* data) {
    extern __shared__ __align__(16) unsigned char bytes[];
    extern __shared__ float values[];
    reinterpret_cast<T*>(bytes)[threadIdx.x] = data[threadIdx.x];
    __syncthreads();
    data[threadIdx.x] = values[blockDim.x - 1 - threadIdx.x];
}
}  // namespace nested

template <class T> __global__ void swap_pairs(T* data) {
    __shared__ T lanes[32];
    lanes[threadIdx.x] = data[threadIdx.x];
    __syncwarp();
    data[threadIdx.x] = lanes[threadIdx.x ^ 1];
}

template <class T> __global__ void sum(const T* in, T* total) {
    T partial = in[blockIdx.x * blockDim.x + threadIdx.x];
    for (int by = 16; by; by /= 2) partial += __shfl_down_sync(~0u, partial, by);
    if (threadIdx.x % 32 == 0) atomicAdd(total, partial);
}

template <class T> __global__ void mark_rows(T* out, int width) {
    const int row = blockIdx.x;
    out[(long long)row * width] = 7;
}

struct Polynomial {
    int count;
    double coefficients[40];
};
__constant__ int SIGNS[2] = {1, -1};

// Indexes a by-value struct, a local array and a constant table with run-time values.
template <class T>
__global__ void evaluate(T* __restrict__ out, const bool* negate,
                         const __grid_constant__ Polynomial p) {
    T powers[40] = {1};
    for (int k = 1; k < p.count; ++k) powers[k] = powers[k - 1] * threadIdx.x;
    T value = 0;
#pragma unroll 4
    for (int k = 0; k < p.count; ++k) value += p.coefficients[k] * powers[k];
    out[threadIdx.x] = value * SIGNS[negate && negate[threadIdx.x]];
}

template <class T> __global__ void coordinates(T* out) {
    const int block = (blockIdx.z * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x;
    const int thread = (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x;
    out[block * blockDim.x * blockDim.y * blockDim.z + thread] = 1000 * block + thread;
}

template <class T> __global__ void take_turns(T* counter, T* turns) {
    turns[threadIdx.x] = atomicAdd(counter, 1);
}

struct Strip {
    long long address, first, count;
};

template <class T> __global__ void sum_strips(const Strip* strips, T* sums) {
    const Strip& strip = strips[threadIdx.x];
    const T* values = reinterpret_cast<const T*>(strip.address) + strip.first;
    T total = 0;
    for (int i = 0; i < strip.count; ++i) total += values[i];
    sums[threadIdx.x] = total;
}
