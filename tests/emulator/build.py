"""Compiles kernels and the runtime for the CPU."""

import functools
import hashlib
import json
import re
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from tests.emulator import cache, nvrtc
from tests.emulator.cache import run_tool

HERE = Path(__file__).resolve().parent
COMMON_FLAGS = ("-std=c++17", "-fPIC", "-pipe", "-fvisibility=hidden", "-fno-exceptions")
KERNEL_FLAGS = (
    *COMMON_FLAGS,
    "-O1",
    "-g1",
    "-gdwarf-4",  # addr2line misreads the file names of version 5
    "-w",
    "-fno-strict-aliasing",
    "-ffp-contract=off",
    "-fno-math-errno",
    "-fno-extern-tls-init",
    "-fno-gnu-unique",
    "-fno-plt",
    "-fdata-sections",
    "-U_FORTIFY_SOURCE",
)
CHECK_FLAGS = (
    "-fsanitize=thread,alignment,bounds-strict,signed-integer-overflow,shift-exponent",
    "-fsanitize=integer-divide-by-zero,float-cast-overflow",
    "-fno-sanitize-recover=all",
    "--param=tsan-instrument-func-entry-exit=0",
)
CHECK_LINK_FLAGS = ("--wrap=memcpy", "--wrap=memset")
DYNAMIC_SHARED = "emulator_dynamic_shared"
DYNAMIC_SHARED_BYTES = 64 * 1024  # more than a launch may ask for, so an overrun hits nothing
SHARED_GAP_BYTES = 4096
GUARD_PREFIX = "_ZGV"  # of the flags that say whether a variable's constructor has run

#: An instruction on doubles, or a call of the C library other than a float's, such as `fmaf`.
ON_DOUBLES = re.compile(
    r"^\t(v?(add|sub|mul|div|min|max|sqrt|round|u?comi|cmp\w*|fn?m(add|sub)\d+)[sp]d\t.*"
    r"|call\t\*(?!_|emulator_)\w+(?<!f)@GOTPCREL.*)$",
    re.MULTILINE,
)


@dataclass(frozen=True)
class Library:
    """A built kernel. The pairs are (offset from dynamic shared memory, size)."""

    path: Path
    static_shared: list[tuple[int, int]]
    constructor_guards: list[tuple[int, int]]

    def source_line(self, site: int) -> str:
        """Return "file:line" of an instruction, looking through inlined library code."""
        frames = run_tool("addr2line", "--inlines", "-e", self.path, hex(site)).splitlines()
        own = (frame for frame in frames if frame.partition(":")[0].endswith((".cu", ".cuh")))
        return Path(next(own, frames[0]).partition(" (")[0]).name


class _Symbol(NamedTuple):
    name: str
    offset: int
    size: int
    defined: bool


def kernel_library(code: str, name: str, options: tuple[str, ...], checked: bool) -> Library:
    """Build the kernel that the name expression `name` picks from `code`."""
    source = f'#line 1 "kernel.cu"\n{code}\nEMULATOR_EXPORT({name})\n'
    macros = [option for option in options if option.startswith(("-D", "-U", "-I"))]

    def fill(folder: Path) -> None:
        (folder / "kernel.cpp").write_text(source)
        shim = ("-include", _precompiled_shim(checked))
        run_tool("g++", *_flags(checked), *macros, *shim, "-S", "kernel.cpp", folder=folder)
        _assemble(folder)
        _link(folder, checked)
        (folder / "shared.json").write_text(json.dumps(_shared_layout(folder / "kernel.so")))

    folder = cache.entry("kernels", (_toolchain(), source, macros, checked), fill)
    return Library(folder / "kernel.so", **json.loads((folder / "shared.json").read_text()))


@functools.cache
def runtime_library() -> Path:
    """Build the scheduler and checker that all kernels link to."""
    # A kernel finds the loaded runtime by this name, wherever the cache lies.
    name = f"libemulator-{_toolchain()}.so"

    def fill(folder: Path) -> None:
        link = ("-shared", f"-Wl,-soname={name},-Bsymbolic,--no-as-needed", "-lm")
        source = HERE / "runtime" / "runtime.cpp"
        run_tool("g++", *COMMON_FLAGS, "-O2", source, *link, "-o", folder / name)

    return cache.entry("runtime", _toolchain(), fill) / name


