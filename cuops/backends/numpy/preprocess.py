"""Preprocess a batch, with the images spread over the threads."""

import functools
from collections.abc import Callable

import numpy as np

from cuops.backends import numpy as this_backend
from cuops.backends import programs
from cuops.backends.numpy import threads
from cuops.backends.numpy.arrays import HostArray
from cuops.backends.numpy.convert import narrow, widen_into
from cuops.backends.numpy.gather.once import CHUNK_BYTES, GatherOnce
from cuops.backends.numpy.scratch import temporary
from cuops.backends.protocol import Layout
from cuops.plans.elements import FLOATS, STORAGE
from cuops.plans.gather import Gather
from cuops.plans.preprocess import Part, Preprocess

#: An image whose temporaries pass this goes alone, and shares the threads among its own tiles.
_LARGE_BYTES = 12_000_000
#: Evenly spaced blocks drift from their spans, so their weights grow with the square of a side.
_LONGEST_BLOCKED_SIDE = 2048
_WORTH_THREADS = 1 << 15  # pixels, read and written, for each output
_FEW_CHANNELS = 4
_PLANNED_AHEAD = 16
_PILLOWS = ("pillow", "pillow-12")

#: From a part's source to the resized pixels, and the element that holds them.
_Resize = Callable[[HostArray], tuple[HostArray, str]]


def preprocess(plan: Preprocess, images: HostArray | list[HostArray], out: HostArray) -> None:
    outputs = out.transpose(0, 2, 3, 1) if plan.channels_first else out
    padding, twins = _padding(plan), _twins(plan)
    pixels, held = _costs(plan)

    @functools.lru_cache(1)  # twins come one after another
    def planned(m: int) -> tuple[Part, _Resize]:
        part = plan.part(m)
        return part, _resizer(plan, part, bool(held[m] > _LARGE_BYTES))

    def make(task: tuple[int, Part, _Resize]) -> None:
        m, part, resize = task
        image = images[plan.image_index[m]]
        target = outputs[m, :, ::-1] if plan.flip[m] else outputs[m]
        _pad_around(target, part.place, padding)
        resized, element = resize(image[part.source])
        _finish(plan, resized[part.window], element, target[part.place])

    order = np.argsort(twins, kind="stable")
    shared = (held <= _LARGE_BYTES) & (pixels >= _WORTH_THREADS)
    together, count = order[shared[order]].tolist(), max(_PLANNED_AHEAD, threads.thread_count())
    rounds = [together[first : first + count] for first in range(0, len(together), count)]
    input_bytes = int(plan.image_sizes.prod(axis=1).sum()) * images[0][0, 0].nbytes
    thread_bytes = int(held.max(initial=0, where=shared)) + 3 * CHUNK_BYTES
    for batch in rounds + order[~shared[order], None].tolist():
        # Planning is many short calls, which on several threads would queue for the GIL.
        tasks = [(m, *planned(twins[m])) for m in batch]
        threads.for_each(make, tasks, input_bytes=input_bytes, thread_bytes=thread_bytes)


def _twins(plan: Preprocess) -> list[int]:
    """For each output, the first that has the same box in an image of the same size."""
    firsts: dict[bytes, int] = {}
    keys = np.hstack([plan.image_sizes[plan.image_index], plan.boxes])
    return [firsts.setdefault(key.tobytes(), m) for m, key in enumerate(keys)]


def _costs(plan: Preprocess) -> tuple[HostArray, HostArray]:
    """About how many pixels each output touches, and the bytes of its middle and resized images."""
    width, height = (plan.boxes[:, 2:] - plan.boxes[:, :2]).T
    new_height, new_width = plan.size
    middle, resized = np.maximum(height * new_width, new_height * width), new_height * new_width
    item = 8 if plan.like in _PILLOWS else STORAGE[plan.sums].itemsize
    return height * width + resized, (middle + resized) * plan.channels * item


def _resizer(plan: Preprocess, part: Part, is_large: bool) -> _Resize:
    """What applies `part` to its source. It stays out of the cache, which boxes would flush."""
    source = (*[inputs.stop - inputs.start for inputs in part.source], plan.channels)
    layouts = Layout(source, plan.element, 1), Layout(part.shape, plan.resized_element, 1)
    program = functools.cache(lambda: programs.prepare(this_backend, part.plan, layouts))

    def by_program(x: HostArray) -> tuple[HostArray, str]:
        resized = np.empty(part.shape, STORAGE[plan.resized_element])
        program().run(x, resized)
        return resized, plan.resized_element

    if is_large or max(part.shape[:2]) > _LONGEST_BLOCKED_SIDE:
        return by_program
    # Other libraries go the way of `resize`, so that float sums fall on the same side of a tie.
    if not isinstance(part.plan, Gather) or plan.like not in (None, *_PILLOWS):
        return by_program
    once = GatherOnce(part.plan, plan.element, plan.resized_element)

    def by_blocks(x: HostArray) -> tuple[HostArray, str]:
        resized = once(x)
        spoiled = plan.element in FLOATS and _has_nan(resized, once.element)
        return by_program(x) if spoiled else (resized, once.element)

    return by_blocks


def _has_nan(x: HostArray, element: str) -> bool:
    if element == "bfloat16":
        return bool((x & 0x7FFF).max() > 0x7F80)
    return bool(np.isnan(x).any())


@np.errstate(all="ignore")
def _padding(plan: Preprocess) -> HostArray:
    """One pixel of the result."""
    values = plan.pad_value * plan.gain + plan.bias
    if plan.result == "bool":
        return np.asarray(values != 0)
    pixel = np.empty(plan.channels, STORAGE[plan.result])
    narrow(values, pixel, plan.result)
    return pixel


def _pad_around(target: HostArray, place: tuple[slice, ...], pixel: HostArray) -> None:
    rows, columns = place
    beside = target[rows]
    above, below = target[: rows.start], target[rows.stop :]
    for border in (above, below, beside[:, : columns.start], beside[:, columns.stop :]):
        if border.size:
            border[0] = pixel
            border[1:] = border[0]  # whole rows copy faster than pixels


def _finish(plan: Preprocess, resized: HostArray, element: str, target: HostArray) -> None:
    """Normalise and convert, as planes, so that NumPy's loops run along rows."""
    source, target = resized.transpose(2, 0, 1), target.transpose(2, 0, 1)
    if plan.resized_element == plan.result and not plan.normalises:
        for planes in _plane_groups(plan):
            np.copyto(target[planes], source[planes], casting="unsafe")
        return
    sums = STORAGE[plan.sums]
    gain, bias = (x.astype(sums)[:, None, None] for x in (plan.gain, plan.bias))
    in_place = target.dtype == sums and target.flags.c_contiguous
    step = max(CHUNK_BYTES // (source[:, 0].size * sums.itemsize), 1)
    for first in range(0, source.shape[1], step):
        band, result = source[:, first : first + step], target[:, first : first + step]
        values = widen_into(
            result if in_place else temporary(band.shape, sums, band), band, element
        )
        if plan.normalises:
            values *= gain
            values += bias
        for planes in () if in_place else _plane_groups(plan):
            narrow(values[planes], result[planes], plan.result)


def _plane_groups(plan: Preprocess) -> list[slice]:
    """A few interleaved channels are stored one by one, or NumPy would loop over them innermost."""
    if plan.channels_first or plan.channels > _FEW_CHANNELS:
        return [slice(None)]
    return [slice(c, c + 1) for c in range(plan.channels)]
