"""A pass over integers that rounds as if the products were added one by one, from the first tap on.

BLAS adds in an order of its own and fuses products into sums. That moves a sum by a few of its last
bits, which changes the rounded result only next to a tie. So only those sums are made again.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from cuops.backends.host import HostArray
from cuops.backends.numpy.convert import round_in_place
from cuops.plans.bands import Band

_CHUNK = 1 << 15  # elements
#: The temporaries of a thread, beside those of its tile.
HELD_BYTES = 10 * 8 * _CHUNK

_EPSILON = float(np.finfo(np.float64).eps)
#: Past this share of the sums, making them all in order costs less than picking some out.
_MOST_REDONE = 1 / 4
_LONG_ROW = 32
_MOST_TAPS = _CHUNK // _LONG_ROW  # at a time


class Order(NamedTuple):
    """What is known of a band's sums before any input is seen."""

    band: Band
    element: str  # of the inputs and of the result
    margin: float  # two orders of one sum differ by less
    inexact: HostArray  # the outputs whose sums can depend on the order
    overshoots: bool  # a sum can leave the element's range

    @classmethod
    def of(cls, band: Band, element: str) -> "Order":
        gain = float(np.abs(band.weights).sum(axis=1).max())
        largest = (np.iinfo(element).max + 1) * gain
        # In any order, a sum errs by up to half an epsilon of `largest` for each tap.
        margin = (band.taps + 2) * _EPSILON * largest
        # Nothing is rounded under weights as short as those of halving: 50 bits hold every sum.
        units = np.ldexp(band.weights, 50 - int(largest).bit_length())
        inexact = np.flatnonzero((units != np.rint(units)).any(axis=1))
        overshoots = band.weights.min() < 0 or largest - largest / max(gain, 1) + margin >= 0.5
        return cls(band, element, margin, inexact, bool(overshoots))


def round_in_order(order: Order, x: HostArray, out: HostArray) -> None:
    """As `sum_in_order`, where `out` already holds the sums, added in any order."""
    if len(order.inexact) <= _MOST_REDONE * order.band.output_size:
        for chunk in _slices(out.size, _CHUNK):
            _round_exact(order, out.reshape(-1)[chunk])
        _sum_outputs(order, order.inexact, x, out)
    elif not _round_and_mend(order, x, out):
        sum_in_order(order, x, out)


def sum_in_order(order: Order, x: HostArray, out: HostArray) -> None:
    """Fill `out` with rounded sums of `x`. Both are packed float64 ``[outer, position, inner]``."""
    _sum_outputs(order, np.arange(order.band.output_size), x, out)


def _round_exact(order: Order, sums: HostArray) -> None:
    sums *= 1 + _EPSILON  # moves a tie away from zero, and no other sum onto one
    np.rint(sums, out=sums)
    if order.overshoots:
        _clip(order, sums, sums)


def _round_and_mend(order: Order, x: HostArray, out: HostArray) -> bool:
    """Round `out`, and redo its sums next to a tie. Gives up, with False, if they are too many."""
    sums, waiting = out.reshape(-1), []
    for chunk in _slices(len(sums), _CHUNK):
        errors = sums[chunk]
        whole = np.rint(errors)
        errors -= whole
        near = np.flatnonzero(np.abs(errors, out=errors) >= 0.5 - order.margin)
        if len(near) > _MOST_REDONE * _CHUNK:
            return False
        _clip(order, whole, sums[chunk])
        waiting.append(near + chunk.start)
        if chunk.stop >= len(sums) or sum(map(len, waiting)) >= _CHUNK // 8:
            _sum_places(order, np.concatenate(waiting), x, out)
            waiting.clear()
    return True


def _clip(order: Order, whole: HostArray, out: HostArray) -> None:
    if order.overshoots:
        limits = np.iinfo(order.element)
        whole.clip(float(limits.min), float(limits.max), out=out)
    else:
        np.copyto(out, whole)


def _sum_places(order: Order, places: HostArray, x: HostArray, out: HostArray) -> None:
    """The sums at these flat indices of `out`."""
    band, inner = order.band, x.shape[2]
    taps = np.arange(band.taps)[:, None] * inner
    for some in _slices(len(places), _CHUNK // band.taps):
        rows = places[some] // inner
        outers = rows // band.output_size
        outputs = rows - outers * band.output_size
        firsts = (
            places[some] + (outers * band.input_size + band.starts.take(outputs) - rows) * inner
        )
        terms = x.take(firsts + taps)
        terms *= band.weights.take(outputs, axis=0).T
        sums = _added(terms[None])[0]
        round_in_place(sums, order.element, ties_away=True)
        out.reshape(-1)[places[some]] = sums


def _sum_outputs(order: Order, outputs: HostArray, x: HostArray, out: HostArray) -> None:
    """Every sum of the ascending `outputs`."""
    band, (outer, _, inner) = order.band, x.shape
    taps = min(band.taps, _MOST_TAPS)
    across = min(inner, _CHUNK // taps)
    for some in _slices(len(outputs), _CHUNK // (taps * across)):
        chosen = outputs[some]
        run = slice(chosen[0], chosen[-1] + 1)
        places = run if run.stop - run.start == len(chosen) else chosen
        for outers in _slices(outer, _CHUNK // (len(chosen) * taps * across)):
            for inners in _slices(inner, across):
                sums = _sums(band, places, x[outers, :, inners])
                round_in_place(sums, order.element, ties_away=True)
                out[outers, places, inners] = sums


def _sums(band: Band, outputs: slice | HostArray, x: HostArray) -> HostArray:
    sums = np.zeros(())
    for taps in _slices(band.taps, _MOST_TAPS):
        weights = band.weights[outputs, taps].T[..., None]
        inputs = band.starts[outputs] + np.arange(taps.start, taps.start + len(weights))[:, None]
        # `take` is quicker, but would first copy all of a strided array.
        terms = x.take(inputs, axis=1) if x.flags.c_contiguous else x[:, inputs]
        # With a weight for each of a few channels, NumPy does not loop over those innermost.
        terms *= weights.repeat(x.shape[2] if x.shape[2] < _LONG_ROW else 1, axis=2)
        if taps.start:
            terms[:, 0] += sums
        sums = _added(terms)
    return sums


def _added(terms: HostArray) -> HostArray:
    """In order along axis 1, as `sum` goes unless that is the fastest axis in memory."""
    terms = np.ascontiguousarray(terms)
    sums: HostArray = terms.sum(axis=1) if terms[0, 0].size > 1 else terms.cumsum(axis=1)[:, -1]
    return sums


def _slices(length: int, step: int) -> Iterator[slice]:
    step = max(step, 1)
    return (slice(first, first + step) for first in range(0, length, step))
