"""The public docstrings are complete, and docs/api.md holds them."""

import doctest
import inspect

import pytest

from tools import api_page
from tools.api_page import entries, example, members, modules, parts, sections

PUBLIC = {
    f"{module.__name__}.{member.__name__}": (module, member)
    for module in modules()
    for member in members(module)
}
every_member = pytest.mark.parametrize(("module", "member"), PUBLIC.values(), ids=PUBLIC)


def test_the_page_is_up_to_date():
    is_current = api_page.PAGE.read_text("utf-8") == api_page.page()
    assert is_current, "docs/api.md is stale: run `make api`"


@every_member
def test_the_docstring_describes_each_argument_and_member(module, member):
    described = [name for names, _ in _entries(member, "Args") for name in names]
    if inspect.isfunction(member) or described:
        assert sorted(described) == sorted(inspect.signature(member).parameters)
    if inspect.isclass(member):
        assert [name for name, part in parts(member).items() if not part.__doc__] == []


def _entries(member, title):
    return entries(sections(member)[title]) if title in sections(member) else []


@every_member
def test_the_example_runs_when_copied_alone(module, member):
    test = doctest.DocTestParser().get_doctest(example(module, member), {}, member.__name__, "", 0)
    failed, attempted = doctest.DocTestRunner(verbose=False).run(test)
    assert attempted
    assert not failed
