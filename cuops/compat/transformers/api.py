"""`image_processor`: find a processor's row, and check that row against the processor."""

import copy
import functools
import re
from collections.abc import Callable
from typing import Any

import numpy as np

from cuops.compat.transformers.images import read
from cuops.compat.transformers.kinds import beside
from cuops.compat.transformers.layouts import Layout, Outputs
from cuops.compat.transformers.settings import Settings
from cuops.compat.transformers.table import REFUSED, REFUSED_TWINS, ROWS, Row
from cuops.core.arrays import is_backend_array, is_cupy, library_of, type_name
from cuops.core.transfer import to_numpy

TOLERANCE = 2e-6

_PROBE_SIZES = ((75, 113), (147, 73))  # near 2:3 and 2:1, which take few tiles
_COLOURS = ("background_color", "high_res_background_color")  # derived when it is built
_FAILURES = (TypeError, ValueError, LookupError, AttributeError, ArithmeticError, RuntimeError)


def image_processor(processor: Any) -> Callable[..., dict[str, Any]]:
    """A function that gives what a transformers image processor gives, pixels within 2e-6.

    ``process = image_processor(AutoImageProcessor.from_pretrained(model))`` makes one, and
    ``model(**process(images, return_tensors="pt"))`` uses it. On creation it copies the
    processor's settings, and compares itself with the processor on two small images.

    Args:
        processor: An image processor with the Pillow or the torchvision backend, whose pixels are
            those of a CPU. A class, a subclass or a setting that cannot be matched is refused
            by name.

    Returns:
        A function from `images` to a dict with the processor's keys and values. It takes paths,
        Pillow images, or uint8 arrays of NumPy, CuPy or torch: one, a list, or a list for each
        sample. Its arrays are of the images' kind and on their device, and NumPy's for paths and
        Pillow images, unless its `return_tensors` is ``"pt"`` or ``"np"``.

    Example:
        >>> image_processor("facebook/detr-resnet-50")  # doctest: +ELLIPSIS
        Traceback (most recent call last):
        TypeError: processor must be one of transformers' image processors, got str; ...
    """
    row, name = _row_of(processor), type(processor).__name__
    values = copy.deepcopy(processor._merge_and_standardize_kwargs())
    values |= {key: getattr(processor, key, None) for key in _COLOURS}
    for key, wanted in row.needs.items():
        if (values[key] or 0) != wanted:
            raise ValueError(f"{name} is matched only with {key}={wanted!r}, got {values[key]!r}")
    settings = Settings(values | row.fixed | {"rule": row.rule, "like": _like(processor)})
    process = functools.partial(_process, row.layout, settings)
    _probe(processor, process, settings)
    return process


def _row_of(processor: Any) -> Row:
    kind = type(processor)
    name, bases = kind.__name__, {base.__name__ for base in kind.__mro__}
    if "ImageProcessingMixin" not in bases:
        raise TypeError(
            f"processor must be one of transformers' image processors, got {type_name(processor)}; "
            "pass AutoImageProcessor.from_pretrained(model), or a processor's image_processor"
        )
    stem = re.sub("ImageProcessor(Pil)?$", "", name)
    if not kind.__module__.startswith("transformers.models."):
        reason = "is not transformers' own class, so it may do anything"
    elif replaced := [key for key, value in vars(processor).items() if callable(value)]:
        reason = f"has a function as its {replaced[0]}"
    elif stem not in ROWS:
        reason = REFUSED.get(stem, "has no row in cuops's table")
    elif not bases & {"PilBackend", "TorchvisionBackend"}:
        reason = "uses neither Pillow nor torchvision; load it with backend='pil'"
    elif "TorchvisionBackend" in bases and stem in REFUSED_TWINS:
        reason = f"{REFUSED_TWINS[stem]}; load it with backend='pil'"
    elif "TorchvisionBackend" in bases and getattr(processor, "device", None) is not None:
        reason = f"has device={processor.device!r}; put the images on that device instead"
    elif not hasattr(processor, "_merge_and_standardize_kwargs"):
        reason = "keeps its settings in another way than in transformers 5.27"
    else:
        return ROWS[stem]
    raise ValueError(f"{name} cannot be matched: it {reason}")


