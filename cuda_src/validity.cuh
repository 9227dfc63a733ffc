// Elements whose dtype is known only at run time, and which of them have a value. The kernels of
// cuops/resample/reductions.py hold them as bits, in a u32 or a u64, so that few variants serve all dtypes.
#pragma once
#include "convert.cuh"

constexpr int KIND_INTEGER = 0;
constexpr int KIND_BOOL = 1;
constexpr int KIND_FLOAT16 = 2;
constexpr int KIND_BFLOAT16 = 3;
constexpr int KIND_FLOAT32 = 4;
constexpr int KIND_FLOAT64 = 5;

struct Dtype {
    u64 ones, sign, infinity;  // as bits; an unsigned integer has no sign
    int bytes, kind;
};

// The elements that equal one number, as a range of bits: both zeros, all NaNs, or any true byte.
struct Match {
    u64 mask, least, more;
};

struct Validity {
    Dtype source, target;
    Match nodata, clash;  // of inputs, and of the means that must move beside the blank
    u64 blank, below, above;
    double blank_number, threshold;
};

template <class Sum> using BitsOf = Either<same_type<Sum, float>, u32, u64>;

template <class Bits> INLINE bool matches(Bits bits, const Match& match) {
    return Bits((bits & Bits(match.mask)) - Bits(match.least)) <= Bits(match.more);
}

// Calls use(dtype) with the common kinds as constants, so that several elements share one branch.
template <class Use> INLINE void with_kind(const Dtype& dtype, Use use) {
    if (dtype.kind == KIND_INTEGER) use(Dtype{dtype.ones, dtype.sign, 0, dtype.bytes, KIND_INTEGER});
    else if (dtype.kind == KIND_FLOAT32) use(Dtype{0xffffffff, 0x80000000, 0x7f800000, 4, KIND_FLOAT32});
    else use(dtype);
}

// Unsigned integers in the order of the elements, with NaNs beyond the infinity of their sign.
template <class Bits> INLINE Bits key_of(Bits bits, const Dtype& dtype) {
    if (dtype.kind == KIND_BOOL) return bits != 0;
    return bits ^ Bits(dtype.kind != KIND_INTEGER && bits >= Bits(dtype.sign) ? dtype.ones : dtype.sign);
}

template <class Bits> INLINE Bits bits_of(Bits key, const Dtype& dtype) {
    return key ^ Bits(dtype.kind != KIND_INTEGER && key < Bits(dtype.sign) ? dtype.ones : dtype.sign);
}

template <class Sum> INLINE Sum number_of(BitsOf<Sum> bits, const Dtype& dtype) {
    if (dtype.kind == KIND_FLOAT32) return widen<Sum>(__uint_as_float(u32(bits)));
    if (dtype.kind == KIND_INTEGER) {
        if constexpr (same_type<Sum, float>) return Sum(int((bits ^ u32(dtype.sign)) - u32(dtype.sign)));
        else return dtype.sign ? Sum(i64((bits ^ dtype.sign) - dtype.sign)) : Sum(bits);
    }
    if constexpr (same_type<Sum, double>) {
        if (dtype.kind == KIND_FLOAT64) return bit_cast<double>(bits);
    }
    if (dtype.kind == KIND_FLOAT16) return widen<Sum>(bit_cast<__half>(u16(bits)));
    return dtype.kind == KIND_BOOL ? Sum(bits != 0) : widen<Sum>(__uint_as_float(u32(bits) << 16));
}

template <class Sum> INLINE BitsOf<Sum> rounded_bits(Sum number, const Dtype& dtype) {
    if (dtype.kind == KIND_FLOAT32) return __float_as_uint(narrow<float>(number));
    if (dtype.kind == KIND_FLOAT16) return bit_cast<u16>(narrow<__half>(number));
    if (dtype.kind == KIND_BFLOAT16) return bit_cast<u16>(narrow<__nv_bfloat16>(number));
    const i64 most = i64(dtype.ones ^ dtype.sign);
    if constexpr (same_type<Sum, float>) {
        return u32(min(max(__float2int_rn(number), -int(dtype.sign)), int(most))) & u32(dtype.ones);
    } else {
        if (dtype.kind == KIND_FLOAT64) return bit_cast<u64>(number);
        if (!dtype.sign) return min(narrow<u64>(number), dtype.ones);
        return u64(min(max(narrow<i64>(number), ~most), most)) & dtype.ones;
    }
}

// A program's arrays. The masks may be null, and have the offsets of their values.
template <class Bits> struct Ends {
    const void *source, *mask;
    void *target, *target_mask;
    const Validity& validity;

    // The elements that lie `apart` from the one `at`.
    template <int N> INLINE Pack<Bits, N> load(i64 at, const Pack<int, N>& apart) const {
        Pack<Bits, N> bits;
        const int bytes = validity.source.bytes;
        const u8* first = static_cast<const u8*>(source) + at * bytes;  // the widths share their addresses
        const auto load_as = [&](auto word) {
#pragma unroll
            for (int i = 0; i < N; ++i) bits[i] = __ldg(reinterpret_cast<const decltype(word)*>(first + i64(apart[i]) * bytes));
        };
        if (bytes == 1) load_as(u8());
        else if (bytes == 2) load_as(u16());
        else if (sizeof(Bits) == 4 || bytes == 4) load_as(u32());
        else load_as(Bits());
        return bits;
    }

    template <int N> INLINE Pack<bool, N> are_valid(const Pack<Bits, N>& bits, i64 at, const Pack<int, N>& apart) const {
        Pack<u32, N> masked = {};
        if (mask) {
#pragma unroll
            for (int i = 0; i < N; ++i) masked[i] = __ldg(static_cast<const u8*>(mask) + at + apart[i]);
        }
        Pack<bool, N> valid;
#pragma unroll
        for (int i = 0; i < N; ++i) valid[i] = !masked[i] & !matches(bits[i], validity.nodata);
        return valid;
    }

    INLINE Bits load(i64 at) const { return load<1>(at, {0})[0]; }
    INLINE bool is_valid(Bits bits, i64 at) const { return are_valid<1>({bits}, at, {0})[0]; }

    INLINE void store(i64 at, Bits bits, bool valid) const {
        const int bytes = validity.target.bytes;
        if (!valid) bits = Bits(validity.blank);
        void* place = static_cast<u8*>(target) + at * bytes;
        if (bytes == 1) *static_cast<u8*>(place) = u8(bits);
        else if (bytes == 2) *static_cast<u16*>(place) = u16(bits);
        else if (sizeof(Bits) == 4 || bytes == 4) *static_cast<u32*>(place) = u32(bits);
        else *static_cast<Bits*>(place) = bits;
        if (target_mask) static_cast<u8*>(target_mask)[at] = !valid;
    }

    // `was_below` says that the mean lay under the blank before it was rounded to `bits`.
    INLINE void store_beside(i64 at, Bits bits, bool was_below, bool valid) const {
        store(at, matches(bits, validity.clash) ? Bits(was_below ? validity.below : validity.above) : bits, valid);
    }

    template <class Sum> INLINE void store_mean(i64 at, Sum mean, bool valid) const {
        store_beside(at, rounded_bits(mean, validity.target), mean < Sum(validity.blank_number), valid);
    }
};
