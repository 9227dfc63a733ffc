import json
from pathlib import Path

import numpy as np

import cuops

TOUR = Path(__file__).parents[1] / "notebooks" / "tour.ipynb"


def test_the_tour_runs(backend, capsys):
    names = {}
    for cell in json.loads(TOUR.read_text("utf-8"))["cells"]:
        if cell["cell_type"] == "code":
            exec("".join(cell["source"]), names)
    assert f"backend: {'numpy' if backend == 'numpy' else 'cuda'}" in capsys.readouterr().out
    small = cuops.to_numpy(names["small"])
    np.testing.assert_array_equal(cuops.to_numpy(names["patches"])[1, 2], small[32:96, 64:128])
