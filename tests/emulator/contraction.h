// Put before a kernel's text, this has g++ fuse products into sums, as NVRTC does by default.
#pragma GCC target("fma")
#pragma GCC optimize("expensive-optimizations", "fp-contract=fast")

namespace emulator {
template <class T> __attribute__((always_inline)) inline T opaque(T value) {
    asm("" : "+x"(value));
    return value;
}
}  // namespace emulator

// The intrinsics that CUDA never fuses, with each other or with an operator.
#define EMULATOR_UNFUSED(T, a, op, b) \
    emulator::opaque<T>(emulator::opaque<T>(a) op emulator::opaque<T>(b))
#define __fadd_rn(a, b) EMULATOR_UNFUSED(float, a, +, b)
#define __fsub_rn(a, b) EMULATOR_UNFUSED(float, a, -, b)
#define __fmul_rn(a, b) EMULATOR_UNFUSED(float, a, *, b)
#define __dadd_rn(a, b) EMULATOR_UNFUSED(double, a, +, b)
#define __dsub_rn(a, b) EMULATOR_UNFUSED(double, a, -, b)
#define __dmul_rn(a, b) EMULATOR_UNFUSED(double, a, *, b)

#line 1 "kernel.cu"
