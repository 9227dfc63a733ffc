"""``python -m tools.gpu``: whole at toy size on the emulator, and its batches on planted tests."""

import json
import os
import sys
import textwrap

import pytest

from tests.processes import python
from tools.gpu import processes, stages
from tools.gpu.__main__ import judged, key_of, main
from tools.gpu.batches import Batches, collect
from tools.gpu.ledger import Ledger, Outcome
from tools.gpu.processes import Shell

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the command is for Linux")


def sanitizer(folder, ending):
    """A stand-in for compute-sanitizer, which notes its options and runs the rest."""
    path = folder / "compute-sanitizer"
    path.write_text(
        f'#!/bin/sh\necho "$@" >> {folder}/calls\n'
        f'while [ "$1" != {sys.executable} ]; do shift; done\n{ending}\n'
    )
    path.chmod(0o755)
    return str(path)


@pytest.mark.thorough
def test_a_toy_run_passes_every_stage_and_repeats_none(
    needs_emulator, tmp_path, monkeypatch, capsys
):
    sanitizer(tmp_path, 'exec "$@"')
    monkeypatch.setenv("PATH", str(tmp_path), prepend=os.pathsep)
    folder = tmp_path / "results"
    said = python("-m", "tools.gpu", "--toy", folder)
    assert "card: Emulated GPU, sm_90" in said
    for stage in stages.STAGES:
        assert f"\n{stage}: PASSED (" in said
    assert "The CUDA backend against" in (folder / "selfcheck.log").read_text()
    assert json.loads((folder / "benchmark.json").read_text())["cases"]
    call = (tmp_path / "calls").read_text().splitlines()[-1]
    assert call.startswith("--tool memcheck ")
    assert {"--error-exitcode", "--no-pool"} <= set(call.split())

    before = {path: path.read_text() for path in folder.iterdir()}
    assert main(["--toy", str(folder), "selfcheck", "benchmark"]) == 0
    assert capsys.readouterr().out.count("PASSED") == 2
    assert {path: path.read_text() for path in folder.iterdir()} == before


