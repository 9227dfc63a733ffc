"""The request of `preprocess`: where each output comes from, the rule, and what values become."""

import itertools
import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import ClassVar, NamedTuple, Self

import numpy as np

from cuops.core.backends import Backend, Buffer, Layout, Program
from cuops.core.dtypes import NARROWED, REAL_PART, STORAGE
from cuops.core.plans import Plan, complex_parts, prepare, temporary_layout
from cuops.core.request import Chunked, ChunkTask, Request, Results, require_unchunked
from cuops.core.shapes import Chunks, Region, Shape, edges
from cuops.preprocessing.copies import clear, cut
from cuops.preprocessing.geometry import Geometry
from cuops.preprocessing.images import each_frame
from cuops.preprocessing.patch_layout import PatchLayout
from cuops.preprocessing.values import Values
from cuops.preprocessing.vjp import Forward, preprocess_vjp
from cuops.resample.cutting import narrowed
from cuops.resample.plan import Rule
from cuops.resample.primitives import Gather


class OutputPlan(NamedTuple):
    """How the host plans one output."""

    plan: Plan  # from ``image[source]`` to an array of `shape`
    source: Region  # counted within the crop, if there is one
    shape: Shape  # (height, width, channels)
    corner: Shape  # where that goes in the output, before any flip


