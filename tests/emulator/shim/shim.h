// Lets g++ compile a .cu file unchanged. Vector and half types come from the real CUDA headers.
#include <math.h>
#include <string.h>
#include <type_traits>
#include <utility>

#include <vector_functions.h>
#include <cuda_bf16.h>
#include <cuda_fp16.h>

#undef __global__
#undef __device__
#undef __constant__
#undef __shared__
#undef __grid_constant__
#undef __launch_bounds__
#define __global__ __attribute__((noinline))
#define __device__
#define __constant__ const
#define __grid_constant__
#define __launch_bounds__(...)
#define __noinline__
// thread_local is legal both in a function body and after `extern`, so neither static nor dynamic
// shared memory needs rewriting. All fibers run on one OS thread and see one copy.
#define __shared__ thread_local

extern "C" const uint3 threadIdx, blockIdx, blockDim, gridDim;
constexpr int warpSize = 32;

// Inlined, so that a fault inside an intrinsic is traced to the kernel's line.
#define INTRINSIC __attribute__((always_inline)) inline

#include "../runtime/interface.h"
INTRINSIC void __trap() { emulator_trap(); }

#include "arithmetic.h"
#include "cooperation.h"
#include "export.h"

#undef INTRINSIC
