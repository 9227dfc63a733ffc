"""Put the saved results into docs/performance.md, as tables and a chart.

Run ``python -m benchmarks.page``.
"""

import math
import re
from collections.abc import Sequence
from pathlib import Path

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


def section(path: Path) -> str:
    machine, cases, latency = results.load(path)
    versions = ", ".join(f"{name} {version}" for name, version in machine["versions"].items())
    return "\n".join(
        [
            f"{machine['hardware']}; {versions}.",
            "",
            results.summary(cases),
            "",
            "| Case | cuops, ms | Fastest peer, ms | Speed-up | Of copy | Also, ms |",
            "|---|--:|---|--:|--:|---|",
            *map(row, (*cases, *latency)),
        ]
    )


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


def main() -> None:
    text = PAGE.read_text("utf-8")
    for device in ("cpu", "gpu"):
        sections = list(map(section, sorted(results.FOLDER.glob(f"{device}*.json"))))
        body = "\n\n".join(sections) or "**Not measured.**"
        marks = f"<!-- {device} -->\n", f"\n<!-- /{device} -->"
        text = re.sub(f"(?<={marks[0]}).*(?={marks[1]})", body, text, flags=re.DOTALL)
    PAGE.write_text(text, "utf-8")
    chart(results.load(results.FOLDER / "cpu.json")[1], PAGE.with_name("speed.png"))


if __name__ == "__main__":
    main()
