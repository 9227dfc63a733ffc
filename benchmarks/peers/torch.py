"""torch, in both of its layouts."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import torch
from torch.nn import functional

from benchmarks import tiling
from benchmarks.jobs import Array, Job, Way, spatial_indices
from benchmarks.photos import RESCALE, Photos

_MODES = {"nearest": "nearest", "linear": "bilinear", "cubic": "bicubic", "lanczos3": "lanczos"}


def layouts(x: Array, device: str) -> list[Any]:
    """The same NCHW tensor, stored channels-last and channels-first."""
    tensor = torch.from_numpy(x).to(device).movedim(-1, 1)
    return [tensor, tensor.contiguous()]


def read(result: Any) -> Array:
    return result.movedim(1, -1).cpu().numpy()  # type: ignore[no-any-return]


def ways(job: Job, inputs: Sequence[Array], device: str) -> Iterator[Way]:
    if isinstance(job, Photos):
        yield _photo_loop(job, inputs, device)
    elif job.is_tiling:
        loop = tiling.loop(job, inputs[0], torch, lambda x: torch.from_numpy(x).to(device))
        yield Way(loop, lambda result: result.cpu().numpy())
    elif job.kind in ("patches", "fold"):
        yield from _patch_ways(job, inputs[0], device)
    elif job.kind == "unpool":
        indices = layouts(spatial_indices(job, inputs[1]), device)
        for pair in zip(layouts(inputs[0], device), indices, strict=True):
            yield Way(partial(functional.max_unpool2d, *pair, job.window), read)
    elif job.kind == "pool gradient":
        indices = layouts(spatial_indices(job, inputs[1]), device)
        for pair in zip(layouts(inputs[0], device), indices, strict=True):
            yield _pool_gradient(job, *pair)
    elif len(job.spatial) == 2 and job.kind not in ("zoom", "skimage"):  # no volume is antialiased
        for x in layouts(inputs[0], device):
            yield _way(job, x)


def _zero_image(job: Job, like: Any) -> Any:
    layout = torch.contiguous_format if like.is_contiguous() else torch.channels_last
    return like.new_zeros((*like.shape[:2], *job.spatial)).contiguous(memory_format=layout)


def _pool_gradient(job: Job, gradient: Any, indices: Any) -> Way:
    window = ([n, n] for n in (job.window, job.stride, job.padding, 1))
    backward = torch.ops.aten.max_pool2d_with_indices_backward
    return Way(
        partial(backward, gradient, _zero_image(job, gradient), *window, False, indices), read
    )


def _way(job: Job, x: Any) -> Way:
    if job.kind == "pool":
        pool = partial(
            functional.max_pool2d, x, job.window, job.stride, job.padding, return_indices=True
        )
        return Way(pool, lambda result: read(result[0]))
    if job.kind == "nearest":
        return Way(partial(functional.interpolate, x, job.size), read)
    antialias = job.antialiases and not job.enlarges
    resize = partial(
        functional.interpolate, size=job.size, mode=_MODES[job.method], antialias=antialias
    )
    if job.kind in ("gradient", "nearest gradient"):
        image = _zero_image(job, x)
        resized = resize(image.requires_grad_())
        return Way(lambda: torch.autograd.grad(resized, image, x, retain_graph=True)[0], read)
    if x.dtype == torch.float16 and x.device.type == "cpu":  # which has no antialiased kernel
        return Way(lambda: resize(x.float()).half(), read)
    return Way(partial(resize, x), read)


def _patch_ways(job: Job, x: Array, device: str) -> Iterator[Way]:
    batch, channels, side = job.image[0], job.image[-1], job.window
    if job.kind == "fold":
        columns = torch.from_numpy(x).to(device).permute(0, 5, 3, 4, 1, 2)
        columns = columns.reshape(batch, channels * side * side, -1).contiguous()
        yield Way(partial(functional.fold, columns, job.spatial, side, stride=job.stride), read)
        return
    last, first = layouts(x, device)
    views = last.unfold(2, side, job.stride).unfold(3, side, job.stride).movedim(1, -1)
    yield Way(views.contiguous, lambda result: result.cpu().numpy())
    if job.dtype != "uint8":
        yield Way(
            partial(functional.unfold, first, side, stride=job.stride),
            lambda result: read(
                result.reshape(batch, channels, side, side, *job.grid).permute(0, 1, 4, 5, 2, 3)
            ),
        )


def _photo_loop(job: Photos, inputs: Sequence[Array], device: str) -> Way:
    photos = [torch.from_numpy(x).to(device)[None].movedim(-1, 1) for x in inputs]
    mean, std = (torch.tensor(x, device=device)[:, None, None] for x in (job.mean, job.std))
    gain, bias, boxes = RESCALE / std, -mean / std, job.box_lists()
    dtype = torch.uint8 if device == "cpu" else torch.float32  # only a CPU antialiases bytes

    def resize(photo: Any, box: list[int]) -> Any:
        left, top, right, bottom = box
        crop, size = photo[..., top:bottom, left:right].to(dtype), job.resized(*photo.shape[2:])
        resized = functional.interpolate(
            crop, size, mode=_MODES[job.method], antialias=job.antialiases
        )
        return resized[(..., *job.centre(size))]

    return Way(
        lambda: torch.addcmul(bias, torch.cat(list(map(resize, photos, next(boxes)))), gain), read
    )
