"""Finding, refusing and building the library, in copies of the package."""

import _ctypes
import platform
import shutil
import sys
from unittest import mock

import pytest

from cuops.kernels.simd import library, sources
from simd_src import build
from tests.processes import ROOT, python

HERE = build.PLATFORMS[build.this_platform()]
PROGRAM = """
import cuops, cuops.__main__
print(cuops.available_backends()[-2:], cuops.resize([0.0, 4.0], 4).tolist())
try:
    with cuops.use_backend("simd"):
        pass
except cuops.BackendUnavailable as error:
    print(error)
cuops.__main__.main()
"""


@pytest.fixture
def checkout(tmp_path):
    for folder in ("cuops", "simd_src", "cuda_src"):
        shutil.copytree(ROOT / folder, tmp_path / folder)
    return tmp_path


def refusal(folder, wanted=""):
    """Why "simd" cannot be forced. NumPy must serve, and `python -m cuops` give the reason."""
    said = python("-c", PROGRAM, cwd=folder, CUOPS_SIMD=wanted, CUDA_VISIBLE_DEVICES="")
    served, error, *report = said.splitlines()
    assert served == "('numpy',) [0.0, 1.0, 3.0, 4.0]"
    reason = error.removeprefix("the SIMD backend is unavailable: ")
    assert f"simd: unavailable: {reason}" in report
    return reason


def test_a_bare_checkout_says_how_to_build(checkout):
    shutil.rmtree(checkout / "cuops/kernels/simd/lib")
    assert "not built; run `make simd`" in refusal(checkout)


def test_a_library_from_other_sources_is_refused(checkout):
    with (checkout / "simd_src/vectors.h").open("a") as header:
        header.write("// a change\n")
    assert "built from other sources" in refusal(checkout)


def test_a_damaged_library_is_refused(checkout):
    for path in (checkout / "cuops/kernels/simd/lib").glob("*.*"):
        path.write_text("no library")
    assert "cuops/kernels/simd/lib" in refusal(checkout)


def test_an_unknown_build_is_refused():
    assert refusal(ROOT, "sse9").endswith("or a file, got 'sse9'")


def test_another_library_is_refused():
    assert refusal(ROOT, _ctypes.__file__).endswith("is not a build of the kernels")


@pytest.mark.parametrize("name", HERE.builds)
def test_a_build_is_chosen_by_name_or_path(name, monkeypatch):
    for wanted in (name, str(library.FOLDER / f"{name}{HERE.suffix}")):
        monkeypatch.setenv("CUOPS_SIMD", wanted)
        assert library.load.__wrapped__().name == name


@pytest.mark.parametrize("runs_avx2", [False, True])
def test_the_processor_picks_the_build(runs_avx2, tmp_path, monkeypatch):
    for name in ("avx2.so", "baseline.so"):
        (tmp_path / name).touch()
    functions = mock.Mock(cuops_runs_avx2=lambda: runs_avx2)
    monkeypatch.setattr(library, "FOLDER", tmp_path)
    monkeypatch.setattr(library, "_opened", lambda path: library.Build(path.stem, functions))
    monkeypatch.setenv("CUOPS_SIMD", "")
    assert library.load.__wrapped__().name == ("avx2" if runs_avx2 else "baseline")
    if not runs_avx2:
        monkeypatch.setenv("CUOPS_SIMD", "avx2")
        with pytest.raises(OSError, match="this processor cannot run"):
            library.load.__wrapped__()


def test_the_numpy_backend_loads_no_library():
    program = """
import cuops, cuops.kernels.simd.library as library
cuops.resize([0.0, 4.0], 4)
print(library.load.cache_info().misses)
"""
    assert python("-c", program, CUOPS_BACKEND="numpy") == "0\n"
    assert python("-c", program, CUOPS_BACKEND="auto") == "1\n"


def test_the_digest_follows_includes_and_ignores_line_endings(tmp_path, monkeypatch):
    (tmp_path / "own").mkdir()
    (tmp_path / "own/a.cpp").write_text('#include "../common.h"\n')
    monkeypatch.setattr(sources, "FOLDER", tmp_path / "own")
    digests = []
    for text in (b"int a;\n", b"int a;\r\n", b"int b;\n"):
        (tmp_path / "common.h").write_bytes(text)
        digests.append(sources.digest())
    assert digests[0] == digests[1] != digests[2]


def test_only_a_current_library_is_left_alone(checkout, monkeypatch):
    folder, name = checkout / "cuops/kernels/simd/lib", next(iter(HERE.builds))
    monkeypatch.setattr(build, "PACKAGE", folder.parent)
    monkeypatch.setattr(build.subprocess, "run", mock.Mock(side_effect=InterruptedError))
    assert build.build(HERE, name, folder).is_file()
    with pytest.raises(InterruptedError):
        build.build(HERE, name, folder, ["-O3"])
    (checkout / "simd_src/new.cpp").write_text("// a kernel\n")
    with pytest.raises(InterruptedError):
        build.build(HERE, name, folder)


@pytest.mark.parametrize(
    ("system", "machine", "libc", "bits", "expected"),
    [
        ("Linux", "x86_64", "glibc", 64, "manylinux_2_17_x86_64"),
        ("Linux", "aarch64", "glibc", 64, "manylinux_2_17_aarch64"),
        ("Linux", "x86_64", "musl", 64, "musllinux_1_1_x86_64"),
        ("Darwin", "x86_64", "", 64, "macosx_11_0_x86_64"),
        ("Darwin", "arm64", "", 64, "macosx_11_0_arm64"),
        ("Windows", "AMD64", "", 64, "win_amd64"),
        ("Windows", "AMD64", "", 32, None),
        ("Windows", "ARM64", "", 64, None),
        ("Linux", "aarch64", "android", 64, None),
        ("Linux", "ppc64le", "glibc", 64, None),
        ("FreeBSD", "amd64", "", 64, None),
    ],
)
def test_each_platform_gets_its_own_wheel(system, machine, libc, bits, expected):
    answers = {"system": system, "machine": machine, "libc_ver": (libc, "")}
    with (
        mock.patch.multiple(platform, **{k: mock.Mock(return_value=v) for k, v in answers.items()}),
        mock.patch("sysconfig.get_config_var", return_value=f"{machine}-pc-linux-{libc}"),
        mock.patch.object(sys, "maxsize", 2 ** (bits - 1) - 1),
    ):
        found = build.PLATFORMS.get(build.this_platform())
    assert (found and found.tag) == expected
