// Folding patches:
//
//   out[p] = sum of weights[t] * patches[w, t] over all windows w and taps t that read p
//
// in ascending order of taps, and for a mean divided by the sum of those weights. A weight of zero
// drops its term. A task owns tiles of the image. Python guarantees that a tile's row, and a row of
// weights for each of its channels, fit the scratch.
//
// The sums of one row stay in the nearest cache and are written once. Long rows of a patch are
// added from where they lie. Short ones are first copied side by side into a layer, which holds
// `taps_on` taps of every window and so no position twice, and whole vectors of that are added.
// A row of an uneven grid is added as its runs of evenly spaced windows.
#include "conversions.h"
#include "headroom.h"
#include "starts.h"

namespace sliding {
namespace {

// Calls f(windows, taps) for parts that hold all of `some` taps that are inside, once each.
template <class F> INLINE void for_parts(const Window& along, Range some, F f) {
    const Range touching = along.windows_touching({0, along.size}, some);
    const Range whole = along.windows_inside(some);
    for (i64 x = touching.start; x < touching.stop; x++) {
        if (x == whole.start && whole.size()) {
            f(whole, some), x = whole.stop - 1;
        } else {
            const Range taps = reaching(along.position(x, 0), along.dilation, along.size, some);
            if (taps.size()) f(Range{x, x + 1}, taps);
        }
    }
}

// The windows that read one position, the last first, so that their taps ascend.
struct Terms {
    const Window& along;
    const Starts& starts;
    const i64 position;
    i64 window = -1, tap = 0;

    Terms(const Window& along, const Starts& starts, i64 position)
        : along(along), starts(starts), position(position) {
        if (starts.size) {
            window = starts.under(position + 1), step_back(window, tap);
            return;
        }
        // The taps that can read a position repeat with the period `taps_on`.
        const i64 distance = position + along.before;
        const Range near = along.windows_touching({position, position + 1}, {0, along.taps});
        for (i64 w = near.stop - 1; w >= max(near.start, near.stop - along.windows_back); w--) {
            const i64 reach = distance - w * along.stride;
            if (along.dilation > 1 && reach % along.dilation) continue;
            window = w, tap = along.dilation > 1 ? reach / along.dilation : reach;
            return;
        }
    }

    INLINE void step_back(i64& w, i64& t) const {
        if (!starts.size) {
            w -= along.windows_back, t += along.taps_on;
            return;
        }
        while (--w >= 0) {
            const i64 reach = position - starts[w];
            t = along.dilation > 1 ? reach / along.dilation : reach;
            if (t >= along.taps || t * along.dilation == reach) return;
        }
    }

    template <class F> INLINE void each(F f) const {
        for (i64 w = window, t = tap; w >= 0 && t < along.taps; step_back(w, t)) f(w, t);
    }
};

// What moving and adding share: a tile's rows, and the rows of patches that fall on each.
struct Fold {
    const Geometry geometry;
    const Tiling tiling;
    const Starts starts[3];
    const Item item;
    const Input patches;
    char* const out;

    Tile tile = {};
    Range touching = {};  // the windows that touch the tile along x
    Window along = {};    // those, or one run of them, over the tile's positions
    i64 origin = 0, channels = 0;

    explicit Fold(Call& call)
        : geometry(call.job.read<Geometry>()),
          tiling(call.job.read<Tiling>()),
          starts{Starts(call.job), Starts(call.job), Starts(call.job)},
          item(call.job.read<Item>()),
          patches(call.arrays.next(), item, geometry, true),
          out(call.arrays.next().data) {}

    void start(const Tile& next) {
        touching = starts[X].windows_touching(geometry[X], next[X]);
        tile = next, channels = tile[C].size();
        along = geometry[X].cropped(touching, tile[X]);
        origin = patches.offset(tile.image, 0, 0, touching.start);
    }

    Terms terms(int axis, i64 position) const { return {geometry[axis], starts[axis], position}; }

    // Makes `along` each run in turn, the last first, and calls f(its offset in a row of patches).
    template <bool MAY_BE_UNEVEN = true, class F> INLINE void for_runs(F f) {
        if (!MAY_BE_UNEVEN) return f(0);
        for (Range left = touching; left.size();) {
            const Range run = starts[X].last_run(geometry[X], left);
            if (starts[X].size)
                along = starts[X].through(geometry[X], run.start).cropped(run, tile[X]);
            f((run.start - touching.start) * patches.strides[X]), left.stop = run.start;
        }
    }

