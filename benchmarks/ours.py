"""How cuops does each job."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

import cuops
from benchmarks import loading
from benchmarks.jobs import Array, Job, Shape, Way
from benchmarks.models import GREY, Files, Processed
from benchmarks.photos import RESCALE, Photos
from cuops import compat
from cuops.compat.transformers import image_processor

ORDERS = {"linear": 1, "cubic": 3}


def way(job: Job, inputs: Sequence[Array]) -> Way:
    if job.new_shapes:
        return loading.with_new_shapes(lambda *one: [way(*one)], job, inputs[0])[0]

    def read(result: Any) -> Array:
        if isinstance(job, Processed):
            return job.read(result)
        array = cuops.to_numpy(result[0] if job.kind == "pool" else result)
        if job.kind in ("zoom", "skimage"):
            return array.reshape(1, *job.size, -1)
        has_planes = job.channels_first or isinstance(job, Photos)
        return np.moveaxis(array, 1, -1) if has_planes else array

    return Way(call(job, [cuops.to_device(_stored(job, x)) for x in inputs]), read)


def stored_shape(job: Job, shape: Shape) -> Shape:
    """Of the packed array that holds an input of this shape."""
    *others, channels = shape
    if job.margin:
        others[-2:] = (others[-2:] + _margins(job).sum(axis=1)).tolist()
    others.insert(_stored_channel_axis(job) % len(shape), channels)
    return tuple(others)


def _stored_channel_axis(job: Job) -> int:
    return -1 if job.channels_first == job.permuted else -1 - len(job.spatial)


def _margins(job: Job) -> Array:
    return np.broadcast_to(job.margin, (2, 2))


def _stored(job: Job, x: Array) -> Array:
    stored = np.zeros(stored_shape(job, x.shape), x.dtype)
    _input_in(job, stored)[...] = x
    return stored


def _input_in(job: Job, stored: Any) -> Any:
    """A view with its channels last."""
    x = _moved(stored, _stored_channel_axis(job), -1)
    if job.margin:
        x = x[(..., *[slice(start, -end or None) for start, end in _margins(job)], slice(None))]
    return x[..., ::-1] if job.reversed_channels else x


def _moved(x: Any, source: int, destination: int) -> Any:
    axes = list(range(x.ndim))
    axes.insert(destination % x.ndim, axes.pop(source))
    return x.transpose(axes)


def call(job: Job, stored: Sequence[Any]) -> Callable[[], Any]:
    """`stored` holds the inputs, each in its `stored_shape`."""
    arrays = [_moved(_input_in(job, x), -1, 1 if job.channels_first else -1) for x in stored]
    if isinstance(job, Processed):
        return partial(image_processor(job.build()), arrays)
    if isinstance(job, Photos):
        return _preprocessing(job, job.paths if isinstance(job, Files) else arrays)
    if job.kind == "zoom":
        factors = np.divide(job.size, job.spatial).tolist()
        return partial(compat.scipy.zoom, arrays[0][0, ..., 0], factors, order=ORDERS[job.method])
    if job.kind == "skimage":
        return partial(compat.skimage.resize, arrays[0][0], job.size, ORDERS[job.method])
    first = 2 if job.channels_first else 1
    axes = tuple(range(first, first + len(job.spatial)))
    options: dict[str, Any] = {"method": job.method, "like": job.like, "antialias": job.antialias}
    windows: dict[str, Any] = {"window": job.window, "stride": job.stride, "padding": job.padding}
    calls: dict[str, Callable[..., Any]] = {
        "resize": partial(cuops.resize, size=job.size, **options),
        "gradient": partial(cuops.resize_grad, input_size=job.spatial, **options),
        "nearest": partial(cuops.upsample_nearest, factor=job.window),
        "nearest gradient": partial(cuops.upsample_nearest_grad, factor=job.window),
        "patches": partial(cuops.extract_patches, patch=job.window, stride=job.stride),
        "fold": partial(cuops.fold_patches, size=job.spatial, stride=job.stride),
        "pool": partial(cuops.max_pool_with_argmax, index_dtype=job.index_dtype, **windows),
        "unpool": partial(cuops.max_unpool, window=job.window, check=job.check),
    }
    calls["pool gradient"] = partial(
        cuops.max_unpool, size=job.spatial, reduce="sum", check=False, **windows
    )
    calls["tile"] = calls["patches"]
    calls["blend"] = partial(calls["fold"], reduce="mean", weights=job.method)
    return partial(calls[job.kind], *arrays, axes=axes)


def _preprocessing(job: Photos, images: Sequence[Any]) -> Callable[[], Any]:
    boxes = job.boxes()
    fit: dict[str, Any] = {"fit": "crop" if job.shortest_edge else "stretch"}
    if job.kind == "letterbox":
        fit = {"fit": "pad", "pad_value": GREY, "channel_order": (2, 1, 0)}
    return lambda: cuops.preprocess(
        images,
        job.size,
        **fit,
        shortest_edge=job.shortest_edge,
        boxes=next(boxes),
        method=job.method,
        like=job.like,
        antialias=job.antialias,
        rescale=RESCALE,
        mean=job.mean,
        std=job.std,
        channels_first=True,
    )
