import numpy as np
from PIL import Image

from examples import hero
from tests.processes import ROOT


def test_the_readme_shows_what_the_libraries_give(tmp_path, capsys):
    hero.main(["--output", str(tmp_path / "hero.jpg")])
    largest = dict(line.split(": ") for line in capsys.readouterr().out.splitlines())
    assert len(largest) == 10
    for pair, levels in largest.items():
        assert float(levels) > 10 if pair.endswith("Pillow") else float(levels) < 1e-3
    stored = ROOT / "docs" / "hero.jpg"
    assert stored.stat().st_size < 200_000
    with Image.open(stored) as old, Image.open(tmp_path / "hero.jpg") as new:
        assert abs(np.asarray(old, float) - np.asarray(new)).mean() < 0.2, "run make hero"
