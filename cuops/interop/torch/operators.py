"""The two registered ops: any public function's call, and its derivative.

Both get the call itself, flattened, and find its request by calling the function on abstract
arrays. So its checks run twice: on symbolic sizes in the fake op, and then in the real one.
"""

import functools
import inspect
import json
import pkgutil
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import torch

from cuops.core.shapes import Shape
from cuops.core.tracing import AbstractArray, Dispatched
from cuops.interop.calls import Call
from cuops.interop.torch import tensors
from cuops.interop.torch.arguments import checked
from cuops.interop.torch.autograd import parameter_gradient
from cuops.interop.torch.flatten import Restorer
from cuops.interop.torch.tensors import Tensor


class _Replay(NamedTuple):
    dispatched: Dispatched
    arrays: list[AbstractArray]  # as the function got them
    returned: Sequence[AbstractArray]  # the dispatched's first results, reshaped
    forced: str

    @property
    def call(self) -> Call:
        return Call(self.dispatched.request, self.forced)

    @property
    def sources(self) -> Sequence[AbstractArray]:
        """The dispatched's inputs that have a gradient. Any other is its indices or a parameter."""
        return self.call.split(self.dispatched.inputs)[0]


@functools.lru_cache(1024)
def _parsed(call: str) -> tuple[Callable[..., Any], str, list[Any], list[str], list[int]]:
    """A call that ends in the number of a parameter stands for its slope along that."""
    name, forced, trees, keywords, *slopes = json.loads(call)
    # By its public name, so that a saved `torch.export` program does not depend on our files.
    module, function = name.split(":")
    public = "." + ".".join(module.split(".")[:2]) if module.startswith("compat.") else ""
    checked_call = inspect.unwrap(pkgutil.resolve_name(f"cuops{public}:{function}"))
    return checked_call, forced, trees, keywords, slopes


def _replay(call: str, tables: list[Tensor], integers: list[int], traced: bool) -> _Replay:
    function, forced, trees, keywords, slopes = _parsed(call)
    restore = Restorer(tables, integers, traced)
    values, cut = list(map(restore, trees)), len(trees) - len(keywords)
    result = function(*values[:cut], **dict(zip(keywords, values[cut:], strict=True)))
    returned = result if isinstance(result, tuple) else (result,)
    dispatched = returned[0].maker
    for index in slopes:
        dispatched = dispatched._replace(request=dispatched.request.slope(index))
    return _Replay(dispatched, restore.arrays, returned, forced)


def _shaped(x: Tensor, shape: Shape) -> Tensor:
    """Drop-ins reshape only by adding, dropping, splitting or merging axes, so ranks tell."""
    return x if x.ndim == len(shape) else x.reshape(shape)


def _taken(x: Tensor, abstract: AbstractArray) -> Tensor:
    """An array of the call, or its tangent, as the dispatched takes it."""
    return x.movedim(-3, -1) if abstract.moved else _shaped(x, abstract.shape)


def _forward(
    call: str, arrays: list[Tensor], tables: list[Tensor], integers: list[int], *, fake: bool
) -> list[Tensor]:
    """What the function returns, then the indices that it drops or else an empty tensor."""
    replay = _replay(call, tables, integers, fake)
    first, *others = [_taken(arrays[x.index], x) for x in replay.dispatched.inputs]
    inputs = [first, *[x.to(first.device) for x in others]]  # a parameter may be on the host
    if fake:
        results = tensors.allocate(replay.call, inputs)
    else:
        results = tensors.compute(replay.call, [checked("x", x) for x in inputs])
    returned = [_shaped(y, x.shape) for y, x in zip(results, replay.returned, strict=False)]
    return returned + (results[len(returned) :] or [first.new_empty(0, dtype=torch.uint8)])


