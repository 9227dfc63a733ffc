// The intrinsics through which threads meet: barriers, votes, shuffles and atomics.
#pragma once

// A barrier is known by its line: the optimiser may clone the call, so its address is of no use.
INTRINSIC void __syncthreads(int line = __builtin_LINE()) { emulator_barrier(line, false); }
INTRINSIC int __syncthreads_count(int vote, int line = __builtin_LINE()) {
    return emulator_barrier(line, vote);
}
INTRINSIC int __syncthreads_or(int vote, int line = __builtin_LINE()) {
    return emulator_barrier(line, vote) != 0;
}
INTRINSIC int __syncthreads_and(int vote, int line = __builtin_LINE()) {
    return emulator_barrier(line, !vote) == 0;
}

INTRINSIC void __syncwarp(unsigned mask = ~0u) { emulator_sync_warp(mask); }
INTRINSIC unsigned __ballot_sync(unsigned mask, int vote) { return emulator_ballot(mask, vote); }
INTRINSIC int __any_sync(unsigned mask, int vote) { return emulator_ballot(mask, vote) != 0; }
INTRINSIC int __all_sync(unsigned mask, int vote) { return emulator_ballot(mask, !vote) == 0; }

namespace emulator {
template <class T> INTRINSIC T shuffle(unsigned mask, T value, int source_lane) {
    static_assert(sizeof(T) <= 8);
    unsigned long long bits = 0;
    memcpy(&bits, &value, sizeof value);
    bits = emulator_shuffle(mask, bits, source_lane);
    memcpy((void*)&value, &bits, sizeof value);
    return value;
}
}  // namespace emulator

template <class T> INTRINSIC T __shfl_sync(unsigned mask, T value, int source, int width = 32) {
    return emulator::shuffle(mask, value, (emulator_lane() & -width) | (source & (width - 1)));
}
template <class T> INTRINSIC T __shfl_down_sync(unsigned mask, T value, int by, int width = 32) {
    const int lane = emulator_lane();
    return emulator::shuffle(mask, value, lane % width + by < width ? lane + by : lane);
}
template <class T> INTRINSIC T __shfl_up_sync(unsigned mask, T value, int by, int width = 32) {
    const int lane = emulator_lane();
    return emulator::shuffle(mask, value, lane % width >= by ? lane - by : lane);
}
template <class T> INTRINSIC T __shfl_xor_sync(unsigned mask, T value, int flip, int width = 32) {
    const int lane = emulator_lane(), source = lane ^ flip;
    return emulator::shuffle(mask, value, source <= (lane | (width - 1)) ? source : lane);
}

// The update is checked once, as an atomic access, and then made out of the checker's sight.
#define ATOMIC(name, update)                                                               \
    template <class T> __attribute__((no_sanitize("thread", "undefined"), noinline))       \
    T emulator_##name(T* address, T value) {                                               \
        const T old = *address;                                                            \
        *address = update;                                                                 \
        return old;                                                                        \
    }                                                                                      \
    template <class T> INTRINSIC T name(T* address, std::common_type_t<T> value) {         \
        emulator_check_atomic(address, sizeof(T));                                         \
        return emulator_##name(address, value);                                            \
    }
ATOMIC(atomicAdd, old + value)
ATOMIC(atomicMax, old > value ? old : value)
ATOMIC(atomicMin, old < value ? old : value)
ATOMIC(atomicOr, old | value)
ATOMIC(atomicAnd, old & value)
ATOMIC(atomicExch, value)
#undef ATOMIC
