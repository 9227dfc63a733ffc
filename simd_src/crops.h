// What a resize of `preprocess` sees: some channels of an image, which goes on past its edges with
// one pixel. Parts inside the image are read where they lie. The others are copied, a few rows at a
// time, into a stage that stays in the cache.
#pragma once
#include "resample.h"
#include "strips.h"

// Python guarantees that it holds the inputs of one output, or for `fill` those of a row of them.
constexpr i64 STAGE_BYTES = 256 << 10;

// Sets `bytes` of each of `count` rows to copies of one pixel.
void fill_rows(char* first, i64 stride, i64 count, i64 bytes, const char* pixel, i64 pixel_bytes);

// The lower and the higher input of each output along an axis.
struct Reach {
    const i32 *low, *high;

    Range operator[](i64 o) const { return {min(low[o], high[o]), max(low[o], high[o]) + i64(1)}; }
};

class Crop {
public:
    // The crop starts at `origin` in the image, and has the channels `reads`, in ascending order.
    // `outside` is a pixel of those, in the image's byte order. Unless the crop `is_staged`, it
    // lies inside the image and its channels are evenly spaced.
    Crop(const Array& image, const i64* origin, Table<i64> reads, const char* outside,
         i64 item_bytes, bool is_staged, Scratch& scratch);

    // As `::resample`, from the crop. Of the source, only the dtype is given.
    void resample(Resampling resampling, const Region& tile, Scratch scratch) const;

    // Makes the rows `outputs` of a strip by the `CornerBlender` or `Taker` that `make` gives for
    // an `Image`. They pass through one buffer.
    template <class Make> void fill(Reach down, Reach across, Range outputs, const Strip& strip,
                                    const Destination& destination, Make make) const {
        if (!stage)
            return make(image_of(direct())).fill(data, outputs.start, outputs.stop, destination);
        Range some = across[strip.first_column];
        for (i64 x = strip.first_column; x < strip.first_column + strip.columns; ++x)
            some = {min(some.start, across[x].start), max(some.stop, across[x].stop)};
        const i64 pitch = some.size() * pixel_bytes;
        const auto fresh = make(image_of({nullptr, pitch, pixel_bytes, item_bytes, {}}));
        for (i64 first = outputs.start, stop; first < outputs.stop; first = stop) {
            Range held = down[first];  // it ends at a row that no output reads
            for (stop = first + 1; stop < outputs.stop; ++stop) {
                const Range next = down[stop];
                if (next.start < held.start || next.start > held.stop ||
                    (next.stop - held.start) * pitch > STAGE_BYTES)
                    break;
                held.stop = max(held.stop, next.stop);
            }
            auto filler = fresh;  // which remembers no row of the last stage
            filler.fill(staged(held, some).data, first, stop, destination);
        }
    }

private:
    char* const data;           // where the crop's first element would be
    const i64* const strides;   // of the image
    const Range rows, columns;  // that the image has, counted from the origin
    const Table<i64> reads;
    const char* const outside;
    const i64 item_bytes, pixel_bytes;
    const bool swapped;
    char* const stage;   // null if the crop needs none
    i64 channel_stride;  // between the first two of `reads`
    bool is_even;        // and between the others

    View direct() const { return {data, strides[0], strides[1], channel_stride, {}, swapped}; }

    // The same, for these inputs alone, after copying them into the stage.
    View staged(Range some_rows, Range some_columns) const;

    Image image_of(const View& view) const {
        return {view.row_stride,
                view.pixel_stride,
                1,
                &reads.size,
                stage ? &item_bytes : &channel_stride,
                item_bytes,
                swapped ? item_bytes : 1};
    }
};
