// Any layout becomes packed rows here, so that the kernels of means have one loop for all.
#include "means.h"

namespace means {
namespace {

i64 row_bytes(const Box& box, i64 item) {
    return round_up(max<i64>(box.length(), WIDE) * item, 32);
}

void copy(const Volume& from, const Volume& to, const Box& box) {
    const auto loop = [&](int axis) {
        return sliding::Loop{box[axis].size(), to.strides[axis], from.strides[axis]};
    };
    sliding::Loop outer = loop(CHANNELS), inner = loop(COLUMNS);
    i64 bytes = from.item;
    if (outer.to == bytes && outer.from == bytes) bytes *= outer.count, outer = {};
    if (outer.count > inner.count) outer = inner, inner = loop(CHANNELS);
    for (i64 z = box[SLICES].start; z < box[SLICES].stop; ++z)
        for (i64 i = 0; i < outer.count; ++i)
            sliding::copy_runs(to.row(box, z, box[ROWS].start) + i * outer.to,
                               from.row(box, z, box[ROWS].start) + i * outer.from, bytes,
                               loop(ROWS), inner);
    if (!from.swapped) return;
    sliding::with_size(to.item, [&]<class T>() {
        box.for_rows([&](i64 z, i64 y) {
            char* at = to.row(box, z, y);
            for (char* end = at + box.length() * sizeof(T); at < end; at += sizeof(T))
                store(at, T(__builtin_bswap64(load<T>(at)) >> (64 - 8 * sizeof(T))));
        });
    });
}

template <class Sum, int N>
INLINE Vec<Sum, N> quotients(Vec<Sum, N> sums, Vec<Sum, N> weights, const Validity& validity) {
    const auto distance = __builtin_elementwise_abs(weights - Sum(1));
    return distance <= Sum(validity.whole) ? sums : sums / weights;
}

template <class Sum> constexpr Sum LARGEST = Sum(same_type<Sum, float> ? __FLT_MAX__ : __DBL_MAX__);

// Stores a vector again, for the rare means that overflow or that would pass for no-data.
template <class Sum, class T>
__attribute__((noinline)) void store_rare(const Sum* sums, const Sum* weights,
                                          const Validity& validity, char* out) {
    using Sums = Lanes<Sum>;
    using Bits = Lanes<BitsOf<T>>;
    const Sums sum = load<Sums>(sums), weight = weights ? load<Sums>(weights) : Sums(1);
    const Sums largest = LARGEST<Sum>;
    Sums mean = quotients(sum, weight, validity);
    const auto overflowed =
        (__builtin_elementwise_abs(mean) > largest) & (__builtin_elementwise_abs(sum) <= largest);
    mean = overflowed ? __builtin_elementwise_copysign(largest, mean) : mean;
    const Bits blank = BitsOf<T>(validity.blank), below = BitsOf<T>(validity.below),
               above = BitsOf<T>(validity.above), zero = 0;
    const Bits beside = cast<BitsOf<T>>(mean < Sum(validity.blank_number)) != zero ? below : above;
    Bits y = bit_cast<Bits>(narrow<T>(mean));
    y = validity.avoided.holds<BitsOf<T>, LANES>(y) ? beside : y;
    store(out, cast<BitsOf<T>>(weight <= Sum(validity.threshold)) != zero ? blank : y);
}

template <class Sum, class T, bool WEIGHTS>
void store_as(const Sum* sums, const Sum* weights, i64 length, const Validity& given, char* out) {
    constexpr int N = SIZE<T> < 4 ? 32 / SIZE<T> : LANES;
    using Sums = Vec<Sum, N>;
    using Bits = Vec<BitsOf<T>, N>;
    const Validity validity = given;  // which no store can change
    along_row<N>(length, [&](i64 i) INLINE_LAMBDA {
        const Sums sum = load<Sums>(sums + i), weight = WEIGHTS ? load<Sums>(weights + i) : Sums(1);
        const Sums mean = WEIGHTS ? quotients(sum, weight, validity) : sum;
        const Bits y = bit_cast<Bits>(narrow<T>(mean)), blank = BitsOf<T>(validity.blank);
        const Bits valid = WEIGHTS ? cast<BitsOf<T>>(weight > Sum(validity.threshold)) : ~Bits(0);
        Bits rare = cast<BitsOf<T>>(validity.avoided.holds<BitsOf<T>, N>(y));
        if constexpr (WEIGHTS && !__is_integral(T))
            rare |= cast<BitsOf<T>>(__builtin_elementwise_abs(mean) > LARGEST<Sum>);
        prefetch(out, i * SIZE<T> + sliding::AHEAD);
        store(out + i * SIZE<T>, (y & valid) | (blank & ~valid));
        if (__builtin_expect(!__builtin_reduce_or(rare & valid), true)) return;
#pragma nounroll
        for (i64 k = i; k < i + N; k += LANES)
            store_rare<Sum, T>(sums + k, WEIGHTS ? weights + k : nullptr, given, out + k * SIZE<T>);
    });
}

}  // namespace

i64 Volume::buffer_bytes(const Box& box, i64 item) {
    const i64 bytes = row_bytes(box, item);
    return box[SLICES].size() * box[ROWS].size() * (bytes + 64 * (bytes >= 512));
}

Volume Volume::buffer(const Box& box, i64 item, Scratch& scratch) {
    // One more cache line keeps long rows out of each other's sets.
    const i64 bytes = row_bytes(box, item), pitch = bytes + 64 * (bytes % 512 == 0);
    Volume made{scratch.take<char>(buffer_bytes(box, item)),
                {box[ROWS].size() * pitch, pitch, box[CHANNELS].size() * item, item},
                item,
                false,
                true};
    for (int axis = 0; axis < AXES; ++axis) made.data -= box[axis].start * made.strides[axis];
    return made;
}

bool Volume::is_packed(const Box& box) const {
    const i64 channels = box[CHANNELS].size();
    return !data || (!swapped && (is_buffer || box.length() >= WIDE) &&
                     (channels == 1 || strides[CHANNELS] == item) &&
                     (box[COLUMNS].size() == 1 || strides[COLUMNS] == channels * item));
}

Masked Masked::room(const Box& box, Scratch& scratch) const {
    return {values.is_packed(box) ? values : Volume::buffer(box, values.item, scratch),
            mask.is_packed(box) ? mask : Volume::buffer(box, 1, scratch)};
}

Masked Masked::read(const Box& box, Scratch& scratch) const {
    const Masked packed = room(box, scratch);
    if (!values.is_packed(box)) copy(values, packed.values, box);
    if (!mask.is_packed(box)) copy(mask, packed.mask, box);
    return packed;
}

void Masked::write(const Masked& filled, const Box& box) const {
    if (filled.values.is_buffer) copy(filled.values, values, box);
    if (filled.mask.is_buffer) copy(filled.mask, mask, box);
}

Volumes::Volumes(Call& call, Dtype source, Dtype target)
    : items{size_of(source), 1, size_of(target), 1} {
    const bool masked = call.job.read();
    for (int i = 0; i < 4; i += masked ? 1 : 2) arrays[i] = call.arrays.next();
    for (int part = 0; part < AXES; ++part) {
        const i64 axis = axes[part] = call.job.read();
        inputs[part] = axis < 0 ? 1 : arrays[0].shape[axis];
        outputs[part] = axis < 0 ? 1 : arrays[2].shape[axis];
    }
}

bool Volumes::seek(i64 task, const Box& largest, Box& tile, Masked& x, Masked& out) const {
    for (int part = AXES - 1; part >= 0; --part) {
        const i64 length = largest[part].size(), count = ceil_div(outputs[part], length);
        const i64 first = task % count * length;
        tile[part] = {first, min(first + length, outputs[part])};
        task /= count;
    }
    Volume* const volumes[] = {&x.values, &x.mask, &out.values, &out.mask};
    for (int i = 0; i < 4; ++i) {
        *volumes[i] = {arrays[i].data, {}, items[i], arrays[i].swapped};
        for (int part = 0; part < AXES && arrays[i].data; ++part)
            volumes[i]->strides[part] = axes[part] < 0 ? items[i] : arrays[i].strides[axes[part]];
    }
    for (int axis = arrays[0].rank - 1; axis >= 0; --axis) {
        if (axis == axes[0] || axis == axes[1] || axis == axes[2] || axis == axes[3]) continue;
        const i64 size = arrays[0].shape[axis];
        for (int i = 0; i < 4; ++i)
            if (arrays[i].data) volumes[i]->data += task % size * arrays[i].strides[axis];
        task /= size;
    }
    return !task;
}

template <class Sum> void store_means(const Sum* sums, const Sum* weights, i64 length,
                                      const Validity& validity, Dtype dtype, char* out,
                                      char* mask) {
    with_dtype(dtype, [&]<class T>() {
        if constexpr (same_type<Sum, float> && !same_type<T, float> && SIZE<T> >= 4)
            __builtin_trap();
        else if (weights)
            store_as<Sum, T, true>(sums, weights, length, validity, out);
        else
            store_as<Sum, T, false>(sums, weights, length, validity, out);
    });
    if (!mask) return;
    if (!weights) return (void)__builtin_memset(mask, 0, length);
    along_row<WIDE>(length, [=, threshold = Sum(validity.threshold)](i64 i) INLINE_LAMBDA {
        store(mask + i, cast<u8>(load<Vec<Sum, WIDE>>(weights + i) <= threshold) & u8(1));
    });
}

template void store_means(const float*, const float*, i64, const Validity&, Dtype, char*, char*);
template void store_means(const double*, const double*, i64, const Validity&, Dtype, char*, char*);

}  // namespace means
