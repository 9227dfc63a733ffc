// What Python asks a library before it trusts it.
#include "call.h"

#ifdef __x86_64__
#include <cpuid.h>
#endif

// The digest of the sources from which it was built.
EXPORT const char* cuops_digest() { return SOURCE_DIGEST; }

// Whether this processor and its operating system can run the build for x86-64-v3.
EXPORT int cuops_runs_avx2() {
#ifdef __x86_64__
    const u32 basic = bit_FMA | bit_MOVBE | bit_POPCNT | bit_OSXSAVE | bit_AVX | bit_F16C;
    const u32 extended = bit_BMI | bit_AVX2 | bit_BMI2;
    u32 a, b, c, d;
    if (!__get_cpuid(1, &a, &b, &c, &d) || (c & basic) != basic) return 0;
    if (!__get_cpuid_count(7, 0, &a, &b, &c, &d) || (b & extended) != extended) return 0;
    if (!__get_cpuid(0x80000001, &a, &b, &c, &d) || !(c & bit_LZCNT)) return 0;
    __asm__("xgetbv" : "=a"(a), "=d"(d) : "c"(0));
    return (a & 6) == 6;  // the system saves both halves of the registers
#else
    return 0;
#endif
}
