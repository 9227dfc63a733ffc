"""Compile a function, and compare it with itself in eager mode."""

import torch
from torch.utils._pytree import tree_leaves

from tests.samples import noise


def tensor(*shape, dtype="f4", seed=0):
    x = torch.from_numpy(noise(shape, dtype, seed=seed))
    return x.requires_grad_(x.is_floating_point() or x.is_complex())


class Compiled:
    """Each call asserts that results and gradients have the bits, strides and types of eager's."""

    def __init__(self, function, backend="aot_eager", fullgraph=True, **options):
        self.function, self.backend, self.compilations = function, backend, 0
        self.compiled = torch.compile(function, backend=self._count, fullgraph=fullgraph, **options)

    def _count(self, graph, inputs):
        """Afterwards, since the backend may tell Dynamo to start again with a float held fixed."""
        compiled = torch._dynamo.lookup_backend(self.backend)(graph, inputs)
        self.compilations += 1
        return compiled

    def __call__(self, *arguments, **keywords):
        actual = self.compiled(*arguments, **keywords)
        expected = self.function(*arguments, **keywords)
        assert type(actual) is type(expected)
        sources = [x for x in tree_leaves((arguments, keywords)) if _has_gradient(x)]
        got, want = _with_gradients(actual, sources), _with_gradients(expected, sources)
        torch.testing.assert_close(got, want, rtol=0, atol=0, equal_nan=True)
        for y, z in zip(tree_leaves(actual), tree_leaves(expected), strict=True):
            assert (y.requires_grad, y.is_contiguous()) == (z.requires_grad, z.is_contiguous())
        return actual


def _has_gradient(x):
    return isinstance(x, torch.Tensor) and x.requires_grad


def _with_gradients(result, sources):
    results = tree_leaves(result)
    ends = list(filter(_has_gradient, results))
    if not ends:
        return results
    seeded = torch.Generator().manual_seed(0)
    cotangents = [torch.randn(y.shape, dtype=y.dtype, generator=seeded) for y in ends]
    # In the results' layout, as torch.compile makes them.
    cotangents = [torch.empty_like(y).copy_(z) for y, z in zip(ends, cotangents, strict=True)]
    return [*results, *torch.autograd.grad(ends, sources, cotangents, allow_unused=True)]
