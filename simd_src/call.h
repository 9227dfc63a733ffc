// The C interface, which is the same for every kernel:
//
//   int64_t cuops_NAME(const char* job, const int64_t* arrays, int64_t* counter, char* scratch)
//
// The job holds the plan, with no pointers, and is made once for each shape. The arrays are given
// anew in each call. Every thread makes the same call with scratch memory of its own, and takes
// tasks from the counter until none is left. cuops/kernels/simd/launch.py is the other side.
#pragma once
#include "vectors.h"

constexpr i64 SCRATCH_BYTES = 2 << 20;  // as in launch.py
constexpr int MOST_AXES = 65;           // NumPy's, and one for the parts of a complex number

template <class T> struct Table {
    const T* data;
    i64 size;

    const T& operator[](i64 i) const { return data[i]; }
};

// Reads a job's fields in the order in which `launch.job` got them.
class Job {
public:
    explicit Job(const char* fields) : next(fields) {}

    // An int64, a float64, or a struct of those.
    template <class T = i64> T read() {
        static_assert(sizeof(T) % 8 == 0);
        next += sizeof(T);
        return load<T>(next - sizeof(T));
    }

    template <class T> Table<T> table() {
        const i64 bytes = read();
        const Table<T> table{(const T*)next, bytes / i64(sizeof(T))};
        next += round_up(bytes, 8);
        return table;
    }

private:
    const char* next;
};

// An input has any strides, alignment and byte order. An output is packed.
struct Array {
    char* data;
    bool swapped;  // its bytes are not in the processor's order
    int rank;
    const i64* shape;
    const i64* strides;  // in bytes
};

class Arrays {
public:
    explicit Arrays(const i64* words) : words(words) {}

    Array next() {
        const int rank = int(words[2]);
        const Array array{(char*)words[0], words[1] != 0, rank, words + 3, words + 3 + rank};
        words += 3 + 2 * rank;
        return array;
    }

    // Passes over arrays that all have the rank of the next.
    void skip(i64 count) { words += count * (3 + 2 * words[2]); }

private:
    const i64* words;
};

// Hands out a thread's scratch memory, aligned to cache lines. A copy restores an earlier state.
class Scratch {
public:
    explicit Scratch(char* memory) : next(memory), left(SCRATCH_BYTES) {}

    // A kernel sizes its tiles to fit, so running out is a bug, and must not pass in silence.
    template <class T> T* take(i64 count) {
        const i64 bytes = round_up(count * i64(sizeof(T)), 64);
        if (bytes > left) __builtin_trap();
        next += bytes, left -= bytes;
        return (T*)(next - bytes);
    }

    i64 bytes_left() const { return left; }

private:
    char* next;
    i64 left;
};

struct Call {
    Job job;
    Arrays arrays;
    Scratch scratch;
    i64* counter;  // null if there is one thread
    i64 taken = 0;

    // The number of a task that no thread has had. They count up from 0, without end.
    i64 next_task() { return counter ? __atomic_fetch_add(counter, 1, __ATOMIC_RELAXED) : taken++; }
};

#ifdef _WIN32
#define EXPORT extern "C" __declspec(dllexport)
#else
#define EXPORT extern "C" __attribute__((visibility("default")))
#endif

// Opens the body of a kernel, which gets `call` and returns a number for Python, usually 0.
#define KERNEL(name)                                                                           \
    __attribute__((noinline)) static i64 run_##name(Call& call);                               \
    EXPORT i64 cuops_##name(const char* job, const i64* arrays, i64* counter, char* scratch) { \
        const DefaultRounding rounding;                                                        \
        Call call{Job(job), Arrays(arrays), Scratch(scratch), counter};                        \
        return run_##name(call);                                                               \
    }                                                                                          \
    static i64 run_##name(Call& call)
