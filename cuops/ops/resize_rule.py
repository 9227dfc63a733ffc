"""From `like`, `method` and the flags of a resize to the rule that it follows."""

from cuops.advice import choice_hint
from cuops.ops.arguments import flag, in_array_order, is_sequence, one_of
from cuops.ops.sampling import Methods, method_names
from cuops.plans.base import Shape
from cuops.plans.conventions.libraries import LIBRARIES
from cuops.plans.conventions.native import Resize
from cuops.plans.conventions.settings import Settings, is_stack
from cuops.plans.resample import Resample, Rule


class AmbiguousStack(ValueError):
    """A library would give other values for one image of many channels than for many images."""


def check_stack(request: Resample, like: str | None, shape: Shape, element: str) -> None:
    if like is None or not is_stack(shape, request.axes):
        return
    if request.rule.reads_whole_image(request.source, request.target, element):
        raise AmbiguousStack(
            f"shape {tuple(shape)} may be {shape[0]} grey images or one image of {shape[0]} "
            f"channels, for which like={like!r} gives different values here; pass x[:, None] for "
            f"grey images or x[None] for one image, with axes={tuple(range(1 - len(shape), 0))}"
        )


def resize_rule(
    name: str,
    like: str | None,
    method: Methods | None,
    antialias: bool | None,
    align_corners: bool,
    shape: Shape,
    axes: tuple[int, ...],
    element: str,
) -> Rule:
    align_corners = flag("align_corners", align_corners)
    antialias = None if antialias is None else flag("antialias", antialias)
    if like is None:
        return _own_rule(axes, method, antialias is not False, align_corners)
    like = one_of("like", like, LIBRARIES)
    if not (method is None or isinstance(method, str)):
        error = ValueError if is_sequence(method) else TypeError
        names = LIBRARIES[like].methods
        raise error(
            f"method must be one name for all axes under like={like!r}, among "
            f"{', '.join(map(repr, names))}, got {method!r}{choice_hint(method, names)}"
        )
    lowered = None if method is None else method.lower()
    ascending = tuple(sorted(axes))
    return LIBRARIES[like].rule(
        Settings(name, like, lowered, antialias, align_corners, shape, ascending, element)
    )


def _own_rule(
    axes: tuple[int, ...], method: Methods | None, antialias: bool, align_corners: bool
) -> Resize:
    try:
        methods = method_names("linear" if method is None else method, len(axes))
    except ValueError as error:
        word = str(method).lower()
        if owners := [f"like={like!r}" for like, row in LIBRARIES.items() if word in row.methods]:
            raise ValueError(f"{error}; that method needs {' or '.join(owners)}") from None
        raise
    if align_corners and ("nearest" in methods or "area" in methods):
        raise ValueError(
            f"align_corners takes a method that interpolates, such as 'linear', got {method!r}"
        )
    return Resize(in_array_order(axes, methods), antialias, align_corners)
