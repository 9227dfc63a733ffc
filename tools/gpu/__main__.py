"""Check and measure cuops on a card. Run the same command again to go on where it stopped.

The exit status is 0 if every stage passed, 1 if one failed, 3 if one is unfinished, and 4 if one
could not run.
"""

import argparse
import hashlib
import os
import signal
import sys
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from tools.gpu import stages
from tools.gpu.ledger import FAILED, PASSED, SKIPPED, STARTED, WAITING, Ledger
from tools.gpu.processes import ROOT, STOP, Shell
from tools.gpu.stages import STAGES, CannotRun, Outcomes, Setup

UNFINISHED, COULD_NOT_RUN = "unfinished", "could not run"
#: The first that some stage has decides.
EXIT_STATUS = {FAILED: 1, UNFINISHED: 3, COULD_NOT_RUN: 4, PASSED: 0}

_SOURCES = ("cuops", "cuda_src", "tests", "benchmarks")
_SUFFIXES = (".py", ".cu", ".cuh", ".h", ".cpp", ".npz")
_PROBE_SECONDS = 120
_MOST_SHOWN = 5


class Verdict(NamedTuple):
    state: str
    details: Sequence[str]


def parse(argv: Sequence[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser("python -m tools.gpu", description=__doc__)
    parser.add_argument("folder", type=Path, help="where the results and the logs go")
    parser.add_argument("stages", nargs="*", help=f"default: {' '.join(STAGES)}")
    parser.add_argument("--minutes", type=float, default=7.5, help="for each stage; default: 7.5")
    parser.add_argument(
        "--jobs", type=int, default=min(os.cpu_count() or 1, 6), help="processes that run tests"
    )
    parser.add_argument("--toy", action="store_true", help="a little of each, on the emulator")
    options = parser.parse_intermixed_args(argv)
    if unknown := [name for name in options.stages if name not in STAGES]:
        parser.error(f"stages must be among {', '.join(STAGES)}, got {unknown[0]!r}")
    if str(options.folder) in STAGES:
        parser.error(f"the folder comes first, got the stage {options.folder}")
    for name in ("minutes", "jobs"):
        if not getattr(options, name) > 0:
            parser.error(f"--{name} must be positive, got {getattr(options, name)}")
    return options


def key_of(card: str) -> str:
    """A digest of all that an outcome depends on."""
    digest = hashlib.sha256(card.encode())
    for path in sorted(path for folder in _SOURCES for path in (ROOT / folder).rglob("*")):
        if path.suffix in _SUFFIXES:
            digest.update(bytes(path.relative_to(ROOT)) + path.read_bytes())
    return digest.hexdigest()[:12]


def judged(outcomes: Outcomes) -> Verdict:
    states = Counter(UNFINISHED if s in (WAITING, STARTED) else s for s, _ in outcomes.values())
    state = next((s for s in (FAILED, UNFINISHED, PASSED) if states[s]), COULD_NOT_RUN)
    counts = ", ".join(f"{count} {name}" for name, count in states.items())
    failures = [f"{item}: {o.reason}" for item, o in outcomes.items() if o.state == FAILED]
    stopped = [f"stopped in {item}" for item, o in outcomes.items() if o.state == STARTED]
    skips = Counter(o.reason for o in outcomes.values() if o.state == SKIPPED)
    skipped = [f"{count} skipped: {reason}" for reason, count in skips.most_common()]
    shown = [*failures[:_MOST_SHOWN], *stopped[:_MOST_SHOWN], *skipped[: 2 * _MOST_SHOWN]]
    return Verdict(state, [counts or "there is no such test", *shown])


def run_stage(name: str, options: argparse.Namespace, key: str) -> Verdict:
    folder = options.folder.resolve()
    shell = Shell(60 * options.minutes, folder / f"{name}.log")
    ledger = Ledger(folder / "outcomes.jsonl", name, key)
    try:
        return judged(STAGES[name](Setup(folder, shell, ledger, options.jobs, options.toy)))
    except CannotRun as error:
        return Verdict(COULD_NOT_RUN, [str(error)])


def main(argv: Sequence[str] | None = None) -> int:
    options = parse(argv)
    probe = Shell(_PROBE_SECONDS).run(*stages.python("tools.gpu.probe", options.toy))
    if probe.status != 0:
        print(f"{COULD_NOT_RUN}: {probe.last_line or 'the card does not answer'}")
        return EXIT_STATUS[COULD_NOT_RUN]
    card = next(line for line in probe.output.splitlines() if line.startswith("card: "))
    print(card, flush=True)
    options.folder.mkdir(parents=True, exist_ok=True)
    key, states = key_of(card), set()
    for name in options.stages or STAGES:
        print(f"{name}: ", end="", flush=True)
        state, (summary, *details) = run_stage(name, options, key)
        print(f"{state.upper()} ({summary})", *details, sep="\n    ", flush=True)
        states.add(state)
    again = " Run the same command again to go on." if UNFINISHED in states else ""
    print(f"The logs are in {options.folder}.{again}")
    return next(status for state, status in EXIT_STATUS.items() if state in states)


if __name__ == "__main__":
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: STOP.set())
    sys.exit(main())
