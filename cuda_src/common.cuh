// Types and access helpers for every kernel. NVRTC has no <stdint.h> or <type_traits>.
#pragma once

using i8 = signed char;
using u8 = unsigned char;
using i16 = short;
using u16 = unsigned short;
using u32 = unsigned int;
using i64 = long long;
using u64 = unsigned long long;

#define INLINE __device__ __forceinline__

constexpr int WARP = 32;

template <bool FIRST, class A, class B> struct Choice { using type = A; };
template <class A, class B> struct Choice<false, A, B> { using type = B; };
template <bool FIRST, class A, class B> using Either = typename Choice<FIRST, A, B>::type;

template <class A, class B> constexpr bool same_type = false;
template <class A> constexpr bool same_type<A, A> = true;

// What one load or store of this many bytes moves.
template <int BYTES>
using Word = Either<BYTES == 1, u8,
             Either<BYTES == 2, u16,
             Either<BYTES == 4, u32,
             Either<BYTES == 8, uint2, uint4>>>>;

// N adjacent elements, held in registers.
template <class T, int N> struct Pack {
    T item[N];
    INLINE T& operator[](int i) { return item[i]; }
    INLINE const T& operator[](int i) const { return item[i]; }
};

template <class To, class From> INLINE To bit_cast(const From& from) {
    static_assert(sizeof(To) == sizeof(From));
    To to;
    memcpy((void*)&to, (const void*)&from, sizeof to);
    return to;
}

// `at` is aligned to the pack's size, or to 16 bytes if the pack is larger.
template <int N, class T> INLINE Pack<T, N> load_pack(const T* at) {
    constexpr int BYTES = sizeof(T) * N, WORDS = (BYTES + 15) / 16;
    Pack<Word<BYTES>, WORDS> words;
#pragma unroll
    for (int i = 0; i < WORDS; ++i) words[i] = reinterpret_cast<const Word<BYTES>*>(at)[i];
    return bit_cast<Pack<T, N>>(words);
}

template <int N, class T> INLINE void store_pack(T* at, const Pack<T, N>& pack) {
    constexpr int BYTES = sizeof(T) * N, WORDS = (BYTES + 15) / 16;
    const auto words = bit_cast<Pack<Word<BYTES>, WORDS>>(pack);
#pragma unroll
    for (int i = 0; i < WORDS; ++i) reinterpret_cast<Word<BYTES>*>(at)[i] = words[i];
}

// The same into global memory. The compiler often splits a plain store there into its elements.
template <int N, class T> INLINE void store_global(T* at, const Pack<T, N>& pack) {
    constexpr int BYTES = sizeof(T) * N, WORDS = (BYTES + 15) / 16;
    const auto words = bit_cast<Pack<Word<BYTES>, WORDS>>(pack);
#pragma unroll
    for (int i = 0; i < WORDS; ++i) __stwb(reinterpret_cast<Word<BYTES>*>(at) + i, words[i]);
}

// Division by a number known on the host, in 3 instructions instead of about 20.
struct Divisor {
    u32 value, multiplier, shift;
};

// Exact for 0 <= n < 2^31.
INLINE int quotient(int n, const Divisor& by) {
    return (__umulhi(u32(n), by.multiplier) + u32(n)) >> by.shift;
}

// Splits the fastest coordinate off a linear position: returns n % by, and leaves n / by in n.
INLINE int peel(int& n, const Divisor& by) {
    const int whole = quotient(n, by), rest = n - whole * int(by.value);
    n = whole;
    return rest;
}
