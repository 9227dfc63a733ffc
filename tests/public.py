"""The public functions that take an array and run on a backend."""

import importlib
import inspect
import pkgutil

import cuops.compat

NOT_OPS = {
    "available_backends",
    "compute_spans",
    "fit_geometry",
    "identify_resize",
    "image_processor",
    "map_patches",
    "sliding_window_inference",
    "to_device",
    "to_numpy",
    "use_backend",
}


def exported(module):
    return getattr(module, "__all__", ())


def public_ops():
    drop_ins = pkgutil.iter_modules(cuops.compat.__path__, "cuops.compat.")
    modules = [cuops, *(importlib.import_module(module.name) for module in drop_ins)]
    members = (getattr(m, name) for m in modules for name in exported(m) if name not in NOT_OPS)
    return set(filter(inspect.isfunction, members))
