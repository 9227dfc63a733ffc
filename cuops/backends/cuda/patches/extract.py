"""Extract patches: by tiles where words are narrow, and otherwise word by word."""

import math

from cuops.backends.cuda import sources
from cuops.backends.cuda.kernels import kernel, launch
from cuops.backends.cuda.patches.padding import Outside, padded_row_record
from cuops.backends.cuda.patches.tiles import by_tiles, tiling_of
from cuops.backends.cuda.patches.words import in_words, span
from cuops.backends.protocol import Layout, Program
from cuops.plans.base import AXIS_LIMIT, ceil_div, packed_strides
from cuops.plans.elements import STORAGE
from cuops.plans.patches import ExtractPatches
from cuops.plans.windows import Sweep, Window, sweep

_FILE = "patches.cu"
_NARROW_BYTES = 4  # up to here, working out each word's source costs more than moving it
_TILE_WORDS = (8192, 4096, 2048, 1024)  # the largest that fits is taken


def extract_patches(plan: ExtractPatches, source: Layout, target: Layout) -> Program:
    item = STORAGE[source.element].itemsize
    most = min(source.alignment, target.alignment) // item
    swept = sweep(source.shape, plan.axes, plan.windows)
    width, words = in_words(swept, most)
    word_bytes = width * item
    row = padded_row_record(swept, width, item, plan.pad_mode)
    outside = Outside(plan.fill, plan.pad_mode, row)
    if word_bytes <= _NARROW_BYTES:
        for limit in _TILE_WORDS:
            tiling = tiling_of(words, limit)
            if tiling and tiling.pays(word_bytes):
                return by_tiles(tiling, word_bytes, outside)
    return _by_words(words, word_bytes, outside)


def _by_words(words: Sweep, word_bytes: int, outside: Outside) -> Program:
    channels = Window(words.inner, words.inner, 1, 1, 0, 1)
    windows = [*words.windows, *[channels] * (words.inner > 1)]
    sizes = tuple(window.size for window in windows)
    patch_words = math.prod(window.taps for window in windows)
    count = words.outer * math.prod(window.grid for window in windows) * patch_words
    axes = [
        {**window._asdict(), "image_step": step}
        for window, step in zip(windows, packed_strides(sizes), strict=True)
    ]
    shape = sources.record(
        _FILE,
        "WordShape",
        axis=axes[::-1],
        patch_words=patch_words,
        image_words=math.prod(sizes),
        words=count,
        axes=len(axes),
        **outside.fields(windows),
    )
    short = max(count, words.outer * math.prod(sizes), *map(span, windows)) < AXIS_LIMIT
    threads = sources.constant(_FILE, "PATCH_THREADS")
    blocks = ceil_div(count, threads * sources.constant(_FILE, "WORDS_PER_THREAD"))
    function = kernel(
        _FILE, "extract_words", word_bytes, "u32" if short else "u64", outside.repeats
    )
    return launch(function, (blocks,), (threads,), shape)
