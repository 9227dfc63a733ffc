"""Unpooling by free indices: sources claim their targets, which then take from the winners."""

import math

from cuops.core.backends import Layout, Program
from cuops.core.dtypes import STORAGE
from cuops.core.shapes import ceil_div
from cuops.kernels.cuda import driver, sources
from cuops.kernels.cuda.device import empty
from cuops.kernels.cuda.driver import DeviceArray
from cuops.kernels.cuda.launch import C_TYPES, kernel, launch
from cuops.kernels.cuda.pooling import bits_type, largest_index
from cuops.pooling.plan import Scatter, Unscatter

_FILE = "scatter.cu"
SHORT_PLANE = 2**32  # under this many values, a claim fits 32 bits


class _Claims:
    """The launches that find each target's winner."""

    def __init__(self, plan: Scatter | Unscatter, index: Layout, *, checks: bool) -> None:
        source_plane, target_plane = math.prod(index.shape[plan.kept :]), math.prod(plan.plane)
        self.sources = math.prod(index.shape)
        self.targets = math.prod(index.shape[: plan.kept]) * target_plane
        self._dtype = "uint32" if source_plane < SHORT_PLANE else "uint64"
        self._shape = sources.record(
            _FILE,
            "ScatterShape",
            source_plane=max(source_plane, 1),
            target_plane=max(target_plane, 1),
            sources=self.sources,
            targets=self.targets,
            limit=min(target_plane, int(largest_index(index.dtype_name)) + 1),
            checks=checks,
        )
        self._clear = self.over(max(self.targets, 1), "clear_claims")
        self._claim = self.over(self.sources, "claim_targets", bits_type(index.dtype_name))

    def over(self, items: int, name: str, *variant: int | str) -> Program:
        threads = sources.constant(_FILE, "SCATTER_THREADS")
        blocks = ceil_div(items, threads * sources.constant(_FILE, "SCATTER_ITEMS"))
        function = kernel(_FILE, name, *variant, C_TYPES[self._dtype])
        return launch(function, (blocks,), (threads,), self._shape)

    def settle(self, indices: DeviceArray) -> tuple[DeviceArray, DeviceArray]:
        """The claims, and the report of the first bad index."""
        claims = empty((self.targets,), STORAGE[self._dtype])
        report = empty((1,), STORAGE["uint64"])
        self._clear.run(claims, report)
        if self.sources:
            self._claim.run(indices, claims, report)
        return claims, report


def scatter(plan: Scatter, source: Layout, index: Layout, target: Layout) -> Program:
    claiming = _Claims(plan, index, checks=plan.check)
    take = claiming.over(claiming.targets, "take_claimed", STORAGE[source.dtype_name].itemsize)

    def run(values: DeviceArray, indices: DeviceArray, out: DeviceArray) -> None:
        claims, report = claiming.settle(indices)
        take.run(values, claims, report, out)
        if plan.check and (position := int(driver.download(report)[0])) < claiming.sources:
            bad = driver.download(indices.reshape(-1)[position : position + 1])
            raise plan.bad_index(int(bad[0]), position, index.shape)

    return Program(run)


def unscatter(plan: Unscatter, source: Layout, index: Layout, target: Layout) -> Program:
    claiming = _Claims(plan, index, checks=False)
    variant = STORAGE[source.dtype_name].itemsize, bits_type(index.dtype_name)
    take = claiming.over(claiming.sources, "take_won", *variant)

    def run(tangent: DeviceArray, indices: DeviceArray, out: DeviceArray) -> None:
        take.run(tangent, indices, claiming.settle(indices)[0], out)

    return Program(run)
