"""What became of each test or command, kept on disk so that a later run can go on."""

import contextlib
import json
import threading
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

PASSED, FAILED, SKIPPED = "passed", "failed", "skipped"
WAITING, STARTED = "waiting", "started"


class Outcome(NamedTuple):
    state: str
    reason: str = ""


def append(path: Path, outcomes: Mapping[str, Outcome], **labels: str) -> None:
    records = ({**labels, "item": item, **o._asdict()} for item, o in outcomes.items())
    with path.open("a", encoding="utf-8") as file:
        file.write("".join(json.dumps(record) + "\n" for record in records))


def read(path: Path, **labels: str) -> dict[str, Outcome]:
    """The last outcome of each item, among the records with these labels."""
    return {
        record["item"]: Outcome(record["state"], record["reason"])
        for record in _records(path)
        if labels.items() <= record.items()
    }


def _records(path: Path) -> Iterator[dict[str, Any]]:
    for line in path.read_text("utf-8").splitlines() if path.exists() else ():
        with contextlib.suppress(json.JSONDecodeError):  # a kill cut it short
            yield json.loads(line)


class Ledger:
    """One stage's outcomes. Those under another `key`, of other sources or cards, do not count."""

    def __init__(self, path: Path, stage: str, key: str) -> None:
        self._path, self._labels, self._lock = path, {"stage": stage, "key": key}, threading.Lock()
        self._outcomes = read(path, **self._labels)

    def __getitem__(self, item: str) -> Outcome:
        return self._outcomes.get(item, Outcome(WAITING))

    def add(self, outcomes: Mapping[str, Outcome]) -> None:
        with self._lock:
            self._outcomes.update(outcomes)
            append(self._path, outcomes, **self._labels)
