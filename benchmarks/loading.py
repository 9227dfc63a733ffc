"""What a data loader does: a new shape for every photo, on one thread of a forked worker."""

import itertools
import multiprocessing
import os
import warnings
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any, TypeVar

import numpy as np

from benchmarks.jobs import SHORTEST_SHARE, Array, Job, Way
from cuops.core.host import thread_count

Result = TypeVar("Result")

#: The others' thread pools do not survive a fork, or they compile for each shape.
FORK_SAFE = ("torch", "pillow", "cykooz", "transformers", "numpy")
_WORKER_SECONDS = 300


def shapes(job: Job) -> Iterator[list[int]]:
    """Each comes again only after all the others: for sides of 300 to 500, after 40,400."""
    sides = (range(int(SHORTEST_SHARE * side), side + 1) for side in job.spatial)
    every = np.array(list(itertools.product(*sides)))
    return itertools.cycle(np.random.default_rng(0).permutation(every).tolist())


def with_new_shapes(
    ways: Callable[[Job, Sequence[Array]], Sequence[Way]], job: Job, photos: Array
) -> list[Way]:
    """Each of a library's `ways` for one photo, as a loop over `photos` cut to new shapes."""

    def for_photo(photo: Array, shape: Sequence[int]) -> Sequence[Way]:
        cut = np.ascontiguousarray(photo[None, : shape[0], : shape[1]])
        return ways(replace(job, image=cut.shape, new_shapes=False), [cut])

    def loop(number: int) -> Way:
        coming, ready, latest = shapes(job), deque[list[Way]](), list[Way]()

        def prepare(calls: int) -> None:
            latest.clear()
            while len(ready) < calls:
                ready.append([for_photo(photo, next(coming))[number] for photo in photos])

        def call() -> tuple[Any, ...]:
            if not ready:  # a call that is not timed
                prepare(1)
            latest.extend(batch := ready.popleft())  # kept, so that freeing them is not timed
            return tuple(way.call() for way in batch)

        def read(results: tuple[Any, ...]) -> Array:
            pairs = zip(latest[-len(results) :], results, strict=True)
            return np.concatenate([way.read(result) for way, result in pairs])

        return Way(call, read, prepare=prepare)

    return [loop(number) for number in range(len(for_photo(photos[0], job.spatial)))]


def in_worker(work: Callable[[], Result], with_torch: bool) -> Result:
    """Run `work` on one thread of a forked process: a DataLoader's worker, `with_torch`."""

    def on_one_thread(_: object = None) -> Result:
        os.environ["OMP_NUM_THREADS"] = "1"
        thread_count.cache_clear()
        return work()

    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*fork")  # JAX warns, and the worker does not use it
        if with_torch:
            from torch.utils.data import DataLoader

            options: dict[str, Any] = {
                "multiprocessing_context": "fork",
                "timeout": _WORKER_SECONDS,
            }
            (result,) = DataLoader([0], num_workers=1, collate_fn=on_one_thread, **options)
            return result  # type: ignore[no-any-return]
        context = multiprocessing.get_context("fork")
        receiver, sender = context.Pipe(duplex=False)
        process = context.Process(target=lambda: sender.send(on_one_thread()))
        process.start()
    sender.close()
    try:
        return receiver.recv()  # type: ignore[no-any-return]
    finally:
        process.join()
