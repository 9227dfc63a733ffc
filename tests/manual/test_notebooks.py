"""The notebooks as they are stored. tests/peers runs them in a real kernel."""

import json
import re

import matplotlib.pyplot as plt
import pytest

from tests.backends import name_of
from tests.manual.notebooks import (
    FOLDER,
    LIGHT,
    NAMES,
    backend_in,
    checked_backend,
    code_cells,
    path_of,
)


def test_the_list_misses_no_notebook():
    assert sorted(path.stem for path in FOLDER.glob("*.ipynb")) == NAMES


@pytest.mark.parametrize("name", NAMES)
def test_a_notebook_is_stored_with_the_outputs_of_one_clean_run(name):
    stored = path_of(name).read_bytes()
    assert len(stored) < 1_000_000
    assert not re.search(rb"site-packages|ipykernel_\d", stored), "it shows a local path"
    notebook = json.loads(stored)
    checked_backend(notebook)
    cells = code_cells(notebook)
    assert [cell["execution_count"] for cell in cells] == list(range(1, len(cells) + 1))
    assert not any("execution" in cell["metadata"] for cell in cells), "it holds timestamps"


@pytest.mark.parametrize("name", LIGHT)
def test_a_light_notebook_runs_without_frameworks(name, backend, capsys, monkeypatch):
    monkeypatch.setenv("CUOPS_BACKEND", name_of(backend))
    plt.switch_backend("agg")
    names = {}
    for cell in code_cells(json.loads(path_of(name).read_bytes())):
        exec("".join(line for line in cell["source"] if not line.startswith("%config")), names)
        plt.close("all")
    assert backend_in(capsys.readouterr().out) == name_of(backend)
