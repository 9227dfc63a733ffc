"""A request is a checked call. Its derivative and its batched form are requests too."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, NamedTuple, Self, TypeVar

from cuops.core.backends import Backend, Layout, Program
from cuops.core.dtypes import FLOATS, NARROWED, REAL_PART
from cuops.core.plans import Plan, prepare
from cuops.core.shapes import Chunks, Shape, edges, positions

T = TypeVar("T")

#: The shape and the dtype name of each result.
Results = tuple[tuple[Shape, str], ...]


class ChunkTask(NamedTuple):
    """The request that makes one chunk of the results."""

    position: Shape
    request: "Request"
    sources: Sequence[tuple[int, Shape]]  # the number of each input, and the position of its chunk


class Chunked(NamedTuple):
    """A request, cut into tasks that each read whole chunks."""

    inputs: Sequence[Chunks]  # those that the inputs must get first
    result: Chunks
    tasks: Sequence[ChunkTask]


class Request:
    """A checked call, as a frozen dataclass. It tells backends and adapters all that they need.

    `shape` and `dtype_name` describe the call's first array.
    """

    #: What the public function calls that array.
    argument: ClassVar[str] = "x"
    #: Whether it has one input, whose strides are worth a program of their own.
    reads_views: ClassVar[bool] = False

    @property
    def is_ragged(self) -> bool:
        """Whether it takes any number of arrays of values, whose sizes its plan holds.

        Such a request hardly ever repeats, so it stays out of the cache, and its kernels read any
        strides. Any other has one array of values, and then perhaps indices or a mask.
        """
        return False

    @property
    def has_parameters(self) -> bool:
        """Whether it has parameters in the place of indices, as `core.parameters` describes."""
        return False

    def slope(self, index: int, *, widens: bool = True) -> "Request":
        """The request, on the same inputs, for the result's derivative along that parameter.

        If it `widens`, a 16-bit float becomes float32: a slope can be far larger than any value.
        """
        raise NotImplementedError

    def split(self, arrays: Sequence[T]) -> tuple[Sequence[T], Sequence[T]]:
        """Inputs or results, as those that hold values and those that hold indices."""
        return (arrays, ()) if self.is_ragged else (arrays[:1], arrays[1:])

    def results(self, shape: Shape) -> Results:
        """Describe the results, without any planning."""
        raise NotImplementedError

    def plan(self, shape: Shape, dtype_name: str) -> Plan:
        """Work out the tables. Called once for each shape, after the results are allocated."""
        raise NotImplementedError

    def program(self, backend: Backend, layouts: Sequence[Layout]) -> Program:
        return prepare(backend, self.plan(layouts[0].shape, layouts[0].dtype_name), layouts)

    def derivative(self, shapes: Sequence[Shape], dtype_name: str) -> "Derivative":
        """The linear request on tangents, at arrays of values with these shapes."""
        return Derivative(self, tuple(shapes[0]), dtype_name, False, tuple(map(tuple, shapes[1:])))

    def check_differentiable(self) -> None:
        """Refuse a derivative that is really wanted, if the request has none."""

    def derivative_plan(self, shape: Shape, dtype_name: str, transposed: bool) -> Plan:
        """The plan of `derivative`. `shape` and `dtype_name` are always the original input's."""
        raise NotImplementedError

    def in_32_bits(self, shape: Shape) -> Self:
        """The request with each 64-bit dtype narrowed. Integer results then saturate sooner."""
        fields: Any = self
        names = {name: getattr(self, name, "") for name in ("dtype_name", "result")}
        changes = {name: NARROWED[wide] for name, wide in names.items() if wide in NARROWED}
        return replace(fields, **changes) if changes else self

    def keeps_channels(self, rank: int) -> bool:
        """Whether the results have the batch and the channels of an ``(N, C, ...)`` input."""
        return False

    def channels_last(self, dtype_name: str) -> "Request | None":
        """The request on such arrays with axis 1 at the end, unless that could change a result."""
        return None

    @property
    def halo_axes(self) -> tuple[int, ...]:
        """The spatial axes that may be chunked, since `whole_plan` can be cut along them."""
        return ()

    def joined_axes(self, rank: int) -> tuple[int, ...]:
        """The axes beside `halo_axes` along which one task needs every element."""
        return ()

    def whole_plan(self, shape: Shape, dtype_name: str) -> Plan:
        """The plan with one table for each axis, however long."""
        return self.plan(shape, dtype_name)

    def passing_axes(self, rank: int) -> dict[int, int]:
        """For each batch or channel axis of the results, that of the input."""
        raise NotImplementedError

    def for_chunk(self, shape: Shape, origin: Shape, chunk: Shape) -> "Request":
        """The request for the chunk that starts at `origin` of an input of `shape`."""
        return self

    def chunked(self, inputs: Sequence[Chunks]) -> Chunked:
        """Give a task to each chunk of the batch and channel axes."""
        chunks, shape = inputs[0], tuple(map(sum, inputs[0]))
        passing = self.passing_axes(len(shape))
        require_unchunked(self.argument, chunks, set(range(len(shape))) - set(passing.values()))
        sizes, tasks = self.results(shape)[0][0], []
        origins = itertools.product(*[edges(lengths)[:-1] for lengths in chunks])
        for at, *chunk in zip(positions(chunks), origins, itertools.product(*chunks), strict=True):
            position = tuple([at[passing[a]] if a in passing else 0 for a in range(len(sizes))])
            sources = [(number, at) for number in range(len(inputs))]
            tasks.append(ChunkTask(position, self.for_chunk(shape, *chunk), sources))
        result = tuple([chunks[passing[a]] if a in passing else (n,) for a, n in enumerate(sizes)])
        return Chunked([chunks] * len(inputs), result, tasks)