    // Calls f(offset, tap along z, tap along y) for each row of patches on the row (z, y).
    template <class F> INLINE void for_terms(i64 z, i64 y, F f) const {
        const Terms lines = terms(Y, y);
        terms(Z, z).each([&](i64 wz, i64 tz) INLINE_LAMBDA {
            lines.each([&](i64 wy, i64 ty) INLINE_LAMBDA {
                f(origin + wz * patches.strides[Z] + tz * patches.tap_strides[Z] +
                      wy * patches.strides[Y] + ty * patches.tap_strides[Y],
                  tz, ty);
            });
        });
    }

    // Copies some taps of every window to their positions in rows whose pixels are `pitch` apart.
    void place(char* row, i64 pitch, i64 offset, Range some, Loop rows = {}) const {
        const i64 pixel = channels * item.bytes;
        const Loop step{1, along.dilation * pitch, patches.tap_strides[X]};
        const bool runs = patches.packed && step.to == pixel && step.from == pixel;
        for_parts(along, some, [&](Range windows, Range taps) {
            char* const to = row + along.position(windows.start, taps.start) * pitch;
            const i64 from = offset + windows.start * patches.strides[X] + taps.start * step.from;
            const Loop across{windows.size(), along.stride * pitch, patches.strides[X]};
            if (runs)
                return copy_runs(to, patches.data + from + tile[C].start * item.bytes,
                                 taps.size() * pixel, rows, across);
            for (i64 i = 0; i < rows.count; i++)
                patches.read(to + i * rows.to, from + i * rows.from, tile[C], across,
                             {taps.size(), step.to, step.from});
        });
    }

    // Whether `some` taps, which name no position twice, leave out none of those that they reach.
    bool without_gaps(Range some) const {
        return along.dilation == 1 && (some.size() == along.stride || along.grid == 1);
    }

