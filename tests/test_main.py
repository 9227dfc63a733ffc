"""``python -m cuops``."""

import re
import warnings
from unittest import mock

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
from tests.kernels.cuda.cases import CUDA_SOURCES
from tests.processes import python
from tests.public import public_ops


def test_every_public_op_is_checked():
    assert {check.function for check in selfcheck.OPS} == public_ops()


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
    import cupy

    assert main() == 0
    said = capsys.readouterr().out
    compiled = ["cuda"] if backends.simd_problem() else ["cuda", "simd"]  # as in a bare checkout
    assert f"backends: {', '.join(compiled)}, numpy" in said
    assert f"CuPy {cupy.__version__}" in said
    assert said.count(" ok\n") == len(compiled) * len(selfcheck.CHECKS)


def test_it_launches_every_kernel_both_16_bit_floats_and_on_a_lent_stream(needs_emulator):
    import cupy

    with (
        emulated_gpu(execute=False, probe=True) as device,
        mock.patch.object(
            cupy.cuda.Stream, "from_external", wraps=cupy.cuda.Stream.from_external
        ) as lend,
    ):
        for check in selfcheck.CHECKS:
            selfcheck.fault(check, "cuda")
    text = "".join(path.read_text() for path in CUDA_SOURCES)
    kernels = re.findall(r"__global__ void(?: __launch_bounds__\(.*\))?\s+(\w+)\(", text)
    assert len(kernels) == text.count("__global__")
    words = {word for launch in device.launches for word in re.findall(r"\w+", launch.name)}
    assert {*kernels, "__half", "__nv_bfloat16"} - words == set(), "add a call to selfcheck.PATHS"
    assert lend.called


def test_emulated_kernels_that_leave_output_unwritten_fail_every_check(needs_emulator, capsys):
    with emulated_gpu(blocks=lambda count: ()):
        assert main() == 1
    assert capsys.readouterr().out.count("FAILED") == len(selfcheck.CHECKS)


@pytest.mark.parametrize("check", selfcheck.OPS[::5], ids=lambda check: check.name)
def test_emulated_result_with_one_wrong_value_fails(check, emulator, monkeypatch):
    download = backends.named("cuda").device.to_numpy

    def damaged(x):
        result = download(x)
        result.flat[-1:] += 1 if result.dtype.kind in "iu" else 1e-4
        return result

    monkeypatch.setattr(backends.named("cuda").device, "to_numpy", damaged)
    assert selfcheck.fault(check, "cuda") is not None


def test_a_warning_such_as_that_of_the_tensor_cores_probe_is_a_fault():
    def warning(x):
        if backends.forced_name() != "numpy":
            warnings.warn("wrong bytes", RuntimeWarning, stacklevel=1)
        return x

    with warnings.catch_warnings(action="ignore"):
        fault = selfcheck.fault(selfcheck.Check(warning, lambda x: (x,)), "simd")
    assert fault == "RuntimeWarning: wrong bytes"
