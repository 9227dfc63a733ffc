"""Model input in one launch. simd_src/preprocess.cpp runs it."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cuops.backends import threads
from cuops.backends.host import HostArray
from cuops.backends.numpy.preprocess import pad_pixel
from cuops.backends.protocol import Backend
from cuops.backends.simd import corners, launch
from cuops.backends.simd.gather import gather_job, samples, sampling
from cuops.backends.simd.launch import DTYPES
from cuops.plans.base import ceil_div
from cuops.plans.corners import Corners
from cuops.plans.elements import FLOATS, STORAGE
from cuops.plans.gather import LONGEST_FLOAT32_SUM, Gather
from cuops.plans.preprocess import Part, Preprocess
from cuops.plans.primitives import Take
from cuops.plans.sampler import Sampler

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


def preprocess(
    backend: Backend,
    plan: Preprocess,
    images: Sequence[HostArray],
    out: HostArray,
    outputs: Sequence[int],
) -> Sequence[int]:
    if _converts(plan) and not (plan.resized_element in DTYPES and plan.result in DTYPES):
        return outputs
    if (plan.size[1] + _LANES) * plan.channels > _LONGEST_ROW:
        return outputs
    records, sampler = _records(plan, outputs), _sampler(plan)
    if sampler:
        fits = _describe_filters(plan, sampler, records)
        _launch(plan, sampler, images, out, records[fits], b"")
        records = records[~fits]
    return _run_planned(plan, images, out, records) if len(records) else ()


def _converts(plan: Preprocess) -> bool:
    return plan.normalises or plan.resized_element != plan.result


def _sampler(plan: Preprocess) -> Sampler | None:
    # A sum of one term keeps every bit of an integer, but not of a float.
    if plan.rule.picks and plan.element in FLOATS:
        return None
    return plan.rule.sampler(plan.element) if samples(plan.element, plan.resized_element) else None


def _records(plan: Preprocess, outputs: Sequence[int]) -> NDArray[Any]:
    chosen = np.asarray(outputs)
    records, corner = np.zeros(len(chosen), RECORD), plan.corner[chosen]
    records["output"], records["image"] = chosen, plan.image_index[chosen]
    records["flip"], records["resized"] = plan.flip[chosen], plan.resized[chosen]
    records["place"] = place = np.maximum(corner, 0)
    records["size"] = np.minimum(corner + records["resized"], plan.size) - place
    records["window"] = place - corner
    return records


def _describe_filters(plan: Preprocess, sampler: Sampler, records: NDArray[Any]) -> HostArray:
    """Fill in the boxes, and say for which outputs the kernel can compute the weights."""
    edges = plan.boxes[records["output"]].astype(np.float32 if sampler.from_edges else np.float64)
    records["start"], records["length"] = edges[:, 1::-1], edges[:, :1:-1] - edges[:, 1::-1]
    inputs, spans = plan.image_sizes[records["image"]], records["span_size"]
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
    """Outputs whose resize NumPy plans, once for each size and box. Returns those left over."""
    alike: dict[bytes, list[int]] = {}
    for i, key in enumerate(
        np.hstack([plan.image_sizes[records["image"]], plan.boxes[records["output"]]])
    ):
        alike.setdefault(key.tobytes(), []).append(i)
    declined, waiting, jobs = [], [], bytearray()
    for group in alike.values():
        part = plan.part(records["output"][group[0]])
        resizer, job = _job(plan, part)
        if job is None:
            declined += records["output"][group].tolist()
            continue
        records["resizer"][group], records["job"][group] = resizer, len(jobs)
        records["source"][group] = [inputs.start for inputs in part.source]
        records["window"][group] = [kept.start for kept in part.window]
        waiting += group
        jobs += job
        if len(jobs) > _JOB_BYTES:
            _launch(plan, _NO_SAMPLER, images, out, records[waiting], jobs)
            waiting, jobs = [], bytearray()
    _launch(plan, _NO_SAMPLER, images, out, records[waiting], jobs)
    return declined


def _job(plan: Preprocess, part: Part) -> tuple[int, bytes | None]:
    resize = part.plan
    if isinstance(resize, Corners):
        return _CORNERS, launch.job(*corners.fields(resize, plan.element))
    if isinstance(resize, Take):
        return _TAKE, launch.job(*[np.asarray(table, np.int32) for table in resize.tables])
    if isinstance(resize, Gather):
        return _GATHER, gather_job(resize, plan.element, plan.resized_element)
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
    boxes = plan.boxes[records["output"]]
    pixels = (boxes[:, 2:] - boxes[:, :2]).prod(axis=1).sum() + len(records) * np.prod(plan.size)
    work = 4 * int(pixels) * plan.channels
    # Few outputs are cut into strips, so that every thread has some.
    wanted = ceil_div(2 * threads.thread_count() - 2, len(records))
    strips = max(min(wanted, work // (len(records) * _STRIP_WORK)), 1)
    elements = plan.element, plan.resized_element, plan.result
    dtypes = [DTYPES.get(element, 0) for element in (*elements[:2], plan.sums, plan.result)]
    sizes = [STORAGE[element].itemsize for element in elements]
    # Adding -0 leaves the sign of a zero alone.
    levels = np.array([plan.gain, plan.bias if plan.normalises else -np.zeros(plan.channels)])
    with np.errstate(all="ignore"):
        levels = levels.astype(plan.sums)
    gains, biases = (
        levels.repeat(_LANES, axis=1) if plan.channels_first else np.tile(levels, _LANES)
    )
    inputs = [images] if isinstance(images, np.ndarray) else images
    fields = (
        launch.job(len(inputs), plan.channels_first, strips, *sizes, _converts(plan), *dtypes),
        *(sampling(sampler, axis) for axis in (0, 1)),
        launch.job(gains, biases, pad_pixel(plan), np.frombuffer(jobs, np.uint8), records),
    )
    launch.launch("preprocess", b"".join(fields), [*inputs, out], work)
