"""A run's results, as a table and as a file."""

import json
import statistics
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from benchmarks.cases import FIRST_CALL, SMALL_IMAGE
from benchmarks.measure import Timing

FOLDER = Path(__file__).parent / "results"
_LATENCY = FIRST_CALL.name, SMALL_IMAGE.name


def speed_up(timing: Timing) -> float | None:
    """Over the fastest peer."""
    return min(timing.peers_ms.values()) / timing.cuops_ms if timing.peers_ms else None


def summary(timings: Sequence[Timing]) -> str:
    ratios = [ratio for timing in timings if (ratio := speed_up(timing))]
    if not ratios:
        return "No peer was measured."
    return (
        f"Geometric mean of the speed-ups: {statistics.geometric_mean(ratios):.2f}. cuops is the "
        f"fastest in {sum(ratio >= 1 for ratio in ratios)} of {len(ratios)} cases."
    )


def fastest(times: dict[str, float]) -> str:
    peer = min(times, key=times.__getitem__)
    return f"{peer} {figure(times[peer])}"


def asides(timing: Timing) -> list[str]:
    """The times that do not count toward the speed-up."""
    inexact = [f"inexact: {fastest(timing.inexact_ms)}"] if timing.inexact_ms else []
    return inexact + [f"{name} {figure(ms)}" for name, ms in (timing.comparisons_ms or {}).items()]


def figure(milliseconds: float) -> str:
    return f"{milliseconds:.3g}" if milliseconds < 100 else f"{milliseconds:.0f}"


def aligned(rows: Sequence[Sequence[str]]) -> str:
    """Text columns: the first to the left, the others to the right."""
    first, *others = (max(map(len, column)) for column in zip(*rows, strict=True))
    return "\n".join(
        "  ".join([name.ljust(first), *map(str.rjust, cells, others)]) for name, *cells in rows
    )


def table(timings: Sequence[Timing]) -> str:
    peers = sorted({peer for timing in timings for peer in timing.peers_ms})
    rows = [["milliseconds", "cuops", *peers, "speed-up", "of copy", "also"]]
    for timing in timings:
        theirs = [figure(timing.peers_ms[p]) if p in timing.peers_ms else "-" for p in peers]
        ratio, share = speed_up(timing), timing.share_of_copy
        ends = [f"{ratio:.2f}x" if ratio else "-", f"{share:.0%}" if share else "-"]
        ends.append("; ".join(asides(timing)) or "-")
        rows.append([timing.name, figure(timing.cuops_ms), *theirs, *ends])
    notes = [f"{t.name}: {note}" for t in timings for note in dict.fromkeys(t.notes)]
    return "\n".join([aligned(rows), *notes])


def rounded(figures: Any) -> Any:
    """With four digits to each float, however deep it lies."""
    return json.loads(json.dumps(figures), parse_float=lambda text: float(f"{float(text):.4g}"))


class Run:
    """The timings so far. Each is saved at once, beside `path`, which only a whole run replaces."""

    def __init__(self, path: Path | None, machine: dict[str, Any], resume: bool) -> None:
        self.path, self._machine = path, machine
        self.timings: dict[str, Timing] = {}
        if resume and path and partial(path).exists():
            saved_machine, cases, latency = load(partial(path))
            if saved_machine != machine:
                raise SystemExit(f"cannot resume {partial(path)}, which is of {saved_machine}")
            self.timings = {timing.name: timing for timing in (*latency, *cases)}

    @property
    def cases(self) -> list[Timing]:
        return [timing for name, timing in self.timings.items() if name not in _LATENCY]

    @property
    def latency(self) -> list[Timing]:
        return [timing for name, timing in self.timings.items() if name in _LATENCY]

    def add(self, timing: Timing) -> None:
        self.timings[timing.name] = timing
        if self.path:
            self._save(partial(self.path))

    def finish(self) -> None:
        if self.path:
            self._save(self.path)
            partial(self.path).unlink(missing_ok=True)

    def _save(self, path: Path) -> None:
        groups = {"cases": self.cases, "latency": self.latency}
        results = {name: [timing._asdict() for timing in group] for name, group in groups.items()}
        path.parent.mkdir(parents=True, exist_ok=True)
        draft = path.with_suffix(".draft")  # a run that is killed must not leave half a file
        draft.write_text(
            json.dumps({"machine": self._machine, **rounded(results)}, indent=1) + "\n"
        )
        draft.replace(path)


def partial(path: Path) -> Path:
    """Where a run for `path` saves until it is whole."""
    return path.with_suffix(".partial")


def load(path: Path) -> tuple[dict[str, Any], list[Timing], list[Timing]]:
    results = json.loads(path.read_text())
    cases, latency = ([Timing(**t) for t in results[name]] for name in ("cases", "latency"))
    return results["machine"], cases, latency
