// The heaviest label of each window (windows.cuh). cuops/resample/reductions.py defines the vote.
//
// Both kernels count in rounds, from the highest label down, and a round walks the window once. A thread takes a
// small window, and counts RANKS labels a round in registers. For a large one, a block hashes the labels into about
// as many slots as there are taps, and a round counts one label of every slot and finds the next.
#include "windows.cuh"

constexpr int RANKS = 4;
constexpr int TALLY_THREADS = 512;
constexpr int SLOT_WORDS = 3;

constexpr double TIED = 1 - 1.0 / (1ll << 36);

template <class Bits> struct Ballot {
    Ends<Bits> ends;
    Window<double> window;

    // A key under which the two zeros are one label, and all NaNs the highest.
    INLINE Bits label_of(Bits bits) const {
        const Dtype& dtype = ends.validity.source;
        if (dtype.kind == KIND_INTEGER) return bits ^ Bits(dtype.sign);
        const Bits size = bits & ~Bits(dtype.sign);
        if (dtype.kind != KIND_BOOL && size > Bits(dtype.infinity)) return Bits(dtype.ones);
        return key_of(size ? bits : size, dtype);
    }

    // Calls visit(label, weight, offset) for this lane's share of the valid taps.
    template <class Visit> INLINE void for_each_vote(u32 lane, Visit visit) const {
        window.for_each_tap(lane, [&](i64 at, double weight) {
            const Bits bits = ends.load(at);
            if (ends.is_valid(bits, at) & (weight != 0)) visit(label_of(bits), weight, at);
        });
    }

    // Whether a label wins the ties that it is in. `nearest` is laid out as the starts are, or null.
    INLINE bool find_favoured(const int* starts, const int* nearest, Bits& label) const {
        if (!nearest) return false;
        const Windows& shape = window.shape;
        i64 at = window.source;
#pragma unroll 1
        for (int a = 0; a < (shape.near < NEAR_AXES ? shape.near : shape.reduced); ++a) {
            const WindowAxis& axis = shape.axes[a];
            const u32 entry = axis.starts + coordinate(window.position, axis);
            at += (nearest[entry] - starts[entry]) * axis.source_stride;
        }
        const Bits bits = ends.load(at);
        label = label_of(bits);
        return ends.is_valid(bits, at);
    }

    // Whether inputs of different bits can have this label. The host then guarantees a packed source.
    INLINE bool has_many_forms(Bits label) const {
        const Dtype& dtype = ends.validity.source;
        if (dtype.kind == KIND_BOOL) return label != 0;
        return dtype.kind != KIND_INTEGER && (label == Bits(dtype.sign) || label == Bits(dtype.ones));
    }

    INLINE u64 first_offset(u32 lane, Bits wanted) const {
        u64 first = ~0ull;
        for_each_vote(lane, [&](Bits label, double, i64 at) { first = label == wanted ? min(first, u64(at)) : first; });
        return first;
    }
};

// The lowest label that is tied with the heaviest so far, and whether the favoured one is.
template <class Bits> struct Lead {
    double greatest = 0;
    Bits lowest = ~Bits(0);
    bool has_favoured = false;

    // False if labels that are already counted may still be tied, so that the rounds must begin again.
    INLINE bool raise(double weight) {
        if (weight <= greatest) return true;
        const bool is_clear = greatest < TIED * weight;
        *this = {weight};
        return is_clear;
    }

    INLINE void offer(Bits label, double weight, bool is_favoured) {
        if (weight == 0 || weight < TIED * greatest) return;
        lowest = min(lowest, label);
        has_favoured |= is_favoured;
    }
};

template <class Bits>
__global__ void __launch_bounds__(WINDOW_THREADS, 2)
vote(const void* source, const void* mask, void* target, void* target_mask, const Windows shape,
     const int* __restrict__ starts, const double* __restrict__ weights, const int* __restrict__ nearest,
     const Validity validity) {
    const u32 position = blockIdx.x * WINDOW_THREADS + threadIdx.x;
    if (position >= u32(shape.size)) return;
    const Ballot<Bits> ballot{{source, mask, target, target_mask, validity}, {shape, int(position), starts, weights}};

    Lead<Bits> lead;
    Bits favoured = 0;
    double total;
    for (Bits ceiling = ~Bits(0);;) {
        // The highest labels up to the ceiling, in descending order. One that drops out never gets in again.
        Pack<Bits, RANKS> labels = {};
        Pack<double, RANKS> sums = {};
        bool has_more = false;
        total = 0;
        ballot.for_each_vote(0, [&](Bits label, double weight, i64) {
            total += weight;
            if (label == labels[0]) {
                sums[0] += weight;
            } else if (label <= ceiling) {
#pragma unroll
                for (int k = 0; k < RANKS; ++k) {
                    const Bits held = labels[k];
                    const double sum = sums[k];
                    if (label == held) sums[k] += weight, label = 0, weight = 0;
                    else if (label > held) labels[k] = label, sums[k] = weight, label = held, weight = sum;
                }
                has_more |= weight != 0;
            }
        });
        if (sums[0] == total) {  // most windows hold one label
            lead = {total, labels[0]};
            break;
        }
        double heaviest = 0;
#pragma unroll
        for (int k = 0; k < RANKS; ++k) heaviest = sums[k] > heaviest ? sums[k] : heaviest;
        if (!lead.raise(heaviest)) {
            ceiling = ~Bits(0);
            continue;
        }
        const bool favours = ballot.find_favoured(starts, nearest, favoured);
#pragma unroll
        for (int k = 0; k < RANKS; ++k) lead.offer(labels[k], sums[k], favours && labels[k] == favoured);
        if (!has_more) break;
        ceiling = labels[RANKS - 1] - 1;
    }
    const bool valid = total > validity.threshold;
    const Bits winner = lead.has_favoured ? favoured : lead.lowest;
    const bool searches = valid && ballot.has_many_forms(winner);
    const Bits bits = searches ? ballot.ends.load(ballot.first_offset(0, winner)) : bits_of(winner, validity.source);
    ballot.ends.store(ballot.window.target, bits, valid);
}

