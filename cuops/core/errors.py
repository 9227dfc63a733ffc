"""What to do instead, after the usual mistakes. A hint ends an error message, or is empty.

Nothing here changes what a call accepts.
"""

import enum
import numbers
import os
from collections.abc import Collection, Iterator, Mapping, Sequence

MIXED_SIZES = "for images of different sizes, loop over them or call cuops.preprocess"

_DLPACK_CPU = 1

_CONVERSIONS = {
    "numpy.MaskedArray": (
        "pass {name}.astype(float).filled(numpy.nan), since any number in place of the masked "
        "values would mix with their neighbours; only resize and downsample take a mask"
    ),
    "zarr.Array": "pass dask.array.from_zarr({name}), which stays lazy, or read a part of it",
}

#: Other libraries' words, and ours for the same thing.
_SYNONYMS = {
    "pil": ("pillow",),
    "pillow-13": ("pillow",),
    "cv": ("opencv",),
    "cv2": ("opencv",),
    "pytorch": ("torch",),
    "torchvision": ("pillow", "torch"),
    "tf": ("tensorflow",),
    "litert": ("tflite",),
    "ndimage": ("scipy",),
    "skimage": ("scikit-image",),
    "replicate": ("edge",),
    "zeros": ("constant",),
    "avg": ("mean",),
    "average": ("mean",),
    "letterbox": ("pad",),
    "center_crop": ("crop",),
    "linear": ("bilinear",),
    "cubic": ("bicubic",),
}


def conversion(name: str, x: object, kind: str, device: int | None) -> str:
    """How to get an array from the argument `name`, of the type `kind` and on DLPack's `device`."""
    if advice := _CONVERSIONS.get(kind):
        return advice.format(name=name)
    if isinstance(x, str | os.PathLike):
        return f"cuops reads no files, so pass PIL.Image.open({name})"
    if isinstance(x, bytes | bytearray):
        return f"decode it with PIL.Image.open(io.BytesIO({name})), or use numpy.frombuffer"
    if x is None:
        return "check where it came from: cv2.imread gives None for a file that it cannot read"
    if isinstance(x, Mapping):
        return "pass the entry that holds the array"
    if isinstance(x, Iterator):
        return f"pass list({name})"
    if hasattr(x, "isel") and hasattr(x, "chunks"):  # xarray, whose `values` would load it all
        if x.chunks:
            return f"pass {name}.data, its Dask array, which stays lazy"
        return f"pass {name}.data, or {name}.chunk().data for a Dask array, which stays lazy"
    if hasattr(x, "shape") and (hasattr(x, "chunks") or hasattr(x, "chunking")):  # HDF5, netCDF
        return f"pass dask.array.from_array({name}), which stays lazy, or read a part of it"
    if device is None or (device == _DLPACK_CPU and hasattr(x, "__array__")):
        return f"convert it with numpy.asarray({name})"
    if device == _DLPACK_CPU:
        return f"convert it with numpy.from_dlpack({name})"
    return f"copy it to the CPU with its own library, or numpy.from_dlpack({name}, device='cpu')"


def choice_hint(value: object, choices: Collection[str]) -> str:
    """For a `value` that is not one of the names in `choices`."""
    if isinstance(value, numbers.Integral | enum.Enum):
        return "; pass the name, since each library numbers its constants its own way"
    if not isinstance(value, str):
        return ""
    word = value.lower().removeprefix("inter_")  # as OpenCV's constants begin
    meant = [repr(name) for name in (word, *_SYNONYMS.get(word, ())) if name in choices]
    return f"; did you mean {' or '.join(meant)}?" if meant else ""


def integer_hint(value: object) -> str:
    """For a `value` that is not an integer."""
    if isinstance(value, numbers.Real) and not isinstance(value, numbers.Integral):
        return "; round() it, or divide with // instead of /"
    return ""


def order_hint(wanted: Sequence[int], got: Sequence[int]) -> str:
    """For lengths that differ from the `wanted` ones."""
    if sorted(wanted) == sorted(got):
        return "; only the order differs: shapes and cuops's sizes have height before width"
    return ""
