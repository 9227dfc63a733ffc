"""Put the saved results into docs/performance.md, as tables and a chart.

Run ``python -m benchmarks.page``.
"""

import re
from collections.abc import Sequence
from pathlib import Path

from matplotlib.figure import Figure

from benchmarks import results
from benchmarks.cases import CASES, Case
from benchmarks.measure import Timing

PAGE = Path(__file__).parents[1] / "docs" / "performance.md"
BY_NAME = {case.name: case for case in CASES}
FLOORS = {case.name: case.floor for case in CASES if not case.floor_peer}
AHEAD, BEHIND = "#2b7bba", "#c8553d"


def floor_cell(timing: Timing, case: Case | None, ratio: float) -> str:
    if not case or not case.floor:
        return ""
    text = str(case.floor)
    if peer := case.floor_peer:
        if peer not in timing.peers_ms:
            return f"{text} over {peer}: not measured"
        ratio = timing.peers_ms[peer] / timing.cuops_ms
        text += f" over {peer}: {ratio:.2f}"
    return text + " **missed**" * (ratio < case.floor)


def row(timing: Timing, case: Case | None) -> str:
    cells = [timing.name, results.figure(timing.cuops_ms), "none", "", ""]
    if ratio := results.speed_up(timing):
        peer = min(timing.peers_ms, key=timing.peers_ms.__getitem__)
        fastest = f"{peer} {results.figure(timing.peers_ms[peer])}"
        cells[2:] = [fastest, f"{ratio:.2f}", floor_cell(timing, case, ratio)]
    share = f"{timing.share_of_copy:.0%}" if timing.share_of_copy else ""
    return f"| {' | '.join(cells)} | {share} |"


def section(path: Path) -> str:
    machine, cases, latency = results.load(path)
    versions = ", ".join(f"{name} {version}" for name, version in machine["versions"].items())
    with_floors = BY_NAME if path.stem == "cpu" else {}
    return "\n".join(
        [
            f"{machine['hardware']}; {versions}.",
            "",
            "| Case | cuops, ms | Fastest peer, ms | Speed-up | Floor | Of copy |",
            "|---|--:|---|--:|---|--:|",
            *(row(timing, with_floors.get(timing.name)) for timing in (*cases, *latency)),
        ]
    )


def chart(cases: Sequence[Timing], path: Path) -> None:
    ratios = {t.name: ratio for t in reversed(cases) if (ratio := results.speed_up(t))}
    figure = Figure(figsize=(8, 0.24 * len(ratios) + 0.9), layout="constrained")
    axes = figure.subplots()
    colours = [AHEAD if ratio >= 1 else BEHIND for ratio in ratios.values()]
    axes.barh(list(ratios), [ratio - 1 for ratio in ratios.values()], left=1, color=colours)
    floors = {name: floor for name in ratios if (floor := FLOORS.get(name))}
    axes.plot(list(floors.values()), list(floors), "k|", markersize=11, label="floor")
    ticks = [1 / 8, 1 / 4, 1 / 2, 1, 2, 4, 8, 16]
    axes.set_xscale("log")
    axes.set_xticks(ticks, [f"{tick:g}" for tick in ticks])
    axes.minorticks_off()
    axes.set_xlabel("NumPy backend: speed over the fastest peer's")
    axes.tick_params(labelsize=8)
    axes.margins(y=0.01)
    axes.legend(loc="upper right")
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
