"""The emulated device's settings, and its record of what happened."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

from tests.emulator.sass.counts import Counts

THREAD_ORDERS = ("forward", "reverse", "shuffled")


class KernelError(RuntimeError):
    """A kernel, or its launch, did something that is wrong on a GPU."""


@dataclass(frozen=True)
class Launch:
    """One kernel launch. `grid` and `block` have three entries; `shared_bytes` is dynamic.

    `counts` stays empty unless the launch runs as machine code.
    """

    name: str
    grid: tuple[int, ...]
    block: tuple[int, ...]
    shared_bytes: int
    code: str = field(repr=False)
    options: tuple[str, ...] = field(repr=False)
    counts: Counts = field(default_factory=Counts, repr=False, compare=False)


@dataclass(kw_only=True)
class Device:
    """What `emulated_gpu` yields. `order` and `blocks` may be changed between launches.

    Attributes:
        order: How the threads of a block take turns: one of `THREAD_ORDERS`.
        checked: False builds kernels without memory checks, which runs several times faster.
        contract: True fuses products into sums wherever CUDA may. The processor must have FMA.
        machine_code: True interprets what NVRTC emits for sm_90, in place of the g++ build, and
            counts each launch's work. `order`, `checked` and `contract` then have no effect.
        execute: False checks and records launch sizes, but builds and runs nothing.
        blocks: Takes a grid's number of blocks and returns the linear numbers of those to run.
        edit_source: Rewrites the text of each module before it is compiled.
        multiprocessors: The count that the device reports.
        compute_capability: What the device reports, such as 75 for sm_75.
        probe: True has the library test the tensor cores on first use, as it does on a card.
            Otherwise they count as tested, so that the record holds only the caller's work.
        devices: How many there are. They share these settings and this record.
        launches: Every launch so far.
        uploads: Copies from the host.
        waits: Downloads, blocking uploads and synchronisations.
        compiles: Functions requested from modules.
        allocated_bytes: The sum of all allocations, freed or not.
    """

    order: str = "forward"
    checked: bool = True
    contract: bool = False
    machine_code: bool = False
    execute: bool = True
    blocks: Callable[[int], Iterable[int]] | None = None
    edit_source: Callable[[str], str] | None = None
    multiprocessors: int = 4
    compute_capability: int = 90
    probe: bool = False
    devices: int = 1

    launches: list[Launch] = field(default_factory=list, init=False)
    uploads: int = field(default=0, init=False)
    waits: int = field(default=0, init=False)
    compiles: int = field(default=0, init=False)
    allocated_bytes: int = field(default=0, init=False)

    def __post_init__(self) -> None:
        if self.order not in THREAD_ORDERS:
            raise ValueError(f"order must be one of {THREAD_ORDERS}, got {self.order!r}")
