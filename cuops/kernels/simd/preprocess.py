"""Model input in one launch. simd_src/preprocess.cpp runs it."""

import bisect
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from cuops.core import host
from cuops.core.backends import Layout, Program, named
from cuops.core.dtypes import FLOATS, STORAGE, HostArray
from cuops.core.plans import Take
from cuops.kernels.simd import corners, launch
from cuops.kernels.simd.gather import gather_job, samples, sampling
from cuops.kernels.simd.launch import DTYPES
from cuops.preprocessing.patch_layout import PatchLayout
from cuops.preprocessing.plan import OutputPlan, Preprocess, images_and_batch
from cuops.resample.primitives import LONGEST_FLOAT32_SUM, Corners, Gather, Sampler

_LONGEST_ROW = 1 << 14  # values of a tile, with each plane padded to whole vectors
_TABLE_BYTES = 768 << 10  # of the scratch, for one output's weights and its stage
_STAGE_BYTES = 256 << 10  # as in crops.h
_JOB_BYTES = 2 << 20  # of plans, after which the outputs so far are launched
_LANES = 8
_STRIP_WORK = 4 << 20  # a shorter strip would not repay the weights that it computes again
_SAMPLED, _GATHER, _CORNERS, _TAKE = range(4)
_NO_SAMPLER = Sampler(("box",) * 2, (0.5,) * 2, antialias=False)

RECORD = np.dtype(
    [
        *[(name, "i8") for name in ("output", "image", "flip", "strips")],
        *[(name, "i8", 2) for name in ("place", "size", "window", "origin")],
        *[(name, "i8") for name in ("is_staged", "resizer", "job")],
        *[("start", "f8", 2), ("length", "f8", 2)],
        *[(name, "i8", 2) for name in ("inputs", "resized", "span_size")],
        *[(name, "i8") for name in ("rows_first", "first_element", "band_stride", "copies")],
        ("zeros", "i8", 2),
    ]
)


class _Channels(NamedTuple):
    """The input's channels that are resized, and how the result's come from those."""

    reads: HostArray  # in ascending order
    picks: HostArray  # for each of the result's, its place in `reads`
    outside: HostArray  # a pixel of `reads`, or nothing if no crop passes an edge
    are_even: bool  # whether one stride steps through `reads`


def preprocess(plan: Preprocess, source: Layout, target: Layout) -> Program | None:
    values = plan.values
    if _converts(plan) and not (values.resized in DTYPES and values.result in DTYPES):
        return None
    least_width = plan.patches.patch * plan.patches.merge if plan.patches else 1
    if (least_width + _LANES) * values.channels > _LONGEST_ROW:
        return None
    channels = _channels(plan)

    def run(*arrays: HostArray) -> None:
        images, out = images_and_batch(arrays)
        records, sampler = _records(plan, channels), _sampler(plan)
        if sampler:
            fits = _describe_filters(plan, channels, sampler, records)
            _launch(plan, channels, sampler, images, out, records[fits], b"")
            records = records[~fits]
        if len(records) and (declined := _run_planned(plan, channels, images, out, records)):
            plan.fill_one_by_one(named("simd"), arrays, declined)

    return Program(run)


def _channels(plan: Preprocess) -> _Channels:
    """A repeated channel is resized once for each value that it has past the image's edge."""
    order, outside = plan.channel_order, plan.values.outside
    if outside is None:
        outside = np.empty(0, np.uint8)
    if order is None:
        every = np.arange(plan.values.channels, dtype=np.int64)
        return _Channels(every, every, outside, True)
    keys = [(channel, outside[c : c + 1].tobytes()) for c, channel in enumerate(order)]
    distinct = sorted(set(keys))
    reads, pixel = zip(*distinct, strict=True)
    return _Channels(
        np.array(reads, np.int64),
        np.array([bisect.bisect_left(distinct, key) for key in keys], np.int64),
        np.frombuffer(b"".join(pixel), outside.dtype),
        len(set(map(int.__sub__, reads, reads[1:]))) < 2,
    )


def _staged_pixels(plan: Preprocess, channels: _Channels) -> int:
    """How many the stage holds."""
    return _STAGE_BYTES // (len(channels.reads) * STORAGE[plan.dtype_name].itemsize)


