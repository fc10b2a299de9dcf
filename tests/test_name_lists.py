"""The syntax of --inputs and --outputs. TFCONV_FUZZ sets how many mutations are tried."""

import os
import random

import pytest

from tfconv import UsageError
from tfconv.config.names import parse_inputs, parse_names


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ("x:0[1,-1,3],y", [("x:0", (1, -1, 3)), ("y", None)]),
        (" x:0 [1, None, ?] ,  größe 2[] ", [("x:0", (1, -1, -1)), ("größe 2", ())]),
        (["a,b[2]", "c"], [("a,b", (2,)), ("c", None)]),
        ({"x[0]": [None, 3], "y": None}, [("x[0]", (-1, 3)), ("y", None)]),
    ],
)
def test_inputs_are_parsed(given, expected):
    assert [(spec.name, spec.shape) for spec in parse_inputs(given)] == expected


def test_dims_may_have_names():
    expected = (("x", (-1, 3, -1, -1), ((0, "batch"), (3, "T_2"))),)
    assert parse_inputs("x[batch, 3, None, T_2]") == expected
    assert parse_inputs({"x": ["batch", 3, None, "T_2"]}) == expected
    with pytest.raises(UsageError, match="must be a list"):
        parse_inputs({"x": "batch"})


@pytest.mark.parametrize(
    "text",
    ["", "x,,y", "x[1", "x]", "[1]", "x[1,,2]", "x[-2]", "x[1.5]", "x[²]", "x[2n]", "x[a b]"],
)
def test_malformed_inputs_are_usage_errors(text):
    with pytest.raises(UsageError):
        parse_inputs(text)


def test_mutated_lists_parse_or_are_usage_errors():
    rng = random.Random(0)
    pieces = [*"[],:?- \t\n0x9²é\0", "None", "9" * 30, ""]
    parsed = 0
    for _ in range(int(os.environ.get("TFCONV_FUZZ", 2000))):
        text = list("image:0[1,-1,28,3], mask[?,7],keep_prob[]")
        for _ in range(rng.randint(1, 4)):
            text[rng.randrange(len(text))] = rng.choice(pieces)
        try:
            names, specs = parse_names("".join(text)), parse_inputs("".join(text))
        except UsageError:
            continue
        parsed += 1
        assert len(names) == len(specs)
        assert all(spec.name and min(spec.shape or [0]) >= -1 for spec in specs)
    assert parsed
