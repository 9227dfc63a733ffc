"""``python -m cuops``."""

import re

import numpy as np
import pytest

import cuops
from cuops import selfcheck
from cuops.__main__ import main
from cuops.core import backends
from cuops.core.backends import Program
from cuops.core.cache import clear_caches
from cuops.core.host import thread_count
from cuops.kernels import simd
from cuops.kernels.simd import library
from tests.emulator import emulated_gpu
from tests.processes import python
from tests.public import public_ops


def test_every_public_op_is_checked():
    assert {check.function for check in selfcheck.CHECKS} == public_ops()


def test_without_a_device_it_gives_versions_and_the_reason():
    said = python("-m", "cuops", CUDA_VISIBLE_DEVICES="")
    assert f"cuops {cuops.__version__}, " in said
    assert f"NumPy {np.__version__}\nbackends: simd, numpy\n" in said
    assert "cuda: unavailable: " in said
    assert f"threads: {thread_count()}\nsimd: {library.load().name} build\n" in said
    assert said.partition("The SIMD backend against")[2].count(" ok\n") == len(selfcheck.CHECKS)


def test_a_wrong_simd_kernel_fails_its_op_and_the_command(monkeypatch, capsys):
    def wrong(plan, source, target):
        return Program(lambda x, out: out.fill(2))

    monkeypatch.setitem(simd.KERNELS, "extract_patches", wrong)
    clear_caches()
    try:
        assert main() == 1
    finally:
        clear_caches()
    said = capsys.readouterr().out.partition("The SIMD backend against")[2]
    assert re.search(r"^  extract_patches +FAILED: ", said, re.MULTILINE)
    assert re.search(r"^  max_unpool +ok$", said, re.MULTILINE)


def test_it_shows_a_default_from_the_environment():
    said = python("-m", "cuops", CUDA_VISIBLE_DEVICES="", CUOPS_BACKEND="numpy")
    assert "CUOPS_BACKEND: numpy\n" in said


def test_help_runs_nothing():
    said = python("-m", "cuops", "--help")
    assert said.startswith("usage: python -m cuops")
    assert "backends: " not in said


def test_with_a_device_every_op_agrees(cuda_backend, capsys):
    assert main() == 0
    said = capsys.readouterr().out
    assert "backends: cuda, simd, numpy" in said
    assert "CuPy 14" in said
    assert said.count(" ok\n") == 2 * len(selfcheck.CHECKS)


def test_emulated_kernels_that_leave_output_unwritten_fail_every_check(needs_emulator, capsys):
    with emulated_gpu(blocks=lambda count: ()):
        assert main() == 1
    assert capsys.readouterr().out.count("FAILED") == len(selfcheck.CHECKS)


@pytest.mark.parametrize("check", selfcheck.CHECKS[::5], ids=lambda check: check.name)
def test_emulated_result_with_one_wrong_value_fails(check, emulator, monkeypatch):
    download = backends.named("cuda").device.to_numpy

    def damaged(x):
        result = download(x)
        result.flat[-1:] += 1 if result.dtype.kind in "iu" else 1e-4
        return result

    monkeypatch.setattr(backends.named("cuda").device, "to_numpy", damaged)
    assert selfcheck.fault(check, "cuda") is not None