@functools.cache
def _toolchain() -> str:
    """Return a digest of all that a build depends on, apart from the kernel's text."""
    sources = sorted([*HERE.glob("shim/*"), *HERE.glob("runtime/*"), Path(__file__)])
    parts = [run_tool("g++", "--version"), nvrtc.versions(), *map(Path.read_text, sources)]
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:16]


def _flags(checked: bool) -> tuple[str, ...]:
    return (*KERNEL_FLAGS, *(CHECK_FLAGS if checked else ()), f"-I{HERE}", *nvrtc.include_flags())


def _precompiled_shim(checked: bool) -> Path:
    """Return a header that includes the shim, and has its precompiled form beside it."""

    def fill(folder: Path) -> None:
        (folder / "prelude.h").write_text('#include "shim/shim.h"\n')
        run_tool("g++", *_flags(checked), "prelude.h", folder=folder)

    return cache.entry("shim", (_toolchain(), checked), fill) / "prelude.h"


def _assemble(folder: Path) -> None:
    """A GPU flushes only floats. The processor has one switch for both, so doubles turn it off."""
    assembly = folder / "kernel.s"
    switched = r"\tldmxcsr emulator_keeping(%rip)\n\g<0>\n\tldmxcsr emulator_flushing(%rip)"
    assembly.write_text(ON_DOUBLES.sub(switched, assembly.read_text()))
    run_tool("as", assembly.name, "-o", "kernel.o", folder=folder)
    assembly.unlink()


def _link(folder: Path, checked: bool) -> None:
    (folder / "shared.s").write_text(_shared_assembly(_thread_locals(folder / "kernel.o")))
    run_tool("as", "--noexecstack", "shared.s", "-o", "shared.o", folder=folder)
    flags = ("-shared", "--sort-section=name", *(CHECK_LINK_FLAGS if checked else ()))
    inputs = ("kernel.o", "shared.o", runtime_library())
    run_tool("ld", *flags, *inputs, "-o", "kernel.so", folder=folder)


def _shared_assembly(symbols: list[_Symbol]) -> str:
    """Put all `extern __shared__` names on one buffer, and a gap after each static array.

    Each array has a section of its own name, and the linker sorts the gap's section next to it.
    """
    lines = ['.section .tbss, "awT", @nobits', ".balign 16"]
    for name in (symbol.name for symbol in symbols if not symbol.defined):
        lines += [f".globl {name}", f".hidden {name}", f".type {name}, @tls_object", f"{name}:"]
    lines.append(f".zero {DYNAMIC_SHARED_BYTES}")
    for name in (symbol.name for symbol in symbols if symbol.defined):
        lines += [f'.section .tbss.{name}.gap, "awT", @nobits', f".zero {SHARED_GAP_BYTES}"]
    return "\n".join(lines) + "\n"


def _shared_layout(library: Path) -> dict[str, list[tuple[int, int]]]:
    """Read the `__shared__` arrays off the thread-local symbols. Dynamic ones have no size."""
    symbols = _thread_locals(library)
    origin = next(symbol.offset for symbol in symbols if symbol.name == DYNAMIC_SHARED)
    layout: dict[str, list[tuple[int, int]]] = {"static_shared": [], "constructor_guards": []}
    for symbol in symbols:
        if symbol.size:
            role = "constructor_guards" if symbol.name.startswith(GUARD_PREFIX) else "static_shared"
            layout[role].append((symbol.offset - origin, symbol.size))
    return layout


def _thread_locals(path: Path) -> list[_Symbol]:
    rows = (line.split() for line in run_tool("readelf", "--syms", "--wide", path).splitlines())
    return [
        _Symbol(name, int(offset, 16), int(size, 0), section != "UND")
        for _, offset, size, kind, _, _, section, name in (row for row in rows if len(row) == 8)
        if kind == "TLS"
    ]
