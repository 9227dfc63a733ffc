// Checks each memory access for bounds, races and reads of unwritten shared memory.
#pragma once
#include <string.h>

#include "fibers.h"
#include "shadow.h"

namespace emulator {

enum class Access { read, write, atomic };

// Past this, the history of earlier blocks is dropped, and a race with one of them goes unseen.
constexpr size_t SHADOW_BUDGET_BYTES = 256 << 20;

// Time advances at each block's start and at each barrier.
struct Clock {
    uint32_t now, block_started, block_synced, warp_synced[MAX_THREADS / WARP];
};

inline Clock timeline;
inline std::vector<Shadow*> shadows;  // one for each of the launch's regions

inline void start_checking() {
    timeline = {};
    for (size_t i = 0; i < launch->region_count; ++i) {
        const Region& region = launch->regions[i];
        shadows.push_back(region.space == Space::read_only ? nullptr : new Shadow(region));
    }
}

inline void stop_checking() {
    for (Shadow* shadow : shadows) delete shadow;
    shadows.clear();
}

inline void start_block() {
    timeline.block_started = timeline.block_synced = ++timeline.now;
    for (size_t i = 0; i < launch->region_count; ++i) {
        const Region& region = launch->regions[i];
        // These bytes are NaN in every float type, so stale values show even without checks.
        if (region.space == Space::shared) memset((void*)region.start, 0xFF, region.size);
        if (shadows[i] && shadows[i]->bytes_held() > SHADOW_BUDGET_BYTES) shadows[i]->forget();
    }
}

// Whether nothing orders an earlier touch before what this thread does now.
inline bool unordered(const Touch& touch, bool shared) {
    if (touch.time < timeline.block_started) return touch.time && !shared;
    if (touch.time < timeline.block_synced) return false;
    if (touch.several_warps || touch.thread / WARP != self / WARP) return true;
    if (touch.thread == self && !touch.several_threads) return false;
    return touch.time >= timeline.warp_synced[self / WARP];
}

// Adds this thread to a touch that may be shared with others: a read, or an atomic update.
inline void join(Touch& touch, bool shared) {
    if (!unordered(touch, shared)) {
        touch = {timeline.now, uint16_t(self)};
    } else if (touch.time >= timeline.block_started) {  // another block's touch conflicts for good
        touch.time = timeline.now;
        touch.several_threads = true;
        touch.several_warps |= touch.thread / WARP != self / WARP;
    }
}

template <Access access> inline void check_cell(Cell& cell, bool shared, void* site) {
    const char* space = shared ? "shared" : "global";
    const char* verb = access == Access::read ? "read" : "write";
    if (unordered(cell.write, shared) && !(access == Access::atomic && cell.write.atomic)) {
        fail(site, "%s race: %s after write by thread %u", space, verb, cell.write.thread);
    }
    if (access != Access::read && unordered(cell.read, shared)) {
        fail(site, "%s race: write after read", space);
    }
    if (access != Access::write && shared && cell.write.time < timeline.block_started) {
        fail(site, "uninitialised shared read");
    }
    if (access == Access::write) cell.write = {timeline.now, uint16_t(self)};
    else join(access == Access::read ? cell.read : cell.write, shared);
    if (access == Access::atomic) cell.write.atomic = true;
}

inline bool is_built_in(uintptr_t address) {
    for (const Dimensions* variable : {&threadIdx, &blockIdx, &blockDim, &gridDim}) {
        if (address - (uintptr_t)variable < sizeof(Dimensions)) return true;
    }
    return false;
}

// Writable regions come first, so memory that is passed both ways is checked for races.
template <Access access> inline void check(const void* pointer, size_t size, void* site) {
    const uintptr_t address = (uintptr_t)pointer;
    if (on_own_stack(address)) return;
    for (size_t i = 0; i < launch->region_count; ++i) {
        const Region& region = launch->regions[i];
        const size_t offset = address - region.start;
        if (offset >= region.size || size > region.size - offset) continue;
        if (region.space == Space::read_only) {
            if (access == Access::read) return;
            fail(site, "write to read-only memory");
        }
        const bool shared = region.space == Space::shared;
        return shadows[i]->for_each_cell(
            address, size, [=](Cell& cell) { check_cell<access>(cell, shared, site); });
    }
    if (access == Access::read && is_built_in(address)) return;
    fail(site, "out-of-bounds %s of %zu bytes", access == Access::read ? "read" : "write", size);
}

}  // namespace emulator
