"""Write the table of docs/processors.md: `make processors`."""

import functools
import importlib
import re
from pathlib import Path

import transformers

from cuops.compat.transformers import image_processor
from cuops.compat.transformers.table import REFUSED, REFUSED_TWINS, ROWS
from tests.manual.pages import ROOT

PAGE = ROOT / "docs" / "processors.md"

MARK = "<!-- `make processors` writes the rest of this page. -->"

HEAD = """

Of the {total} Pillow-based processors of transformers {version}, {matched} are matched,
{by_default} of them with their default settings. Each class's name ends in `ImageProcessorPil`.
Of their torchvision-based twins, whose names end in `ImageProcessor`, {twins} are matched.
They need the same settings.

| Processor | Pillow | torchvision |
|---|---|---|
"""

_MODELS = Path(transformers.__file__).parent / "models"


@functools.cache
def classes():
    """Each Pillow-based class, by its name's stem."""
    found = {}
    for path in _MODELS.glob("*/image_processing_pil_*.py"):
        stem = re.search(r"^class (\w+)ImageProcessorPil\(", path.read_text("utf-8"), re.M)[1]
        found[stem] = f"transformers.models.{path.parent.name}.{path.stem}"
    return dict(sorted(found.items(), key=lambda item: item[0].lower()))


def class_of(stem):
    return getattr(importlib.import_module(classes()[stem]), f"{stem}ImageProcessorPil")


def _result(stem):
    if stem not in ROWS:
        return f"Refused: it {REFUSED[stem]}"
    needs = " and ".join(f"`{key}={value!r}`" for key, value in ROWS[stem].needs.items())
    return f"Matched with {needs}" if needs else "Matched"


def _twins_result(stem):
    if stem in REFUSED_TWINS:
        return f"Refused: it {REFUSED_TWINS[stem]}"
    return "Matched" if stem in ROWS else "Refused"


def _has_what_it_needs(stem):
    needs = ROWS[stem].needs.items()
    return all(getattr(class_of(stem), key) == value for key, value in needs)


def page():
    matched = [stem for stem in classes() if stem in ROWS]
    head = HEAD.format(
        matched=len(matched),
        twins=len(set(matched) - REFUSED_TWINS.keys()),
        total=len(classes()),
        version=transformers.__version__,
        by_default=sum(map(_has_what_it_needs, matched)),
    )
    manual = PAGE.read_text("utf-8").partition(MARK)[0]
    rows = (f"| {stem} | {_result(stem)} | {_twins_result(stem)} |\n" for stem in classes())
    return manual + MARK + head + "".join(rows)


if __name__ == "__main__":
    for stem, row in ROWS.items():  # raises unless the probes match
        image_processor(class_of(stem)(**row.needs))
    PAGE.write_text(page(), "utf-8")