def _converts(plan: Preprocess) -> bool:
    return plan.values.normalises or plan.values.resized != plan.values.result


def _sampler(plan: Preprocess) -> Sampler | None:
    sampler = plan.rule.sampler(plan.dtype_name)
    if sampler is None or not samples(sampler, plan.dtype_name, plan.values.resized):
        return None
    # A sum of one term changes the bits of some floats, and a running sum restarts at each output.
    if plan.rule.picks and (plan.dtype_name in FLOATS or sampler.from_edges):
        return None
    return sampler


def _records(plan: Preprocess, channels: _Channels) -> NDArray[Any]:
    geometry, corner = plan.geometry, plan.geometry.corner
    records = np.zeros(len(corner), RECORD)
    records["output"], records["image"] = np.arange(len(corner)), geometry.image_index
    records["flip"], records["resized"] = geometry.flip, geometry.resized
    records["place"] = place = np.maximum(corner, 0)
    records["size"] = np.minimum(corner + geometry.resized, geometry.size) - place
    records["window"], records["inputs"] = place - corner, geometry.input_sizes
    if geometry.crops is not None:
        records["origin"], records["is_staged"] = geometry.crops[:, 1::-1], geometry.passes_edge
    if not channels.are_even:
        records["is_staged"] = True
    if patches := plan.patches:
        records["first_element"], records["band_stride"] = patches.starts, patches.y_strides[0]
        records["copies"], records["zeros"] = patches.copies, np.cumsum(patches.zeros, axis=0).T
    return records


def _describe_filters(
    plan: Preprocess, channels: _Channels, sampler: Sampler, records: NDArray[Any]
) -> HostArray:
    """Fill in the boxes, and say for which outputs the kernel can compute the weights."""
    edges = plan.geometry.boxes[records["output"]].astype(
        np.float32 if sampler.from_edges else np.float64
    )
    records["start"], records["length"] = edges[:, 1::-1], edges[:, :1:-1] - edges[:, 1::-1]
    inputs, spans = records["inputs"], records["span_size"]
    steps = records["length"] / records["resized"]
    for axis in (0, 1):
        spans[:, axis] = np.minimum(sampler.span_size(axis, steps[:, axis]), inputs[:, axis])
    sides = inputs if sampler.from_edges else records["length"]
    records["rows_first"] = sampler.rows_first(sides.T, records["resized"].T)
    tables = 4 * ((spans + 2) * records["size"]).sum(axis=1)
    fits = spans.max(axis=1) <= LONGEST_FLOAT32_SUM
    if np.count_nonzero(is_staged := records["is_staged"]):
        tables += is_staged * _STAGE_BYTES
        fits &= is_staged * spans.prod(axis=1) <= _staged_pixels(plan, channels)
    return np.asarray(fits & (tables <= _TABLE_BYTES))


def _run_planned(
    plan: Preprocess,
    channels: _Channels,
    images: Sequence[HostArray],
    out: HostArray,
    records: NDArray[Any],
) -> list[int]:
    """Outputs whose resize NumPy plans, once for each placement. Returns those left over."""
    alike: dict[bytes, list[int]] = {}
    for i, key in enumerate(plan.geometry.placements(records["output"])):
        alike.setdefault(key.tobytes(), []).append(i)
    declined, waiting, jobs = [], [], bytearray()
    staged = set(records["is_staged"].nonzero()[0].tolist())
    for group in alike.values():
        part = plan.output_plan(records["output"][group[0]])
        resizer, job = _job(plan, part)
        if job is None or (
            not staged.isdisjoint(group) and _least_stage(part) > _staged_pixels(plan, channels)
        ):
            declined += records["output"][group].tolist()
            continue
        records["resizer"][group], records["job"][group] = resizer, len(jobs)
        if any(starts := [inputs.start for inputs in part.source]):
            records["origin"][group] += starts
        records["window"][group] = 0
        waiting += group
        jobs += job
        if len(jobs) > _JOB_BYTES:
            _launch(plan, channels, _NO_SAMPLER, images, out, records[waiting], jobs)
            waiting, jobs = [], bytearray()
    _launch(plan, channels, _NO_SAMPLER, images, out, records[waiting], jobs)
    return declined


