"""A loop over tiles in NumPy."""

from collections.abc import Iterator, Sequence

import numpy as np

from benchmarks import tiling
from benchmarks.jobs import Array, Job, Way


def ways(job: Job, inputs: Sequence[Array], device: str) -> Iterator[Way]:
    if job.is_tiling:
        yield Way(tiling.loop(job, inputs[0], np, np.asarray))
