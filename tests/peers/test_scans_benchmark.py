"""The benchmark of scans, labels and rasters, at toy sizes."""

import numpy as np
import pytest

from benchmarks import page, results
from benchmarks.devices import Cpu
from benchmarks.jobs import Way
from benchmarks.measure import Bench
from benchmarks.scans import contest
from benchmarks.scans.__main__ import CASES, main


def test_every_peer_agrees_and_reaches_the_page(tmp_path, monkeypatch):
    path, copy = tmp_path / "scans-cpu.json", tmp_path / "performance.md"
    monkeypatch.setattr(contest, "SETTLE_SECONDS", 0)
    main(["--device", "cpu", "--toy", "--output", str(path)])
    timings = results.load(path)[1]
    assert [timing.name for timing in timings] == list(CASES)
    assert [note for timing in timings for note in timing.notes] == []
    assert all(timing.peers_ms for timing in timings)

    before = page.PAGE.read_text("utf-8")
    copy.write_text(before, "utf-8")
    monkeypatch.setattr(page, "PAGE", copy)
    monkeypatch.setattr(results, "FOLDER", tmp_path)
    page.write_scans()
    head, _, rest = copy.read_text("utf-8").partition("<!-- scans -->")
    table, _, tail = rest.partition("<!-- /scans -->")
    assert before.startswith(head)
    assert before.endswith(tail)
    assert all(f"| {name} |" in table for name in CASES)


def test_a_gpu_times_our_calls_alone(emulator, tmp_path, monkeypatch):
    emulator.execute = False
    # The emulator runs neither CuPy's own kernels nor JAX's.
    monkeypatch.setattr("cupy.multiply", lambda *_, out: out)
    monkeypatch.setattr("jax.default_backend", lambda: "cpu")
    path = tmp_path / "results.json"
    main(["--device", "cuda", "--toy", "--output", str(path)])
    timings = results.load(path)[1]
    on_host = ("masked", "Dask", "gradient")
    wanted = [name for name in CASES if not any(word in name for word in on_host)]
    assert [timing.name for timing in timings] == wanted
    assert not any(timing.peers_ms for timing in timings)
    assert len(emulator.launches) > len(wanted)


@pytest.mark.parametrize("wrong", [[1, 2.1], [1, np.nan], [1, 2, 3]])
def test_a_peer_with_another_result_is_not_timed(wrong):
    peers = {"right": Way(lambda: [1, 2.001]), "wrong": Way(lambda: wrong)}
    race = contest.Contest(Way(lambda: [1, 2]), peers, atol=0.01)
    timing = contest.timing(Bench(Cpu(), (), 0, rounds=1), "case", race)
    assert list(timing.peers_ms) == ["right"]
    assert [note.split()[0] for note in timing.notes] == ["wrong"]
