"""The whole command, at toy sizes."""

import json
import os
from unittest import mock

import pytest

from benchmarks.__main__ import main
from benchmarks.cases import CASES, CPU_CASES, FIRST_CALL, SMALL_IMAGE


@pytest.mark.parametrize("device", ["cpu", "cuda"], ids=["simd", "emulated"])
def test_a_run_saves_every_case(request, tmp_path, capsys, device):
    emulator = request.getfixturevalue("emulator") if device == "cuda" else None
    environment, path = dict(os.environ), tmp_path / "results.json"
    main(["--device", device, "--toy", "--peers", "--output", str(path)])
    assert dict(os.environ) == environment

    saved, table = json.loads(path.read_text()), capsys.readouterr().out
    assert list(saved) == ["machine", "cases", "latency"]
    cases = CASES if emulator else CPU_CASES
    assert [case["name"] for case in saved["cases"]] == [case.name for case in cases]
    assert [case["name"] for case in saved["latency"]] == [FIRST_CALL.name, SMALL_IMAGE.name]
    for case in saved["cases"]:
        assert case["name"] in table
        assert case["peers_ms"] == {}
        assert min(case["cuops_ms"], case["share_of_copy"]) > 0
    if emulator:
        assert saved["machine"]["hardware"] == "Emulated GPU"
        assert len(emulator.launches) > len(CASES)


def test_the_emulated_copy_moves_every_byte(emulator):
    import cupy

    from benchmarks.devices import Gpu
    from tests.emulator import host_view

    arrays = [cupy.empty(1000, "u1") for _ in range(2)]
    host_view(arrays[0])[:] = 7
    with mock.patch.object(cupy, "empty", side_effect=arrays):
        Gpu().copy(1000).call()
    assert (arrays[1].get() == 7).all()
