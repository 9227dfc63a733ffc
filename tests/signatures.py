"""A function's signature, in a form that compares with another library's."""

import inspect


def parameters(function):
    return [(p.name, p.kind, p.default) for p in inspect.signature(function).parameters.values()]
