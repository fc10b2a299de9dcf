"""The public names exist, are documented, and show their keywords to editors and type checkers."""

import inspect
from dataclasses import fields, replace
from pathlib import Path

import pytest

import tfconv
from tfconv.config import InputSpec, Options

MANUAL = (Path(__file__).parents[1] / "docs" / "library.md").read_text(encoding="utf-8")
OPTIONS = [field.name for field in fields(Options)]


def test_every_public_name_exists_and_is_documented():
    assert [n for n in tfconv.__all__ if not getattr(tfconv, n) or n not in MANUAL] == []


def test_every_keyword_is_documented():
    assert [name for name in OPTIONS if name != "source" and f"`{name}`" not in MANUAL] == []


@pytest.mark.parametrize("name", ["convert_graph", "report_coverage"])
def test_the_signature_lists_every_keyword(name):
    function = getattr(tfconv, name)
    assert list(inspect.signature(function).parameters) == OPTIONS
    with pytest.raises(TypeError, match="'opsett'"):
        function("model", opsett=13)


def test_options_are_parsed_once_and_survive_a_copy():
    options = Options(inputs="a[1,-1], b", outputs=iter(["y"]), custom_ops="A:x.y,B", tag="")
    copy = replace(options, opset=13)
    assert copy.inputs == (InputSpec("a", (1, -1)), InputSpec("b"))
    assert (copy.outputs, copy.custom_ops, copy.tag) == (("y",), {"A": "x.y", "B": ""}, ())
