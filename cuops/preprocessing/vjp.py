"""The transpose of `preprocess`, from any backend's gathers and copies.

Boxes never repeat, so these programs stay out of the cache. Only the current stream reads their
tables, and a GPU's memory pool is ordered by stream.
"""

import functools
import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from cuops.core.backends import Backend, Buffer, Layout
from cuops.core.dtypes import STORAGE, middle_dtype
from cuops.core.plans import Plan, prepare
from cuops.core.shapes import Region, Shape, with_sizes
from cuops.preprocessing.copies import clear
from cuops.preprocessing.geometry import Geometry
from cuops.preprocessing.images import each_frame
from cuops.preprocessing.patch_layout import PatchLayout
from cuops.preprocessing.values import Values
from cuops.resample.cutting import cut_spans
from cuops.resample.plan import Rule, spans_plan
from cuops.resample.primitives import Gather
from cuops.resample.spans import Spans, identity_spans, unchecked_spans


class _Typed(NamedTuple):
    array: Buffer
    dtype_name: str


class Forward(NamedTuple):
    """The fields of `Preprocess` that give each output."""

    geometry: Geometry
    rule: Rule
    values: Values
    dtype_name: str
    channel_order: tuple[int, ...] | None

    @property
    def reads_parts(self) -> bool:
        return self.geometry.has_boxes or self.geometry.crops is not None


def preprocess_vjp(
    backend: Backend, plan: Forward, patches: PatchLayout | None
) -> Callable[..., None]:
    """The function from a cotangent to the packed gradient of each input."""

    def run(given: Buffer, *gradients: Buffer) -> None:
        if not given.size:
            for gradient in gradients:
                clear(backend.device, gradient)
        elif patches is None:
            _fill(plan, backend, _Typed(given, plan.values.result), each_frame(gradients))
        else:
            rows = backend.device.readable(given)
            for m, gradient in enumerate(each_frame(gradients)):
                one = plan._replace(geometry=plan.geometry.alone(m))
                _fill(one, backend, _frame(one, backend, patches.views(rows, m)[0]), [gradient])

    return run


def _frame(plan: Forward, backend: Backend, copies: Buffer) -> _Typed:
    """The cotangent of the plan's one output, from those of its copies among the patches."""
    shape = (*plan.geometry.size, plan.values.channels)
    frames = _new(backend, (len(copies), *shape), plan.values.result)
    backend.device.copy(copies, frames.array.reshape(copies.shape))
    if len(copies) == 1:
        return frames
    total = _new(backend, (1, *shape), _sums(plan))
    _apply(backend, _sum_of(len(copies)), frames, total)
    return total


@functools.lru_cache(8)
def _sum_of(count: int) -> Gather:
    return Gather((0,), (unchecked_spans(np.zeros(1), np.ones((1, count)), count),))


def _fill(plan: Forward, backend: Backend, given: _Typed, gradients: Sequence[Buffer]) -> None:
    cotangent = _scaled(plan, backend, given, gradients[0].shape[-1])
    placements, index = plan.geometry.placements(slice(None)), plan.geometry.image_index
    is_stack = not isinstance(gradients, list) and np.array_equal(index, range(len(gradients)))
    if is_stack and not plan.reads_parts and (placements == placements[0]).all():
        _spread_stack(plan, backend, cotangent, _Typed(gradients, plan.dtype_name))
        return
    outputs_of: list[list[int]] = [[] for _ in plan.geometry.image_sizes]
    for m, image in enumerate(plan.geometry.image_index.tolist()):
        outputs_of[image].append(m)
    for gradient, outputs in zip(gradients, outputs_of, strict=True):
        _spread_outputs(plan, backend, cotangent, outputs, _Typed(gradient, plan.dtype_name))


def _scaled(plan: Forward, backend: Backend, given: _Typed, channels: int) -> _Typed:
    """The cotangent times the gain, in the input's `channels`, as a view with those last."""
    scaled, gain, axis = given, plan.values.gain, 1 if plan.values.channels_first else 3
    if plan.channel_order or (gain != 1).any():
        read = np.array(plan.channel_order or range(channels))
        gains = Gather((axis,), (unchecked_spans(read, gain[:, None], channels).transpose(),))
        scaled = _new(backend, with_sizes(given.array.shape, [axis], [channels]), _sums(plan))
        _apply(backend, gains, given, scaled)
    if plan.values.channels_first:
        return _Typed(scaled.array.transpose(0, 2, 3, 1), scaled.dtype_name)
    return scaled


