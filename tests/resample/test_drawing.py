"""The SVG that Jupyter shows for `Spans`, read back as numbers."""

import re
from xml.etree import ElementTree

import numpy as np
import pytest
from matplotlib.colors import to_rgb

from cuops import Spans, compute_spans
from cuops.resample.drawing import INK, MOST_COLUMNS, MOST_ROWS, NEGATIVE, POSITIVE
from tests.allocations import with_peak

SIGNS = {POSITIVE: 1, NEGATIVE: -1}


def drawn(spans):
    """The matrix as signed opacities, the bars as signed heights, and the text."""
    root = ElementTree.fromstring(spans._repr_svg_())
    matrix = np.zeros((min(spans.output_size, MOST_ROWS), min(spans.input_size, MOST_COLUMNS)))
    for path in root.findall("{*}g/{*}path"):
        for x, y in re.findall(r"M(\d+) (\d+)", path.get("d")):
            matrix[int(y), int(x)] = SIGNS[path.get("fill")] * float(path.get("fill-opacity"))
    bars = [SIGNS[bar.get("fill")] * float(bar.get("height")) for bar in root.findall("{*}rect")]
    return matrix, np.array(bars), " ".join(root.itertext())


@pytest.mark.parametrize("method", ["nearest", "linear", "cubic", "lanczos3"])
@pytest.mark.parametrize("sizes", [(24, 8), (5, 17), (1, 1), (96, 48)])
def test_a_small_matrix_is_drawn_weight_for_weight(method, sizes):
    spans = compute_spans(*sizes, method=method)
    dense = spans.to_dense()
    matrix, bars, text = drawn(spans)
    np.testing.assert_array_equal(np.sign(matrix), np.sign(dense))
    assert (np.diff(matrix.flat[dense.argsort(axis=None)]) >= 0).all()
    output = spans.output_size // 2
    weights = dense[output][dense[output] != 0]
    np.testing.assert_allclose(bars / bars.max(), weights / weights.max(), atol=1e-3)
    assert f"output {output} " in text
    assert f"{weights.max():.3g}" in text
    assert repr(spans) in text
    assert "coarsely" not in text


def test_a_shared_cell_shows_its_strongest_weight():
    weights = np.random.default_rng(0).normal(size=(1, 5 * MOST_COLUMNS))
    groups = weights.reshape(MOST_COLUMNS, 5)
    signs = np.sign([max(group, key=abs) for group in groups])
    matrix, bars, text = drawn(Spans([0], weights, weights.size))
    np.testing.assert_array_equal(np.sign(matrix[0]), signs)
    np.testing.assert_array_equal(np.sign(bars), signs)
    assert "coarsely" in text


@pytest.mark.parametrize(
    "make",
    [
        lambda: Spans(np.arange(10**6), np.ones((10**6, 1)), 10**6),
        lambda: Spans([0, 2**31 - 2], [[1, -1], [1, 0]], 2**31 - 1),
        lambda: Spans([0], np.ones((1, 10**5)), 10**5),
        lambda: Spans([0] * 300, np.random.default_rng(0).normal(size=(300, 300)), 300),
    ],
    ids=["a million outputs", "the longest axis", "one wide span", "dense"],
)
def test_size_and_memory_are_bounded(make):
    spans = make()
    assert drawn(spans)[0].any(axis=1).all()
    svg, peak = with_peak(spans._repr_svg_)
    assert len(svg) < 80_000
    assert peak < 2**19


def test_the_bars_are_of_an_output_that_has_weights():
    _, bars, text = drawn(Spans([0, 0, 0, 0, 1], [[0, 0]] * 4 + [[0, -2]], 3))
    assert np.sign(bars).tolist() == [-1]
    assert "output 4 " in text
    assert "input 2" in text
    matrix, bars, text = drawn(Spans([0], [[0]], 3))
    assert not matrix.any()
    assert not bars.size
    assert "no weights" in text


@pytest.mark.parametrize("size", [5e-324, 1.7e308])
def test_extreme_weights_are_drawn(size):
    matrix, bars, _ = drawn(Spans([0], [[size, -size]], 2))
    assert matrix.tolist() == [[1, -1]]
    assert bars[0] == -bars[1] > 0


@pytest.mark.parametrize("colour", [POSITIVE, NEGATIVE, INK])
@pytest.mark.parametrize("theme", ["#ffffff", "#111111"])
def test_colours_have_the_contrast_that_wcag_asks_of_graphics(colour, theme):
    linear = ((np.array([to_rgb(colour), to_rgb(theme)]) + 0.055) / 1.055) ** 2.4
    darker, lighter = np.sort(linear @ [0.2126, 0.7152, 0.0722] + 0.05)
    assert lighter / darker > 3