def _derivative(
    call: str,
    tangents: list[Tensor],
    indices: list[Tensor],
    tables: list[Tensor],
    integers: list[int],
    transposed: bool,
    *,
    fake: bool,
) -> list[Tensor]:
    """From tangents of the call's sources to that of its first result, or else the transpose."""
    replay = _replay(call, tables, integers, fake)
    dispatched, sources = replay.dispatched, replay.sources
    if transposed:
        taken, wanted = dispatched.abstract_results()[:1], [replay.arrays[x.index] for x in sources]
    else:
        taken, wanted = list(sources), [replay.returned[0]]
    inputs = list(map(_taken, tangents, taken))
    linear = replay.call.derivative(sources)
    make = tensors.allocate if fake else tensors.compute
    results = make(
        linear.transpose() if transposed else linear,
        inputs + [x.to(inputs[0].device) for x in indices],
    )
    if transposed:
        pairs = zip(results, sources, strict=True)
        results = [y.movedim(-1, -3).contiguous() if x.moved else y for y, x in pairs]
    return [_shaped(y, x.shape) for y, x in zip(results, wanted, strict=True)]


def _keep_forward(ctx: Any, inputs: Any, output: list[Tensor]) -> None:
    ctx.call, arrays, tables, ctx.integers = inputs
    replay = _replay(ctx.call, tables, ctx.integers, traced=True)
    ctx.sources, ctx.arrays = [x.index for x in replay.sources], len(arrays)
    indices = [arrays[x.index] for x in replay.dispatched.inputs[len(ctx.sources) :]]
    indices = indices or output[1 : len(replay.dispatched.results)]
    ctx.indices, ctx.tables = len(indices), len(tables)
    ctx.parameters = [x.index for x in replay.call.parameters(replay.dispatched.inputs)]
    ctx.needs = [x.requires_grad for x in arrays]
    ctx.save_for_backward(*indices, *tables, *(arrays if ctx.parameters else ()))


def _keep_derivative(ctx: Any, inputs: Any, output: list[Tensor]) -> None:
    ctx.call, _, indices, tables, ctx.integers, ctx.transposed = inputs
    ctx.indices = len(indices)
    ctx.save_for_backward(*indices, *tables)


def _forward_backward(ctx: Any, gradients: list[Tensor]) -> tuple[Any, ...]:
    saved = list(ctx.saved_tensors)
    cut, by_array = ctx.indices + ctx.tables, {}
    indices, tables, arrays = saved[: ctx.indices], saved[ctx.indices : cut], saved[cut:]
    if any(ctx.needs[source] for source in ctx.sources):
        results = derivative(ctx.call, gradients[:1], indices, tables, ctx.integers, True)
        by_array = dict(zip(ctx.sources, results, strict=True))
    for number, index in enumerate(ctx.parameters):
        call = json.dumps([*json.loads(ctx.call), number])
        slope = forward(call, arrays, tables, ctx.integers)[0]
        term = parameter_gradient(slope, gradients[0], arrays[index]).to(arrays[index].device)
        by_array[index] = by_array[index] + term if index in by_array else term
    return None, list(map(by_array.get, range(ctx.arrays))), [None] * len(tables), None


def _derivative_backward(ctx: Any, gradients: list[Tensor]) -> tuple[Any, ...]:
    saved = list(ctx.saved_tensors)
    indices, tables = saved[: ctx.indices], saved[ctx.indices :]
    if _replay(ctx.call, tables, ctx.integers, traced=True).call.parameters([None, *indices]):
        raise TypeError(
            "a compiled or exported call whose scale or translation needs a gradient has no "
            "second derivative; make the call outside the graph"
        )
    results = derivative(ctx.call, gradients, indices, tables, ctx.integers, not ctx.transposed)
    return None, results, [None] * len(indices), [None] * len(tables), None, None


def _registered(name: str, parameters: str, work: Any, keep: Any, backward: Any) -> Any:
    schema = f"({parameters}) -> Tensor[]"
    real = functools.partial(work, fake=False)
    # Inductor's CUDA graphs would replay old values of the tables, which are read on the host.
    tags = (torch.Tag.cudagraph_unsafe,)
    op = torch.library.custom_op(f"cuops::{name}", real, mutates_args=(), schema=schema, tags=tags)
    op.register_fake(functools.partial(work, fake=True))
    op.register_autograd(backward, setup_context=keep)
    return op


# Saved exports hold these schemas, with their names.
forward = _registered(
    "forward",
    "str call, Tensor[] arrays, Tensor[] tables, SymInt[] wholes",
    _forward,
    _keep_forward,
    _forward_backward,
)
derivative = _registered(
    "derivative",
    "str call, Tensor[] tangents, Tensor[] indices, Tensor[] tables, SymInt[] wholes, "
    "bool transposed",
    _derivative,
    _keep_derivative,
    _derivative_backward,
)
