"""Run commands in the checkout until a deadline, and keep what they print."""

import os
import signal
import subprocess
import tempfile
import threading
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).resolve().parents[2]

#: Once set, as by Ctrl-C, it is as if every deadline had passed.
STOP = threading.Event()
_LOOK_SECONDS = 0.1


class Ended(NamedTuple):
    status: int | None  # None if the deadline ended it
    output: str

    @property
    def last_line(self) -> str:
        return self.output.strip().rpartition("\n")[2].strip()


class Shell:
    def __init__(self, seconds: float, log: Path | None = None) -> None:
        self._deadline, self._log, self._lock = time.monotonic() + seconds, log, threading.Lock()

    @property
    def is_late(self) -> bool:
        return STOP.is_set() or time.monotonic() > self._deadline

    def run(self, *command: str | Path) -> Ended:
        if self.is_late:
            return Ended(None, "")
        with tempfile.TemporaryFile() as output:
            process = subprocess.Popen(
                command,
                cwd=ROOT,
                env=os.environ | {"PYTHONUNBUFFERED": "1"},
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=subprocess.STDOUT,
                start_new_session=True,  # so that its children end with it
            )
            while process.returncode is None and not self.is_late:
                with suppress(subprocess.TimeoutExpired):
                    process.wait(_LOOK_SECONDS)
            if (status := process.returncode) is None:
                os.killpg(process.pid, signal.SIGKILL)
                process.wait()
            output.seek(0)
            ended = Ended(status, output.read().decode(errors="replace"))
        if self._log:
            end = "stopped" if status is None else f"exit status {status}"
            with self._lock, self._log.open("a", encoding="utf-8") as log:
                log.write(f"$ {' '.join(map(str, command))}\n{ended.output}\n[{end}]\n\n")
        return ended
