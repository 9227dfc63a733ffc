"""Measure libraries' rows on NumPy, and rewrite their records and their part of the page."""

import argparse
import re

import numpy as np

import cuops
from tests.agreement.table import CASES, FOLDER, RECORDED_SEEDS, libraries, measure, parts

PAGE = FOLDER.parents[1] / "docs" / "agreement.md"


def record(library):
    outputs = {
        f"{row.method}|{seed}|{index}": part
        for row in library.rows
        for seed in RECORDED_SEEDS
        for index, part in enumerate(parts(row.trial(seed).theirs()))
    }
    library.record.parent.mkdir(exist_ok=True)
    np.savez_compressed(library.record, **outputs)


def line(tally):
    row = tally.row
    share = tally.equal * 10_000 // tally.values / 100  # rounded down, so that 100% means all
    cells = (row.method, f"`{row.call}`", tally.cases, f"{share:g}%", f"{tally.largest_error:.2g}")
    return f"| {' | '.join(map(str, cells))} | {row.bar.name}{' †' * bool(row.miss)} |\n"


def section(library, tallies):
    misses = {}
    for row in library.rows:
        if row.miss:
            misses.setdefault(row.miss, []).append(row.method)
    return (
        f"## {library.name}\n\nMatched against version {library.version()}.\n\n"
        "| Method | Call | Cases | Equal | Largest error | Bar |\n|---|---|--:|--:|--:|---|\n"
        + "".join(map(line, tallies))
        + "".join(f"\n† {'; '.join(methods)}: {why}\n" for why, methods in misses.items())
    )


def publish(name, text):
    head, *sections = re.split(r"^(?=## )", PAGE.read_text("utf-8"), flags=re.MULTILINE)
    sections = [old for old in sections if not old.startswith(f"## {name}\n")] + [text]
    ordered = [head, *sorted(sections, key=str.lower)]
    PAGE.write_text("\n".join(part.rstrip() + "\n" for part in ordered), "utf-8")


def main():
    known = {library.key: library for library in libraries()}
    parser = argparse.ArgumentParser("python -m tools.agreement", description=__doc__)
    parser.add_argument("--only", nargs="+", choices=known, default=known, help="default: all")
    for library in map(known.get, parser.parse_args().only):
        tallies = []
        for row in library.rows:
            with cuops.use_backend("numpy"):
                tallies.append(measure(row, range(CASES)))
            print(library.name, line(tallies[-1]), end="", flush=True)
        record(library)
        publish(library.name, section(library, tallies))
        for tally in tallies:
            tally.check()


if __name__ == "__main__":
    main()