def test_without_a_card_nothing_passes(tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    assert main([str(tmp_path)]) == 4
    assert capsys.readouterr().out.startswith("could not run: ")


def test_a_sanitizer_that_refuses_the_card_could_not_run(tmp_path, monkeypatch):
    sanitizer(tmp_path, "echo '========= Error: Device not supported'; echo more; exit 86")
    monkeypatch.setenv("PATH", str(tmp_path), prepend=os.pathsep)
    setup = stages.Setup(tmp_path, Shell(60), Ledger(tmp_path / "o", "", ""), 1, toy=False)
    with pytest.raises(stages.CannotRun, match="Device not supported"):
        stages.sanitizer(setup)


@pytest.mark.parametrize(
    "arguments", [["out", "test"], ["tests"], ["out", "--minutes", "0"], ["out", "--jobs", "0"]]
)
def test_bad_arguments_are_refused(arguments):
    with pytest.raises(SystemExit, match="2"):
        main(arguments)


@pytest.mark.parametrize(
    ("states", "expected"),
    [
        ("passed skipped", "passed"),
        ("passed waiting failed", "failed"),
        ("passed started", "unfinished"),
        ("passed waiting", "unfinished"),
        ("skipped", "could not run"),
        ("", "could not run"),
    ],
)
def test_only_finished_work_is_a_pass(states, expected):
    assert judged({state: Outcome(state) for state in states.split()}).state == expected


def test_a_pass_holds_only_for_its_sources_and_card(tmp_path, monkeypatch):
    monkeypatch.setattr("tools.gpu.__main__.ROOT", tmp_path)
    source, path = tmp_path / "cuda_src" / "take.cu", tmp_path / "outcomes"
    source.parent.mkdir()
    source.write_text("before")
    Ledger(path, "tests", key_of("H100")).add({"a": Outcome("passed")})
    assert Ledger(path, "tests", key_of("H100"))["a"].state == "passed"
    assert Ledger(path, "tests", key_of("T4"))["a"].state == "waiting"
    source.write_text("after")
    assert Ledger(path, "tests", key_of("H100"))["a"].state == "waiting"


@pytest.fixture
def planted(tmp_path, monkeypatch):
    """Makes a checkout with these files, and returns a function that runs its tests."""
    monkeypatch.setenv("PYTHONPATH", str(processes.ROOT))
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    monkeypatch.setattr(processes, "ROOT", tmp_path)

    def plant(files):
        for name, text in {"pytest.ini": "", **files}.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(textwrap.dedent(text))
        collected = collect(Shell(100), ["tests"])

        def run(shell=None, wrapper=()):
            ledger = Ledger(tmp_path / "outcomes", "tests", "key")
            outcomes = Batches(shell or Shell(100), ledger, 1, wrapper).run(collected)
            return {test.rpartition("::")[2]: outcome for test, outcome in outcomes.items()}

        return run

    return plant


def states(outcomes):
    return {name: outcome.state for name, outcome in outcomes.items()}


def test_a_crash_a_lost_device_or_a_missing_peer_costs_only_its_own_tests(planted):
    tests = """
        import os, sys, unittest.mock
        def test_crash(): os._exit(9)
        def test_fault():
            sys.modules["cupy"] = cupy = unittest.mock.Mock()
            cupy.cuda.runtime.deviceSynchronize.side_effect = RuntimeError
            assert 1 + 1 == 3
        def test_next(): assert "cupy" not in sys.modules
    """
    files = {
        "tests/test_a.py": tests,
        "tests/test_b.py": "import no_such_library",
        "tests/peers/lazy/conftest.py": "import no_such_library",
        "tests/peers/lazy/test_c.py": "def test_c(): pass",
        "tests/peers/test_d.py": "def test_late_import(): import no_such_library",
    }
    outcomes = planted(files)()
    assert states(outcomes) == {
        "test_crash": "failed",
        "test_fault": "failed",
        "test_next": "passed",
        "tests/test_b.py": "failed",
        "tests/peers/lazy": "skipped",
        "test_late_import": "skipped",
    }
    assert "status 9" in outcomes["test_crash"].reason
    assert outcomes["test_fault"].reason == "assert (1 + 1) == 3"
    assert outcomes["tests/peers/lazy"].reason == "no_such_library is not installed"


class LateOnceItHangs(Shell):
    @property
    def is_late(self):
        return (processes.ROOT / "hanging").exists()


HANGING = """
    import pathlib, time
    def note(word):
        with open("ran", "a") as file: file.write(word + " ")
    def test_first(): note("first")
    def test_hang():
        note("hang")
        pathlib.Path("hanging").touch()
        time.sleep(100)
    def test_last(): note("last")
"""


def test_a_run_stops_at_its_deadline_and_the_next_goes_on(planted, tmp_path):
    run = planted({"tests/test_a.py": HANGING})
    assert list(states(run(LateOnceItHangs(0))).values()) == ["passed", "started", "waiting"]
    (tmp_path / "hanging").unlink()
    assert list(states(run(LateOnceItHangs(0))).values()) == ["passed", "started", "passed"]
    assert (tmp_path / "ran").read_text().split() == ["first", "hang", "last", "hang"]


def test_the_deadline_ends_a_command():
    assert Shell(0.2).run("sh", "-c", "sleep 100; echo late") == (None, "")


def test_under_a_sanitizer_there_is_no_pool_and_its_verdict_counts(
    needs_emulator, planted, tmp_path
):
    test = """
        import cupy
        def test_a():
            assert cupy.cuda.get_allocator() != cupy.get_default_memory_pool().malloc
            open("ran", "w").close()
    """
    finding = sanitizer(tmp_path, "\"$@\"; echo '========= ERROR SUMMARY: 1 error'; exit 86")
    outcome = planted({"tests/test_a.py": test})(wrapper=[finding])["test_a"]
    assert (tmp_path / "ran").exists()
    assert outcome.state == "failed"
    assert outcome.reason.endswith("ERROR SUMMARY: 1 error")


def test_a_sanitizer_that_was_stopped_has_passed_nothing(tmp_path):
    reported = {"a": Outcome("passed"), "b": Outcome("started")}
    under = Batches(Shell(0), Ledger(tmp_path / "o", "", ""), 1, ["compute-sanitizer"])
    assert under._judged(["a", "b"], reported, processes.Ended(None, "")) == {"b": reported["b"]}


def test_jax_reserves_no_memory_in_tests():
    assert os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] == "false"
