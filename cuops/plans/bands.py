"""Spans rearranged for a backend's loops: inside the axis, and in blocks that share a window."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from cuops.plans.spans import Spans, shifted_rows


class Band(NamedTuple):
    """Spans that all lie inside the input, so that no tap needs a bounds check."""

    starts: NDArray[np.int32]
    weights: NDArray[Any]  # [output, tap]
    input_size: int
    biases: NDArray[Any] | None = None  # added to each output

    @property
    def output_size(self) -> int:
        return len(self.starts)

    @property
    def taps(self) -> int:
        return int(self.weights.shape[1])

    def windows(self, outputs: int) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
        """The first input, and the one past the last, of each run of this many outputs."""
        firsts = np.arange(0, self.output_size, outputs)
        low = np.minimum.reduceat(self.starts, firsts).astype(np.int64)
        return low, np.maximum.reduceat(self.starts, firsts).astype(np.int64) + self.taps

    def part(self, outputs: slice, low: int, high: int) -> "Band":
        """Some outputs' spans over the inputs from `low` to `high`, which must hold them."""
        biases = None if self.biases is None else self.biases[outputs]
        return Band(self.starts[outputs] - low, self.weights[outputs], high - low, biases)

    def blocks(self, outputs: int, origins: NDArray[Any], width: int) -> NDArray[Any]:
        """Dense ``[block, output, input]`` weights, block b's from input ``origins[b]`` on.

        The last block is filled up with outputs of zero weight.
        """
        dense = np.zeros((len(origins) * outputs, width), self.weights.dtype)
        offsets = self.starts - np.repeat(origins, outputs)[: self.output_size]
        columns = offsets[:, None] + np.arange(self.taps)
        np.put_along_axis(dense[: self.output_size], columns, self.weights, axis=1)
        return dense.reshape(len(origins), outputs, width)


def band_of(spans: Spans, element: str, unit: int = 1) -> Band:
    """The same map as `spans`, with weights of this element in which `unit` stands for 1."""
    taps = min(spans.span_size, spans.input_size)
    weights = (spans.weights[:, :taps] * unit).astype(element, copy=False)
    starts = np.minimum(spans.starts, spans.input_size - taps)
    moved = np.flatnonzero(starts != spans.starts)
    weights[moved] = shifted_rows(weights[moved], spans.starts[moved] - starts[moved], taps)
    live = weights.any(axis=1)
    if live.any() and not live.all():
        # An output without weights can start anywhere; beside its neighbour it widens no window.
        nearest_live = np.where(live, np.arange(len(starts)), live.argmax())
        starts = starts[np.maximum.accumulate(nearest_live)]
    return Band(starts, weights, spans.input_size)
