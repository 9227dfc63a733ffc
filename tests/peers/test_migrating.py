"""Both calls of every row of docs/migrating.md give one result."""

import contextlib
import doctest
import functools
import re

import numpy as np
import pytest

from tests.agreement.rows_onnx import runtime_resize
from tests.agreement.table import CLOSE, EQUAL, parts
from tests.manual.pages import ROOT

TEXT = (ROOT / "docs" / "migrating.md").read_text("utf-8")
_, _, *LINES = re.findall(r"^\|(.*)\|$", TEXT, re.MULTILINE)
ROWS = [[cell.strip(" `") for cell in line.split("|")] for line in LINES]
BARS = {"equal": EQUAL, "close": CLOSE}


def litert_operator(method, x, size, align_corners=False, half_pixel_centers=False):
    from tests.peers import litert

    return litert.resize(method, x, size, align_corners, half_pixel_centers)


@pytest.fixture(scope="module")
def names():
    names = {
        "RESIZE_BILINEAR": functools.partial(litert_operator, "linear"),
        "RESIZE_NEAREST_NEIGHBOR": functools.partial(litert_operator, "nearest"),
        "Resize": runtime_resize,
    }
    for example in doctest.DocTestParser().get_examples(TEXT):
        # No environment has every library. A row that needs a missing one still fails.
        with contextlib.suppress(ModuleNotFoundError):
            exec(example.source, names)
    return names


@pytest.mark.parametrize(
    ("library", "today", "ours", "match"),
    [row[:4] for row in ROWS],
    ids=[f"{number}-{row[0].split()[0]}" for number, row in enumerate(ROWS, 1)],
)
def test_the_cuops_call_gives_todays_result(backend, names, library, today, ours, match):
    if library.startswith("torchvision"):
        v2 = pytest.importorskip("torchvision.transforms.v2", reason="see `make test-torchvision`")
        names["v2"] = v2  # the page's own functions look it up too
    assert ours.startswith(("cuops.", "compat."))
    assert not re.search(r"cuops|^compat", today)
    expected, actual = parts(eval(today, names)), parts(eval(ours, names))
    for got, want in zip(actual, expected, strict=True):
        allowed = BARS[match].most * np.ptp(want)
        np.testing.assert_allclose(got, want, rtol=0, atol=allowed, strict=True)
