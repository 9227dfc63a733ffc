"""A pytest plugin that runs the tests named in a file, and reports each outcome at once."""

import re
import sys
from pathlib import Path

import pytest

from tools.gpu import ledger
from tools.gpu.ledger import FAILED, PASSED, SKIPPED, STARTED, WAITING, Outcome
from tools.gpu.processes import ROOT

PEERS = "tests/peers"
_MISSING = re.compile(r"ModuleNotFoundError: No module named '(\w+)'")


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption("--outcomes", type=Path, help="the file to add each test's outcome to")
    parser.addoption("--only", type=Path, help="a file with the tests to run, one a line")
    parser.addoption("--no-pool", action="store_true", help="allocate each CuPy array by itself")


def pytest_configure(config: pytest.Config) -> None:
    config.pluginmanager.register(Reporter(config.option.outcomes))
    if config.option.no_pool:  # to a sanitizer, a pool is one array
        import cupy

        cupy.cuda.set_allocator(None)


@pytest.hookimpl(tryfirst=True)
def pytest_ignore_collect(collection_path: Path) -> bool | None:
    return False if collection_path == ROOT / PEERS else None


def pytest_collection_modifyitems(config: pytest.Config, items: list[pytest.Item]) -> None:
    if config.option.only:
        wanted = set(config.option.only.read_text("utf-8").splitlines())
        items[:] = [item for item in items if item.nodeid in wanted]


class Reporter:
    def __init__(self, path: Path) -> None:
        self._path = path

    def _write(self, test: str, outcome: Outcome) -> None:
        ledger.append(self._path, {test: outcome})

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        if not report.passed:
            self._write(report.nodeid, _outcome(report))

    def pytest_collection_finish(self, session: pytest.Session) -> None:
        self._session = session
        ledger.append(self._path, {item.nodeid: Outcome(WAITING) for item in session.items})

    def pytest_runtest_logstart(self, nodeid: str) -> None:
        self._outcome = Outcome(PASSED)
        self._write(nodeid, Outcome(STARTED))

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if not report.passed and self._outcome.state != FAILED:
            self._outcome = _outcome(report)

    def pytest_runtest_logfinish(self, nodeid: str) -> None:
        self._write(nodeid, self._outcome)
        if self._outcome.state == FAILED and _has_lost_the_device():
            self._session.shouldstop = "the other tests need a new process"


def _outcome(report: pytest.CollectReport | pytest.TestReport) -> Outcome:
    if isinstance(report.longrepr, tuple):
        return Outcome(SKIPPED, report.longrepr[2].removeprefix("Skipped: "))
    if report.skipped:
        return Outcome(SKIPPED, "it is expected to fail")
    text = report.longreprtext
    missing = _MISSING.search(text) if report.nodeid.startswith(PEERS) else None
    if missing and not (ROOT / missing[1]).exists():
        return Outcome(SKIPPED, f"{missing[1]} is not installed")
    errors = re.findall(r"^E +(\S.*)", text, re.MULTILINE)
    return Outcome(FAILED, errors[0] if errors else text.strip().rpartition("\n")[2])


def _has_lost_the_device() -> bool:
    """After a fault such as a bad address, every CUDA call of the process fails."""
    try:
        if cupy := sys.modules.get("cupy"):
            cupy.cuda.runtime.deviceSynchronize()
    except RuntimeError:
        return True
    return False
