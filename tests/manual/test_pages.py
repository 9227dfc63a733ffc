"""Every example on a page is a test, and every link and path leads somewhere."""

import doctest
import re

import pytest

from conftest import APART
from tests.manual.pages import PAGES, ROOT, anchors, code_blocks, prose

every_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


@every_page
def test_every_python_block_is_a_doctest(page):
    for language, text in code_blocks(page):
        assert language in ("python", "sh", "text", "cuda"), f"name the language of:\n{text}"
        if language == "python":
            parts = doctest.DocTestParser().parse(text)
            unrun = "".join(part for part in parts if isinstance(part, str))
            assert not unrun.strip(), "write this as a doctest"
            assert "SKIP" not in text


@every_page
def test_relative_links_and_anchors_resolve(page):
    text = re.sub(r"`[^`]*`", "", prose(page))
    for link in re.findall(r'(?:\]\(|\b(?:src|href)="|^\[[^\]]+\]: )([^\s)"]+)', text, re.M):
        if "://" not in link:
            path, _, fragment = link.partition("#")
            target = page.parent / path if path else page
            assert target.exists(), link
            assert not fragment or fragment in anchors(target), link


@every_page
def test_named_paths_exist(page):
    folders = "benchmarks|cuda_src|cuops|docs|examples|notebooks|requirements|tests"
    for path in re.findall(rf"`((?:{folders})/[\w./*-]*)`", prose(page)):
        assert any(ROOT.glob(path.rstrip("/"))), path


def test_what_make_test_leaves_out_has_a_target():
    arguments = (ROOT / "Makefile").read_text("utf-8").split()
    for path in APART:
        assert path.relative_to(ROOT).as_posix() in arguments


def test_no_example_lies_where_pytest_does_not_look(pytestconfig):
    searched = [ROOT / path for path in pytestconfig.getini("testpaths")]
    folders = [package.parent for package in ROOT.glob("*/__init__.py")]
    for path in [*PAGES, *(path for folder in folders for path in folder.rglob("*.py"))]:
        if re.search(r"^ *>>> ", path.read_text("utf-8"), re.MULTILINE):
            assert any(map(path.is_relative_to, searched)), path
