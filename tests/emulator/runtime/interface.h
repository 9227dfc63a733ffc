// What passes between Python, a built kernel and the runtime. native.py mirrors the structs.
#pragma once
#include <stddef.h>

namespace emulator {

// For a pointer, `size` and `kind` describe what it points to.
struct Parameter {
    unsigned size;
    char kind;
    bool is_pointer, is_const;
};

struct Kernel {
    void (*call)(void** arguments);
    char* (*dynamic_shared)();
    const char *image_start, *image_end;  // the library in memory, with its constant tables
    const Parameter* parameters;
    size_t parameter_count;
};

enum class Space : size_t { read_only, global, shared };

// Memory that the kernel may touch.
struct Region {
    size_t start, size;
    Space space;
};

enum class Order : int { forward, reverse, shuffled };

struct Dimensions {
    unsigned x, y, z;
};

struct Launch {
    const Kernel* kernel;
    void** arguments;
    Dimensions grid, block;
    const size_t* blocks;  // the linear numbers of the blocks to run; null for all
    size_t block_count;
    const Region* regions;
    size_t region_count;
    Order order;
};

struct Fault {
    size_t site;  // offset of the instruction in the kernel's library
    char message[248];
};

// Values of MXCSR with every exception masked and already flagged, since raising a flag is slow.
constexpr unsigned KEEPING_SUBNORMALS = 0x1fbf, FLUSHING_SUBNORMALS = KEEPING_SUBNORMALS | 0x8040;

}  // namespace emulator

#pragma GCC visibility push(default)
extern "C" {
// The outcome's message is empty if the launch ran to its end.
void emulator_launch(const emulator::Launch* launch, emulator::Fault* outcome);

int emulator_lane();
int emulator_barrier(int line, bool vote);  // returns the number of true votes
void emulator_sync_warp(unsigned mask);
unsigned emulator_ballot(unsigned mask, bool vote);
unsigned long long emulator_shuffle(unsigned mask, unsigned long long bits, int source_lane);
void emulator_check_atomic(const void* address, size_t size);
void emulator_trap();
}
#pragma GCC visibility pop
