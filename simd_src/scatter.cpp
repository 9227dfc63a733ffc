// Unpooling by free indices, and its check:
//
//   out[plane, indices[plane, i]] = values[plane, i], for i in order, and zero elsewhere
//
// An index outside the plane is dropped. A task owns whole planes, since any value may go anywhere
// in its own. It clears the plane just ahead of the greatest index so far, so the indices of a
// pooling, which roughly ascend, find their elements in the cache.
#include "strided.h"

namespace sliding {
namespace {

constexpr i64 RUN = 2048;  // values that are read at a time

struct Indices {
    const i64 bytes, is_signed, limit;
    const Pixels source;
    char* const copy;
    u64* const widened;

    // The indices' axes from `first_axis` on count as one.
    Indices(Call& call, int first_axis, const Array& array)
        : bytes(call.job.read()),
          is_signed(call.job.read()),
          limit(call.job.read()),
          source(array, {bytes, bytes}, first_axis),
          copy(call.scratch.take<char>(RUN * bytes)),
          widened(call.scratch.take<u64>(RUN)) {}

    // As 64 bits without a sign, so that a negative one is too large.
    const char* read(i64 offset, Range some) const {
        const char* const from = source.row(copy, offset, some);
        if (bytes == 8) return from;
        u64* const to = widened;
        with_size(bytes, [&]<class T>() {
            const u64 sign = u64(is_signed) << (8 * sizeof(T) - 1);
            for_vectors(some.size(), [&]<int N>(i64 i) INLINE_LAMBDA {
                store(to + i, (cast<u64>(load<Vec<T, N>>(from + i * sizeof(T))) ^ sign) - sign);
            });
        });
        return (const char*)to;
    }
};

}  // namespace
}  // namespace sliding

using namespace sliding;

// Returns how many indices there are from the first bad one on, so the greatest result counts.
KERNEL(check_scatter) {
    constexpr i64 TASK = 32 * RUN;
    const i64 total = call.job.read();
    const Indices indices(call, 0, call.arrays.next());
    const u64 last = indices.limit - 1;
    for (i64 first; (first = call.next_task() * TASK) < total;) {
        for (i64 start = first; start < min(first + TASK, total); start += RUN) {
            const Range some{start, min(start + RUN, total)};
            const char* const run = indices.read(0, some);
            const auto index = [run](i64 i) { return load<u64>(run + i * sizeof(u64)); };
            u64 signs = 0;
            for (i64 i = 0; i < some.size(); i++) signs |= index(i) | (last - index(i));
            for (i64 i = 0; i64(signs) < 0; i++)
                if (index(i) > last) return total - start - i;
        }
    }
    return 0;
}

KERNEL(scatter) {
    constexpr i64 CLEARED = 8 << 10;  // bytes at a time
    const int kept = int(call.job.read());
    const i64 planes = call.job.read(), together = call.job.read(), length = call.job.read();
    const Item item = call.job.read<Item>();
    const Array value_array = call.arrays.next(), index_array = call.arrays.next();
    const Pixels values(value_array, item, kept);
    const Indices indices(call, kept, index_array);
    const Merged value_planes(value_array, 0, kept), index_planes(index_array, 0, kept);
    char *const out = call.arrays.next().data, *const copy =
                                                   call.scratch.take<char>(RUN * item.bytes);
    const u64 limit = indices.limit;
    for (i64 first; (first = call.next_task() * together) < planes;) {
        for (i64 plane = first; plane < min(first + together, planes); plane++) {
            char* const to = out + plane * limit * item.bytes;
            u64 cleared = 0;
            const auto clear = [&](u64 stop) {
                __builtin_memset(to + cleared * item.bytes, 0, (stop - cleared) * item.bytes);
                cleared = stop;
            };
            for (i64 start = 0; start < length; start += RUN) {
                const Range some{start, min(start + RUN, length)};
                const char* const named = indices.read(index_planes.offset(plane), some);
                const char* const from = values.row(copy, value_planes.offset(plane), some);
                with_item(item.bytes, [&]<class T>() INLINE_LAMBDA {
                    for (i64 i = 0; i < some.size(); i++) {
                        const u64 index = load<u64>(named + i * sizeof(u64));
                        if (index >= cleared) [[unlikely]] {
                            if (index >= limit) continue;
                            clear(min<u64>(index + CLEARED / sizeof(T), limit));
                        }
                        store(to + index * sizeof(T), load<T>(from + i * sizeof(T)));
                    }
                });
            }
            clear(limit);
        }
    }
    return 0;
}
