"""Checks for the attributes of ONNX's operators."""

from collections.abc import Collection

from cuops.ops.arguments import one_of


def string_among(name: str, value: str | bytes, choices: Collection[str]) -> str:
    """A model holds its strings as bytes."""
    return one_of(name, value.decode("latin-1") if isinstance(value, bytes) else value, choices)
