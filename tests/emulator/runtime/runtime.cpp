// The runtime's entry points. Kernels are compiled with sanitizers but linked against this file,
// which supplies the callbacks that g++ inserts, so no sanitizer library is ever loaded.
#include "scheduler.h"

using namespace emulator;

void emulator_launch(const Launch* requested, Fault* outcome) {
    launch = requested;
    fault = {};
    start_checking();
    const unsigned callers_mode = __builtin_ia32_stmxcsr();
    __builtin_ia32_ldmxcsr(FLUSHING_SUBNORMALS);  // as CuPy's -ftz=true does
    run_grid();
    __builtin_ia32_ldmxcsr(callers_mode);
    stop_checking();
    *outcome = fault;
}

// Barriers, votes and shuffles.

static uint64_t meet(State where, uint64_t given, void* site) {
    Fiber& fiber = fibers[self];
    fiber.given = given;
    fiber.site = site;
    park(where);
    return fiber.received;
}

static uint64_t meet_warp(State where, unsigned mask, uint64_t given, void* site) {
    if (!(mask >> self % WARP & 1)) fail(site, "calling lane is not in the mask");
    fibers[self].mask = mask;
    return meet(where, given, site);
}

void emulator_trap() { fail(CALLER, "trap"); }

int emulator_lane() { return self % WARP; }

int emulator_barrier(int line, bool vote) {
    fibers[self].line = line;
    return meet(State::at_barrier, vote, CALLER);
}

void emulator_sync_warp(unsigned mask) { meet_warp(State::at_sync_warp, mask, 0, CALLER); }

unsigned emulator_ballot(unsigned mask, bool vote) {
    return meet_warp(State::at_ballot, mask, vote, CALLER);
}

unsigned long long emulator_shuffle(unsigned mask, unsigned long long bits, int source_lane) {
    fibers[self].source_lane = source_lane;
    return meet_warp(State::at_shuffle, mask, bits, CALLER);
}

// Memory accesses.

void emulator_check_atomic(const void* address, size_t size) {
    if ((uintptr_t)address % size) fail(CALLER, "misaligned access");
    check<Access::atomic>(address, size, CALLER);
}

#define ACCESS_HOOKS(size)                                                               \
    EXPORTED void __tsan_read##size(void* at) { check<Access::read>(at, size, CALLER); } \
    EXPORTED void __tsan_write##size(void* at) { check<Access::write>(at, size, CALLER); }
ACCESS_HOOKS(1)
ACCESS_HOOKS(2)
ACCESS_HOOKS(4)
ACCESS_HOOKS(8)
ACCESS_HOOKS(16)
EXPORTED void __tsan_read_range(void* at, size_t size) { check<Access::read>(at, size, CALLER); }
EXPORTED void __tsan_write_range(void* at, size_t size) { check<Access::write>(at, size, CALLER); }
EXPORTED void __tsan_init() {}

// The linker sends a checked kernel's calls of memcpy and memset here.

EXPORTED void* __wrap_memcpy(void* to, const void* from, size_t size) {
    if (!size) return to;
    check<Access::read>(from, size, CALLER);
    check<Access::write>(to, size, CALLER);
    return memcpy(to, from, size);
}

EXPORTED void* __wrap_memset(void* to, int byte, size_t size) {
    if (!size) return to;
    check<Access::write>(to, size, CALLER);
    return memset(to, byte, size);
}

// Undefined behaviour.

#define FAULT_HOOK(name, message) \
    EXPORTED void __ubsan_handle_##name##_abort() { fail(CALLER, message); }
FAULT_HOOK(type_mismatch_v1, "misaligned access")
FAULT_HOOK(out_of_bounds, "array index out of bounds")
FAULT_HOOK(add_overflow, "signed overflow")
FAULT_HOOK(sub_overflow, "signed overflow")
FAULT_HOOK(mul_overflow, "signed overflow")
FAULT_HOOK(negate_overflow, "signed overflow")
FAULT_HOOK(divrem_overflow, "bad integer division")
FAULT_HOOK(shift_out_of_bounds, "bad shift count")
FAULT_HOOK(float_cast_overflow, "float to integer out of range")
