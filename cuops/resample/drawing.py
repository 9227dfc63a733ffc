"""`Spans` as an SVG of bounded size: the matrix, and the weights of one output beside it."""

from typing import Protocol

import numpy as np
from numpy.typing import NDArray

MOST_ROWS, MOST_COLUMNS = 48, 96
# Middle tones on no background, since an SVG shown as an image cannot see the notebook's theme.
POSITIVE, NEGATIVE, INK = "#2f86e8", "#e5671a", "#7b7f87"
_SHADES = 8
_TOP, _HEIGHT = 46, 160
_MATRIX_LEFT, _MATRIX_WIDTH = 24, 320
_BARS_LEFT, _BARS_WIDTH = 384, 260


class Drawn(Protocol):
    """What the picture reads of `Spans`."""

    @property
    def starts(self) -> NDArray[np.int32]: ...
    @property
    def weights(self) -> NDArray[np.float64]: ...
    @property
    def input_size(self) -> int: ...
    @property
    def output_size(self) -> int: ...


def svg(spans: Drawn) -> str:
    """Reads at most `MOST_ROWS` rows, evenly spread, so a long axis is as quick as a short one."""
    rows = np.linspace(0, spans.output_size - 1, min(spans.output_size, MOST_ROWS))
    outputs = rows.round().astype(int).tolist()
    cells = np.array([_cells(spans, output, 0, spans.input_size) for output in outputs])
    # The row nearest the middle that has weights.
    row = min(range(len(cells)), key=lambda r: (not cells[r].any(), abs(r - len(cells) // 2)))
    sampled = cells.shape != (spans.output_size, spans.input_size)
    width, height, below = _BARS_LEFT + _BARS_WIDTH + 70, _TOP + _HEIGHT + 26, _TOP + _HEIGHT + 17
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" '
        f'viewBox="0 0 {width} {height}" font-family="sans-serif" font-size="12" fill="{INK}">'
        f'<text x="{_MATRIX_LEFT}" y="15" font-weight="bold">{spans!r}</text>'
        + _text(_MATRIX_LEFT, _TOP - 8, "inputs →" + " (matrix shown coarsely)" * sampled)
        + f'<text transform="translate(8 {_TOP}) rotate(90)">outputs →</text>'
        + _text(_MATRIX_LEFT, below, "positive", fill=POSITIVE)
        + _text(_MATRIX_LEFT + 60, below, "negative", fill=NEGATIVE)
        + _matrix(cells, row)
        + _bars(spans, outputs[row], below)
        + "</svg>"
    )


def _cells(spans: Drawn, output: int, first: int, count: int) -> NDArray[np.float64]:
    """`count` inputs of a row from `first` on. Where inputs share a cell, the strongest shows."""
    columns, weights = min(count, MOST_COLUMNS), spans.weights[output]
    edges = np.arange(columns + 1) * count // columns + first - int(spans.starts[output])
    edges = edges.clip(0, len(weights))
    used = edges[:-1] < edges[1:]
    inside, firsts = weights[: edges[-1]], edges[:-1][used]
    low, high = np.minimum.reduceat(inside, firsts), np.maximum.reduceat(inside, firsts)
    cells = np.zeros(columns)
    cells[used] = np.where(high >= -low, high, low)
    return cells


def _matrix(cells: NDArray[np.float64], marked_row: int) -> str:
    across, down = _MATRIX_WIDTH / cells.shape[1], _HEIGHT / cells.shape[0]
    strengths = np.ceil(abs(cells) / (abs(cells).max() or 1) * _SHADES)
    shades = np.sign(cells) * strengths
    paths = [
        f'<path fill="{_colour(shade)}" fill-opacity="{0.2 + 0.8 * abs(shade) / _SHADES:g}" d="'
        + "".join(f"M{column} {row}h1v1h-1z" for row, column in np.argwhere(shades == shade))
        + '"/>'
        for shade in np.unique(shades[shades != 0])
    ]
    right, middle = _MATRIX_LEFT + _MATRIX_WIDTH, _TOP + (marked_row + 0.5) * down
    return (
        f'<g transform="translate({_MATRIX_LEFT} {_TOP}) scale({across:g} {down:g})" '
        f'shape-rendering="crispEdges">{"".join(paths)}</g>'
        f'<path d="M{_MATRIX_LEFT} {_TOP}H{right}v{_HEIGHT}H{_MATRIX_LEFT}z" '
        f'fill="none" stroke="{INK}"/><path d="M{right + 3} {middle:g}l9 -5v10z"/>'
    )


def _bars(spans: Drawn, output: int, below: int) -> str:
    used = spans.weights[output] != 0
    if not used.any():
        return _text(_BARS_LEFT, _TOP - 8, f"◀ output {output} has no weights")
    start = int(spans.starts[output])
    first, last = start + int(used.argmax()), start + len(used) - 1 - int(used[::-1].argmax())
    weights = _cells(spans, output, first, last + 1 - first)
    shares = weights / abs(weights).max()
    high, low = max(shares.max(), 0), min(shares.min(), 0)
    unit, step, right = _HEIGHT / (high - low), _BARS_WIDTH / len(weights), _BARS_LEFT + _BARS_WIDTH
    zero, thickness = _TOP + high * unit, min(0.7 * step, 24)
    parts = [
        f'<rect x="{_BARS_LEFT + (tap + 0.5) * step - thickness / 2:.1f}" '
        f'y="{zero - max(share, 0) * unit:.1f}" width="{thickness:.1f}" '
        f'height="{abs(share) * unit:.1f}" fill="{_colour(share)}"/>'
        for tap, share in enumerate(shares)
        if share
    ]
    parts.append(f'<path d="M{_BARS_LEFT} {zero:.1f}H{right}" stroke="{INK}"/>')
    if high:
        parts.append(_text(right + 5, _TOP + 9, f"{weights.max():.3g}", fill=POSITIVE))
    if low:
        parts.append(_text(right + 5, _TOP + _HEIGHT, f"{weights.min():.3g}", fill=NEGATIVE))
    inputs = f"inputs {first} to {last}" if last > first else f"input {first}"
    parts.append(_text(_BARS_LEFT, _TOP - 8, f"◀ the weights of output {output}"))
    return "".join(parts) + _text(_BARS_LEFT, below, inputs)


def _colour(weight: float) -> str:
    return POSITIVE if weight > 0 else NEGATIVE


def _text(x: int, y: int, words: str, fill: str = INK) -> str:
    return f'<text x="{x}" y="{y}" fill="{fill}">{words}</text>'
