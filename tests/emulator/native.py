"""The ctypes mirror of runtime/interface.h."""

import ctypes
import enum
from typing import NamedTuple


class Parameter(ctypes.Structure):
    _fields_ = (
        ("size", ctypes.c_uint),
        ("kind", ctypes.c_char),
        ("is_pointer", ctypes.c_bool),
        ("is_const", ctypes.c_bool),
    )


class Kernel(ctypes.Structure):
    _fields_ = (
        ("call", ctypes.c_void_p),
        ("dynamic_shared", ctypes.PYFUNCTYPE(ctypes.c_size_t)),
        ("image_start", ctypes.c_size_t),
        ("image_end", ctypes.c_size_t),
        ("parameters", ctypes.POINTER(Parameter)),
        ("parameter_count", ctypes.c_size_t),
    )


class Space(enum.IntEnum):
    READ_ONLY = 0
    GLOBAL = 1
    SHARED = 2


class Region(NamedTuple):
    start: int
    size: int
    space: Space


class Launch(ctypes.Structure):
    _fields_ = (
        ("kernel", ctypes.POINTER(Kernel)),
        ("arguments", ctypes.c_void_p),
        ("grid", ctypes.c_uint * 3),
        ("block", ctypes.c_uint * 3),
        ("blocks", ctypes.c_void_p),
        ("block_count", ctypes.c_size_t),
        ("regions", ctypes.c_void_p),
        ("region_count", ctypes.c_size_t),
        ("order", ctypes.c_int),
    )


class Fault(ctypes.Structure):
    _fields_ = (("site", ctypes.c_size_t), ("message", ctypes.c_char * 248))
