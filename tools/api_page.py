"""Write docs/api.md from the public docstrings: `make api`."""

import enum
import inspect
import re
import textwrap

import cuops
from tests.manual.pages import ROOT, anchor

PAGE = ROOT / "docs" / "api.md"
PROMPT = ">>> "
WIDTH = 96

HEAD = """\
# API reference

<!-- `make api` writes this page from the docstrings. Edit those instead. -->

[Arrays and backends](arrays.md) has the rules that all functions share, and [Drop-ins](drop-ins.md)
has where `cuops.compat` differs from the originals."""


def modules():
    return [cuops, *(getattr(cuops.compat, name) for name in cuops.compat.__all__)]


def members(module):
    """Functions, then classes."""
    found = [getattr(module, name) for name in module.__all__]
    return sorted(filter(callable, found), key=inspect.isclass)


def parts(cls):
    """The public properties and methods of a class, by name."""
    kinds = (property, staticmethod, type(parts))
    names = [name for name, part in vars(cls).items() if isinstance(part, kinds)]
    return {name: getattr(cls, name) for name in names if not name.startswith("_")}


def sections(member):
    """A docstring's prose under "", and each indented section under its title."""
    prose, *rest = re.split(r"^([A-Z]\w+):\n(?= )", inspect.getdoc(member), flags=re.MULTILINE)
    bodies = [textwrap.dedent(body).strip() for body in rest[1::2]]
    return {"": prose.strip(), **dict(zip(rest[::2], bodies, strict=True))}


def entries(section):
    """The names and the text of each entry such as ``a, b: Text.``"""
    pairs = (entry.split(":", 1) for entry in re.split(r"\n(?=\S)", section))
    return [(names.split(", "), " ".join(text.split())) for names, text in pairs]


def example(module, member):
    """The docstring's example, after the imports that its module gave it."""
    text = sections(member)["Example"].replace(f"{PROMPT}import numpy as np\n", "")
    used = [name for name in module.__all__ if re.search(rf"(?<![\w.]){name}\b", text)]
    imports = ["import numpy as np"] * ("np." in text)
    imports += [f"from {module.__name__} import {', '.join(used)}"] * bool(used)
    return "".join(f"{PROMPT}{line}\n" for line in imports) + text


def _arguments(function):
    """As they are written in a definition, without annotations or `self`."""
    given = inspect.signature(function).parameters.values()
    bare = [one.replace(annotation=one.empty) for one in given if one.name != "self"]
    return str(inspect.Signature(bare))


def _blocks(module, member):
    name = member.__name__
    yield f"### {module.__name__}.{name}"
    if isinstance(member, enum.EnumType):
        yield f"An enum of {_code(member.__members__)}."
    elif not (inspect.isclass(member) and issubclass(member, Exception)):
        call = textwrap.fill(name + _arguments(member), WIDTH, subsequent_indent=" " * 4)
        yield f"```text\n{call}\n```"
    for title, body in sections(member).items():
        if title == "Example":
            yield f"```python\n{example(module, member)}\n\n```"
        elif title in ("Args", "Attributes", "Raises"):
            rows = [(_code(names), text) for names, text in entries(body)]
            yield _table("Argument" if title == "Args" else title, "Meaning", rows)
        else:
            yield f"**{title}:** {body}" if title else body
    if inspect.isclass(member) and parts(member):
        yield _table("Member", "Meaning", [_part_row(*item) for item in parts(member).items()])


def _part_row(name, part):
    spelling = name + _arguments(part) if callable(part) else name
    return _code([spelling]), " ".join(sections(part)[""].split())


def _code(names):
    return ", ".join(f"`{name}`" for name in names)


def _table(left, right, rows):
    lines = [f"| {name} | " + text.replace("|", r"\|") + " |" for name, text in rows]
    return "\n".join([f"| {left} | {right} |", "|---|---|", *lines])


def _contents_row(module):
    names = [member.__name__ for member in members(module)]
    links = [f"[{name}](#{anchor(f'{module.__name__}.{name}')})" for name in names]
    return f"[{module.__name__}](#{anchor(module.__name__)})", ", ".join(links)


def page():
    blocks = [HEAD, _table("Module", "Contents", map(_contents_row, modules()))]
    for module in modules():
        blocks += [f"## {module.__name__}", inspect.getdoc(module)]
        if constants := [name for name in module.__all__ if name.isupper()]:
            values = (f"{name} = {getattr(module, name)}" for name in constants)
            blocks.append(f"Constants: {_code(values)}.")
        for member in members(module):
            blocks += _blocks(module, member)
    return re.sub(r"(?<!`)``(?!`)", "`", "\n\n".join(blocks)) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page(), "utf-8")
