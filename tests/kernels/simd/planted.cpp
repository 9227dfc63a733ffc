// Faults that the checks must catch.
#include "../../../simd_src/call.h"

// Overflows for the greatest int64.
KERNEL(successor) { return call.job.read() + 1; }

// Writes a byte that depends on the processor, as far into the array as the job says.
KERNEL(mark) {
#ifdef __aarch64__
    const char mark = 2;
#else
    const char mark = 1;
#endif
    call.arrays.next().data[call.job.read()] = mark;
    return 0;
}