// Gives every thread the same result, and orders the block's accesses to its slots too.
template <class T, class Join> INLINE T across_block(T value, u64* shared, Join join) {
#pragma unroll
    for (int distance = WARP / 2; distance; distance /= 2) value = join(value, from_lane(value, distance));
    if (threadIdx.x % WARP == 0) shared[threadIdx.x / WARP] = bit_cast<u64>(value);
    __syncthreads();
    value = bit_cast<T>(shared[0]);
#pragma unroll 1
    for (u32 warp = 1; warp < blockDim.x / WARP; ++warp) value = join(value, bit_cast<T>(shared[warp]));
    __syncthreads();
    return value;
}

// A block takes every gridDim.x-th output, and has 2^slot_bits slots of its own in `workspace`. Weights are
// added as integers, in units of 2^-62 of the valid weight, so the order of the atomics changes nothing.
__global__ void __launch_bounds__(TALLY_THREADS, 1)
vote_by_slots(const void* source, const void* mask, void* target, void* target_mask, const Windows shape,
              u64* workspace, const int* __restrict__ starts, const double* __restrict__ weights,
              const int* __restrict__ nearest, const Validity validity, const int slot_bits) {
    __shared__ u64 shared[TALLY_THREADS / WARP];
    const auto least = [](u64 a, u64 b) { return min(a, b); };
    const auto most = [](u64 a, u64 b) { return max(a, b); };
    const u32 lane = threadIdx.x, slots = 1u << slot_bits;
    u64 *counted = workspace + u64(blockIdx.x) * SLOT_WORDS * slots, *next = counted + slots, *sums = next + slots;

    for (u32 position = blockIdx.x; position < u32(shape.size); position += gridDim.x) {
        const Ballot<u64> ballot{{source, mask, target, target_mask, validity}, {shape, int(position), starts, weights}};
        u64 winner = ~0ull, highest = 0;
        double total = 0;
        ballot.for_each_vote(lane, [&](u64 label, double weight, i64) {
            winner = min(winner, label), highest = max(highest, label), total += weight;
        });
        winner = across_block(winner, shared, least);
        highest = across_block(highest, shared, most);
        total = across_block(total, shared, [](double a, double b) { return a + b; });
        const bool valid = total > validity.threshold;
        if (valid && winner != highest) {
            u64 favoured = 0;
            const bool favours = ballot.find_favoured(starts, nearest, favoured);
            const double units = double(1ll << 62) / total;
            const auto slot_of = [&](u64 label) { return label * 0x9E3779B97F4A7C15ull >> (64 - slot_bits); };
            Lead<u64> lead;
            // A slot that has no label left counts 0 again, which changes nothing.
            for (bool begins = true, goes_on = true; goes_on;) {
                for (u32 slot = lane; slot < slots; slot += blockDim.x) {
                    counted[slot] = begins ? highest : next[slot];
                    next[slot] = sums[slot] = 0;
                }
                goes_on = __syncthreads_or(false);  // all slots are ready, and no label waits yet
                u64 held = highest, sum = 0;  // a run of one label takes one atomic
                const auto hand_in = [&] {
                    const u64 slot = slot_of(held), wanted = counted[slot];
                    if (held == wanted) atomicAdd(sums + slot, sum);
                    if (held < wanted) atomicMax(next + slot, held), goes_on = true;
                };
                ballot.for_each_vote(lane, [&](u64 label, double weight, i64) {
                    if (label != held && sum) hand_in(), sum = 0;
                    held = label, sum += __double2ull_rn(weight * units);
                });
                if (sum) hand_in();
                goes_on = __syncthreads_or(goes_on);
                u64 heaviest = 0;
                for (u32 slot = lane; slot < slots; slot += blockDim.x) heaviest = max(heaviest, sums[slot]);
                begins = !lead.raise(double(across_block(heaviest, shared, most)));
                goes_on |= begins;
                for (u32 slot = lane; slot < slots; slot += blockDim.x)
                    lead.offer(counted[slot], double(sums[slot]), favours && counted[slot] == favoured);
            }
            winner = __syncthreads_or(lead.has_favoured) ? favoured : across_block(lead.lowest, shared, least);
        }
        u64 bits = bits_of(winner, validity.source);
        if (valid && ballot.has_many_forms(winner))
            bits = ballot.ends.load(across_block(ballot.first_offset(lane, winner), shared, least));
        if (lane == 0) ballot.ends.store(ballot.window.target, bits, valid);
    }
}
