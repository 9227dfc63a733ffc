"""The stages. Each does what is left of its work, and returns the outcome of all of it."""

import os
import re
import shutil
import sys
from collections.abc import Callable
from dataclasses import dataclass
from importlib import util
from pathlib import Path

from benchmarks import results
from tools.gpu.batches import Batches, collect
from tools.gpu.ledger import FAILED, PASSED, SKIPPED, STARTED, WAITING, Ledger, Outcome
from tools.gpu.processes import Shell

Outcomes = dict[str, Outcome]

KERNEL_TESTS = "tests/kernels/cuda/test_kernels.py"
INTERPRETER_TESTS = "tests/kernels/cuda/test_machine_code.py"
#: Each tool with its own options. Without padding, an overrun can land in the next array.
SANITIZER_TOOLS = {
    "memcheck": ("--padding", "256"),
    "racecheck": (),
    "synccheck": (),
    "initcheck": (),
}
_SANITIZER_OPTIONS = (
    "--error-exitcode",
    "86",
    "--report-api-errors",
    "no",
    "--launch-timeout",
    "120",
)
_TOY_TESTS = 2


class CannotRun(Exception):
    """Something that the whole stage needs is missing."""


@dataclass(frozen=True)
class Setup:
    """What a stage works with."""

    folder: Path
    shell: Shell
    ledger: Ledger
    jobs: int
    toy: bool


def python(module: str, toy: bool) -> tuple[str, ...]:
    """The command that runs a module on the card, or for a toy run on the emulator."""
    return sys.executable, "-m", *(["tests.emulator"] if toy else []), module


def selfcheck(setup: Setup) -> Outcomes:
    return _command(setup, "cuops")


def tests(setup: Setup) -> Outcomes:
    if setup.toy:
        return _batches(setup).run(_collect(setup, KERNEL_TESTS))
    arguments, left_out = ["tests", f"--ignore={INTERPRETER_TESTS}"], {}
    if Path(sys.prefix).name != ".venv-peers":
        # These hold cuops to the pixels of the pinned releases, whose recordings still run.
        pattern = "tests/peers/test_*.py"
        arguments.append(f"--ignore-glob={pattern}")
        left_out[pattern] = Outcome(SKIPPED, f"{pattern} need the environment of `make gpu`")
    return _batches(setup).run(_collect(setup, *arguments)) | left_out


def sanitizer(setup: Setup) -> Outcomes:
    program = _sanitizer()
    probe = setup.shell.run(program, *_SANITIZER_OPTIONS, *python("tools.gpu.probe", setup.toy))
    if probe.status:
        said = re.findall(r"^=+ (Error.*)", probe.output, re.MULTILINE) or [probe.last_line]
        raise CannotRun(f"compute-sanitizer does not work here: {said[0]}")
    collected, outcomes = _collect(setup, KERNEL_TESTS), Outcomes()
    for tool, options in list(SANITIZER_TOOLS.items())[: 1 if setup.toy else None]:
        command = program, "--tool", tool, *options, *_SANITIZER_OPTIONS
        outcomes |= _batches(setup, command, f"{tool}: ").run(collected)
    return outcomes


def interpreter(setup: Setup) -> Outcomes:
    return _batches(setup).run(_collect(setup, INTERPRETER_TESTS))


def benchmark(setup: Setup) -> Outcomes:
    path = setup.folder / "benchmark.json"
    partial = results.partial(path)
    if setup.ledger["benchmarks"].state == WAITING:  # it is of other sources, or another card
        partial.unlink(missing_ok=True)
    toy = ["--toy", "--only", "nearest", "--peers"] if setup.toy else []
    outcomes = _command(setup, "benchmarks", "--device=cuda", f"--output={path}", "--resume", *toy)
    if outcomes["benchmarks"].state == PASSED and not path.exists():
        return {"benchmarks": Outcome(FAILED, f"{path} is gone; start anew in another folder")}
    if partial.exists():
        _, cases, latency = results.load(partial)
        outcomes |= {timing.name: Outcome(PASSED) for timing in (*latency, *cases)}
    return outcomes


STAGES: dict[str, Callable[[Setup], Outcomes]] = {
    stage.__name__: stage for stage in (selfcheck, tests, sanitizer, interpreter, benchmark)
}


def _command(setup: Setup, module: str, *arguments: str) -> Outcomes:
    if setup.ledger[module].state != PASSED:
        setup.ledger.add({module: Outcome(STARTED)})
        ended = setup.shell.run(*python(module, setup.toy), *arguments)
        if ended.status is not None:
            failure = Outcome(FAILED, f"exit status {ended.status}: {ended.last_line}")
            setup.ledger.add({module: failure if ended.status else Outcome(PASSED)})
    return {module: setup.ledger[module]}


def _batches(setup: Setup, command: tuple[str, ...] = (), prefix: str = "") -> Batches:
    return Batches(setup.shell, setup.ledger, setup.jobs, command, prefix)


def _collect(setup: Setup, *arguments: str) -> Outcomes:
    if not util.find_spec("pytest") or not util.find_spec("hypothesis"):
        raise CannotRun("it needs pytest, and the others in requirements/test.txt")
    collected = collect(setup.shell, ["-k", "emulated" if setup.toy else "gpu", *arguments])
    return dict(list(collected.items())[: _TOY_TESTS if setup.toy else None])


def _sanitizer() -> str:
    toolkit = Path(os.environ.get("CUDA_PATH") or os.environ.get("CUDA_HOME") or "/usr/local/cuda")
    folders = os.pathsep.join([*os.get_exec_path(), str(toolkit / "bin")])
    if program := shutil.which("compute-sanitizer", path=folders):
        return program
    raise CannotRun("compute-sanitizer, a part of the CUDA toolkit, is not on the PATH")
