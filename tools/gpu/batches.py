"""Run tests in batches, each in a process of its own, so that a crash costs only one test."""

import sys
import tempfile
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from tools.gpu import ledger
from tools.gpu.ledger import FAILED, PASSED, STARTED, WAITING, Ledger, Outcome
from tools.gpu.processes import Ended, Shell

_PYTEST = (
    *(sys.executable, "-m", "pytest", "-p", "tools.gpu.plugin", "-p", "no:cacheprovider"),
    *("-o", "addopts=", "--import-mode=importlib", "--tb=short", "-q"),
)
_COLLECTED = (0, 1, 5)  # pytest's statuses for no error, a module in error, and no test
_BATCH, _SANITIZED_BATCH = 150, 25


def collect(shell: Shell, arguments: Sequence[str]) -> dict[str, Outcome]:
    """Each test as waiting, and each module that cannot be imported as skipped or failed."""
    options = "--collect-only", "-qq", "--continue-on-collection-errors"
    ended, outcomes = _pytest(shell, (), [*options, *arguments], None)
    if ended.status is None:
        return {"collecting the tests": Outcome(STARTED)}
    if ended.status not in _COLLECTED:
        return {"collecting the tests": Outcome(FAILED, ended.last_line)}
    return outcomes


@dataclass(frozen=True)
class Batches:
    shell: Shell
    ledger: Ledger
    jobs: int
    sanitizer: Sequence[str] = ()  # the command that pytest runs under
    prefix: str = ""  # of each test's name in the ledger

    def run(self, collected: dict[str, Outcome]) -> dict[str, Outcome]:
        """Run what has not passed yet, and return the outcome of all that was collected."""
        tests = [test for test, outcome in collected.items() if outcome.state == WAITING]
        states = {test: self.ledger[self.prefix + test].state for test in tests}
        # What has failed or hung before comes last, so that it holds nothing else up.
        new = [test for test in tests if states[test] == WAITING]
        old = [test for test in tests if states[test] not in (WAITING, STARTED, PASSED)]
        size = _SANITIZED_BATCH if self.sanitizer else _BATCH
        batches = [todo[i : i + size] for todo in (new, old) for i in range(0, len(todo), size)]
        batches += [[test] for test in tests if states[test] == STARTED]
        with ThreadPoolExecutor(self.jobs) as pool:
            list(pool.map(self._run_batch, batches))
        return {
            self.prefix + test: self.ledger[self.prefix + test] if test in states else outcome
            for test, outcome in collected.items()
        }

    def _run_batch(self, tests: list[str]) -> None:
        while tests and not self.shell.is_late:
            files = dict.fromkeys(test.partition("::")[0] for test in tests)
            options = ["--no-pool"] if self.sanitizer else []
            ended, reported = _pytest(self.shell, self.sanitizer, [*options, *files], tests)
            outcomes = self._judged(tests, reported, ended)
            self.ledger.add({self.prefix + test: outcome for test, outcome in outcomes.items()})
            tests = [test for test in tests if test not in outcomes]

    def _judged(
        self, tests: list[str], reported: dict[str, Outcome], ended: Ended
    ) -> dict[str, Outcome]:
        """The outcomes of those tests that had their turn, given how their process ended."""
        begun = {t: reported[t] for t in tests if t in reported and reported[t].state != WAITING}
        if ended.status is None:  # a sanitizer gives its verdict only at the end
            return {t: o for t, o in begun.items() if not (self.sanitizer and o.state == PASSED)}
        failure = Outcome(
            FAILED, f"its process ended with status {ended.status}: {ended.last_line}"
        )
        if not begun:
            return dict.fromkeys(tests, failure)
        outcomes = {test: failure if o.state == STARTED else o for test, o in begun.items()}
        is_explained = any(o.state == FAILED for o in outcomes.values())
        if ended.status and (self.sanitizer or not is_explained):
            return {test: failure if o.state == PASSED else o for test, o in outcomes.items()}
        return outcomes


def _pytest(
    shell: Shell, wrapper: Sequence[str], arguments: Sequence[str], tests: Sequence[str] | None
) -> tuple[Ended, dict[str, Outcome]]:
    with tempfile.TemporaryDirectory() as name:
        outcomes, only = Path(name, "outcomes"), Path(name, "only")
        options = [f"--outcomes={outcomes}", f"--basetemp={name}/tests"]
        if tests:
            only.write_text("\n".join(tests), "utf-8")
            options.append(f"--only={only}")
        return shell.run(*wrapper, *_PYTEST, *options, *arguments), ledger.read(outcomes)
