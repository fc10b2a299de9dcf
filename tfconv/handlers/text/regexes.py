"""Read the regular expressions that are simple enough to list what they match."""

from __future__ import annotations

import re
import string
from typing import NamedTuple

_ESCAPES = {"t": "\t", "n": "\n", "f": "\f", "r": "\r"}
_NAMED_SETS = {
    r"\s": "\t\n\f\r ",
    r"\d": string.digits,
    r"\w": string.ascii_letters + string.digits + "_",
    "[:punct:]": string.punctuation,
    "[:space:]": string.whitespace,
    "[:digit:]": string.digits,
}
_NAMED_SET = "|".join(map(re.escape, _NAMED_SETS))
_ESCAPED = r"\\[ -/:-@\[-`{-~tnfr]"
_PLAIN = rf"{_ESCAPED}|[^\\\[\](){{}}.*+?^$|]"
_IN_SET = rf"{_ESCAPED}|(?!\[:)[^\\\]]"
_MOST_CHARACTERS = 128


class Matches(NamedTuple):
    """A pattern matches one of `texts` or, if `is_negated`, any other character."""

    texts: list[str]
    in_runs: bool = False
    is_negated: bool = False


def matches_of(pattern: str) -> Matches | None:
    """What a literal or a small character set matches. None for any other pattern."""
    if re.fullmatch(f"(?:{_PLAIN})+", pattern):
        return Matches(["".join(map(_character, re.findall(_PLAIN, pattern)))])
    single = rf"\[(?:\^|(?!\^))((?:{_NAMED_SET}|{_IN_SET})+)\]|(\\[sdw]|{_PLAIN})"
    if not (found := re.fullmatch(rf"(?:{single})(\+?)", pattern)):
        return None
    characters = ""
    members = rf"({_NAMED_SET})|({_IN_SET})(?:-({_IN_SET}))?"
    for named, first, last in re.findall(members, found[1] or found[2]):
        if named:
            characters += _NAMED_SETS[named]
        else:
            low, high = ord(_character(first)), ord(_character(last or first))
            characters += "".join(map(chr, range(low, high + 1)))
    distinct = sorted(set(characters))
    is_small = 0 < len(distinct) <= _MOST_CHARACTERS
    return Matches(distinct, bool(found[3]), pattern.startswith("[^")) if is_small else None


def _character(written: str) -> str:
    return _ESCAPES.get(written[1], written[1]) if len(written) == 2 else written
