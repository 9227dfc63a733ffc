"""What gets installed, and what importing it costs."""

import configparser
import shutil
import tarfile
import tomllib
import zipfile

import pytest

import cuops
from simd_src import build
from tests.processes import ROOT, python

HERE = build.PLATFORMS[build.this_platform()]
LIBRARIES = "cuops/kernels/simd/lib"


def relative_files(folder, pattern):
    return {path.relative_to(ROOT).as_posix() for path in (ROOT / folder).rglob(pattern)}


@pytest.fixture(scope="module")
def sdist(tmp_path_factory):
    """Built from a copy of the checkout."""
    source = tmp_path_factory.mktemp("build") / "source"
    shutil.copytree(
        ROOT, source, ignore=shutil.ignore_patterns(".*", "build", "dist", "*.egg-info")
    )
    python("-m", "build", "--no-isolation", "--sdist", cwd=source)
    return next((source / "dist").glob("*.tar.gz"))


def unpacked(sdist, folder):
    with tarfile.open(sdist) as archive:
        archive.extractall(folder, filter="data")
    (source,) = folder.iterdir()
    assert not (source / LIBRARIES).exists()
    return source


@pytest.fixture(scope="module")
def wheel(sdist, tmp_path_factory):
    """With the libraries at hand, which the build keeps if the sdist has all their sources.

    tests/test_install.py compiles them.
    """
    source = unpacked(sdist, tmp_path_factory.mktemp("wheel"))
    shutil.copytree(ROOT / LIBRARIES, source / LIBRARIES)
    python("-m", "build", "--no-isolation", "--wheel", cwd=source)
    with zipfile.ZipFile(next((source / "dist").glob("*.whl"))) as archive:
        yield archive


def test_the_package_list_misses_no_module():
    config = configparser.ConfigParser()
    config.read(ROOT / "setup.cfg")
    packages = {
        file.rpartition("/")[0].replace("/", ".") for file in relative_files("cuops", "*.py")
    }
    assert set(config["options"]["packages"].split()) == packages | {"cuops.cuda_src"}


def test_the_wheel_holds_the_package_and_its_kernels_and_nothing_else(wheel):
    metadata = f"cuops-{cuops.__version__}.dist-info/"
    files = {name for name in wheel.namelist() if not name.startswith(metadata)}
    kernels = {f"cuops/{file}" for file in relative_files("cuda_src", "*")}
    libraries = {f"{LIBRARIES}/{name}{HERE.suffix}" for name in HERE.builds}
    assert all(wheel.read(name) == (ROOT / name).read_bytes() for name in libraries)
    assert wheel.filename.endswith(f"-py3-none-{HERE.tag}.whl")
    assert b"Root-Is-Purelib: false" in wheel.read(f"{metadata}WHEEL")
    assert files - libraries == relative_files("cuops", "*.py") | kernels | {"cuops/py.typed"}
    assert wheel.read(f"{metadata}top_level.txt").split() == [b"cuops"]


def test_the_wheel_runs_outside_the_checkout(wheel, tmp_path):
    wheel.extractall(tmp_path)
    program = """
import runpy, cuops
print(cuops.__file__)
with cuops.use_backend("simd"):
    print(cuops.resize([0.0, 4.0], 4).tolist())
sources = runpy.run_path(cuops.__path__[0] + "/kernels/cuda/sources.py")  # needs no CuPy
print(sources["FOLDER"])
print("copy_strided" in sources["text"]("copy.cu"))
"""
    assert python("-c", program, cwd=tmp_path).splitlines() == [
        str(tmp_path / "cuops" / "__init__.py"),
        "[0.0, 1.0, 3.0, 4.0]",
        str(tmp_path / "cuops" / "cuda_src"),
        "True",
    ]


def test_a_platform_without_a_build_gets_numpy_alone_and_the_reason(sdist, tmp_path):
    source = unpacked(sdist, tmp_path)
    program = """
import platform, setuptools.build_meta
platform.machine = lambda: "sparc64"
setuptools.build_meta.build_wheel("dist")
"""
    python("-c", program, cwd=source)
    with zipfile.ZipFile(source / f"dist/cuops-{cuops.__version__}-py3-none-any.whl") as archive:
        archive.extractall(tmp_path / "installed")
    said = python("-m", "cuops", cwd=tmp_path / "installed", CUDA_VISIBLE_DEVICES="")
    assert "backends: numpy\n" in said
    assert "simd: unavailable: this installation has no kernels for " in said


def test_pip_and_make_use_one_compiler():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))
    pin = (ROOT / "requirements/simd.txt").read_text("utf-8").strip()
    assert pin in project["build-system"]["requires"]


def test_importing_and_resizing_on_the_host_load_no_library_but_numpy():
    program = """
import sys, numpy
before = set(sys.modules)
import cuops, cuops.compat.mxnet, cuops.compat.tf, cuops.compat.tflite, cuops.compat.transformers
cuops.resize(numpy.ones((4, 4)), (3, 3))
loaded = {name.partition(".")[0] for name in set(sys.modules) - before}
print(*loaded - sys.stdlib_module_names - {"numpy"})
"""
    assert python("-c", program).split() == ["cuops"]


@pytest.mark.parametrize("folder", ["tests/peers", "tests/large"])
@pytest.mark.parametrize("named", [False, True])
def test_peer_and_large_tests_are_collected_only_when_named(folder, named, tmp_path):
    path = folder if named else "tests"
    (tmp_path / folder).mkdir(parents=True)
    for file in ("tests/test_own.py", f"{folder}/test_apart.py"):
        (tmp_path / file).write_text("def test(): pass")
    for file in ("conftest.py", "pyproject.toml"):
        shutil.copy(ROOT / file, tmp_path)
    listed = python("-m", "pytest", "--collect-only", "-q", path, cwd=tmp_path)
    assert ("test_apart.py" in listed) == named
