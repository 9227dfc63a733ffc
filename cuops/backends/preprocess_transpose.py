"""The transpose of `preprocess`, from either backend's gathers and copies.

Boxes never repeat, so these programs stay out of the cache. Only the current stream reads their
tables, and a GPU's memory pool is ordered by stream.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from cuops.backends.prepare import prepare
from cuops.backends.protocol import Backend, Buffer, Layout
from cuops.plans.base import Plan, Shape
from cuops.plans.cutting import Region, cut_spans
from cuops.plans.elements import STORAGE
from cuops.plans.gather import Gather
from cuops.plans.preprocess import Preprocess
from cuops.plans.resample import spans_plan
from cuops.plans.spans import Spans, identity_spans, unchecked_spans
from cuops.plans.transposes import diagonal, middle_element

_PAIR_SUM = Gather((0,), (unchecked_spans(np.zeros(1), np.ones((1, 2)), 2),))


class _Typed(NamedTuple):
    array: Buffer
    element: str


def spread_back(
    plan: Preprocess, backend: Backend, inputs: Sequence[Buffer], gradients: Sequence[Buffer]
) -> None:
    """From the cotangent in `inputs` to one packed 4-D array, or to one for each image."""
    if not len(plan.image_index):
        for gradient in gradients:
            _clear(backend, gradient)
        return
    cotangent, is_stack = _scaled(plan, backend, inputs[0]), gradients[0].ndim == 4
    if is_stack and not plan.has_boxes:
        _spread_stack(plan, backend, cotangent, _Typed(gradients[0], plan.element))
        return
    outputs_of: list[list[int]] = [[] for _ in plan.image_sizes]
    for m, image in enumerate(plan.image_index.tolist()):
        outputs_of[image].append(m)
    for gradient, outputs in zip(gradients[0] if is_stack else gradients, outputs_of, strict=True):
        _spread_outputs(plan, backend, cotangent, outputs, _Typed(gradient, plan.element))


def _scaled(plan: Preprocess, backend: Backend, cotangent: Buffer) -> _Typed:
    """The cotangent times the gain, as a view with the channels last."""
    scaled = _Typed(cotangent, plan.result)
    if (plan.gain != 1).any():
        gains = Gather((1 if plan.channels_first else 3,), (diagonal(plan.gain),))
        source, scaled = scaled, _new(backend, plan.shape, _sums(plan))
        _apply(backend, gains, source, scaled)
    if plan.channels_first:
        return _Typed(scaled.array.transpose(0, 2, 3, 1), scaled.element)
    return scaled


def _spread_stack(plan: Preprocess, backend: Backend, cotangent: _Typed, target: _Typed) -> None:
    """Whole images of one size differ in their flips alone, and so share one gather."""
    if (differs := plan.flip != plan.flip[0]).any():
        given, cotangent = cotangent.array, _new(backend, cotangent.array.shape, cotangent.element)
        backend.device.copy(given, cotangent.array)
        for m in np.flatnonzero(differs).tolist():
            backend.device.copy(given[m, :, ::-1], cotangent.array[m])
    _spread(backend, (1, 2), plan.spans(0), cotangent, target)


def _spread_outputs(
    plan: Preprocess, backend: Backend, cotangent: _Typed, outputs: list[int], target: _Typed
) -> None:
    """Add up what the outputs of one image give it, in their order, and round once."""
    several = len(outputs) > 1
    total = _new(backend, target.array.shape, _sums(plan)) if several else target
    if plan.has_boxes:
        _clear(backend, total.array)
    for m in outputs:
        source = _Typed(cotangent.array[m], cotangent.element)
        spans, region = _within_box(plan, m)
        covered = _Typed(total.array[region], total.element)
        if m == outputs[0]:
            _spread(backend, (0, 1), spans, source, covered)
            continue
        pair = _new(backend, (2, *covered.array.shape), total.element)
        backend.device.copy(covered.array, pair.array[0])
        _spread(backend, (0, 1), spans, source, _Typed(pair.array[1], pair.element))
        _apply(backend, _PAIR_SUM, pair, _Typed(covered.array[None], total.element))
    if several and total.element == target.element:
        backend.device.copy(total.array, target.array)
    elif several:
        _apply(backend, Gather((0,), (identity_spans(len(target.array)),)), total, target)


def _within_box(plan: Preprocess, m: int) -> tuple[Sequence[Spans], Region]:
    """The spans of output m over just the region that they read, so that a small box is cheap."""
    if not plan.has_boxes:
        return plan.spans(m), (slice(None), slice(None))
    spans, region = zip(*[cut_spans(axis) for axis in plan.spans(m)], strict=True)
    return spans, region


def _spread(
    backend: Backend, axes: tuple[int, ...], spans: Sequence[Spans], source: _Typed, target: _Typed
) -> None:
    """Where a crop reads little of its image, the rest is cleared and gets no spans."""
    cut, region = zip(*map(cut_spans, spans), strict=True)
    if 4 * math.prod(s.input_size for s in cut) < math.prod(s.input_size for s in spans):
        _clear(backend, target.array)
        covered = target.array[(*[slice(None)] * axes[0], *region)]
        spans, target = cut, _Typed(covered, target.element)
    transposed = tuple([axis.transpose() for axis in spans])
    _apply(backend, spans_plan(axes, transposed, source.element, target.element), source, target)


def _apply(backend: Backend, plan: Plan, source: _Typed, target: _Typed) -> None:
    """Between views with any strides."""
    x, out = backend.device.readable(source.array), target.array
    result = out if backend.device.is_packed(out) else backend.device.empty(out.shape, out.dtype)
    layouts = (
        Layout(x.shape, source.element, backend.device.alignment(x)),
        Layout(out.shape, target.element, backend.device.alignment(result)),
    )
    prepare(backend, plan, layouts).run(x, result)
    if result is not out:
        backend.device.copy(result, out)


def _sums(plan: Preprocess) -> str:
    return middle_element(plan.result, plan.element)


def _new(backend: Backend, shape: Shape, element: str) -> _Typed:
    return _Typed(backend.device.empty(shape, STORAGE[element]), element)


def _clear(backend: Backend, target: Buffer) -> None:
    zero = backend.device.from_numpy(np.zeros(1, target.dtype))
    backend.device.copy(np.broadcast_to(zero, target.shape), target)
