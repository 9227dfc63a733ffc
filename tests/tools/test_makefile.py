"""The pins that make picks for each card and driver."""

import os
import re
import shutil
import subprocess

import pytest

from tests.processes import ROOT

pytestmark = pytest.mark.skipif(not shutil.which("make"), reason="make is not installed")


def installs(folder, cuda, capability, *targets):
    """For each environment, the pins that it would get, in order."""
    smi = folder / "nvidia-smi"
    smi.write_text(f'#!/bin/sh\n[ $# = 0 ] && echo "CUDA Version: {cuda}" || echo {capability}\n')
    smi.chmod(0o755)
    environment = os.environ | {
        "PATH": f"{folder}{os.pathsep}{os.environ['PATH']}",
        "MAKEFLAGS": "",
    }
    command = ["make", "--dry-run", "--file", ROOT / "Makefile", *targets]
    said = subprocess.check_output(command, cwd=folder, env=environment, text=True)
    pins = {}
    for venv, name in re.findall(
        r"^(\S+)/bin/python -m pip .* requirements/(\S+)\.txt", said, re.M
    ):
        pins.setdefault(venv, []).append(name)
    return pins


@pytest.mark.parametrize(
    ("cuda", "capability", "expected"),
    [
        ("13.0", "9.0", ["cuda13"]),
        ("13.0", "7.5", ["cuda13"]),
        ("13.0", "12.0", ["cuda13"]),
        ("13.0", "7.0", ["cuda12"]),
        ("13.0", "6.1", ["cuda12"]),
        ("12.8", "9.0", ["cuda12"]),
        ("11.8", "7.0", []),
    ],
)
def test_the_pins_suit_the_card_and_the_driver(tmp_path, cuda, capability, expected):
    assert installs(tmp_path, cuda, capability, "demo") == {".venv": ["simd", "demo", *expected]}


@pytest.mark.parametrize("target", ["bench", "notebooks", "gpu", "test-peers"])
def test_nothing_brings_nvrtc_13_beside_12(tmp_path, target):
    pins = installs(tmp_path, "12.8", "9.0", target, "test", "kernels", "TORCH_INDEX=wheels")
    first, *_, last = pins[".venv-peers"]
    assert (first, last) == ("torch-cuda12", "cuda12")
    assert [venv for venv, names in pins.items() if "emulator" in names] == [".venv-emulator"]


def test_both_builds_of_torch_are_one_release():
    texts = [(ROOT / f"requirements/{name}.txt").read_text() for name in ("peers", "torch-cuda12")]
    peers, own = (re.search(r"^torch==.*", text, re.M)[0] for text in texts)
    assert own == peers


def test_torch_for_cuda_12_needs_its_index(tmp_path, capfd):
    with pytest.raises(subprocess.CalledProcessError):
        installs(tmp_path, "12.8", "9.0", "bench", "TORCH_INDEX=")
    assert "set TORCH_INDEX" in capfd.readouterr().err