def require_unchunked(name: str, chunks: Chunks, axes: set[int]) -> None:
    if cut := [axis for axis in sorted(axes) if len(chunks[axis]) > 1]:
        raise ValueError(
            f"{name} may be chunked only along its batch and channel axes, got shape "
            f"{tuple(map(sum, chunks))} in a grid of {tuple(map(len, chunks))} chunks; pass "
            f"{name}.rechunk({dict.fromkeys(cut, -1)})"
        )


@dataclass(frozen=True)
class Derivative(Request):
    """The linear map from tangents of `request`'s values to those of its results.

    `transposed` runs it backwards. It runs as ``run(derivative, *tangents, *indices)``, where
    `indices` is the original call's second input, else its second result, else nothing. Rounding,
    and scikit-image's clip, count as the identity, so nothing else depends on the values.

    The weights are real, so nothing is conjugated. A real input gets the real part of a complex
    cotangent.
    """

    request: Request
    shape: Shape  # of the request's first input
    dtype_name: str
    transposed: bool = False
    other_shapes: tuple[Shape, ...] = ()  # of a ragged request's other inputs

    @property
    def is_ragged(self) -> bool:
        return self.request.is_ragged

    @property
    def has_parameters(self) -> bool:
        return self.request.has_parameters

    def slope(self, index: int, *, widens: bool = True) -> Request:
        return replace(self, request=self.request.slope(index, widens=False))

    def transpose(self) -> Self:
        return replace(self, transposed=not self.transposed)

    def results(self, shape: Shape) -> Results:
        if self.transposed:
            return tuple([(own, self.dtype_name) for own in (self.shape, *self.other_shapes)])
        return tuple(self.split(self.request.results(self.shape))[0])

    def plan(self, shape: Shape, dtype_name: str) -> Plan:
        # Kernels trust the plan, and would read past the end of a smaller array.
        wanted_shape, wanted = self.transpose().results(shape)[0]
        if shape != wanted_shape:
            raise ValueError(f"the tangent must have the shape {wanted_shape}, got {shape}")
        if dtype_name != wanted:
            raise TypeError(f"the tangent must have the dtype {wanted}, got {dtype_name}")
        return self.linear_plan()

    def linear_plan(self) -> Plan:
        self.request.check_differentiable()
        names = self.dtype_name, self.request.results(self.shape)[0][1]
        if not all(name in FLOATS or name in REAL_PART for name in names):
            raise TypeError(
                f"a derivative needs a float or complex input and result, got {' and '.join(names)}"
            )
        return self.request.derivative_plan(self.shape, self.dtype_name, self.transposed)

    def derivative(self, shapes: Sequence[Shape], dtype_name: str) -> Self:
        return self  # it is linear

    def derivative_plan(self, shape: Shape, dtype_name: str, transposed: bool) -> Plan:
        return (self.transpose() if transposed else self).linear_plan()

    def keeps_channels(self, rank: int) -> bool:
        return self.request.keeps_channels(rank)

    def channels_last(self, dtype_name: str) -> Request | None:
        moved = self.request.channels_last(self.dtype_name)
        batch, channels, *spatial = self.shape
        return moved and replace(self, request=moved, shape=(batch, *spatial, channels))


@dataclass(frozen=True)
class Batched(Request):
    """`request` for each item of `count` leading axes, which all inputs and results have.

    Indices and ranges are counted within an item, as if it were the whole array.
    """

    request: Request
    count: int

    @property
    def is_ragged(self) -> bool:
        return self.request.is_ragged

    @property
    def has_parameters(self) -> bool:
        return self.request.has_parameters

    def slope(self, index: int, *, widens: bool = True) -> Request:
        return replace(self, request=self.request.slope(index, widens=widens))

    def results(self, shape: Shape) -> Results:
        leading, results = shape[: self.count], self.request.results(shape[self.count :])
        return tuple([((*leading, *item), dtype_name) for item, dtype_name in results])

    def plan(self, shape: Shape, dtype_name: str) -> Plan:
        return self.request.plan(shape[self.count :], dtype_name).batched(shape[: self.count])

    def check_differentiable(self) -> None:
        self.request.check_differentiable()

    def derivative_plan(self, shape: Shape, dtype_name: str, transposed: bool) -> Plan:
        item = Derivative(self.request, shape[self.count :], dtype_name, transposed)
        return item.linear_plan().batched(shape[: self.count])
