// One fiber per CUDA thread, all on the calling OS thread (x86-64 System V).
#pragma once
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>

#include "interface.h"

#define EXPORTED extern "C" __attribute__((visibility("default")))
#define CALLER __builtin_return_address(0)

extern "C" {
__attribute__((visibility("default"))) emulator::Dimensions threadIdx, blockIdx, blockDim, gridDim;
void switch_stacks(void** save, void* resume);
}
asm(R"(
    .pushsection .text
switch_stacks:
    push %rbx; push %rbp; push %r12; push %r13; push %r14; push %r15
    mov %rsp, (%rdi)
    mov %rsi, %rsp
    pop %r15; pop %r14; pop %r13; pop %r12; pop %rbp; pop %rbx
    pop %rax; jmp *%rax
    .popsection
)");

namespace emulator {

constexpr unsigned WARP = 32, MAX_THREADS = 1024;
constexpr size_t STACK_BYTES = 64 * 1024 + 192;  // the odd size spreads the tops over cache sets
constexpr int SAVED_REGISTERS = 6;

enum class State { ready, at_barrier, at_sync_warp, at_ballot, at_shuffle, done };

struct Fiber {
    void* stack_pointer;
    State state;
    Dimensions index;
    // Where the fiber waits, and what it exchanges there.
    void* site;
    int line, source_lane;
    unsigned mask;
    uint64_t given, received;
};

inline const Launch* launch;
inline Fault fault;
inline Fiber fibers[MAX_THREADS];
inline unsigned self;  // the running thread's linear number in its block
inline void* scheduler_stack_pointer;
alignas(16) inline char stacks[MAX_THREADS][STACK_BYTES];

inline bool on_own_stack(uintptr_t address) {
    return address - (uintptr_t)stacks[self] < STACK_BYTES;
}

// Hands control to the scheduler until it resumes this fiber.
inline void park(State state) {
    fibers[self].state = state;
    switch_stacks(&fibers[self].stack_pointer, scheduler_stack_pointer);
}

inline void resume(unsigned thread) {
    self = thread;
    threadIdx = fibers[thread].index;
    switch_stacks(&scheduler_stack_pointer, fibers[thread].stack_pointer);
}

inline void run_kernel() {
    launch->kernel->call(launch->arguments);
    park(State::done);
}

// Lays out the stack as if run_kernel had been called and had parked at once.
inline void restart(unsigned thread) {
    void** top = (void**)(stacks[thread] + STACK_BYTES);
    top[-1] = nullptr;
    top[-2] = (void*)run_kernel;
    fibers[thread].stack_pointer = top - 2 - SAVED_REGISTERS;
    fibers[thread].state = State::ready;
}

inline bool faulted() { return fault.message[0]; }

// Records a fault of thread `self`. `site` is a return address in the kernel.
inline void report(void* site, const char* format, ...) {
    char what[160];
    va_list values;
    va_start(values, format);
    vsnprintf(what, sizeof what, format, values);
    va_end(values);
    snprintf(fault.message, sizeof fault.message, "%s [block %u,%u,%u thread %u]", what,
             blockIdx.x, blockIdx.y, blockIdx.z, self);
    fault.site = (char*)site - 1 - launch->kernel->image_start;
}

// Records a fault from inside a fiber, which is never resumed.
template <class... Values>
[[noreturn]] void fail(void* site, const char* format, Values... values) {
    report(site, format, values...);
    park(State::done);
    __builtin_unreachable();
}

}  // namespace emulator
