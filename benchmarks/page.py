"""Put the saved results into docs/performance.md, as tables and a chart.

Run ``python -m benchmarks.page``.
"""

import math
import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

from benchmarks import results
from benchmarks.cases import CPU_CASES, SMALL_IMAGE
from benchmarks.measure import Timing

PAGE = Path(__file__).parents[1] / "docs" / "performance.md"
ALSO = {case.name: case.also for case in (*CPU_CASES, SMALL_IMAGE) if case.also}
AHEAD, BEHIND = "#2b7bba", "#c8553d"


def row(timing: Timing) -> str:
    cells = [timing.name, results.figure(timing.cuops_ms), "none", ""]
    if ratio := results.speed_up(timing):
        cells[2:] = [results.fastest(timing.peers_ms), f"{ratio:.2f}"]
    others = []
    if (peer := ALSO.get(timing.name, "")) in timing.peers_ms:
        others.append(f"{peer} {results.figure(timing.peers_ms[peer])}")
    others += results.asides(timing)
    share = f"{timing.share_of_copy:.0%}" if timing.share_of_copy else ""
    return f"| {' | '.join([*cells, share, '; '.join(others)])} |"


def described(machine: dict[str, Any]) -> str:
    versions = ", ".join(f"{name} {version}" for name, version in machine["versions"].items())
    return f"{machine['hardware']}; {versions}."


def section(path: Path) -> str:
    machine, cases, latency = results.load(path)
    return "\n".join(
        [
            described(machine),
            "",
            results.summary(cases),
            "",
            "| Case | cuops, ms | Fastest peer, ms | Speed-up | Of copy | Also, ms |",
            "|---|--:|---|--:|--:|---|",
            *map(row, (*cases, *latency)),
        ]
    )


def scans_table(timings: Sequence[Timing]) -> list[str]:
    """Its lines, and then a note on each peer that failed or differs."""
    lines = [
        "| Case | cuops, ms | Peers, ms | Speed-up | Time over plain |",
        "|---|--:|---|--:|--:|",
    ]
    for t in timings:
        peers = "; ".join(f"{peer} {results.figure(ms)}" for peer, ms in t.peers_ms.items())
        ratio, plain = results.speed_up(t), (t.comparisons_ms or {}).get("plain")
        ends = [
            results.figure(ratio) if ratio else "",
            f"{t.cuops_ms / plain:.2f}" if plain else "",
        ]
        lines.append(
            f"| {' | '.join([t.name, results.figure(t.cuops_ms), peers or 'none', *ends])} |"
        )
    notes = [f"- {t.name}: {note}" for t in timings for note in t.notes]
    return [*lines, "", *notes] if notes else lines


def scans_section(path: Path) -> str:
    machine, cases, _ = results.load(path)
    return "\n".join([described(machine), "", *scans_table(cases)])


def chart(cases: Sequence[Timing], path: Path) -> None:
    ratios = {t.name: ratio for t in reversed(cases) if (ratio := results.speed_up(t))}
    figure = Figure(figsize=(8, 0.24 * len(ratios) + 0.9), layout="constrained")
    axes = figure.subplots()
    colours = [AHEAD if ratio >= 1 else BEHIND for ratio in ratios.values()]
    axes.barh(list(ratios), [ratio - 1 for ratio in ratios.values()], left=1, color=colours)
    least, most = (math.log2(end(1, *ratios.values())) for end in (min, max))
    ticks = [2.0**power for power in range(math.floor(least), math.ceil(most) + 1)]
    axes.set_xscale("log")
    axes.set_xticks(ticks, [f"{tick:g}" for tick in ticks])
    axes.minorticks_off()
    axes.set_xlabel("SIMD backend: speed over the fastest peer's")
    axes.tick_params(labelsize=8)
    axes.margins(y=0.01)
    figure.savefig(path, dpi=100)


def write(name: str, section_of: Callable[[Path], str]) -> None:
    """Between the marks of this name goes a section for each file that starts with it."""
    sections = map(section_of, sorted(results.FOLDER.glob(f"{name}*.json")))
    body = "\n\n".join(sections) or "**Not measured.**"
    between = f"(?<=<!-- {name} -->\n).*(?=\n<!-- /{name} -->)"
    text = re.sub(between, lambda _: body, PAGE.read_text("utf-8"), flags=re.DOTALL)
    PAGE.write_text(text, "utf-8")


def write_scans() -> None:
    write("scans", scans_section)


def main() -> None:
    for device in ("cpu", "gpu"):
        write(device, section)
    write_scans()
    chart(results.load(results.FOLDER / "cpu.json")[1], PAGE.with_name("speed.png"))


if __name__ == "__main__":
    main()
