// Runs a grid one block at a time, and each thread until it ends or has to wait for others.
#pragma once
#include "checker.h"
#include "fibers.h"

namespace emulator {

inline Dimensions unflatten(size_t number, Dimensions size) {
    return {unsigned(number % size.x), unsigned(number / size.x % size.y),
            unsigned(number / size.x / size.y)};
}

inline bool waits_for_warp(const Fiber& fiber) {
    return fiber.state == State::at_sync_warp || fiber.state == State::at_ballot ||
           fiber.state == State::at_shuffle;
}

// The lanes that wait with `waiter`, or 0 if a living lane of its mask has yet to come.
inline unsigned arrived_lanes(const Fiber& waiter, const Fiber* warp, unsigned lane_count) {
    unsigned arrived = 0;
    for (unsigned lane = 0; lane < lane_count; ++lane) {
        if (!(waiter.mask >> lane & 1) || warp[lane].state == State::done) continue;
        if (warp[lane].state != waiter.state || warp[lane].mask != waiter.mask) return 0;
        arrived |= 1u << lane;
    }
    return arrived;
}

inline void exchange(Fiber* warp, unsigned lanes) {
    unsigned ballot = 0;
    for (unsigned lane = 0; lane < WARP; ++lane) {
        if (lanes >> lane & 1 && warp[lane].given) ballot |= 1u << lane;
    }
    for (unsigned lane = 0; lane < WARP; ++lane) {
        if (!(lanes >> lane & 1)) continue;
        Fiber& fiber = warp[lane];
        if (fiber.state == State::at_shuffle && !(lanes >> fiber.source_lane & 1)) {
            self = &fiber - fibers;
            return report(fiber.site, "shuffle reads absent lane %d", fiber.source_lane);
        }
        fiber.received = fiber.state == State::at_shuffle ? warp[fiber.source_lane].given : ballot;
        fiber.state = State::ready;
    }
}

// Completes the warp operations at which all lanes have arrived. Returns whether there was one.
inline bool release_warps(unsigned thread_count) {
    bool released = false;
    for (unsigned thread = 0; thread < thread_count && !faulted(); ++thread) {
        if (!waits_for_warp(fibers[thread])) continue;
        const unsigned first = thread / WARP * WARP;
        const unsigned lane_count = thread_count - first < WARP ? thread_count - first : WARP;
        const unsigned lanes = arrived_lanes(fibers[thread], fibers + first, lane_count);
        if (!lanes) continue;
        // Votes and shuffles do not order memory.
        if (fibers[thread].state == State::at_sync_warp) {
            timeline.warp_synced[thread / WARP] = ++timeline.now;
        }
        exchange(fibers + first, lanes);
        released = true;
    }
    return released;
}

// Returns whether the block goes on. Stricter than hardware: no thread may exit before a barrier.
inline bool release_barrier(unsigned thread_count) {
    const Fiber *waiter = fibers, *end = fibers + thread_count;
    while (waiter != end && waiter->state == State::done) ++waiter;
    if (waiter == end) return false;
    unsigned votes = 0;
    for (self = 0; self < thread_count; ++self) {
        if (fibers[self].state != State::at_barrier || fibers[self].line != waiter->line) {
            report(waiter->site, "divergent barrier");
            return false;
        }
        votes += fibers[self].given;
    }
    for (Fiber* fiber = fibers; fiber != end; ++fiber) {
        fiber->received = votes;
        fiber->state = State::ready;
    }
    timeline.block_synced = ++timeline.now;
    return true;
}

inline void run_block(const std::vector<unsigned>& threads) {
    start_block();
    for (unsigned thread : threads) restart(thread);
    do {
        for (unsigned thread : threads) {
            if (faulted()) return;
            if (fibers[thread].state == State::ready) resume(thread);
        }
    } while (!faulted() && (release_warps(threads.size()) || release_barrier(threads.size())));
}

inline std::vector<unsigned> thread_order(unsigned count, Order order) {
    std::vector<unsigned> threads(count);
    for (unsigned i = 0; i < count; ++i) threads[i] = order == Order::reverse ? count - 1 - i : i;
    if (order == Order::shuffled) {
        unsigned seed = 1;
        for (unsigned i = 1; i < count; ++i) {
            std::swap(threads[i], threads[rand_r(&seed) % (i + 1)]);
        }
    }
    return threads;
}

inline void run_grid() {
    gridDim = launch->grid;
    blockDim = launch->block;
    const auto threads = thread_order(blockDim.x * blockDim.y * blockDim.z, launch->order);
    for (unsigned thread : threads) fibers[thread].index = unflatten(thread, blockDim);
    for (size_t step = 0; step < launch->block_count && !faulted(); ++step) {
        const size_t i = launch->order == Order::forward ? step : launch->block_count - 1 - step;
        blockIdx = unflatten(launch->blocks ? launch->blocks[i] : i, gridDim);
        run_block(threads);
    }
}

}  // namespace emulator
