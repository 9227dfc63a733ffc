"""Build results on disk, shared safely between processes."""

import hashlib
import os
import shutil
import subprocess
from collections.abc import Callable
from pathlib import Path

DEFAULT_FOLDER = Path(__file__).resolve().parents[2] / "build" / "emulator"


def entry(kind: str, key: object, fill: Callable[[Path], object]) -> Path:
    """Return the folder for `key`, first calling `fill` on an empty one if there is none.

    The folder appears whole or not at all, and a second process waits instead of repeating the
    work. `repr(key)` must cover everything that the contents depend on.
    """
    root = Path(os.environ.get("CUOPS_EMULATOR_CACHE") or DEFAULT_FOLDER).resolve()
    folder = root / kind / hashlib.sha256(repr(key).encode()).hexdigest()[:24]
    if folder.exists():
        return folder
    import fcntl  # here, so that the package imports on Windows too

    folder.parent.mkdir(parents=True, exist_ok=True)
    with folder.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not folder.exists():
            draft = folder.with_suffix(".draft")
            shutil.rmtree(draft, ignore_errors=True)
            draft.mkdir()
            fill(draft)
            draft.rename(folder)
    return folder


def run_tool(*command: object, folder: Path | None = None) -> str:
    """Run a build tool and return its output; raise with its messages if it fails."""
    words = [str(word) for word in command]
    done = subprocess.run(words, cwd=folder, capture_output=True, text=True, check=False)
    if done.returncode:
        raise RuntimeError(f"{words[0]} failed:\n{done.stderr}")
    return done.stdout
