"""cykooz-resizer: SIMD, with a thread for each core. It fills images allocated in advance."""

from collections.abc import Iterator, Sequence

import cykooz_resizer as cykooz
import numpy as np

from benchmarks.jobs import Array, Job, Way, resized_shape

_FILTERS = {"linear": "bilinear", "cubic": "catmull_rom", "lanczos3": "lanczos3"}
_PIXELS = {("uint8", 3): "U8x3", ("float32", 3): "F32x3"}
_RESIZER = cykooz.Resizer()  # it keeps its buffers from one image to the next


def ways(job: Job, inputs: Sequence[Array], device: str) -> Iterator[Way]:
    if job.kind not in ("resize", "nearest") or (job.dtype, job.image[-1]) not in _PIXELS:
        return
    pixels = cykooz.PixelType[_PIXELS[job.dtype, job.image[-1]]]
    algorithm = cykooz.ResizeAlg.nearest()
    if job.kind == "resize":
        algorithm = cykooz.ResizeAlg.convolution(cykooz.FilterType[_FILTERS[job.method]])
    pool = None if job.in_worker else cykooz.ResizerThreadPool()
    options = cykooz.ResizeOptions(algorithm, thread_pool=pool)
    sources = [cykooz.ImageData(*job.spatial[::-1], pixels, x.tobytes()) for x in inputs[0]]
    targets = [cykooz.ImageData(*job.size[::-1], pixels) for _ in sources]

    def resize() -> None:
        for source, target in zip(sources, targets, strict=True):
            _RESIZER.resize(source, target, options)

    def read(_: None) -> Array:
        data = b"".join(target.get_buffer() for target in targets)
        return np.frombuffer(data, job.dtype).reshape(resized_shape(job))

    yield Way(resize, read)