def _like(processor: Any) -> str:
    """The library that the processor resizes with."""
    import PIL

    if processor.backend == "torchvision":
        return "torch"
    return "pillow-12" if int(PIL.__version__.partition(".")[0]) < 13 else "pillow"


def _process(
    layout: Layout, s: Settings, /, images: Any, *, return_tensors: Any = None, **others: Any
) -> Outputs:
    if others:
        raise TypeError(
            f"{next(iter(others))} is not taken, only images and return_tensors; give settings to "
            "the processor before image_processor, and call it itself for labels"
        )
    kind = return_tensors or s.return_tensors
    if kind not in (None, "np", "pt"):
        raise ValueError(f"return_tensors must be None, 'np' or 'pt', got {kind!r}")
    views, counts = read(s, images)

    def returned(x: Any) -> Any:
        if isinstance(x, list):
            return list(map(returned, x))
        if not (is_backend_array(x) or library_of(x)):
            return x
        if kind == "np":
            return to_numpy(x)
        if isinstance(x, np.ndarray):
            narrow = kind == "pt" and x.dtype == np.float64  # as torch reads Python's floats
            x = beside(np.asarray(x, np.float32 if narrow else None, order="C"), views[0].image)
        if kind == "pt" and is_backend_array(x):
            import torch

            return torch.from_dlpack(x) if is_cupy(x) else torch.from_numpy(x)
        return x

    return {key: returned(value) for key, value in layout(s, views, counts).items()}


def _probe(processor: Any, process: Callable[..., Outputs], s: Settings) -> None:
    from PIL import Image

    rng, name = np.random.default_rng(0), type(processor).__name__
    sizes = _PROBE_SIZES
    if not s.do_resize and isinstance(s.patch_size, int):  # only whole patches are taken then
        block = s.patch_size * (s.merge_size or s.pooling_kernel_size or 1)
        sizes = ((2 * block, 3 * block), (4 * block, block))
    shapes = [(*sizes[0], 3), (*sizes[1], 4 if s.do_convert_rgb else 3)]
    probes = [Image.fromarray(rng.integers(0, 256, shape, np.uint8)) for shape in shapes]
    try:
        theirs = dict(processor(probes, return_tensors=None))
        fault = _difference("the result", process(probes, return_tensors="np"), theirs)
    except _FAILURES as error:
        raise ValueError(
            f"{name} cannot be matched with {_changes(processor)}: probe images raise {error!r}"
        ) from error
    if fault:
        raise ValueError(
            f"{name} cannot be matched with {_changes(processor)}: on probe images, {fault}"
        )


def _difference(name: str, ours: Any, theirs: Any) -> str:
    """The first, or nothing. Without `return_tensors`, their arrays come as lists."""
    if isinstance(ours, dict):
        if ours.keys() != theirs.keys():
            return f"its keys are {sorted(theirs)}, not {sorted(ours)}"
        return next(filter(None, (_difference(k, ours[k], theirs[k]) for k in ours)), "")
    if isinstance(theirs, list | tuple) or isinstance(ours, list):
        if len(ours) != len(theirs):
            return f"{name} has {len(theirs)} items, not {len(ours)}"
        return next(filter(None, map(functools.partial(_difference, name), ours, theirs)), "")
    ours, theirs = np.asarray(ours), np.asarray(theirs)
    if (ours.shape, ours.dtype) != (theirs.shape, theirs.dtype):
        return f"{name} is {theirs.dtype} {theirs.shape}, not {ours.dtype} {ours.shape}"
    if ours.dtype.kind != "f":
        return "" if np.array_equal(ours, theirs) else f"{name} differs"
    error = np.abs(ours - theirs).max()
    return "" if error <= TOLERANCE else f"{name} differs by {error:.1e}"


def _changes(processor: Any) -> str:
    """The settings that are not the class's own, among which is the one at fault."""
    ours, usual = (x._merge_and_standardize_kwargs() for x in (processor, type(processor)()))
    changed = {key: value for key, value in ours.items() if value != usual[key]}
    shown = {key: dict(x) if hasattr(x, "shortest_edge") else x for key, x in changed.items()}
    return ", ".join(f"{key}={x!r}" for key, x in shown.items()) or "this release of transformers"
