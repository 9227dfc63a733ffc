// The passes keep their order, and so every sum keeps its bits, but each runs along memory. Those
// that come before the pass over the slices fill a buffer of sums first.
#include "blocks.h"

#include "strided.h"

namespace {

constexpr double CACHED_BYTES = 400 << 10;  // of a block's buffers
constexpr double MOST_BYTES = 560 << 10;    // what `resample` leaves of the scratch for a volume
constexpr double RUN_BYTES = 512;  // starting to read a run takes as long as this much more

struct Strided {
    char* data;  // where index 0 of every axis would be
    i64 strides[BLOCK_AXES];
    Dtype dtype;
    bool swapped;

    View image(i64 depth, i64 slice) const {
        return {data + (depth * strides[DEPTH] + slice * strides[SLICES]),
                strides[ROWS],
                strides[COLUMNS],
                strides[CHANNELS],
                dtype,
                swapped};
    }

    char* corner(const Block& block) const {
        i64 offset = 0;
        for (int axis = 0; axis < BLOCK_AXES; ++axis) offset += block[axis].start * strides[axis];
        return data + offset;
    }
};

// One more cache line keeps rows and slices out of each other's sets.
Strided buffer_for(const Block& block, Dtype dtype, bool swapped, Scratch& scratch) {
    Strided buffer{nullptr, {}, dtype, swapped};
    i64 bytes = size_of(dtype), offset = 0;
    for (int axis = BLOCK_AXES - 1; axis >= 0; --axis) {
        if (axis <= ROWS && bytes % 1024 == 0 && block[axis].size() > 1) bytes += 64;
        buffer.strides[axis] = bytes, offset += block[axis].start * bytes;
        bytes *= block[axis].size();
    }
    buffer.data = scratch.take<char>(bytes) - offset;
    return buffer;
}

// The two inner loops are those along which the target and the source run.
void copy(const Strided& from, const Strided& to, const Block& block) {
    sliding::Loop loops[BLOCK_AXES];
    for (int axis = 0; axis < BLOCK_AXES; ++axis)
        loops[axis] = {block[axis].size(), to.strides[axis], from.strides[axis]};
    const auto take = [&](auto cost) {
        sliding::Loop* best = loops;
        for (auto& loop : loops)
            if (loop.count > 1 && (best->count == 1 || cost(loop) < cost(*best))) best = &loop;
        const sliding::Loop taken = *best;
        *best = {};
        return taken;
    };
    i64 bytes = size_of(from.dtype);
    if (loops[CHANNELS].to == bytes && loops[CHANNELS].from == bytes)
        bytes *= loops[CHANNELS].count, loops[CHANNELS] = {};
    const auto inner = take([](sliding::Loop loop) { return magnitude(loop.to); });
    const auto outer = take([](sliding::Loop loop) { return magnitude(loop.from); });
    i64 count = 1;
    for (const auto& loop : loops) count *= loop.count;
    for (i64 step = 0; step < count; ++step) {
        i64 rest = step, to_offset = 0, from_offset = 0;
        for (int axis = BLOCK_AXES - 1; axis >= 0; rest /= loops[axis--].count) {
            to_offset += rest % loops[axis].count * loops[axis].to;
            from_offset += rest % loops[axis].count * loops[axis].from;
        }
        sliding::copy_runs(to.corner(block) + to_offset, from.corner(block) + from_offset, bytes,
                           outer, inner);
    }
}

// Only all three passes together can tell whether a sum that overflowed on the way fits in the end.
void resample_at_once(const BlockResampler& blocks, const Strided& from, const Strided& to,
                      i64 depth, const Block& outputs, Scratch scratch) {
    const Axis* axes = blocks.axes;
    const int z = axes[ROWS].pass == 0 ? ROWS : COLUMNS;
    int y = SLICES, x = ROWS + COLUMNS - z;
    if (axes[y].spans.span_size > axes[x].spans.span_size) y = x, x = SLICES;  // for the scratch
    const auto image = [&](const Strided& array) {
        View view = array.image(depth, 0);
        view.row_stride = array.strides[y], view.pixel_stride = array.strides[x];
        return view;
    };
    Resampling volume{image(from),    image(to),
                      blocks.sums,    axes[y].spans,
                      axes[x].spans,  axes[y].pass < axes[x].pass,
                      &axes[z].spans, 0,
                      from.strides[z]};
    for (volume.slice = outputs[z].start; volume.slice < outputs[z].stop; ++volume.slice) {
        volume.target.data = image(to).data + volume.slice * to.strides[z];
        resample(volume, {outputs[y], outputs[x], outputs[CHANNELS]}, scratch);
    }
}

}  // namespace

