"""Tensors as `map_patches` needs them, and the gradients of its cut and its blend.

The kernels compute the values either way. The backward passes are made of torch's own ops, and so
have gradients themselves.
"""

import functools
from contextlib import AbstractContextManager
from typing import Any

import numpy as np
import torch

from cuops.core import backends
from cuops.core.arrays import dtype_name_of
from cuops.core.backends import Buffer
from cuops.core.dispatch import allocate_aligned
from cuops.core.shapes import Shape, with_sizes
from cuops.core.windows import Edge, inputs_at
from cuops.interop.torch.arguments import plain
from cuops.interop.torch.autograd import has_tangent, is_transformed, needs_derivative
from cuops.interop.torch.tensors import DTYPES, NAME_OF, Tensor, is_lazy, on_stream_of, readable
from cuops.tiling.grid import Grid, along
from cuops.tiling.kinds import Allocator, Kind
from cuops.tiling.weights import Blend, item_pitch


def kind_of(name: str, x: Tensor) -> Kind:
    if x.dtype not in NAME_OF:
        dtype_name_of(name, x)  # which says what is wrong
    if is_transformed([x]) or has_tangent(x):
        raise TypeError(
            f"{name} must not be under torch.func or carry a forward-mode tangent; tiled inference "
            "has only the gradient of backward and torch.autograd.grad"
        )
    return _Tensors(x) if x.is_cuda else _on_host()


class _Tensors(Kind):
    def __init__(self, x: Tensor) -> None:
        super().__init__(backends.named("cuda").device if x.is_cuda else backends.HOST, x.device)
        self._like = plain(x).new_empty(0)

    def scope(self) -> AbstractContextManager[Any]:
        return on_stream_of(self._like)

    def empty(
        self, shape: Shape, dtype_name: str, allocate: Allocator = allocate_aligned
    ) -> tuple[Tensor, Buffer]:
        if self.home is not backends.HOST or 0 in shape:
            x = self._like.new_empty(shape, dtype=DTYPES[dtype_name])
            return x, self.view(x)
        # NumPy asks for huge pages. Faulting torch's small ones in takes as long as the blend.
        if dtype_name == "bfloat16":
            bits, memory = self.empty(shape, "uint16", allocate)
            return bits.view(torch.bfloat16), memory
        memory = allocate(self.home, shape, dtype_name)
        return torch.from_numpy(memory), memory

    def view(self, x: Tensor) -> Buffer:
        return readable(x)

    def check_writable(self, out: Tensor) -> None:
        if needs_derivative([out]) or is_lazy(out):
            raise ValueError("out must be a plain tensor, with no gradient and no lazy conjugate")
        if out.is_inference() and not torch.is_inference_mode_enabled():
            raise ValueError(
                "out must not be an inference tensor outside torch.inference_mode; pass out.clone()"
            )
        super().check_writable(out)
        torch.autograd.graph.increment_version(out)  # a backward that saved its values must fail

    def used(self, x: Tensor) -> None:
        """The kernels ran on torch's own stream."""

    def needs_gradient(self, x: Tensor) -> bool:
        return x.requires_grad and torch.is_grad_enabled()  # type: ignore[no-any-return]

    def as_cut(self, tiles: Tensor, x: Tensor, grid: Grid, first: int, edge: Edge) -> Tensor:
        return _Cut.apply(plain(x), [tiles], grid, first, edge)

    def linked(self, link: Any, y: Tensor, grid: Grid, blend: Blend, first: int) -> Tensor:
        return _Link.apply(link, plain(y), grid, blend, first)

    def as_blended(self, result: Tensor, link: Tensor) -> Tensor:
        return _Blended.apply(link, [result])


@functools.cache
def _on_host() -> Kind:
    return _Tensors(torch.empty(0, device="cpu"))


class _Cut(torch.autograd.Function):  # type: ignore[misc]
    """The tiles come in a list. An input would leave as a view, which `fn` may not change."""

    @staticmethod
    def forward(
        ctx: Any, x: Tensor, tiles: list[Tensor], grid: Grid, first: int, edge: Edge
    ) -> Tensor:
        ctx.cut = x.shape, grid, first, edge
        return tiles.pop()

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        shape, grid, first, edge = ctx.cut
        total = gradient.new_zeros(shape)
        for number, tile in enumerate(gradient, first):
            (item, index), (there, here) = grid.locate(number), grid.inside(number)
            if edge == "constant":
                tile = tile[along(grid.axes, here)]
            else:
                there = [grid.reach(a, g, g, edge) for a, g in enumerate(index)]
                for a, (axis, start) in enumerate(zip(grid.axes, grid.origin(number), strict=True)):
                    shown = inputs_at(np.arange(grid.patch[a]) + start, grid.sizes[a], edge)
                    places = torch.from_numpy(shown - there[a].start).to(tile.device)
                    reached = with_sizes(tile.shape, [axis], [there[a].stop - there[a].start])
                    tile = tile.new_zeros(reached).index_add(axis, places, tile)
            (total if grid.items is None else total[item])[along(grid.axes, there)] += tile
        return total, None, None, None, None


class _Link(torch.autograd.Function):  # type: ignore[misc]
    """Stands for the result, in no memory. A chain of them holds no prediction's values."""

    @staticmethod
    def forward(
        ctx: Any, earlier: Tensor | None, y: Tensor, grid: Grid, blend: Blend, first: int
    ) -> Tensor:
        ctx.batch = y.shape, grid, blend, first
        shape = with_sizes(y.shape[1:], grid.axes, grid.sizes)
        shape = shape if grid.items is None else (grid.items, *shape)
        return y.new_empty_strided(shape, [0] * len(shape))

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        shape, grid, blend, first = ctx.batch
        tiles = gradient.new_zeros(shape)
        for place in range(shape[0]):
            (item, index), (there, here) = grid.locate(first + place), grid.inside(first + place)
            offset = item * item_pitch(grid)
            box = (slice(there[0].start + offset, there[0].stop + offset), *there[1:])
            index = (index[0] + item * grid.counts[0], *index[1:])
            shares = blend.weights(index, here) * blend.gains(box)
            shares = shares.reshape(with_sizes((1,) * (len(shape) - 1), grid.axes, shares.shape))
            part = (gradient if grid.items is None else gradient[item])[along(grid.axes, there)]
            tiles[place][along(grid.axes, here)] = part * torch.from_numpy(shares).to(part.device)
        return gradient if ctx.needs_input_grad[0] else None, tiles, None, None, None


class _Blended(torch.autograd.Function):  # type: ignore[misc]
    @staticmethod
    def forward(ctx: Any, link: Tensor, result: list[Tensor]) -> Tensor:
        return result.pop()

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None]:
        return gradient, None
