"""Preprocess a batch, with the images spread over the threads."""

import functools
from collections.abc import Sequence

import numpy as np

from cuops.backends import threads
from cuops.backends.host import HostArray
from cuops.backends.numpy.gather.once import CHUNK_BYTES
from cuops.backends.numpy.preprocess.place import finish, pad_around, pad_pixel
from cuops.backends.numpy.preprocess.resize import PILLOWS, Resize, resizer
from cuops.backends.protocol import Backend
from cuops.plans.elements import STORAGE
from cuops.plans.preprocess import Part, Preprocess

#: An image whose temporaries pass this goes alone, and shares the threads among its own tiles.
_LARGE_BYTES = 12_000_000
_WORTH_THREADS = 1 << 15  # pixels, read and written, for each output
_PLANNED_AHEAD = 16


def preprocess(
    backend: Backend,
    plan: Preprocess,
    images: Sequence[HostArray],
    out: HostArray,
    outputs: Sequence[int],
) -> Sequence[int]:
    targets = out.transpose(0, 2, 3, 1) if plan.channels_first else out
    padding, twins = pad_pixel(plan), _twins(plan)
    pixels, held = _costs(plan)

    @functools.lru_cache(1)  # twins come one after another
    def planned(m: int) -> tuple[Part, Resize]:
        part = plan.part(m)
        return part, resizer(backend, plan, part, bool(held[m] > _LARGE_BYTES))

    def make(task: tuple[int, Part, Resize]) -> None:
        m, part, resize = task
        image = images[plan.image_index[m]]
        target = targets[m, :, ::-1] if plan.flip[m] else targets[m]
        pad_around(target, part.place, padding)
        resized, element = resize(image[part.source])
        finish(plan, resized[part.window], element, target[part.place])

    order = np.array(sorted(outputs, key=twins.__getitem__))
    shared = (held <= _LARGE_BYTES) & (pixels >= _WORTH_THREADS)
    together, count = order[shared[order]].tolist(), max(_PLANNED_AHEAD, threads.thread_count())
    rounds = [together[first : first + count] for first in range(0, len(together), count)]
    input_bytes = int(plan.image_sizes.prod(axis=1).sum()) * images[0][0, 0].nbytes
    thread_bytes = int(held.max(initial=0, where=shared)) + 3 * CHUNK_BYTES
    for batch in rounds + order[~shared[order], None].tolist():
        # Planning is many short calls, which on several threads would queue for the GIL.
        tasks = [(m, *planned(twins[m])) for m in batch]
        threads.for_each(make, tasks, input_bytes=input_bytes, thread_bytes=thread_bytes)
    return ()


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
    item = 8 if plan.like in PILLOWS else STORAGE[plan.sums].itemsize
    return height * width + resized, (middle + resized) * plan.channels * item