@dataclass(frozen=True, eq=False)
class Preprocess(Request, Plan):
    """It takes arrays whose frames are the geometry's images, and serves as its own plan."""

    primitive: ClassVar[str] = "preprocess"

    geometry: Geometry
    rule: Rule  # for a whole image
    values: Values
    dtype_name: str
    channel_order: tuple[int, ...] | None = None  # the input channel of each of the result's
    #: If given, output m has the size ``geometry.resized[m]``, and no box, crop, padding or flip.
    patches: PatchLayout | None = None

    @property
    def is_ragged(self) -> bool:
        return True

    @property
    def shape(self) -> Shape:
        """The shape of the result."""
        if self.patches:
            return self.patches.shape
        return self.values.batch_shape(len(self.geometry.image_index), self.geometry.size)

    def results(self, shape: Shape) -> Results:
        return ((self.shape, self.values.result),)

    def plan(self, shape: Shape, dtype_name: str) -> Plan:
        return _Complex(self) if self.values.result in REAL_PART else self

    def derivative_plan(self, shape: Shape, dtype_name: str, transposed: bool) -> Plan:
        if transposed:
            return _Transposed(self)
        zeros = np.zeros(self.values.channels)
        values = replace(self.values, bias=zeros, pad_value=zeros)
        if values.outside is not None:
            values = replace(values, outside=np.zeros_like(values.outside))
        return replace(self, rule=self.rule.linear_part(), values=values).plan(shape, dtype_name)

    def batched(self, leading: Shape) -> Plan:
        return _Mapped(self, leading, transposed=False)

    def in_32_bits(self, shape: Shape) -> Self:
        names = self.dtype_name, self.values.resized, self.values.result
        dtype_name, resized, result = (NARROWED.get(name, name) for name in names)
        values = replace(self.values, resized=resized, result=result)
        if values.outside is not None:
            values = replace(values, outside=values.outside.astype(STORAGE[dtype_name]))
        return replace(self, values=values, dtype_name=dtype_name)

    def chunked(self, inputs: Sequence[Chunks]) -> Chunked:
        """Give a task to each run of outputs whose images lie in one chunk."""
        if self.patches:
            raise TypeError(
                "images must not be Dask arrays in preprocess_patches, whose rows have no chunks; "
                "compute them first, or call it in dask.delayed"
            )
        geometry, is_stack = self.geometry, len(inputs[0]) == 4
        for index, chunks in enumerate(inputs):
            name = "images" if is_stack else f"images[{index}]"
            require_unchunked(name, chunks, {1, 2} if is_stack else {0, 1})
        read = widths = inputs[0][-1]
        if self.rule.joins_channels or self.channel_order:
            read, widths = (sum(read),), (self.values.channels,)
        firsts = edges(inputs[0][0] if is_stack else (1,) * len(inputs))
        homes = np.searchsorted(firsts, geometry.image_index, "right") - 1
        bounds = [0, *(np.flatnonzero(np.diff(homes)) + 1).tolist(), len(homes)]
        tasks = []
        for row, outputs in enumerate(map(slice, bounds, bounds[1:])):
            home = int(homes[outputs.start]) if len(homes) else 0
            some = geometry.select(outputs, slice(*firsts[home : home + 2]))
            for column, channels in enumerate(itertools.pairwise(edges(widths))):
                values = self.values.of_channels(slice(*channels))
                position = (row, column, 0, 0) if values.channels_first else (row, 0, 0, column)
                source = (0, (home, 0, 0, column)) if is_stack else (home, (0, 0, column))
                tasks.append(
                    ChunkTask(position, replace(self, geometry=some, values=values), [source])
                )
        rows, plane = tuple(np.diff(bounds).tolist()), [(length,) for length in geometry.size]
        result = (rows, widths, *plane) if self.values.channels_first else (rows, *plane, widths)
        return Chunked([(*chunks[:-1], read) for chunks in inputs], result, tasks)

    def output_plan(self, m: int) -> OutputPlan:
        request, corner = self.geometry.resize(m, self.rule, self.values.resized)
        size, channels = map(len, request.rule.outputs(request.target)), self.values.channels
        region, shape = [slice(0, n) for n in request.source], (*request.source, channels)
        if not (self.geometry.has_boxes or request.rule.kept):
            plan = request.plan(shape, self.dtype_name)
        elif isinstance(plan := request.whole_plan(shape, self.dtype_name), Gather):
            for axis in plan.axes:  # a gather's passes cover all the input that it is given
                plan, region[axis] = narrowed(plan, axis)
        return OutputPlan(plan, tuple(region), (*size, channels), corner)

    def compose(self, backend: Backend, source: Layout, target: Layout) -> Program:
        every = range(len(self.geometry.image_index))
        return Program(lambda *arrays: self.fill_one_by_one(backend, arrays, every))

    def fill_one_by_one(
        self, backend: Backend, arrays: Sequence[Buffer], outputs: Iterable[int]
    ) -> None:
        """Resize each of `outputs` as `resize` would, and then place it.

        Only the current stream reads the tables, and a GPU's memory pool is ordered by stream.
        """
        images, out = images_and_batch(arrays)
        device, resized = backend.device, self.values.resized
        place = self.placer(backend, self.values, out)
        for m in outputs:
            plan, region, shape, _ = self.output_plan(m)
            image, box = (
                images[int(self.geometry.image_index[m])],
                self.geometry.in_image(m, region),
            )
            x = device.readable(cut(device, image, box, self.channel_order, self.values.outside))
            pixels = device.empty(shape, STORAGE[resized])
            layouts = (
                Layout(x.shape, self.dtype_name, device.alignment(x)),
                temporary_layout(shape, resized),
            )
            prepare(backend, plan, layouts).run(x, pixels)
            place(m, pixels)

    def placer(
        self, backend: Backend, values: Values, out: Buffer
    ) -> Callable[[int, Buffer], None]:
        """The function that writes all of output m into `out`, from its resized pixels."""
        geometry, patches, device = self.geometry, self.patches, backend.device

        def program(shape: Shape) -> Program:
            return prepare(backend, values, [Layout(shape, values.result, 1)])

        if patches is None:
            place, corners = program(out.shape[1:]), np.maximum(geometry.corner, 0)
            return lambda m, x: place.run(x, out[m], *corners[m].tolist(), geometry.flip[m])

        def as_patches(m: int, pixels: Buffer) -> None:
            frame = device.empty(pixels.shape, out.dtype)
            program(frame.shape).run(pixels, frame, 0, 0, False)
            copies, zeros = patches.views(out, m)
            device.copy(np.broadcast_to(frame.reshape(copies.shape[1:]), copies.shape), copies)
            clear(device, zeros)

        return as_patches


def images_and_batch(arrays: Sequence[Buffer]) -> tuple[Sequence[Buffer], Buffer]:
    """A `Preprocess` program's arguments: a 4-D array or a list of 3-D ones, and the result."""
    return each_frame(arrays[:-1]), arrays[-1]