def _spread_stack(plan: Forward, backend: Backend, cotangent: _Typed, target: _Typed) -> None:
    """Images of one placement differ in their flips alone, and so share one gather."""
    if (differs := plan.geometry.flip != plan.geometry.flip[0]).any():
        given, cotangent = (
            cotangent.array,
            _new(backend, cotangent.array.shape, cotangent.dtype_name),
        )
        backend.device.copy(given, cotangent.array)
        for m in np.flatnonzero(differs).tolist():
            backend.device.copy(given[m, :, ::-1], cotangent.array[m])
    _spread(backend, (1, 2), plan.geometry.spans(0, plan.rule), cotangent, target)


def _spread_outputs(
    plan: Forward, backend: Backend, cotangent: _Typed, outputs: list[int], target: _Typed
) -> None:
    """Add up what the outputs of one image give it, in their order, and round once."""
    several = len(outputs) > 1
    total = _new(backend, target.array.shape, _sums(plan)) if several else target
    if plan.reads_parts or not outputs:
        clear(backend.device, total.array)
    for m in outputs:
        source = _Typed(cotangent.array[m], cotangent.dtype_name)
        spans, region = _within_box(plan, m)
        covered = _Typed(total.array[region], total.dtype_name)
        if m == outputs[0]:
            _spread(backend, (0, 1), spans, source, covered)
            continue
        pair = _new(backend, (2, *covered.array.shape), total.dtype_name)
        backend.device.copy(covered.array, pair.array[0])
        _spread(backend, (0, 1), spans, source, _Typed(pair.array[1], pair.dtype_name))
        _apply(backend, _sum_of(2), pair, _Typed(covered.array[None], total.dtype_name))
    if several and total.dtype_name == target.dtype_name:
        backend.device.copy(total.array, target.array)
    elif several:
        _apply(backend, Gather((0,), (identity_spans(len(target.array)),)), total, target)


def _within_box(plan: Forward, m: int) -> tuple[Sequence[Spans], Region]:
    """The spans of output m over just the region that they read, so that a small box is cheap."""
    if not plan.reads_parts:
        return plan.geometry.spans(m, plan.rule), (slice(None), slice(None))
    spans, region = zip(
        *[cut_spans(axis) for axis in plan.geometry.spans(m, plan.rule)], strict=True
    )
    return spans, region


def _spread(
    backend: Backend, axes: tuple[int, ...], spans: Sequence[Spans], source: _Typed, target: _Typed
) -> None:
    """Where a crop reads little of its image, the rest is cleared and gets no spans."""
    cut, region = zip(*map(cut_spans, spans), strict=True)
    if 4 * math.prod(s.input_size for s in cut) < math.prod(s.input_size for s in spans):
        clear(backend.device, target.array)
        covered = target.array[(*[slice(None)] * axes[0], *region)]
        spans, target = cut, _Typed(covered, target.dtype_name)
    transposed = tuple([axis.transpose() for axis in spans])
    _apply(
        backend, spans_plan(axes, transposed, source.dtype_name, target.dtype_name), source, target
    )


def _apply(backend: Backend, plan: Plan, source: _Typed, target: _Typed) -> None:
    """Between views with any strides."""
    x, out = backend.device.readable(source.array), target.array
    result = out if backend.device.is_packed(out) else backend.device.empty(out.shape, out.dtype)
    layouts = (
        Layout(x.shape, source.dtype_name, backend.device.alignment(x)),
        Layout(out.shape, target.dtype_name, backend.device.alignment(result)),
    )
    prepare(backend, plan, layouts).run(x, result)
    if result is not out:
        backend.device.copy(result, out)


def _sums(plan: Forward) -> str:
    return middle_dtype(plan.values.result, plan.dtype_name)


def _new(backend: Backend, shape: Shape, dtype_name: str) -> _Typed:
    return _Typed(backend.device.empty(shape, STORAGE[dtype_name]), dtype_name)
