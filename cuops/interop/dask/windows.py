"""Patches, pooling and unpooling, on each chunk of the batch and channel axes by itself."""

import itertools
import operator
from collections.abc import Sequence
from typing import Any, NamedTuple

from dask.task_spec import Task, TaskRef

from cuops.arrays import Array, element_of
from cuops.fill import fill, home_of
from cuops.interop.dask.chunks import as_declared, on_device_of
from cuops.interop.dask.graphs import edges, lazy_array, positions, require_whole, task_name
from cuops.interop.dask.numbering import Numbering
from cuops.outputs import allocate
from cuops.plans.base import Request, Shape
from cuops.plans.patches import ExtractPatches, FoldPatches
from cuops.plans.pooling import CellUnpool, MaxPool, MaxUnpool
from cuops.plans.scatter import Scatter

#: The drop-ins split their input's axes before they ask for a fold.
_FOR_COLUMNS = ", or for the columns of fold and col2im, input.rechunk({-2: -1, -1: -1})"

#: What the ops call their first array, where that is not `x`.
_ARGUMENT: dict[type, str] = {FoldPatches: "patches", MaxUnpool: "values"}


class _Call(NamedTuple):
    request: Request
    elements: tuple[str, ...]  # of the inputs
    forced: str
    image: Shape  # of the whole array whose elements the indices name


def chunk_by_chunk(request: Request, arrays: Sequence[Array], forced: str) -> list[Array]:
    x = _merged(request, arrays[0])
    passing = _passing_axes(request, x.ndim)
    advice = _FOR_COLUMNS if isinstance(request, FoldPatches) else ""
    require_whole(
        _ARGUMENT.get(type(request), "x"), x, set(range(x.ndim)) - set(passing.values()), advice
    )
    arrays = [x, *(other.rechunk(x.chunks) for other in arrays[1:])]
    results = request.results(x.shape)
    shape = results[0][0]
    chunks = tuple(x.chunks[passing[a]] if a in passing else (n,) for a, n in enumerate(shape))
    elements = tuple(element_of("the array", array) for array in arrays)
    call = _Call(request, elements, forced, x.shape if isinstance(request, MaxPool) else shape)
    name = task_name(type(request).__name__.lower(), call, [array.name for array in arrays])

    tasks = []
    origins = itertools.product(*(edges(lengths)[:-1] for lengths in x.chunks))
    for at, *box in zip(positions(x.chunks), origins, itertools.product(*x.chunks), strict=True):
        position = [at[passing[axis]] if axis in passing else 0 for axis in range(len(shape))]
        inputs = [TaskRef((array.name, *at)) for array in arrays]
        tasks.append(Task((name, *position), _compute, call, *box, *inputs))
    first = lazy_array(name, tasks, chunks, results[0][1], arrays)
    if len(results) == 1:
        return [first]
    return [_item(first, index, element) for index, (_, element) in enumerate(results)]


def _merged(request: Request, x: Array) -> Array:
    """ONNX's indices may point into any image and channel, so one task needs them all."""
    return x.rechunk({0: -1, 1: -1}) if isinstance(request, Scatter) and not request.kept else x


def _passing_axes(request: Request, rank: int) -> dict[int, int]:
    """For each batch or channel axis of the results, that of the input."""
    if isinstance(request, Scatter):
        return {axis: axis for axis in range(request.kept)}
    assert isinstance(request, ExtractPatches | FoldPatches | MaxPool | MaxUnpool | CellUnpool)
    taps, end = len(request.axes), request.axes[-1] + 1
    image_rank = rank - taps if isinstance(request, FoldPatches) else rank
    free = [axis for axis in range(image_rank) if axis not in request.axes]
    in_patches = [axis if axis < end else axis + taps for axis in free]
    results = in_patches if isinstance(request, ExtractPatches) else free
    inputs = in_patches if isinstance(request, FoldPatches) else free
    return dict(zip(results, inputs, strict=True))


def _item(tuples: Array, index: int, element: str) -> Array:
    name = f"{('values', 'indices')[index]}-{tuples.name}"
    tasks = [
        Task((name, *position), operator.getitem, TaskRef((tuples.name, *position)), index)
        for position in positions(tuples.chunks)
    ]
    return lazy_array(name, tasks, tuples.chunks, element, [tuples])


def _compute(call: _Call, origin: Shape, shape: Shape, *chunks: Any) -> Any:
    request, elements = call.request, list(call.elements)
    inputs = [as_declared(x, shape, element) for x, element in zip(chunks, elements, strict=True)]
    results = request.results(shape)
    with on_device_of(inputs[0]):
        outputs = [allocate(home_of(inputs[0]), *result) for result in results]
        if isinstance(request, MaxUnpool):
            numbering = Numbering(request.index, call.image, outputs[0].shape, origin)
            inputs[1] = numbering.within_chunk(inputs[1])
            elements[1] = element_of("indices", inputs[1])
        try:
            fill(request, inputs, outputs, elements + [e for _, e in results], call.forced)
        except IndexError as error:
            error.add_note(
                f"Shapes, positions and indices count within the chunk that starts at {origin}; "
                "an index that names another chunk is shown as -1."
            )
            raise
        if isinstance(request, MaxPool):
            numbering = Numbering(request.index, call.image, shape, origin)
            return outputs[0], numbering.within_whole(outputs[1])
    return outputs[0]
