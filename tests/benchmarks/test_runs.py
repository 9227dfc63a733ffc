"""The whole command, at toy sizes."""

import json
import os
import sys
from unittest import mock

import pytest

from benchmarks import peers, results
from benchmarks.__main__ import main
from benchmarks.cases import CASES, CPU_CASES, FIRST_CALL, GPU_CASES, MODEL_CASES, SMALL_IMAGE
from benchmarks.jobs import Job
from benchmarks.measure import Bench, Timing


@pytest.mark.parametrize(
    "device", ["cpu", pytest.param("cuda", marks=pytest.mark.thorough)], ids=["simd", "emulated"]
)
def test_a_run_saves_every_case(request, tmp_path, capsys, device):
    emulator = request.getfixturevalue("emulator") if device == "cuda" else None
    if emulator:  # the common calls' own kernels would take as long again to build
        warm_calls, built = Bench.warm_calls, {case.name for case in CASES}

        def dry_unless_built(self, name, job):
            emulator.execute = name in built
            return warm_calls(self, name, job)

        request.getfixturevalue("monkeypatch").setattr(Bench, "warm_calls", dry_unless_built)
    environment, path = dict(os.environ), tmp_path / "results.json"
    main(["--device", device, "--toy", "--peers", "--output", str(path)])
    assert dict(os.environ) == environment

    saved, table = json.loads(path.read_text()), capsys.readouterr().out
    assert list(saved) == ["machine", "cases", "latency"]
    cases = GPU_CASES if emulator else CPU_CASES
    cases += tuple(case for case in MODEL_CASES[device] if not case.needs)
    assert [case["name"] for case in saved["cases"]] == [case.name for case in cases]
    assert [case["name"] for case in saved["latency"]] == [FIRST_CALL.name, SMALL_IMAGE.name]
    for case in saved["cases"]:
        assert case["name"] in table
        assert case["peers_ms"] == {}
        assert min(case["cuops_ms"], case["share_of_copy"]) > 0
    if emulator:
        assert saved["machine"]["hardware"] == "Emulated GPU"
        assert len(emulator.launches) > len(GPU_CASES)


def test_a_stopped_run_keeps_its_cases_and_resumes(tmp_path):
    path, measured = tmp_path / "results.json", []
    path.write_text("an earlier run")
    arguments = ["--device", "cpu", "--toy", "--only", "patches", "--output", str(path), "--peers"]
    names = [case.name for case in CPU_CASES if "patches" in case.name]

    def warm_calls(self, name, job):
        measured.append(name)
        if len(measured) == 3:
            raise KeyboardInterrupt
        return Timing(name, len(measured), {}, 0.5, [])

    with mock.patch.object(Bench, "warm_calls", warm_calls):
        with pytest.raises(KeyboardInterrupt):
            main(arguments)
        assert path.read_text() == "an earlier run"
        with pytest.raises(SystemExit, match="cannot resume"):
            main([*arguments, "pillow", "--resume"])
        main([*arguments, "--resume"])
    assert measured == names[:3] + names[2:]
    assert [(t.name, t.cuops_ms) for t in results.load(path)[1]] == list(
        zip(names, [1, 2, *range(4, len(names) + 2)], strict=True)
    )
    assert list(tmp_path.iterdir()) == [path]


def test_kornia_gets_floats_by_its_call_for_arrays(needs_emulator):
    kornia, job = mock.Mock(), Job("resize", (2, 4, 4, 3), "float32", (8, 8), "linear")
    with mock.patch.dict(sys.modules, kornia_rs=kornia):
        assert len(peers.ways("kornia", job, job.inputs(), "cuda")) == 1
    assert kornia.image.Image.from_numpy.call_count == 2


def test_the_emulated_copy_moves_every_byte(emulator):
    import cupy

    from benchmarks.devices import Gpu
    from tests.emulator import host_view

    arrays = [cupy.empty(1000, "u1") for _ in range(2)]
    host_view(arrays[0])[:] = 7
    with mock.patch.object(cupy, "empty", side_effect=arrays):
        Gpu().copy(1000).call()
    assert (arrays[1].get() == 7).all()
