"""The one JAX primitive, and its rules. Its derivative and its transpose are calls of itself."""

from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
from jax.extend.core import Primitive
from jax.interpreters import ad, batching, mlir

from cuops.interop.calls import Call
from cuops.interop.jax import eager, staged

PRIMITIVE = Primitive("cuops")
PRIMITIVE.multiple_results = True


def bind(call: Call, *arrays: Any) -> list[Any]:
    return list(PRIMITIVE.bind(*_varying_alike(arrays), call=call))


def _varying_alike(arrays: Sequence[Any]) -> Sequence[Any]:
    """Inside `shard_map`, a gradient is summed over the axes that only other inputs vary along."""
    varying = [jax.typeof(x).mat.varying for x in arrays]
    every = frozenset().union(*varying)
    return [
        x if own == every else jax.lax.pcast(x, tuple(every - own), to="varying")
        for x, own in zip(arrays, varying, strict=True)
    ]


_compiled = jax.jit(bind, static_argnums=0)


def _evaluate(*values: Any, call: Call) -> list[Any]:
    arrays = [x if isinstance(x, jax.Array) else jnp.asarray(x) for x in values]
    if device := eager.only_device(arrays):
        return eager.evaluate(call, arrays, device)
    with jax.disable_jit(False):  # XLA brings the shards together
        return list(_compiled(call, *arrays))


def _result_types(*inputs: Any, call: Call) -> list[Any]:
    x = inputs[0]
    replicated = x.sharding.update(spec=jax.P())
    return [
        x.update(shape=shape, dtype=jnp.dtype(dtype_name), weak_type=False, sharding=replicated)
        for shape, dtype_name in call.results(inputs)
    ]


def _jvp(
    inputs: Sequence[Any], tangents: Sequence[Any], *, call: Call
) -> tuple[list[Any], list[Any]]:
    results = bind(call, *inputs)
    zeros = [ad.Zero(jax.typeof(y).to_tangent_aval()) for y in results]
    if not jnp.issubdtype(results[0].dtype, jnp.inexact):
        return results, zeros
    (values, given), own, moved = call.split(inputs), call.split(tangents)[0], []
    if not all(map(_is_zero, own)):
        call.request.check_differentiable()  # now, or the error would come from inside a callback
        indices = given or call.split(results)[1]
        moved = bind(call.derivative(values), *map(ad.instantiate_zeros, own), *indices)
    terms = [
        _scaled(bind(call.slope(index), *inputs)[0], tangent)
        for index, tangent in enumerate(call.parameters(tangents))
        if not _is_zero(tangent)
    ]
    if terms:
        terms += [y.astype(terms[0].dtype) for y in moved]
        moved = [sum(terms[1:], terms[0]).astype(results[0].dtype)]
    return results, moved + zeros[len(moved) :]


def _scaled(slope: Any, tangent: Any) -> Any:
    """The tangent's axes are those that `vmap` added, and come first."""
    return slope * jnp.expand_dims(tangent.astype(slope.dtype), range(tangent.ndim, slope.ndim))


def _transpose(cotangents: Sequence[Any], *inputs: Any, call: Call) -> list[Any]:
    (values, indices), (cotangents, made_indices) = call.split(inputs), call.split(cotangents)
    if made_indices or any(map(ad.is_undefined_primal, indices)):
        raise TypeError("pooling and indices are not linear, so have no transpose; use jax.vjp")
    gradients: list[Any] = [None] * len(inputs)
    if all(map(_is_zero, cotangents)):
        return gradients
    types = [x.aval if ad.is_undefined_primal(x) else jax.typeof(x) for x in values]
    transposed = call.derivative(types).transpose()
    spread = bind(transposed, *map(ad.instantiate_zeros, cotangents), *indices)
    for position, (x, gradient) in enumerate(zip(values, spread, strict=True)):
        if ad.is_undefined_primal(x):
            gradients[position] = _sharded_like(x.aval, gradient)
    return gradients


def _sharded_like(aval: Any, x: Any) -> Any:
    """Results are replicated, but a gradient's type has its input's explicit sharding."""
    return jax.reshard(x, aval.sharding) if any(aval.sharding.spec) else x


def _is_zero(tangent: Any) -> bool:
    return isinstance(tangent, ad.Zero)


def _batch(
    inputs: Sequence[Any], axes: Sequence[int | None], *, call: Call
) -> tuple[list[Any], list[int]]:
    pairs = list(zip(inputs, axes, strict=True))
    size = next(x.shape[axis] for x, axis in pairs if axis is not None)
    results = bind(call.batched(), *[batching.bdim_at_front(*pair, size) for pair in pairs])
    return results, [0] * len(results)


PRIMITIVE.def_impl(_evaluate)
PRIMITIVE.def_abstract_eval(_result_types)
ad.primitive_jvps[PRIMITIVE] = _jvp
ad.primitive_transposes[PRIMITIVE] = _transpose
batching.primitive_batchers[PRIMITIVE] = _batch
mlir.register_lowering(PRIMITIVE, staged.refuse_platform)
mlir.register_lowering(PRIMITIVE, staged.lowering(staged.on_cpu), platform="cpu")
mlir.register_lowering(PRIMITIVE, staged.lowering(staged.on_cuda), platform="cuda")
