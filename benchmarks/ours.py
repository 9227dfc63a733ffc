"""How cuops does each job."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

import cuops
from benchmarks import loading
from benchmarks.jobs import Array, Job, Way
from benchmarks.photos import RESCALE, Photos


def way(job: Job, inputs: Sequence[Array]) -> Way:
    if job.new_shapes:
        return loading.with_new_shapes(lambda *one: [way(*one)], job, inputs[0])[0]

    def read(result: Any) -> Array:
        array = cuops.to_numpy(result[0] if job.kind == "pool" else result)
        return np.moveaxis(array, 1, -1) if job.channels_first or job.kind == "photos" else array

    laid_out = [np.moveaxis(x, -1, 1) if job.channels_first else x for x in inputs]
    arrays = [cuops.to_device(np.ascontiguousarray(x)) for x in laid_out]
    if m := job.margin:
        arrays = [np.pad(x, [(0, 0), (m, m), (m, m), (0, 0)])[:, m:-m, m:-m] for x in arrays]
    return Way(call(job, arrays), read)


def call(job: Job, arrays: Sequence[Any]) -> Callable[[], Any]:
    if isinstance(job, Photos):
        return _preprocessing(job, arrays)
    first = 2 if job.channels_first else 1
    axes = tuple(range(first, first + len(job.spatial)))
    options: dict[str, Any] = {"method": job.method, "like": job.like}
    calls: dict[str, Callable[..., Any]] = {
        "resize": partial(cuops.resize, size=job.size, **options),
        "gradient": partial(cuops.resize_grad, input_size=job.spatial, **options),
        "nearest": partial(cuops.upsample_nearest, factor=job.window),
        "patches": partial(cuops.extract_patches, patch=job.window, stride=job.stride),
        "fold": partial(cuops.fold_patches, size=job.spatial, stride=job.stride),
        "pool": partial(cuops.max_pool_with_argmax, window=job.window),
        "unpool": partial(cuops.max_unpool, window=job.window, check=job.check),
    }
    calls["tile"] = calls["patches"]
    calls["blend"] = partial(calls["fold"], reduce="mean", weights=job.method)
    return partial(calls[job.kind], *arrays, axes=axes)


def _preprocessing(job: Photos, images: Sequence[Any]) -> Callable[[], Any]:
    boxes = job.boxes()
    return lambda: cuops.preprocess(
        images,
        job.size,
        fit="crop" if job.shortest_edge else "stretch",
        shortest_edge=job.shortest_edge,
        boxes=next(boxes),
        method=job.method,
        like=job.like,
        rescale=RESCALE,
        mean=job.mean,
        std=job.std,
        channels_first=True,
    )