def _job(plan: Preprocess, part: OutputPlan) -> tuple[int, bytes | None]:
    resize = part.plan
    if isinstance(resize, Corners):
        return _CORNERS, launch.job(*corners.fields(resize, plan.dtype_name))
    if isinstance(resize, Take):
        return _TAKE, launch.job(*[np.asarray(table, np.int32) for table in resize.tables])
    if isinstance(resize, Gather):
        return _GATHER, gather_job(resize, plan.dtype_name, plan.values.resized)
    return _GATHER, None


def _least_stage(part: OutputPlan) -> int:
    """The most pixels that the kernel must stage at once."""
    resize, width = part.plan, int(part.source[1].stop - part.source[1].start)
    if isinstance(resize, Gather):
        return math.prod([spans.span_size for spans in resize.spans])
    if isinstance(resize, Corners):
        return (int(abs(resize.rows.high - resize.rows.low).max()) + 1) * width
    return width


def _cut_into_strips(plan: Preprocess, records: NDArray[Any]) -> int:
    """Give every thread some of the last outputs, or of few. Returns the work of all, in bytes.

    The first of many stay whole, so that two threads seldom fault in one huge page.
    """
    boxes = plan.geometry.boxes[records["output"]]
    written = math.prod(plan.geometry.size)
    if plan.patches:
        written = records["size"].prod(axis=1) * records["copies"]
        written += np.diff(records["zeros"])[:, 0] // plan.values.channels
    work = ((boxes[:, 2:] - boxes[:, :2]).prod(axis=1) + written) * (4 * plan.values.channels)
    records["strips"] = 1
    if work.max() >= 2 * _STRIP_WORK:
        wanted = np.ceil(work / work[::-1].cumsum()[::-1] * (2 * host.thread_count() - 2))
        records["strips"] = np.maximum(np.minimum(wanted, work // _STRIP_WORK), 1)
    return int(work.sum())


def _patch_fields(patches: PatchLayout | None) -> HostArray:
    """The struct `Patches`, or nothing."""
    if patches is None:
        return np.empty(0, np.int64)
    (_, *down), (block_stride, *across) = patches.y_strides, patches.x_strides
    others = block_stride, patches.channel_stride, patches.frame_stride
    return np.array([patches.patch, patches.merge, *down, *across, *others], np.int64)


def _is_planar(plan: Preprocess) -> bool:
    """Whether the result's runs hold one channel, and not whole pixels."""
    if patches := plan.patches:
        return (patches.x_strides[2], patches.channel_stride) != (patches.channels, 1)
    return plan.values.channels_first


def _launch(
    plan: Preprocess,
    channels: _Channels,
    sampler: Sampler,
    images: Sequence[HostArray],
    out: HostArray,
    records: NDArray[Any],
    jobs: bytes | bytearray,
) -> None:
    if not len(records):
        return
    work, is_planar = _cut_into_strips(plan, records), _is_planar(plan)
    dtype_names = plan.dtype_name, plan.values.resized, plan.values.result
    dtypes = [
        DTYPES.get(dtype_name, 0)
        for dtype_name in (*dtype_names[:2], plan.values.sums, plan.values.result)
    ]
    sizes = [STORAGE[dtype_name].itemsize for dtype_name in dtype_names]
    # Adding -0 leaves the sign of a zero alone.
    levels = np.array(
        [
            plan.values.gain,
            plan.values.bias if plan.values.normalises else -np.zeros(plan.values.channels),
        ]
    )
    with np.errstate(all="ignore"):
        levels = levels.astype(plan.values.sums)
    gains, biases = levels.repeat(_LANES, axis=1) if is_planar else np.tile(levels, _LANES)
    inputs = [images] if isinstance(images, np.ndarray) else images
    fields = (
        launch.job(len(inputs), *plan.geometry.size, is_planar, *sizes, _converts(plan), *dtypes),
        *(sampling(sampler, axis) for axis in (0, 1)),
        launch.job(gains, biases, plan.values.pad_pixel(), np.frombuffer(jobs, np.uint8)),
        launch.job(channels.outside, channels.outside.byteswap(), channels.reads, channels.picks),
        launch.job(_patch_fields(plan.patches), records),
    )
    launch.launch("preprocess", b"".join(fields), [*inputs, out], work)
