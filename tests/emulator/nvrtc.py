"""Compiles a kernel as CuPy does at run time, but with no GPU, and reads the result.

CuPy's public compile functions ask for the current device, so this uses two private names.
"""

import functools
import importlib.util
import inspect
import io
import re
import shutil
from collections import Counter
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path
from typing import NamedTuple

import cupy
from cupy._core.core import assemble_cupy_compiler_options
from cupy.cuda.compiler import _NVRTCProgram
from cupy_backends.cuda.libs import nvrtc

from tests.emulator import cache
from tests.emulator.cache import run_tool

PACKAGES = ("nvidia-cuda-nvrtc", "nvidia-cuda-runtime", "nvidia-cuda-crt")


class Parameter(NamedTuple):
    offset: int
    size: int


@dataclass(frozen=True)
class CompiledKernel:
    """What the compiler says of one kernel. `shared_bytes` is the static part."""

    cubin: Path
    symbol: str
    registers: int
    spill_bytes: int
    stack_bytes: int
    shared_bytes: int
    launch_bound: int | None
    parameters: tuple[Parameter, ...]

    def listing(self) -> str:
        """Disassemble the kernel."""

        def fill(folder: Path) -> None:
            (folder / "sass.txt").write_text(run_tool(cuda_tool("nvdisasm"), "-c", self.cubin))

        listing = (cache.entry("sass", self.cubin.read_bytes(), fill) / "sass.txt").read_text()
        return _section(listing, f"\n.text.{self.symbol}:", "\n.text.")

    def opcodes(self) -> Counter[str]:
        """Count the kernel's instructions as they stand in the code, not as they run."""
        instruction = r"/\*[0-9a-f]{4,}\*/\s+(?:@!?\w+\s+)?([A-Z][\w.]*)"
        return Counter(re.findall(instruction, self.listing()))


def compile_kernel(
    code: str, name: str, arch: int = 90, options: tuple[str, ...] = ()
) -> CompiledKernel:
    """Compile the name expression `name` for sm_`arch`, or raise CuPy's CompileException."""
    key = (versions(), _recipe(), code, name, arch, options)
    folder = cache.entry("cubins", key, functools.partial(_compile, code, name, arch, options))
    symbol = (folder / "symbol.txt").read_text()
    log = (folder / "log.txt").read_text()
    usage = _section(log, f"Compiling entry function '{symbol}'", "Compiling entry")
    info = _section((folder / "elf.txt").read_text(), f"\n.nv.info.{symbol}\n", "\n.nv.")
    return CompiledKernel(
        cubin=folder / "kernel.cubin",
        symbol=symbol,
        registers=_amount(usage, "registers"),
        spill_bytes=_amount(usage, "bytes spill stores"),
        stack_bytes=_amount(usage, "bytes stack frame"),
        shared_bytes=_amount(usage, "bytes smem"),
        launch_bound=_launch_bound(info),
        parameters=_parameters(info),
    )


@functools.cache
def versions() -> tuple[object, ...]:
    """Return the versions of CuPy, NVRTC and those CUDA headers that come from packages."""
    installed = [found for name in PACKAGES for found in metadata.distributions(name=name)]
    return (cupy.__version__, nvrtc.getVersion(), *[package.version for package in installed])


@functools.cache
def include_flags() -> tuple[str, ...]:
    """Return the include folders that CuPy gives NVRTC."""
    return tuple(flag for flag in assemble_cupy_compiler_options(()) if flag.startswith("-I"))


def _compile(code: str, name: str, arch: int, options: tuple[str, ...], folder: Path) -> None:
    flags = assemble_cupy_compiler_options((*options, "--ptxas-options=-v"))
    flags += ("-ftz=true", f"-arch=sm_{arch}", "--device-as-default-execution-space")
    log = io.StringIO()
    program = _NVRTCProgram(code, "kernel.cu", name_expressions=[name], method="cubin")
    cubin, symbols = program.compile(flags, log)
    (folder / "kernel.cubin").write_bytes(cubin + b"\0")  # CuPy drops the file's last byte
    (folder / "symbol.txt").write_text(symbols[name])
    (folder / "log.txt").write_text(log.getvalue())
    elf = run_tool(cuda_tool("cuobjdump"), "-elf", folder / "kernel.cubin")
    (folder / "elf.txt").write_text(elf)


@functools.cache
def _recipe() -> str:
    return inspect.getsource(_compile)


@functools.cache
def cuda_tool(name: str) -> Path:
    """Find a tool in its package, or else on the path or in the CUDA toolkit."""
    packages = importlib.util.find_spec("nvidia")
    for root in (packages and packages.submodule_search_locations) or ():
        for path in Path(root).glob(f"cu*/bin/{name}"):
            return path
    if found := shutil.which(name) or shutil.which(f"{cupy.cuda.get_cuda_path()}/bin/{name}"):
        return Path(found)
    raise FileNotFoundError(f"{name} is not on the path, nor is nvidia-cuda-{name} installed")


def _section(text: str, heading: str, next_heading: str) -> str:
    return text.split(heading)[1].split(next_heading)[0]


def _amount(usage: str, unit: str) -> int:
    found = re.search(rf"(\d+) {unit}", usage)
    return int(found[1]) if found else 0


def _launch_bound(info: str) -> int | None:
    found = re.search(r"EIATTR_MAX_THREADS\s+Format:\s+\w+\s+Value:\s+(\w+)", info)
    return int(found[1], 16) if found else None


def _parameters(info: str) -> tuple[Parameter, ...]:
    rows = re.findall(r"Ordinal\s*: \w+\s+Offset\s*: (\w+)\s+Size\s*: (\w+)", info)
    return tuple(sorted(Parameter(int(offset, 16), int(size, 16)) for offset, size in rows))