bool BlockResampler::precedes_slices(int axis) const {
    return axes[axis].spans.weights && axes[SLICES].spans.weights &&
           axes[axis].pass < axes[SLICES].pass;
}

// With room for the padding of each buffer.
double BlockResampler::buffer_bytes(const double* inputs, const double* outputs) const {
    double reordered = size_of(reorders_source ? source_dtype : target_dtype);
    double early = precedes_slices(ROWS) || precedes_slices(COLUMNS) ? size_of(sums) : 0;
    for (int axis = 0; axis < BLOCK_AXES; ++axis) {
        reordered *= reorders_source ? inputs[axis] : outputs[axis];
        if (axis != DEPTH) early *= precedes_slices(axis) ? outputs[axis] : inputs[axis];
    }
    return (reordered + early) * 1.25;
}

bool BlockResampler::fits() const {
    double inputs[BLOCK_AXES], outputs[BLOCK_AXES];
    for (int axis = 0; axis < BLOCK_AXES; ++axis)
        inputs[axis] = axes[axis].spans.span_size, outputs[axis] = 1;
    const bool is_volume = axes[SLICES].spans.weights;
    return buffer_bytes(inputs, outputs) <= CACHED_BYTES / 8 &&
           (!is_volume || inputs[ROWS] * (inputs[COLUMNS] + LANES) <= LARGEST_SLICE_SPAN);
}

// Halves the axis that costs least: in inputs that two blocks read, and in short runs of memory.
Block BlockResampler::largest_block() const {
    double inputs[BLOCK_AXES], outputs[BLOCK_AXES];
    const auto resize = [&](int axis, i64 length) {
        const Axis& a = axes[axis];
        outputs[axis] = length;
        inputs[axis] =
            min<double>(double(length - 1) * a.inputs / a.size + a.spans.span_size, a.inputs);
    };
    // The time to move these lengths of an array, in bytes.
    const auto traffic = [&](const double* lengths, Dtype dtype, i64 Axis::* stride, double start) {
        double bytes = size_of(dtype), run = bytes;
        for (int round = 0; round < BLOCK_AXES; ++round) {
            bytes *= lengths[round];
            for (int axis = 0; axis < BLOCK_AXES; ++axis)
                if (magnitude(axes[axis].*stride) == run) run *= lengths[axis];
        }
        return bytes * (1 + start / run);
    };
    const auto cost = [&] {
        double blocks = 1;
        for (int axis = 0; axis < BLOCK_AXES; ++axis) blocks *= axes[axis].size / outputs[axis];
        const double idle_lanes = round_up(i64(inputs[ROWS]), LANES) / inputs[ROWS];
        return blocks *
               (traffic(inputs, source_dtype, &Axis::source_stride, RUN_BYTES) * idle_lanes +
                traffic(outputs, target_dtype, &Axis::target_stride, RUN_BYTES / 2));
    };
    for (int axis = 0; axis < BLOCK_AXES; ++axis) resize(axis, axes[axis].size);
    while (buffer_bytes(inputs, outputs) > CACHED_BYTES) {
        int best = -1;
        double least = 0;
        for (int axis = 0; axis < BLOCK_AXES; ++axis) {
            const i64 length = i64(outputs[axis]);
            if (length == 1) continue;
            resize(axis, ceil_div(length, 2));
            if (best < 0 || cost() < least) best = axis, least = cost();
            resize(axis, length);
        }
        resize(best, ceil_div(i64(outputs[best]), 2));
    }
    Block block;
    for (int axis = 0; axis < BLOCK_AXES; ++axis) block[axis] = {0, i64(outputs[axis])};
    return block;
}

