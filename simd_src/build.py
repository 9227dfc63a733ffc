"""Compile the SIMD kernels with the Clang in `ziglang`, for this or another platform."""

import argparse
import os
import platform
import runpy
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

FOLDER = Path(__file__).parent
PACKAGE = FOLDER.parent / "cuops" / "backends" / "simd"

FLAGS = (
    *("-std=c++20", "-O2", "-g0", "-fPIC", "-fvisibility=hidden", "-fno-exceptions", "-fno-rtti"),
    "-fno-strict-aliasing",
    "-ffp-contract=off",  # a fused product would change the sums that libraries prescribe
    *("-Wall", "-Wextra", "-Wno-psabi"),
)


class Platform(NamedTuple):
    target: str  # as zig spells it
    suffix: str
    builds: dict[str, str]  # the name of each, and its processor


_X86 = {"avx2": "x86_64_v3", "baseline": "x86_64"}
PLATFORMS = {
    "linux-x86_64": Platform("x86_64-linux-gnu.2.17", ".so", _X86),
    "linux-aarch64": Platform("aarch64-linux-gnu.2.17", ".so", {"neon": "generic"}),
    "darwin-arm64": Platform("aarch64-macos.11.0", ".dylib", {"neon": "apple_m1"}),
    "windows-amd64": Platform("x86_64-windows-gnu", ".dll", _X86),
}


def this_platform() -> str:
    return f"{platform.system()}-{platform.machine()}".lower()


def build(where: Platform, name: str, folder: Path, flags: Sequence[str] = ()) -> Path:
    """Write one library into `folder`. Zig's cache skips the files that have not changed."""
    digest = runpy.run_path(str(PACKAGE / "sources.py"))["digest"]()
    library = folder / f"{name}{where.suffix}"
    zig = [sys.executable, "-m", "ziglang", "cc", "-target", where.target]
    zig += [f"-mcpu={where.builds[name]}", *FLAGS, *flags]
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder) as temporary:

        def compiled(source: Path) -> Path:
            result = Path(temporary, f"{source.stem}.o")
            defines = [f'-DSOURCE_DIGEST="{digest}"'] * (source.stem == "about")
            subprocess.run([*zig, *defines, "-c", source, "-o", result], check=True)
            return result

        with ThreadPoolExecutor(os.cpu_count()) as pool:
            objects = list(pool.map(compiled, sorted(FOLDER.glob("*.cpp"))))
        linked = Path(temporary, library.name)
        subprocess.run([*zig, "-shared", *objects, "-o", linked], check=True)
        linked.replace(library)  # a running process keeps the file that it has mapped
    return library


def main() -> None:
    parser = argparse.ArgumentParser("python simd_src/build.py", description=__doc__)
    parser.add_argument("names", nargs="*", help="such as avx2; default: all for the platform")
    parser.add_argument("--platform", choices=PLATFORMS, default=this_platform())
    parser.add_argument("--output", type=Path, default=PACKAGE / "lib")
    parser.add_argument("--flags", default="", help="more options for Clang")
    options = parser.parse_args()
    where = PLATFORMS[options.platform]
    for name in options.names or where.builds:
        build(where, name, options.output, options.flags.split())


if __name__ == "__main__":
    main()
