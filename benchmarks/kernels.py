"""Count what each GPU case would launch and execute on an H100, with no GPU."""

import argparse
from collections.abc import Iterator, Sequence

from benchmarks import counting
from benchmarks.cases import GPU_CASES, Case
from benchmarks.counting import Activity
from tests.emulator import Launch

_CALL = ("launches", "uploads", "waits", "temporary MB", "Python µs", "new shape µs", "    I")
_KERNEL = ("loads", "stores", "banks", "registers", "spills", "warps", "kernel")
_LEGEND = f"""
Uploads and waits are a warm call's, and in brackets the first call's. I is the instructions that
warps issue, times 32, for each byte of input and output, from a sample of blocks. Loads and stores
are the share of each 32-byte sector that a request uses. Banks is the passes through shared memory
over the fewest possible. Warps are resident on one multiprocessor. A call of over
{counting.MOST_LAUNCHES} launches is not run."""


def parse(argv: Sequence[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser("python -m benchmarks.kernels", description=__doc__)
    parser.add_argument("words", nargs="*", help="only the cases with one of these in their name")
    parser.add_argument("--blocks", type=int, default=counting.SAMPLE, help="to run of each launch")
    parser.add_argument("--opcodes", action="store_true", help="show each opcode's part of I")
    parser.add_argument("--listing", action="store_true", help="show each instruction's part of I")
    return parser.parse_args(argv)


def _cell(value: float | None, form: str) -> str:
    return "-" if value is None else format(value, form)


def _kernel_cells(launch: Launch) -> list[str]:
    counts = launch.counts
    return [
        _cell(counts.loads.sector_use, ".0%"),
        _cell(counts.stores.sector_use, ".0%"),
        _cell(counts.shared.conflicts, ".2f"),
        *map(str, counting.resources(launch)),
        f"`{launch.name}`",
    ]


def _rows(case: Case, first: Activity, warm: Activity) -> Iterator[list[str]]:
    """One for the call, and if it has several launches, one for each."""
    job, has_run = case.on("cuda"), all(launch.counts.blocks for launch in warm.launches)
    reads_back = job.kind == "unpool" and job.check
    cells = [
        case.name,
        str(len(warm.launches)),
        f"{warm.uploads} ({first.uploads})",
        f"{warm.waits} ({first.waits})",
        f"{warm.temporary_bytes / 1e6:.0f}",
        _cell(None if reads_back else counting.warm_microseconds(job), ".0f"),
        _cell(counting.new_shape_microseconds(job) if job.kind == "resize" else None, ".0f"),
        _cell(warm.instructions() if has_run else None, ".1f"),
    ]
    if len(warm.launches) == 1:
        yield cells + _kernel_cells(*warm.launches)
        return
    yield cells + [""] * len(_KERNEL)
    for launch in warm.launches if has_run else ():
        yield [*[""] * len(_CALL), f"{warm.instructions(launch):.1f}", *_kernel_cells(launch)]


def _profile(warm: Activity, options: argparse.Namespace) -> Iterator[str]:
    for launch in [launch for launch in warm.launches if launch.counts.blocks]:
        counts, share = launch.counts, warm.per_byte(launch)
        if options.opcodes:
            parts = [f"{name} {n * share:.2f}" for name, n in counts.opcodes().most_common()]
            yield f"{launch.name}: {', '.join(parts)}"
        if options.listing:
            for instruction in sorted(counts.issued, key=lambda instruction: instruction.text):
                yield f"{counts.issued[instruction] * share:7.3f}  {instruction.text}"


def main(argv: Sequence[str] | None = None) -> None:
    options = parse(argv)
    cases = [case for case in GPU_CASES if any(w in case.name for w in options.words or [""])]
    if not cases:
        raise SystemExit(f"no case has any of {options.words} in its name")
    head = ["call".ljust(max(len(case.name) for case in cases)), *_CALL, *_KERNEL]

    def show(cells: Sequence[str]) -> None:
        name, *others = cells
        padded = [name.ljust(len(head[0])), *map(str.rjust, others, map(len, head[1:]))]
        print(f"| {' | '.join(padded)} |", flush=True)

    show(head)
    show(["-" * len(head[0]), *("-" * (len(title) - 1) + ":" for title in head[1:-1]), "------"])
    for case in cases:
        first, warm = counting.count(case.on("cuda"), options.blocks)
        for cells in _rows(case, first, warm):
            show(cells)
        for line in _profile(warm, options):
            print(line)
    if not options.words:
        print(_LEGEND)
        for like in (None, "pillow"):
            share = counting.fused_share(like)
            print(f"Random RGB resizes in one fused launch, like={like}: {share:.1%}")


if __name__ == "__main__":
    main()
