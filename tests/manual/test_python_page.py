"""docs/python.md has every public name as it really is. test_guides.py runs its examples."""

import inspect
import re

import archiver
from tests.project import ROOT

PAGE = ROOT / "docs/python.md"


def signature(function):
    """Without types, as the page writes it."""
    parameters = inspect.signature(function).parameters.values()
    bare = [each.replace(annotation=each.empty) for each in parameters if each.name != "self"]
    return str(inspect.Signature(bare))


def test_every_public_name_is_there_and_each_function_with_its_signature():
    page = PAGE.read_text("utf-8")
    for name in archiver.__all__:
        thing = getattr(archiver, name)
        assert f"`archiver.{name}{signature(thing) if inspect.isfunction(thing) else ''}`" in page


def test_the_methods_of_an_archive_have_their_signatures():
    table = PAGE.read_text("utf-8").partition("It returns an `archiver.Archive`")[2].partition("###")[0]
    methods = dict(re.findall(r"^\| `(\w+)(\(.*?\))`", table, re.M))
    assert "sql" in methods
    assert methods == {name: signature(getattr(archiver.Archive, name)) for name in methods}
