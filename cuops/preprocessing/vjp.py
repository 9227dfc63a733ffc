"""The transpose of `preprocess`, from any backend's gathers and copies.

Boxes never repeat, so these programs stay out of the cache. Only the current stream reads their
tables, and a GPU's memory pool is ordered by stream.
"""

import functools
import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from cuops.core.backends import Backend, Buffer, Device, Layout
from cuops.core.dtypes import STORAGE, middle_dtype
from cuops.core.plans import Plan, prepare
from cuops.core.shapes import Region, Shape
from cuops.preprocessing.geometry import Geometry
from cuops.preprocessing.values import Values
from cuops.resample.cutting import cut_spans
from cuops.resample.plan import Rule, spans_plan
from cuops.resample.primitives import Gather
from cuops.resample.spans import Spans, identity_spans, unchecked_spans
from cuops.resample.transposes import diagonal

_PAIR_SUM = Gather((0,), (unchecked_spans(np.zeros(1), np.ones((1, 2)), 2),))


class _Typed(NamedTuple):
    array: Buffer
    dtype_name: str


class _Forward(NamedTuple):
    geometry: Geometry
    rule: Rule
    values: Values
    dtype_name: str


def preprocess_vjp(
    backend: Backend, geometry: Geometry, rule: Rule, values: Values, dtype_name: str
) -> Callable[..., None]:
    """The function from a cotangent to one packed 4-D gradient, or to one for each image."""
    return functools.partial(_fill, _Forward(geometry, rule, values, dtype_name), backend)


def _fill(plan: _Forward, backend: Backend, given: Buffer, *gradients: Buffer) -> None:
    if not len(plan.geometry.image_index):
        for gradient in gradients:
            clear(backend.device, gradient)
        return
    cotangent, is_stack = _scaled(plan, backend, given), gradients[0].ndim == 4
    placements = plan.geometry.placements(slice(None))
    if is_stack and not plan.geometry.has_boxes and (placements == placements[0]).all():
        _spread_stack(plan, backend, cotangent, _Typed(gradients[0], plan.dtype_name))
        return
    outputs_of: list[list[int]] = [[] for _ in plan.geometry.image_sizes]
    for m, image in enumerate(plan.geometry.image_index.tolist()):
        outputs_of[image].append(m)
    for gradient, outputs in zip(gradients[0] if is_stack else gradients, outputs_of, strict=True):
        _spread_outputs(plan, backend, cotangent, outputs, _Typed(gradient, plan.dtype_name))


def _scaled(plan: _Forward, backend: Backend, cotangent: Buffer) -> _Typed:
    """The cotangent times the gain, as a view with the channels last."""
    scaled = _Typed(cotangent, plan.values.result)
    if (plan.values.gain != 1).any():
        gains = Gather((1 if plan.values.channels_first else 3,), (diagonal(plan.values.gain),))
        source, scaled = scaled, _new(backend, cotangent.shape, _sums(plan))
        _apply(backend, gains, source, scaled)
    if plan.values.channels_first:
        return _Typed(scaled.array.transpose(0, 2, 3, 1), scaled.dtype_name)
    return scaled


def _spread_stack(plan: _Forward, backend: Backend, cotangent: _Typed, target: _Typed) -> None:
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
    plan: _Forward, backend: Backend, cotangent: _Typed, outputs: list[int], target: _Typed
) -> None:
    """Add up what the outputs of one image give it, in their order, and round once."""
    several = len(outputs) > 1
    total = _new(backend, target.array.shape, _sums(plan)) if several else target
    if plan.geometry.has_boxes:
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
        _apply(backend, _PAIR_SUM, pair, _Typed(covered.array[None], total.dtype_name))
    if several and total.dtype_name == target.dtype_name:
        backend.device.copy(total.array, target.array)
    elif several:
        _apply(backend, Gather((0,), (identity_spans(len(target.array)),)), total, target)


def _within_box(plan: _Forward, m: int) -> tuple[Sequence[Spans], Region]:
    """The spans of output m over just the region that they read, so that a small box is cheap."""
    if not plan.geometry.has_boxes:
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


def _sums(plan: _Forward) -> str:
    return middle_dtype(plan.values.result, plan.dtype_name)


def _new(backend: Backend, shape: Shape, dtype_name: str) -> _Typed:
    return _Typed(backend.device.empty(shape, STORAGE[dtype_name]), dtype_name)


def clear(device: Device, target: Buffer) -> None:
    zero = device.from_numpy(np.zeros(1, target.dtype))
    device.copy(np.broadcast_to(zero, target.shape), target)