void BlockResampler::resample(char* source, char* target, const Block& outputs,
                              Scratch scratch) const {
    Block inputs, middle;
    double input_lengths[BLOCK_AXES], output_lengths[BLOCK_AXES];
    Strided from{source, {}, source_dtype, swapped}, to{target, {}, target_dtype, false};
    int widest = -1;
    for (int axis = 0; axis < BLOCK_AXES; ++axis) {
        inputs[axis] = window(axes[axis].spans, outputs[axis]);
        middle[axis] = precedes_slices(axis) ? outputs[axis] : inputs[axis];
        input_lengths[axis] = inputs[axis].size(), output_lengths[axis] = outputs[axis].size();
        from.strides[axis] = axes[axis].source_stride, to.strides[axis] = axes[axis].target_stride;
        if (outputs[axis].size() > 1 && (widest < 0 || input_lengths[axis] > input_lengths[widest]))
            widest = axis;
    }
    if (buffer_bytes(input_lengths, output_lengths) > MOST_BYTES) {  // given spans may jump about
        Block first = outputs, second = outputs;
        first[widest].stop = second[widest].start += outputs[widest].size() / 2;
        resample(source, target, first, scratch);
        return resample(source, target, second, scratch);
    }

    const Strided whole = reorders_source ? from : to;
    Strided& reordered = reorders_source ? from : to;
    reordered = buffer_for(reorders_source ? inputs : outputs, whole.dtype, whole.swapped, scratch);
    if (reorders_source) copy(whole, from, inputs);

    // The passes along the rows and the columns that come before that over the slices, or after it.
    const auto passes = [&](bool early) {
        const auto spans = [&](int axis) {
            return precedes_slices(axis) == early ? axes[axis].spans : Spans::identity(0);
        };
        const bool rows_first = axes[ROWS].pass < axes[COLUMNS].pass;
        return Resampling{{}, {}, sums, spans(ROWS), spans(COLUMNS), rows_first};
    };
    Resampling early = passes(true), late = passes(false);
    Strided summed = from;
    const bool has_early = early.rows.weights || early.columns.weights;
    middle[DEPTH] = {0, 1};
    if (has_early) summed = buffer_for(middle, sums, false, scratch), summed.strides[DEPTH] = 0;

    for (i64 depth = outputs[DEPTH].start; depth < outputs[DEPTH].stop; ++depth) {
        bool overflowed = false;
        for (i64 slice = inputs[SLICES].start; has_early && slice < inputs[SLICES].stop; ++slice) {
            early.source = from.image(depth, slice), early.target = summed.image(depth, slice);
            overflowed |=
                ::resample(early, {middle[ROWS], middle[COLUMNS], middle[CHANNELS]}, scratch);
        }
        if (!late.rows.weights && !late.columns.weights) {  // the slices are the rows of an image
            Resampling last{{}, {}, sums, axes[SLICES].spans, late.columns, true};
            for (i64 row = outputs[ROWS].start; row < outputs[ROWS].stop; ++row) {
                last.source = summed.image(depth, 0).from(row, 0, 0);
                last.target = to.image(depth, 0).from(row, 0, 0);
                last.source.row_stride = summed.strides[SLICES];
                last.target.row_stride = to.strides[SLICES];
                overflowed |= ::resample(
                    last, {outputs[SLICES], outputs[COLUMNS], outputs[CHANNELS]}, scratch);
            }
        } else {
            late.source = summed.image(depth, 0), late.slice_stride = summed.strides[SLICES];
            late.slices = axes[SLICES].spans.weights ? &axes[SLICES].spans : nullptr;
            for (late.slice = outputs[SLICES].start; late.slice < outputs[SLICES].stop;
                 ++late.slice) {
                late.target = to.image(depth, late.slice);
                overflowed |=
                    ::resample(late, {outputs[ROWS], outputs[COLUMNS], outputs[CHANNELS]}, scratch);
            }
        }
        if (has_early && overflowed) resample_at_once(*this, from, to, depth, outputs, scratch);
    }
    if (!reorders_source) copy(to, whole, outputs);
}
