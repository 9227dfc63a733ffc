"""Compile the SIMD kernels with the Clang in `ziglang`, for this or another platform."""

import argparse
import hashlib
import os
import platform
import runpy
import subprocess
import sys
import sysconfig
import tempfile
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from importlib import metadata
from pathlib import Path
from typing import NamedTuple

FOLDER = Path(__file__).absolute().parent
PACKAGE = FOLDER.parent / "cuops" / "kernels" / "simd"

FLAGS = (
    *("-std=c++20", "-O2", "-g0", "-fPIC", "-fvisibility=hidden", "-fno-exceptions", "-fno-rtti"),
    "-fno-strict-aliasing",
    "-ffp-contract=off",  # a fused product would change the sums that libraries prescribe
    *("-Wall", "-Wextra", "-Wno-psabi"),
)
#: Undefined behaviour then ends the process, with a message that gives the line.
SANITIZE = ("-fsanitize=undefined", "-fno-sanitize-recover=all", "-O1", "-g1")


class Platform(NamedTuple):
    target: str  # as zig spells it
    tag: str  # of its wheel
    suffix: str
    builds: dict[str, str]  # the name of each, and its processor; the last runs everywhere


_X86, _ARM = {"avx2": "x86_64_v3", "baseline": "x86_64"}, {"neon": "generic"}
PLATFORMS = {
    "linux-x86_64": Platform("x86_64-linux-gnu.2.17", "manylinux_2_17_x86_64", ".so", _X86),
    "linux-aarch64": Platform("aarch64-linux-gnu.2.17", "manylinux_2_17_aarch64", ".so", _ARM),
    "musl-x86_64": Platform("x86_64-linux-musl", "musllinux_1_1_x86_64", ".so", _X86),
    "musl-aarch64": Platform("aarch64-linux-musl", "musllinux_1_1_aarch64", ".so", _ARM),
    "darwin-x86_64": Platform("x86_64-macos.11.0", "macosx_11_0_x86_64", ".dylib", _X86),
    "darwin-arm64": Platform(
        "aarch64-macos.11.0", "macosx_11_0_arm64", ".dylib", {"neon": "apple_m1"}
    ),
    "windows-amd64": Platform("x86_64-windows-gnu", "win_amd64", ".dll", _X86),
}


def this_platform() -> str:
    """Its key in PLATFORMS, if it has one."""
    system = platform.system()
    if system == "Linux" and platform.libc_ver()[0] != "glibc":
        host = sysconfig.get_config_var("HOST_GNU_TYPE") or ""
        system = "musl" if "musl" in host else "linux-other"
    return f"{system}-{platform.machine()}".lower() + "-32bit" * (sys.maxsize < 2**32)


def folder_for(name: str) -> Path:
    """The package holds only the libraries that it can load here."""
    return PACKAGE / "lib" if name == this_platform() else FOLDER.parent / "build" / "simd" / name


def compiler(where: Platform, processor: str) -> list[str]:
    zig = [sys.executable, "-m", "ziglang", "cc"]
    return [*zig, "-target", where.target, f"-mcpu={processor}", *FLAGS]


def build(where: Platform, name: str, folder: Path, flags: Sequence[str] = ()) -> Path:
    """One library in `folder`, which is left alone if it is current."""
    library = folder / f"{name}{where.suffix}"
    recipe = (metadata.version("ziglang"), where.target, where.builds[name], *FLAGS, *flags)
    digest = runpy.run_path(str(PACKAGE / "sources.py"))["digest"]()
    stamp = f"{digest}-{hashlib.sha256(repr(recipe).encode()).hexdigest()}"
    if library.is_file() and stamp.encode() in library.read_bytes():
        return library

    print(f"compiling the SIMD kernels: {name} for {where.target}", file=sys.stderr, flush=True)
    zig = [*compiler(where, where.builds[name]), *flags]
    # Any processor may load a library and ask whether it can run it. The builds then also share
    # the C runtime, which zig takes minutes to compile for Windows.
    plain = [*compiler(where, [*where.builds.values()][-1]), *flags]
    about = [*plain, f'-DSOURCE_DIGEST="{stamp}"']
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder) as temporary:

        def compiled(source: Path) -> Path:
            result = Path(temporary, f"{source.stem}.o")
            command = about if source.stem == "about" else zig
            subprocess.run([*command, "-c", source, "-o", result], check=True)
            return result

        with ThreadPoolExecutor(os.cpu_count()) as pool:  # zig's cache skips unchanged files
            objects = list(pool.map(compiled, sorted(FOLDER.glob("*.cpp"))))
        linked = Path(temporary, library.name)
        subprocess.run([*plain, "-shared", *objects, "-o", linked], check=True)
        linked.replace(library)  # a running process keeps the file that it has mapped
    return library


def check_warnings() -> None:
    """Compile for each instruction set, with warnings as errors, as far as the optimiser."""
    flags = ["-Werror", "-Xclang", "-disable-llvm-passes", "-emit-llvm", '-DSOURCE_DIGEST=""']
    with tempfile.TemporaryDirectory() as temporary, ThreadPoolExecutor(os.cpu_count()) as pool:
        commands = [
            [
                *compiler(where, cpu),
                *flags,
                "-c",
                source,
                "-o",
                f"{temporary}/{cpu}{source.stem}.bc",
            ]
            for where in (PLATFORMS["linux-x86_64"], PLATFORMS["linux-aarch64"])
            for cpu in where.builds.values()
            for source in FOLDER.glob("*.cpp")
        ]
        if any(list(pool.map(subprocess.call, commands))):
            sys.exit("the SIMD kernels have warnings")


def main() -> None:
    parser = argparse.ArgumentParser("python simd_src/build.py", description=__doc__)
    parser.add_argument("names", nargs="*", help="such as avx2; default: all for the platform")
    parser.add_argument("--platform", choices=PLATFORMS, help="default: this one")
    parser.add_argument("--output", type=Path, help="default: the package, or build/simd/PLATFORM")
    parser.add_argument("--flags", default="", help="more options for Clang")
    parser.add_argument("--sanitize", action="store_true", help="stop at undefined behaviour")
    parser.add_argument("--check", action="store_true", help="only look for warnings")
    options = parser.parse_args()
    if options.check:
        check_warnings()
        return
    chosen = options.platform or this_platform()
    if chosen not in PLATFORMS:
        print(f"there are no SIMD kernels for {chosen}, so NumPy serves", file=sys.stderr)
        return
    where = PLATFORMS[chosen]
    if unknown := set(options.names) - set(where.builds):
        parser.error(f"{chosen} has the builds {list(where.builds)}, got {sorted(unknown)}")
    flags = [*SANITIZE * options.sanitize, *options.flags.split()]
    try:
        for name in options.names or where.builds:
            build(where, name, options.output or folder_for(chosen), flags)
    except metadata.PackageNotFoundError:
        sys.exit("the compiler is missing; run `pip install -r requirements/simd.txt`")
    except subprocess.CalledProcessError:
        sys.exit("the SIMD kernels did not compile")


if __name__ == "__main__":
    main()