@dataclass(frozen=True)
class Unplanned(Request):
    """Stands in for `Preprocess` under torch.compile, where only the result's shape is known."""

    shape: Shape
    result: str

    @property
    def is_ragged(self) -> bool:
        return True

    def results(self, shape: Shape) -> Results:
        return ((self.shape, self.result),)


@dataclass(frozen=True)
class _Transposed(Plan):
    request: Preprocess

    def batched(self, leading: Shape) -> Plan:
        return _Mapped(self.request, leading, transposed=True)

    def compose(self, backend: Backend, source: Layout, target: Layout) -> Program:
        r = self.request
        forward = Forward(r.geometry, r.rule, r.values, r.dtype_name, r.channel_order)
        return Program(preprocess_vjp(backend, forward, r.patches))


@dataclass(frozen=True)
class _Mapped(Plan):
    """Under `vmap`, the items' images and outputs follow one another in one longer request."""

    request: Preprocess
    leading: Shape
    transposed: bool

    def batched(self, leading: Shape) -> Plan:
        return replace(self, leading=(*leading, *self.leading))

    def compose(self, backend: Backend, source: Layout, target: Layout) -> Program:
        count, patches = math.prod(self.leading), self.request.patches
        geometry = self.request.geometry.repeated(count)
        request = replace(
            self.request, geometry=geometry, patches=patches and patches.repeated(count)
        )
        plan = _Transposed(request) if self.transposed else request.plan((), request.dtype_name)
        program = prepare(backend, plan, (source, target))

        def in_turn(images: Sequence[Buffer]) -> list[Buffer]:
            if len(images) == 1:
                return [images[0].reshape(len(geometry.image_sizes), *images[0].shape[-3:])]
            return [x[item] for item in np.ndindex(self.leading) for x in images]

        def run(*arrays: Buffer) -> None:
            # All are packed, so reshaping gives views and runs no kernel of CuPy's own.
            packed = list(map(backend.device.readable, arrays))
            if self.transposed:
                program.run(packed[0].reshape(request.shape), *in_turn(packed[1:]))
            else:
                program.run(*in_turn(packed[:-1]), packed[-1].reshape(request.shape))

        return Program(run)


@dataclass(frozen=True)
class _Complex(Plan):
    """Complex images are real ones with twice the channels, so that a clip sees both parts."""

    request: Preprocess

    def batched(self, leading: Shape) -> Plan:
        return self.request.batched(leading)

    def compose(self, backend: Backend, source: Layout, target: Layout) -> Program:
        request, values, device = self.request, self.request.values, backend.device
        real = replace(values, result=REAL_PART[values.result], channels_first=False)
        has_parts, order, patches = (
            request.dtype_name in REAL_PART,
            request.channel_order,
            request.patches,
        )
        if has_parts:
            bias, padding = (x.astype(complex).view(float) for x in (real.bias, real.pad_value))
            outside = None if real.outside is None else complex_parts(real.outside).ravel()
            real = replace(
                real, gain=real.gain.repeat(2), bias=bias, pad_value=padding, outside=outside
            )
            order = order and tuple([2 * channel + part for channel in order for part in (0, 1)])
        plan = replace(
            request,
            values=real,
            dtype_name=REAL_PART.get(request.dtype_name, request.dtype_name),
            channel_order=order,
            patches=patches and patches.with_pixels_last(real.channels),
        )
        program = prepare(backend, plan, (source, target))

        def as_real(x: Buffer) -> Buffer:
            return complex_parts(device.readable(x)).reshape(*x.shape[:-1], 2 * x.shape[-1])

        def run(*arrays: Buffer) -> None:
            parts = complex_parts((patches or values).pixels_last(arrays[-1]))
            result = device.empty(plan.shape, STORAGE[real.result])
            program.run(*map(as_real, arrays[:-1]) if has_parts else arrays[:-1], result)
            if has_parts:
                device.copy(result.reshape(parts.shape), parts)
            else:
                device.copy(result.reshape(parts.shape[:-1]), parts[..., 0])
                clear(device, parts[..., 1])

        return Program(run)