    Range reached(Range some) const {
        const i64 start = clamp<i64>(along.position(0, some.start), 0, along.size);
        return {start, clamp(along.position(along.grid - 1, some.stop - 1) + 1, start, along.size)};
    }
};

template <class Sum, class T, bool WEIGHTED>
INLINE void add_run(Sum* sums, const char* terms, const Sum* weights, i64 count) {
    for_vectors(count, [&]<int N>(i64 i) INLINE_LAMBDA {
        using Sums = Vec<Sum, N>;
        if constexpr (N > LANES) prefetch(terms, i * SIZE<T> + AHEAD);
        Sums term = widen<Sum, T>(load<Vec<Storage<T>, N>>(terms + i * SIZE<T>));
        if constexpr (WEIGHTED) {
            const Sums weight = load<Sums>(weights + i);
            term = weight == 0 ? Sums(0) : term * weight;
        }
        store(sums + i, load<Sums>(sums + i) + term);
    });
}

// Adds the first `along.taps * channels` terms of each window, which are `step` bytes apart.
template <class Sum, class T, bool WEIGHTED> void add_windows(Sum* sums, const char* terms,
                                                              i64 step, const Sum* weights,
                                                              const Window& windows, i64 channels) {
    const Window along = windows;
    for (i64 x = along.grid - 1; x >= 0; x--) {
        const i64 start = along.position(x, 0);
        const i64 first = max<i64>(-start, 0), stop = min(along.taps, along.size - start);
        add_run<Sum, T, WEIGHTED>(sums + (start + first) * channels,
                                  terms + x * step + first * channels * SIZE<T>,
                                  weights + first * channels, (stop - first) * channels);
    }
}

template <class Sum> struct Adder : Fold {
    static constexpr Dtype SUMS = same_type<Sum, float> ? Dtype::float32 : Dtype::float64;
    static constexpr i64 LONG_STRIDE = 16, LONG_ROW = 64;  // elements worth adding in place
    static constexpr i64 SHORT_RUN = 16;  // windows of an uneven grid that do not repay layers

    const Dtype dtype, result;
    const double slack;
    const bool mean, separable;
    const Table<double> factors[3];  // or all the weights as the last
    const bool weighted = factors[X].size > 0;

    char* layer;
    Sum *sums, *first_sums, *layer_weights, *weights, *received, *received_along_x;
    double* totals;
    Lookahead next_windows;
    Range totalled[2] = {};  // the positions and channels that `received_along_x` is for

    explicit Adder(Call& call)
        : Fold(call),
          dtype(call.job.read<Dtype>()),
          result(call.job.read<Dtype>()),
          slack(call.job.read<double>()),
          mean(call.job.read()),
          separable(call.job.read()),
          factors{call.job.table<double>(), call.job.table<double>(), call.job.table<double>()} {
        const i64 row = tiling.shape[X] * tiling.shape[C] + 2 * LANES;
        layer = call.scratch.take<char>(row * item.bytes);
        sums = call.scratch.take<Sum>(row), layer_weights = call.scratch.take<Sum>(row);
        received = call.scratch.take<Sum>(row), received_along_x = call.scratch.take<Sum>(row);
        first_sums = call.scratch.take<Sum>(row);
        totals = call.scratch.take<double>(tiling.shape[X]);
        weights = call.scratch.take<Sum>(weighted ? geometry[X].taps * tiling.shape[C] : 0);
    }

    i64 lanes() const { return along.size * channels; }

    void add(Sum* to, const char* terms, i64 step, Dtype type, const Sum* by,
             const Window& windows) const {
        with_dtype(type, [&]<class T>() {
            if constexpr (sizeof(Sum) < 8 && (same_type<T, i32> || same_type<T, double>))
                __builtin_trap();
            else if (by)
                add_windows<Sum, T, true>(to, terms, step, by, windows, channels);
            else
                add_windows<Sum, T, false>(to, terms, step, to, windows, channels);
        });
    }

    // Writes each of `count` values, times `scale`, once for each channel.
    void spread(Sum* to, const double* values, double scale, i64 count) const {
        if (channels == 1)
            return for_vectors(count, [&]<int N>(i64 i) INLINE_LAMBDA {
                store(to + i, cast<Sum>(load<Vec<double, N>>(values + i) * scale));
            });
        for (i64 i = 0; i < count; i++) {
            const Sum value = Sum(values[i] * scale);
            for_vectors(channels, [&]<int N>(i64 c) INLINE_LAMBDA {
                store(to + i * channels + c, Vec<Sum, N>(value));
            });
        }
    }

    void find_weights(i64 tz, i64 ty) const {
        if (separable)
            return spread(weights, factors[X].data, factors[Z][tz] * factors[Y][ty], along.taps);
        spread(weights, &factors[X][(tz * geometry[Y].taps + ty) * along.taps], 1, along.taps);
    }

    bool long_runs() const {
        return along.dilation == 1 &&
               (min(along.taps, along.stride) * channels >= LONG_STRIDE ||
                along.taps * channels >= LONG_ROW || (starts[X].size && along.grid < SHORT_RUN));
    }

    // Calls f(taps, positions, one window over those) for each layer, with its weights in place.
    template <class F> INLINE void for_layers(F f) const {
        const i64 pitch = channels * sizeof(Sum);
        const i64 first = reaching(along.position(along.grid - 1, 0), along.dilation, i64(1) << 40,
                                   {0, along.taps})
                              .start;
        for (i64 tap = first; tap < along.taps && along.position(0, tap) < along.size;
             tap += along.taps_on) {
            const Range some{tap, min(tap + along.taps_on, along.taps)}, span = reached(some);
            if (weighted) {
                if (!without_gaps(some))
                    __builtin_memset(layer_weights + span.start * channels, 0, span.size() * pitch);
                for_parts(along, some, [&](Range windows, Range taps) {
                    copy_runs(
                        (char*)layer_weights + along.position(windows.start, taps.start) * pitch,
                        (char*)weights + taps.start * pitch, pitch,
                        {windows.size(), along.stride * pitch, 0},
                        {taps.size(), along.dilation * pitch, pitch});
                });
            }
            f(some, span, Window{span.size(), span.size(), 1, 1, 0, 1, 1, 1});
        }
    }

    // Layers pass over a row of small patches many times, while the next row can be fetched.
    void look_ahead(i64 y) {
        const Window& height = geometry[Y];
        const i64 patch = height.taps * along.taps * channels * item.bytes;
        if (patches.strides[X] != patch || geometry[Z].grid > 1 ||
            (y + height.before) % height.stride)
            return;
        const i64 next = (y + height.before) / height.stride + 1;
        next_windows =
            Lookahead(patches.data + origin, next * patches.strides[Y], along.grid * patch,
                      height.taps * ceil_div(along.taps, along.taps_on));
    }

    // With `shares`, each weight is first divided by what its position receives. With `scaled`,
    // it leaves headroom.
    void add_terms(i64 z, i64 y, bool shares, bool scaled = false) {
        starts[X].size ? add_runs<true>(z, y, shares, scaled)
                       : add_runs<false>(z, y, shares, scaled);
    }

    template <bool UNEVEN>
    __attribute__((noinline)) void add_runs(i64 z, i64 y, bool shares, bool scaled) {
        const i64 pitch = channels * item.bytes;
        const bool in_place = !shares && !scaled && (UNEVEN || long_runs()) && patches.packed &&
                              (along.taps == 1 || patches.tap_strides[X] == pitch);
        __builtin_memset(sums, 0, lanes() * sizeof(Sum));
        if (!along.grid) return;
        if (!in_place) look_ahead(y);
        for_terms(z, y, [&](i64 row, i64 tz, i64 ty) {
            if (weighted) find_weights(tz, ty);
            for_runs<UNEVEN>([&](i64 run) INLINE_LAMBDA {
                const i64 offset = row + run;
                if (in_place && (!UNEVEN || long_runs()))
                    return add(sums, patches.data + offset + tile[C].start * item.bytes,
                               patches.strides[X], dtype, weighted ? weights : nullptr, along);
                for_layers([&](Range some, Range span, const Window& all) {
                    const i64 at = span.start * channels;
                    if (!without_gaps(some))
                        __builtin_memset(layer + span.start * pitch, 0, span.size() * pitch);
                    next_windows.step();
                    place(layer, pitch, offset, some);
                    if (shares) divide(layer_weights + at, received + at, span.size() * channels);
                    for (i64 i = at; scaled && i < span.stop * channels; i++)
                        layer_weights[i] = (weighted ? layer_weights[i] : 1) * Sum(HEADROOM_SCALE);
                    add(sums + at, layer + span.start * pitch, 0, dtype,
                        weighted || scaled ? layer_weights + at : nullptr, all);
                });
            });
        });
    }

    static void divide(Sum* values, const Sum* divisors, i64 count) {
        for_vectors(count, [&]<int N>(i64 i) INLINE_LAMBDA {
            store(values + i, load<Vec<Sum, N>>(values + i) / load<Vec<Sum, N>>(divisors + i));
        });
    }

    // The weight that a position receives along one axis, or 1 if that is none.
    double total(int axis, i64 position) const {
        double sum = 0;
        terms(axis, position).each([&](i64, i64 tap) { sum += weighted ? factors[axis][tap] : 1; });
        return sum > 0 ? sum : 1;
    }

    void receive_separable(i64 z, i64 y) {
        if (totalled[0] != tile[X] || totalled[1].size() != channels) {
            for (i64 x = 0; x < along.size; x++) totals[x] = total(X, tile[X].start + x);
            spread(received_along_x, totals, 1, along.size);
            totalled[0] = tile[X], totalled[1] = tile[C];
        }
        const Sum depth = Sum(total(Z, z)), height = Sum(total(Y, y));
        Sum *const to = received, *const from = received_along_x;
        for_vectors(lanes(), [&]<int N>(i64 i) INLINE_LAMBDA {
            store(to + i, load<Vec<Sum, N>>(from + i) * height * depth);
        });
    }

    void receive_any(i64 z, i64 y) {
        __builtin_memset(received, 0, lanes() * sizeof(Sum));
        if (along.grid)
            for_terms(z, y, [&](i64, i64 tz, i64 ty) {
                find_weights(tz, ty);
                for_runs([&](i64) INLINE_LAMBDA {
                    if (long_runs()) return add(received, (char*)weights, 0, SUMS, nullptr, along);
                    for_layers([&](Range, Range span, const Window& all) {
                        const i64 at = span.start * channels;
                        add(received + at, (char*)(layer_weights + at), 0, SUMS, nullptr, all);
                    });
                });
            });
        Sum* const to = received;
        for_vectors(lanes(), [&]<int N>(i64 i) INLINE_LAMBDA {
            const auto weight = load<Vec<Sum, N>>(to + i);
            store(to + i, weight == 0 ? Vec<Sum, N>(1) : weight);
        });
    }

    void fold_row(i64 z, i64 y) {
        // Weights that add up to 1 keep the products of a mean within the float's range.
        const bool shares = mean && weighted;
        if (mean) separable ? receive_separable(z, y) : receive_any(z, y);
        if (shares) left_float_range();
        add_terms(z, y, false);
        u32 raised = shares ? left_float_range() : 0;
        if (raised & UNDERFLOWED)
            add_terms(z, y, true);
        else if (mean)
            divide(sums, received, lanes());
        if (reaches_the_limit(dtype)) raised |= left_float_range();
        if (!(raised & OVERFLOWED)) return;

        __builtin_memcpy(first_sums, sums, lanes() * sizeof(Sum));
        add_terms(z, y, shares, true);
        if (mean && !shares) divide(sums, received, lanes());
        mend_overflows(first_sums, sums, lanes(), result, slack);
        __builtin_memcpy(sums, first_sums, lanes() * sizeof(Sum));
        left_float_range();
    }

    void run(Call& call) {
        tiling.for_tiles(call, geometry.images, patches.interleaved(), [&](const Tile& next) {
            start(next);
            for (i64 z = tile[Z].start; z < tile[Z].stop; z++) {
                for (i64 y = tile[Y].start; y < tile[Y].stop; y++) {
                    const i64 at =
                        geometry.in_image(tile.image, z, y, tile[X].start, tile[C].start);
                    fold_row(z, y);
                    narrow_pixels(out + at * size_of(result), result, sums, along.size, channels,
                                  geometry.channels);
                }
            }
        });
    }
};

}  // namespace
}  // namespace sliding

