"""The notebooks, and what their outputs must be like, stored or fresh."""

import re

from tests.processes import ROOT

FOLDER = ROOT / "notebooks"
#: These need only cuops, Pillow and Matplotlib.
LIGHT = ["1-tour", "2-spans"]
WITH_PEERS = [
    *LIGHT,
    "3-same-call-different-pixels",
    "4-patches-and-tiles",
    "5-testing-gpu-code",
    "7-labels-and-no-data",
]
#: Its model needs torchvision, which has an environment of its own.
DETECTOR = "6-a-real-detector"
NAMES = sorted([*WITH_PEERS, DETECTOR])


def path_of(name):
    return FOLDER / f"{name}.ipynb"


def code_cells(notebook):
    return [cell for cell in notebook["cells"] if cell["cell_type"] == "code"]


def backend_in(printed):
    (name,) = set(re.findall(r"^backend: (numpy|simd|cuda)\b", printed, re.MULTILINE))
    return name


def checked_backend(notebook):
    """The backend that a notebook says it ran on. It must show pictures, and no complaints."""
    outputs = [output for cell in code_cells(notebook) for output in cell["outputs"]]
    assert [o for o in outputs if o["output_type"] == "error" or o.get("name") == "stderr"] == []
    assert any(kind.startswith("image/") for o in outputs for kind in o.get("data", ()))
    return backend_in("".join("".join(output.get("text", "")) for output in outputs))
