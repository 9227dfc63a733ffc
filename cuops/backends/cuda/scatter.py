"""Unpooling by free indices: sources claim their targets, which then take from the winners."""

import math

from cuops.backends.cuda import driver, sources
from cuops.backends.cuda.arrays import empty
from cuops.backends.cuda.driver import DeviceArray
from cuops.backends.cuda.kernels import C_TYPES, kernel, launch
from cuops.backends.cuda.pooling.pool_shape import bits_type, largest_index
from cuops.backends.protocol import Layout, Program
from cuops.plans.base import ceil_div
from cuops.plans.elements import STORAGE
from cuops.plans.scatter import Scatter, Unscatter

_FILE = "scatter.cu"
SHORT_PLANE = 2**32  # under this many values, a claim fits 32 bits


class _Claims:
    """The launches that find each target's winner."""

    def __init__(self, plan: Scatter | Unscatter, index: Layout, *, checks: bool) -> None:
        source_plane, target_plane = math.prod(index.shape[plan.kept :]), math.prod(plan.plane)
        self.sources = math.prod(index.shape)
        self.targets = math.prod(index.shape[: plan.kept]) * target_plane
        self._element = "uint32" if source_plane < SHORT_PLANE else "uint64"
        self._shape = sources.record(
            _FILE,
            "ScatterShape",
            source_plane=max(source_plane, 1),
            target_plane=max(target_plane, 1),
            sources=self.sources,
            targets=self.targets,
            limit=min(target_plane, int(largest_index(index.element)) + 1),
            checks=checks,
        )
        self._clear = self.over(max(self.targets, 1), "clear_claims")
        self._claim = self.over(self.sources, "claim_targets", bits_type(index.element))

    def over(self, items: int, name: str, *variant: int | str) -> Program:
        threads = sources.constant(_FILE, "SCATTER_THREADS")
        blocks = ceil_div(items, threads * sources.constant(_FILE, "SCATTER_ITEMS"))
        function = kernel(_FILE, name, *variant, C_TYPES[self._element])
        return launch(function, (blocks,), (threads,), self._shape)

    def settle(self, indices: DeviceArray) -> tuple[DeviceArray, DeviceArray]:
        """The claims, and the report of the first bad index."""
        claims = empty((self.targets,), STORAGE[self._element])
        report = empty((1,), STORAGE["uint64"])
        self._clear.run(claims, report)
        if self.sources:
            self._claim.run(indices, claims, report)
        return claims, report


def scatter(plan: Scatter, source: Layout, index: Layout, target: Layout) -> Program:
    claiming = _Claims(plan, index, checks=plan.check)
    take = claiming.over(claiming.targets, "take_claimed", STORAGE[source.element].itemsize)

    def run(values: DeviceArray, indices: DeviceArray, out: DeviceArray) -> None:
        claims, report = claiming.settle(indices)
        take.run(values, claims, report, out)
        if plan.check and (position := int(driver.download(report)[0])) < claiming.sources:
            bad = driver.download(indices.reshape(-1)[position : position + 1])
            raise plan.bad_index(int(bad[0]), position, index.shape)

    return Program(run)


def unscatter(plan: Unscatter, source: Layout, index: Layout, target: Layout) -> Program:
    claiming = _Claims(plan, index, checks=False)
    variant = STORAGE[source.element].itemsize, bits_type(index.element)
    take = claiming.over(claiming.sources, "take_won", *variant)

    def run(tangent: DeviceArray, indices: DeviceArray, out: DeviceArray) -> None:
        take.run(tangent, indices, claiming.settle(indices)[0], out)

    return Program(run)
