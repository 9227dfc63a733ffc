"""A run's results, as a table and as a file."""

import json
import statistics
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from benchmarks.measure import Timing

FOLDER = Path(__file__).parent / "results"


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
    rows = [["milliseconds", "cuops", *peers, "speed-up", "of copy", "inexact"]]
    for timing in timings:
        theirs = [figure(timing.peers_ms[p]) if p in timing.peers_ms else "-" for p in peers]
        ratio, share = speed_up(timing), timing.share_of_copy
        ends = [f"{ratio:.2f}x" if ratio else "-", f"{share:.0%}" if share else "-"]
        ends.append(fastest(timing.inexact_ms) if timing.inexact_ms else "-")
        rows.append([timing.name, figure(timing.cuops_ms), *theirs, *ends])
    notes = [f"{t.name}: {note}" for t in timings for note in dict.fromkeys(t.notes)]
    return "\n".join([aligned(rows), *notes])


def rounded(figures: Any) -> Any:
    """With four digits to each float, however deep it lies."""
    return json.loads(json.dumps(figures), parse_float=lambda text: float(f"{float(text):.4g}"))


def save(
    path: Path, machine: dict[str, Any], cases: Sequence[Timing], latency: Sequence[Timing]
) -> None:
    groups = {"cases": cases, "latency": latency}
    results = {name: [timing._asdict() for timing in group] for name, group in groups.items()}
    path.parent.mkdir(exist_ok=True)
    path.write_text(json.dumps({"machine": machine, **rounded(results)}, indent=1) + "\n")


def load(path: Path) -> tuple[dict[str, Any], list[Timing], list[Timing]]:
    results = json.loads(path.read_text())
    cases, latency = ([Timing(**t) for t in results[name]] for name in ("cases", "latency"))
    return results["machine"], cases, latency
