"""Model input in one launch. simd_src/preprocess.cpp runs it."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cuops.core import host
from cuops.core.backends import Layout, Program, named
from cuops.core.dtypes import FLOATS, STORAGE, HostArray
from cuops.core.plans import Take
from cuops.core.shapes import ceil_div
from cuops.kernels.simd import corners, launch
from cuops.kernels.simd.gather import gather_job, samples, sampling
from cuops.kernels.simd.launch import DTYPES
from cuops.preprocessing.plan import OutputPlan, Preprocess, images_and_batch
from cuops.resample.primitives import LONGEST_FLOAT32_SUM, Corners, Gather, Sampler

_LONGEST_ROW = 1 << 14  # values, with each plane padded to whole vectors
_MOST_WEIGHTS = 3 << 16  # of one output, which the scratch holds
_JOB_BYTES = 2 << 20  # of plans, after which the outputs so far are launched
_LANES = 8
_STRIP_WORK = 4 << 20  # a shorter strip would not repay the weights that it computes again
_SAMPLED, _GATHER, _CORNERS, _TAKE = range(4)
_NO_SAMPLER = Sampler(("box",) * 2, (0.5,) * 2, antialias=False)

RECORD = np.dtype(
    [
        *[(name, "i8") for name in ("output", "image", "flip")],
        *[(name, "i8", 2) for name in ("place", "size", "window")],
        *[("resizer", "i8"), ("job", "i8"), ("source", "i8", 2)],
        *[("start", "f8", 2), ("length", "f8", 2)],
        *[("resized", "i8", 2), ("span_size", "i8", 2), ("rows_first", "i8")],
    ]
)


def preprocess(plan: Preprocess, source: Layout, target: Layout) -> Program | None:
    if plan.geometry.crops is not None or plan.channel_order or plan.patches:
        return None
    values = plan.values
    if _converts(plan) and not (values.resized in DTYPES and values.result in DTYPES):
        return None
    if (plan.geometry.size[1] + _LANES) * values.channels > _LONGEST_ROW:
        return None

    def run(*arrays: HostArray) -> None:
        (images, out), records, sampler = images_and_batch(arrays), _records(plan), _sampler(plan)
        if sampler:
            fits = _describe_filters(plan, sampler, records)
            _launch(plan, sampler, images, out, records[fits], b"")
            records = records[~fits]
        if len(records) and (declined := _run_planned(plan, images, out, records)):
            plan.fill_one_by_one(named("simd"), arrays, declined)

    return Program(run)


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


def _records(plan: Preprocess) -> NDArray[Any]:
    geometry, corner = plan.geometry, plan.geometry.corner
    records = np.zeros(len(corner), RECORD)
    records["output"], records["image"] = np.arange(len(corner)), geometry.image_index
    records["flip"], records["resized"] = geometry.flip, geometry.resized
    records["place"] = place = np.maximum(corner, 0)
    records["size"] = np.minimum(corner + geometry.resized, geometry.size) - place
    records["window"] = place - corner
    return records


def _describe_filters(plan: Preprocess, sampler: Sampler, records: NDArray[Any]) -> HostArray:
    """Fill in the boxes, and say for which outputs the kernel can compute the weights."""
    edges = plan.geometry.boxes[records["output"]].astype(
        np.float32 if sampler.from_edges else np.float64
    )
    records["start"], records["length"] = edges[:, 1::-1], edges[:, :1:-1] - edges[:, 1::-1]
    inputs, spans = plan.geometry.image_sizes[records["image"]], records["span_size"]
    steps = records["length"] / records["resized"]
    for axis in (0, 1):
        spans[:, axis] = np.minimum(sampler.span_size(axis, steps[:, axis]), inputs[:, axis])
    sides = inputs if sampler.from_edges else records["length"]
    records["rows_first"] = sampler.rows_first(sides.T, records["resized"].T)
    weights = ((spans + 2) * records["size"]).sum(axis=1)
    return np.asarray((spans.max(axis=1) <= LONGEST_FLOAT32_SUM) & (weights <= _MOST_WEIGHTS))


def _run_planned(
    plan: Preprocess, images: Sequence[HostArray], out: HostArray, records: NDArray[Any]
) -> list[int]:
    """Outputs whose resize NumPy plans, once for each placement. Returns those left over."""
    alike: dict[bytes, list[int]] = {}
    for i, key in enumerate(plan.geometry.placements(records["output"])):
        alike.setdefault(key.tobytes(), []).append(i)
    declined, waiting, jobs = [], [], bytearray()
    for group in alike.values():
        part = plan.output_plan(records["output"][group[0]])
        resizer, job = _job(plan, part)
        if job is None:
            declined += records["output"][group].tolist()
            continue
        records["resizer"][group], records["job"][group] = resizer, len(jobs)
        records["source"][group] = [inputs.start for inputs in part.source]
        records["window"][group] = 0
        waiting += group
        jobs += job
        if len(jobs) > _JOB_BYTES:
            _launch(plan, _NO_SAMPLER, images, out, records[waiting], jobs)
            waiting, jobs = [], bytearray()
    _launch(plan, _NO_SAMPLER, images, out, records[waiting], jobs)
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


def _launch(
    plan: Preprocess,
    sampler: Sampler,
    images: Sequence[HostArray],
    out: HostArray,
    records: NDArray[Any],
    jobs: bytes | bytearray,
) -> None:
    if not len(records):
        return
    boxes = plan.geometry.boxes[records["output"]]
    pixels = (boxes[:, 2:] - boxes[:, :2]).prod(axis=1).sum() + len(records) * np.prod(
        plan.geometry.size
    )
    work = 4 * int(pixels) * plan.values.channels
    # Few outputs are cut into strips, so that every thread has some.
    wanted = ceil_div(2 * host.thread_count() - 2, len(records))
    strips = max(min(wanted, work // (len(records) * _STRIP_WORK)), 1)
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
    gains, biases = (
        levels.repeat(_LANES, axis=1) if plan.values.channels_first else np.tile(levels, _LANES)
    )
    inputs = [images] if isinstance(images, np.ndarray) else images
    fields = (
        launch.job(
            len(inputs), plan.values.channels_first, strips, *sizes, _converts(plan), *dtypes
        ),
        *(sampling(sampler, axis) for axis in (0, 1)),
        launch.job(gains, biases, plan.values.pad_pixel(), np.frombuffer(jobs, np.uint8), records),
    )
    launch.launch("preprocess", b"".join(fields), [*inputs, out], work)
