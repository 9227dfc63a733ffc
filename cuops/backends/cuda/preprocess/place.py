"""Any convention, dtype and channel count: resize an output by its host plan, then place it."""

from collections.abc import Iterable, Sequence

import numpy as np

from cuops.backends.chain import temporary_layout
from cuops.backends.cuda import driver, sources
from cuops.backends.cuda.arrays import alignment, empty, readable
from cuops.backends.cuda.driver import DeviceArray
from cuops.backends.cuda.kernels import C_TYPES, kernel
from cuops.backends.numpy.preprocess import pad_pixel
from cuops.backends.prepare import prepare
from cuops.backends.protocol import Backend, Layout
from cuops.plans.base import ceil_div
from cuops.plans.elements import STORAGE
from cuops.plans.preprocess import Part, Preprocess

_FILE = "place.cu"


def run_parts(
    backend: Backend,
    plan: Preprocess,
    images: Sequence[DeviceArray],
    out: DeviceArray,
    outputs: Iterable[int],
) -> None:
    tables = plan.gain, plan.bias, pad_pixel(plan)
    levels = driver.upload_in_stream(np.concatenate([table.view(np.uint8) for table in tables]))
    types = (C_TYPES[element] for element in (plan.resized_element, plan.result, plan.sums))
    place = kernel(_FILE, "place_pixels", *types)
    (height, width), threads = plan.size, sources.constant(_FILE, "PLACE_THREADS")
    across = ceil_div(width, threads)
    for m in outputs:
        part = plan.part(m)
        resized = readable(
            _resized(backend, plan, part, images[int(plan.image_index[m])])[part.window]
        )
        placement = sources.record(
            _FILE,
            "Placement",
            channel_stride=height * width if plan.channels_first else 1,
            pixel_stride=1 if plan.channels_first else plan.channels,
            blocks_across=across,
            width=width,
            channels=plan.channels,
            flip=plan.flip[m],
            normalises=plan.normalises,
            top=part.place[0].start,
            left=part.place[1].start,
            source_height=resized.shape[0],
            source_width=resized.shape[1],
        )
        place((height * across,), (threads,), (resized, out[m], levels, placement))


def _resized(backend: Backend, plan: Preprocess, part: Part, image: DeviceArray) -> DeviceArray:
    """The program stays out of the cache, which boxes would flush.

    Only the current stream reads its tables, and the memory pool is ordered by stream.
    """
    source = readable(image[part.source])
    target = temporary_layout(part.shape, plan.resized_element)
    layouts = Layout(source.shape, plan.element, alignment(source)), target
    resized = empty(part.shape, STORAGE[plan.resized_element])
    prepare(backend, part.plan, layouts).run(source, resized)
    return resized
