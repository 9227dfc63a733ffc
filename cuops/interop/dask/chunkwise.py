"""The tasks of a request that needs no halo, each on whole chunks."""

import operator
from collections.abc import Sequence
from typing import Any

from dask.task_spec import Task, TaskRef

from cuops.core.arrays import Array, dtype_name_of
from cuops.core.backends import home_of
from cuops.core.dispatch import allocate, fill
from cuops.core.request import Request
from cuops.core.shapes import Shape, edges, positions
from cuops.interop.dask.graphs import as_declared, is_regular, lazy_array, on_device_of, task_name


def chunk_by_chunk(request: Request, arrays: Sequence[Array], forced: str) -> list[Array]:
    inputs, chunks, parts = request.chunked([x.chunks for x in arrays])
    arrays = [x.rechunk(wanted) for x, wanted in zip(arrays, inputs, strict=True)]
    names = [dtype_name_of("the array", x) for x in arrays]
    starts = [list(map(edges, wanted)) for wanted in inputs]
    name = task_name(type(request).__name__.lower(), request, [x.name for x in arrays], forced)
    tasks = []
    for position, part, sources in parts:
        first, at = sources[0]
        origin = tuple(map(operator.getitem, starts[first], at))
        shape = tuple(map(operator.getitem, inputs[first], at))
        own = tuple([names[number] for number, _ in sources])
        references = [TaskRef((arrays[number].name, *at)) for number, at in sources]
        tasks.append(
            Task((name, *position), _compute, part, own, forced, origin, shape, *references)
        )
    results = request.results(arrays[0].shape)
    y = lazy_array(name, tasks, chunks, results[0][1], arrays)
    if len(results) > 1:
        return [_item(y, index, dtype_name) for index, (_, dtype_name) in enumerate(results)]
    # Images may have different numbers of boxes.
    uneven = is_regular(inputs[0][0]) and len(chunks[0]) > 1 and not is_regular(chunks[0])
    return [y.rechunk({0: max(chunks[0])}) if uneven else y]


def _item(tuples: Array, index: int, dtype_name: str) -> Array:
    name = f"{('values', 'indices')[index]}-{tuples.name}"
    tasks = [
        Task((name, *position), operator.getitem, TaskRef((tuples.name, *position)), index)
        for position in positions(tuples.chunks)
    ]
    return lazy_array(name, tasks, tuples.chunks, dtype_name, [tuples])


def _compute(
    request: Request,
    dtype_names: tuple[str, ...],
    forced: str,
    origin: Shape,
    shape: Shape,
    *chunks: Any,
) -> Any:
    inputs = [
        as_declared(x, shape, dtype_name) for x, dtype_name in zip(chunks, dtype_names, strict=True)
    ]
    results = request.results(shape)
    with on_device_of(inputs[0]):
        outputs = [allocate(home_of(inputs[0]), *result) for result in results]
        try:
            fill(request, inputs, outputs, [*dtype_names, *[name for _, name in results]], forced)
        except IndexError as error:
            error.add_note(
                f"Shapes, positions and indices count within the chunk that starts at {origin}; "
                "an index that names another chunk is shown as -1."
            )
            raise
    return outputs[0] if len(outputs) == 1 else tuple(outputs)
