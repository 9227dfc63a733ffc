"""Each function turns a packed NumPy array into a view of its shape, on the current backend."""

import sys

import numpy as np

from cuops import to_device


def sliced(x):
    return to_device(np.repeat(x, 2, axis=2))[:, :, 1::2]


def cropped(x):
    return to_device(np.pad(x, 1))[(slice(1, -1),) * x.ndim]


def transposed(x):
    return to_device(x.T.copy()).T


def channels_first_in_memory(x):
    return to_device(np.moveaxis(x, -1, 0).copy()).transpose(*range(1, x.ndim), 0)


def flipped(x):
    return to_device(x)[(slice(None, None, -1),) * x.ndim]


def broadcast(x):
    row = to_device(x[:1, :1, ..., :1].copy())
    return sys.modules[type(row).__module__].broadcast_to(row, x.shape)


def unaligned(x):
    return (
        to_device(np.frombuffer(bytearray(1) + x.tobytes(), "u1"))[1:]
        .view(x.dtype)
        .reshape(x.shape)
    )


def read_only(x):
    return np.frombuffer(x.tobytes(), x.dtype).reshape(x.shape)


def big_endian(x):
    return x.astype(x.dtype.newbyteorder(">"))


def field_of_records(x):
    records = np.zeros(x.shape, [("flag", "u1"), ("value", x.dtype)])
    records["value"] = x
    return records["value"]
