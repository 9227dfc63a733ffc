"""What a public function does while `torch.compile` or `torch.export` traces it."""

import json
from collections.abc import Callable
from typing import Any

import torch
from torch.autograd import forward_ad

from cuops.core import backends
from cuops.core.tracing import Signature
from cuops.interop.torch import operators
from cuops.interop.torch.flatten import Leaves, flattened


def record(
    function: Callable[..., Any],
    signature: Signature,
    arguments: tuple[Any, ...],
    keywords: dict[str, Any],
) -> Any:
    """Put the call in the graph as one op, or else break the graph and say why."""
    leaves = Leaves([], [], [], [])
    names = (*signature.positional, *["an extra argument"] * len(arguments))[: len(arguments)]
    trees = []
    for name, value in [*zip(names, arguments, strict=True), *keywords.items()]:
        trees.append(flattened(name, value, _role(signature, name), leaves))
    if obstacle := signature.obstacle or _obstacle(leaves):
        name = signature.name.partition(":")[2]
        reason = f"cuops cannot compile this call of {name}: {obstacle}"
        if leaves.arrays and torch.compiler.is_exporting():
            raise TypeError(reason)
        torch._dynamo.graph_break(msg=reason)
        return _eagerly(function, arguments, keywords)
    call = _described(signature.name, tuple(trees), tuple(keywords))
    *results, _ = operators.forward(call, leaves.arrays, leaves.tables, leaves.integers)
    if len(results) == 1:
        return results[0]
    return signature.pair(*results) if signature.pair else tuple(results)


def _role(signature: Signature, name: str) -> str:
    if name in signature.positional[: signature.arrays]:
        return "array"
    if name in signature.parameters:
        return "parameter"
    return "table" if name in signature.tables else "constant"


def _obstacle(leaves: Leaves) -> str | None:
    if leaves.obstacles:
        return leaves.obstacles[0]
    if not leaves.arrays:
        return "it takes no tensor; call it outside the compiled function"
    # A registered op would silently give these a tangent of zero.
    if torch._C._are_functorch_transforms_active() or forward_ad._current_level >= 0:
        return "torch.func and forward-mode gradients work only outside torch.compile"
    return None


@torch.compiler.disable  # type: ignore[untyped-decorator]
def _eagerly(function: Callable[..., Any], arguments: Any, keywords: dict[str, Any]) -> Any:
    return function(*arguments, **keywords)


@torch.compiler.assume_constant_result  # type: ignore[untyped-decorator]
def _described(name: str, trees: tuple[Any, ...], keywords: tuple[str, ...]) -> str:
    """The backend is the one that is forced now, while the call is traced."""
    return json.dumps([name, backends.forced_name(), trees, keywords])
