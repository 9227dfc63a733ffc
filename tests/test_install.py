"""Real installations, with no compiler on the path. They take minutes and need a package index."""

import shutil
import subprocess
import sys

from tests.processes import ROOT, python

PROGRAM = """
import cuops, cuops.kernels.simd.library as library
with cuops.use_backend("simd"):
    print(cuops.resize([0.0, 4.0], 4).tolist())
print(library.FOLDER)
"""


def installed(folder, *arguments):
    """Where the libraries are, after pip has installed `arguments` into a new environment."""
    python("-m", "venv", folder / "venv")
    programs = folder / "venv" / "bin"
    for tool in ("git", "git-upload-pack"):
        (programs / tool).symlink_to(shutil.which(tool))

    def run(*command):
        start = ["env", f"PATH={programs}", "python", *command]
        return subprocess.check_output(start, cwd=programs, text=True)

    run("-m", "pip", "install", "--quiet", *arguments)
    assert "ziglang" not in run("-m", "pip", "list")
    assert "simd: unavailable" not in run("-m", "cuops")
    result, libraries = run("-c", PROGRAM).splitlines()
    assert result == "[0.0, 1.0, 3.0, 4.0]"
    return libraries


def repository(folder):
    """A new one, with the files of the checkout that git does not ignore."""
    listing = ["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard"]
    for name in subprocess.check_output(listing, cwd=ROOT, text=True).split("\0"):
        if (ROOT / name).is_file():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, folder / name)
    git = ["git", "-C", folder, "-c", "user.name=test", "-c", "user.email=test@example.org"]
    for command in (["init", "-q"], ["add", "."], ["commit", "-qm", "Copy the checkout"]):
        subprocess.run([*git, *command], check=True)
    return folder


def test_a_git_url_builds_the_kernels(tmp_path):
    url = f"git+{repository(tmp_path / 'source').as_uri()}"
    packages = f"python{sys.version_info.major}.{sys.version_info.minor}/site-packages"
    assert installed(tmp_path, url) == f"{tmp_path}/venv/lib/{packages}/cuops/kernels/simd/lib"


def test_an_editable_installation_builds_them_in_the_checkout(tmp_path):
    source = repository(tmp_path / "source")
    assert installed(tmp_path, "--editable", source) == f"{source}/cuops/kernels/simd/lib"