using namespace sliding;

KERNEL(fold_patches) {
    if (call.job.read<Dtype>() == Dtype::float64)
        Adder<double>(call).run(call);
    else
        Adder<float>(call).run(call);
    return 0;
}

// For patches that do not overlap and need no arithmetic. Their grid is even.
KERNEL(place_patches) {
    Fold fold(call);
    const Geometry& geometry = fold.geometry;
    const Input& patches = fold.patches;
    const i64 item = fold.item.bytes, pitch = geometry.channels * item,
              line = geometry[X].size * pitch;
    fold.tiling.for_tiles(call, geometry.images, patches.interleaved(), [&](const Tile& tile) {
        fold.start(tile);
        const Range windows = geometry[Y].windows_touching(tile[Y], {0, geometry[Y].taps});
        const Window height = geometry[Y].cropped(windows, tile[Y]);
        for (i64 z = tile[Z].start; z < tile[Z].stop; z++) {
            char* const corner = fold.out + geometry.in_image(tile.image, z, tile[Y].start,
                                                              tile[X].start, tile[C].start) *
                                                item;
            i64 plane = 0;
            bool reached = false;
            fold.terms(Z, z).each([&](i64 window, i64 tap) {
                plane = fold.origin + window * patches.strides[Z] + tap * patches.tap_strides[Z];
                reached = fold.along.grid > 0;
            });
            if (!(reached && height.covers() && fold.along.covers()))
                for (i64 y = 0; y < height.size; y++)
                    clear_pixels(corner + y * line, tile[X].size(), fold.channels * item, pitch);
            for (i64 y = 0; reached && y < height.grid; y++) {
                const Range taps = height.taps_inside(y);
                if (!taps.size()) continue;
                fold.place(corner + height.position(y, taps.start) * line, pitch,
                           plane + (windows.start + y) * patches.strides[Y] +
                               taps.start * patches.tap_strides[Y],
                           {0, geometry[X].taps},
                           {taps.size(), height.dilation * line, patches.tap_strides[Y]});
            }
        }
    });
    return 0;
}
