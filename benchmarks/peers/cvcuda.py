"""CV-CUDA's three resizes."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import cupy
import cvcuda

from benchmarks.jobs import Array, Job, Way, resized_shape

_MODES = {"nearest": "NEAREST", "linear": "LINEAR", "cubic": "CUBIC", "lanczos3": "LANCZOS"}
_FORMATS = {"uint8": "RGB8", "float32": "RGBf32"}


def ways(job: Job, inputs: Sequence[Array], device: str) -> Iterator[Way]:
    if job.kind not in ("resize", "nearest"):
        return
    x = cvcuda.as_tensor(cupy.asarray(inputs[0]), "NHWC" if len(job.spatial) == 2 else "NDHWC")
    mode, shape = getattr(cvcuda.Interp, _MODES[job.method]), resized_shape(job)
    calls = [partial(cvcuda.hq_resize, x, job.size, antialias=not job.enlarges, interpolation=mode)]
    if job.enlarges:
        calls.append(partial(cvcuda.resize, x, shape, mode))
    elif job.image[-1] == 3:
        pixels = getattr(cvcuda.Format, _FORMATS[job.dtype])
        calls.append(partial(cvcuda.pillowresize, x, shape, pixels, mode))
    for call in calls:
        yield Way(call, _read, lambda result: cupy.cuda.runtime.deviceSynchronize())


def _read(result: Any) -> Array:
    return cupy.asarray(result.cuda()).get()  # type: ignore[no-any-return]
