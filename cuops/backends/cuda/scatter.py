"""Unpooling by free indices: sources claim their targets, which then take from the winners."""

import math

from cuops.backends.cuda import driver, sources
from cuops.backends.cuda.arrays import empty
from cuops.backends.cuda.driver import DeviceArray
from cuops.backends.cuda.kernels import C_TYPES, kernel, launch
from cuops.backends.cuda.rows import long_divisor
from cuops.backends.protocol import Layout, Program
from cuops.plans.base import ceil_div
from cuops.plans.elements import STORAGE
from cuops.plans.scatter import Scatter

_FILE = "scatter.cu"
SHORT_PLANE = 2**32  # under this many values, a claim fits 32 bits


def scatter(plan: Scatter, source: Layout, index: Layout, target: Layout) -> Program:
    count, targets = math.prod(source.shape), math.prod(target.shape)
    source_plane = math.prod(source.shape[plan.kept :])
    claim = "uint32" if source_plane < SHORT_PLANE else "uint64"
    shape = sources.record(
        _FILE,
        "ScatterShape",
        source_plane=long_divisor(max(source_plane, 1)),
        target_plane=long_divisor(math.prod(plan.plane)),
        sources=count,
        targets=targets,
    )
    threads = sources.constant(_FILE, "SCATTER_THREADS")

    def over(items: int, name: str, *variant: int) -> Program:
        blocks = ceil_div(items, threads * sources.constant(_FILE, "SCATTER_ITEMS"))
        return launch(kernel(_FILE, name, *variant, C_TYPES[claim]), (blocks,), (threads,), shape)

    clear, claim_targets = over(targets, "clear_claims"), over(count, "claim_targets")
    take = over(targets, "take_claimed", STORAGE[source.element].itemsize)

    def run(values: DeviceArray, indices: DeviceArray, out: DeviceArray) -> None:
        claims, report = empty((targets,), STORAGE[claim]), empty((1,), STORAGE["uint64"])
        clear.run(claims, report)
        if count:
            claim_targets.run(indices, claims, report)
        take.run(values, claims, report, out)
        if (position := int(driver.download(report)[0])) < count:
            bad = driver.download(indices.reshape(-1)[position : position + 1])
            raise plan.bad_index(int(bad[0]), position, index.shape)

    return Program(run)
