// What the expressions of test_opcodes.py use. Each has three words, `a`, `b` and `c`.
#include <cuda_bf16.h>
#include <cuda_fp16.h>

using u32 = unsigned;
using u64 = unsigned long long;
constexpr u32 ALL = ~0u;

template <class To, class From> __device__ To as(From from) {
    To to = {};
    memcpy(&to, &from, sizeof from < sizeof to ? sizeof from : sizeof to);
    return to;
}

#define f as<float>
#define h as<__half2>
#define g as<__nv_bfloat162>

__device__ u64 wide(u32 high, u32 low) { return u64(high) << 32 | low; }
__device__ double d(u32 high, u32 low) { return as<double>(wide(high, low)); }

__device__ u32 pack(int high, int low, u32 rest) {
    asm("cvt.pack.sat.u8.s32.b32 %0, %1, %2, %0;" : "+r"(rest) : "r"(high), "r"(low));
    return rest;
}

__device__ u32 nearest_byte(float value) {
    u32 byte;
    asm("cvt.rni.sat.u8.f32 %0, %1;" : "=r"(byte) : "f"(value));
    return byte;
}

__device__ u32 permuted(u32 low, u32 high, u32 selector) {
    asm("prmt.b32 %0, %0, %1, %2;" : "+r"(low) : "r"(high), "r"(selector));
    return low;
}

// The second of two transposed matrices, which hold the words of a warp and their complements.
__device__ u32 transposed(u32 word) {
    __shared__ __align__(16) u32 words[8][64];
    u32 *own = words[threadIdx.x / 32], lane = threadIdx.x % 32, first, second;
    own[lane] = ~word, own[32 + lane] = word;
    __syncwarp();
    asm volatile("ldmatrix.sync.aligned.m8n8.x2.trans.shared.b16 {%0, %1}, [%2];"
                 : "=r"(first), "=r"(second)
                 : "r"(u32(__cvta_generic_to_shared(own + lane % 16 * 4)))
                 : "memory");
    return second;
}

// A thread's second and third sums. Its fragments are {a, b, c, ~a} and {b, c}.
__device__ u64 matrix_product(u32 a, u32 b, u32 c) {
    int sums[4] = {0, 1, 2, 3};
    asm("mma.sync.aligned.m16n8k32.row.col.s32.s8.u8.s32"
        " {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
        : "+r"(sums[0]), "+r"(sums[1]), "+r"(sums[2]), "+r"(sums[3])
        : "r"(a), "r"(b), "r"(c), "r"(~a), "r"(b), "r"(c));
    return wide(sums[2], sums[1]);
}

// Pairs of threads part from their warp, and swap words under a mask of their own.
__device__ u32 lane_pairs(u32 word, u32 choice) {
    const u32 first = threadIdx.x & 30;
    if (__shfl_sync(ALL, choice, first) % 2) word = __shfl_xor_sync(3u << first, word, 1);
    return word;
}

__device__ u32 block_sum(u32 value) {
    __shared__ u32 sum;
    if (threadIdx.x == 0) sum = 0;
    __syncthreads();
    atomicAdd(&sum, value);
    __syncthreads();
    return sum;
}

__device__ u32 from_the_stack(u32 a, u32 b) {
    volatile u32 held[8];
    for (int i = 0; i < 8; ++i) held[i] = a + i;
    return held[b % 8];
}
