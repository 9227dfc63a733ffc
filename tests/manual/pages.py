"""The Markdown pages, and their parts."""

import re
from pathlib import Path

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]

_FENCE = re.compile(r"^ *(```|~~~) *(\S*).*?\n(.*?)^ *\1$", re.MULTILINE | re.DOTALL)


def code_blocks(page):
    """The language and the text of each fenced block."""
    return [(match[2], match[3]) for match in _FENCE.finditer(page.read_text("utf-8"))]


def prose(page):
    return _FENCE.sub("", page.read_text("utf-8"))


def anchor(heading):
    """GitHub's name for a heading."""
    return re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-")


def anchors(page):
    names = [anchor(heading) for heading in re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)]
    repeats = [names[:index].count(name) for index, name in enumerate(names)]
    return {f"{name}-{n}" if n else name for name, n in zip(names, repeats, strict=True)}
