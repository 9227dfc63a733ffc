// No bit of a resampling depends on its tile or on a stride, so none depends on what is staged.
#include "crops.h"

#include "strided.h"

namespace {

// The part of `some` that lies in `all`. If it is empty, it is still within `some`.
Range common(Range some, Range all) {
    return {clamp(all.start, some.start, some.stop), clamp(all.stop, some.start, some.stop)};
}

// Whether an output has no weights. A tile of only such outputs reads input 0.
bool has_empty_span(const Spans& spans, Range outputs) {
    bool found = false;
    for (i64 o = outputs.start; spans.weights && o < outputs.stop; ++o) found |= !spans.counts[o];
    return found;
}

}  // namespace

void fill_rows(char* first, i64 stride, i64 count, i64 bytes, const char* pixel, i64 pixel_bytes) {
    if (!count || !bytes) return;
    __builtin_memcpy(first, pixel, pixel_bytes);
    for (i64 done = pixel_bytes; done < bytes; done *= 2)
        __builtin_memcpy(first + done, first, min(done, bytes - done));
    for (i64 y = 1; y < count; ++y) __builtin_memcpy(first + y * stride, first, bytes);
}

Crop::Crop(const Array& image, const i64* origin, Table<i64> reads, const char* outside,
           i64 item_bytes, bool is_staged, Scratch& scratch)
    : data((char*)(uintptr_t(image.data) + origin[0] * image.strides[0] +
                   origin[1] * image.strides[1] + reads[0] * image.strides[2])),
      strides(image.strides),
      rows{-origin[0], image.shape[0] - origin[0]},
      columns{-origin[1], image.shape[1] - origin[1]},
      reads(reads),
      outside(outside),
      item_bytes(item_bytes),
      pixel_bytes(reads.size * item_bytes),
      swapped(image.swapped),
      stage(is_staged ? scratch.take<char>(STAGE_BYTES) : nullptr) {
    const i64 step = reads.size > 1 ? reads[1] - reads[0] : 1;
    channel_stride = step * strides[2], is_even = true;
    for (i64 c = 2; c < reads.size; ++c) is_even &= reads[c] - reads[c - 1] == step;
}

View Crop::staged(Range some_rows, Range some_columns) const {
    const i64 pitch = some_columns.size() * pixel_bytes;
    if (some_rows.size() * pitch > STAGE_BYTES) __builtin_trap();
    const View view = View{stage, pitch, pixel_bytes, item_bytes, {}, swapped}.from(
        -some_rows.start, -some_columns.start, 0);
    const auto fill = [&](Range y, Range x) {
        fill_rows(view.from(y.start, x.start, 0).data, pitch, y.size(), x.size() * pixel_bytes,
                  outside, pixel_bytes);
    };
    const Range y = common(some_rows, rows), x = common(some_columns, columns);
    fill({some_rows.start, y.start}, some_columns), fill({y.stop, some_rows.stop}, some_columns);
    fill(y, {some_columns.start, x.start}), fill(y, {x.stop, some_columns.stop});
    if (!y.size() || !x.size()) return view;

    char* const to = view.from(y.start, x.start, 0).data;
    const char* const from = direct().from(y.start, x.start, 0).data;
    const sliding::Loop down{y.size(), pitch, strides[0]}, along{x.size(), pixel_bytes, strides[1]};
    if (!is_even || (reads.size > 1 && channel_stride != item_bytes))
        for (i64 c = 0; c < reads.size; ++c)
            sliding::copy_runs(to + c * item_bytes, from + (reads[c] - reads[0]) * strides[2],
                               item_bytes, down, along);
    else if (strides[1] == pixel_bytes)
        sliding::copy_runs(to, from, x.size() * pixel_bytes, down);
    else
        sliding::copy_runs(to, from, pixel_bytes, down, along);
    return view;
}

void Crop::resample(Resampling resampling, const Region& tile, Scratch scratch) const {
    const auto resample_from = [&](View source) {
        source.dtype = resampling.source.dtype;
        resampling.source = source;
        ::resample(resampling, tile, scratch);
    };
    const auto halve = [&](Range Region::* axis) {
        const i64 half = (tile.*axis).size() / 2;
        if (!half) __builtin_trap();
        Region first = tile, second = tile;
        (first.*axis).stop = (second.*axis).start += half > LANES ? round_up(half, LANES) : half;
        resample(resampling, first, scratch), resample(resampling, second, scratch);
    };
    if (!stage) return resample_from(direct());
    if (tile.columns.size() > 1 && has_empty_span(resampling.columns, tile.columns))
        return halve(&Region::columns);

    const Range y = window(resampling.rows, tile.rows),
                x = window(resampling.columns, tile.columns);
    if (is_even && common(y, rows) == y && common(x, columns) == x) return resample_from(direct());
    const i64 pitch = x.size() * pixel_bytes;
    if (!(common(y, rows).size() && common(x, columns).size()) && pitch <= STAGE_BYTES) {
        View alike = staged({y.start, y.start + 1}, x).from(y.start, 0, 0);  // every row is outside
        alike.row_stride = 0;
        return resample_from(alike);
    }
    if (y.size() * pitch <= STAGE_BYTES) return resample_from(staged(y, x));
    // Fewer rows than a vector has lanes would leave some idle.
    const bool is_tall = y.size() > x.size() && tile.rows.size() > LANES;
    halve(is_tall || tile.columns.size() == 1 ? &Region::rows : &Region::columns);
}
