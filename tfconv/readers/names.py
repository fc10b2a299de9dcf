"""Parses tensor names, and suggests close ones for a name that is not found."""

from __future__ import annotations

import heapq
from collections.abc import Iterable

from tfconv.errors import ReadError

_MOST_LISTED = 8


def split_tensor_name(name: str) -> tuple[str, int]:
    """`node:1` as its node and port. A bare node name means port 0."""
    node, colon, port = name.rpartition(":")
    if colon and port.isdecimal() and len(port) < 10:
        return node, int(port)
    return name, 0


def tensor_name(name: str) -> str:
    node, port = split_tensor_name(name)
    return f"{node}:{port}"


def result_name(index: int) -> str:
    """What TensorFlow calls a function's result."""
    return f"Identity_{index}:0" if index else "Identity:0"


def quoted(names: Iterable[str]) -> str:
    names = list(names)
    more = f" and {len(names) - _MOST_LISTED} more" if len(names) > _MOST_LISTED else ""
    return ", ".join(map(repr, names[:_MOST_LISTED])) + more


def other_signatures(read: str | None, others: Iterable[str]) -> str:
    """The summary's note. `read` is None if a trace was read in place of a signature."""
    if read is None:
        return f"--signature-def picks a signature instead: {quoted(others)}."
    return f"Read the signature {read!r}; --signature-def picks another: {quoted(others)}."


def not_found(kind: str, name: str, known: Iterable[str]) -> ReadError:
    from difflib import SequenceMatcher

    known = sorted(set(known))
    if not known:
        return ReadError(f"the model has no {kind} {name!r}, and no other")
    # difflib is slow, so shared letter pairs pick the few that it compares.
    wanted = _letter_pairs(name)
    close = heapq.nsmallest(100, known, key=lambda other: len(wanted ^ _letter_pairs(other)))
    close.sort(key=lambda other: -SequenceMatcher(None, name[:200], other[:200]).ratio())
    choices = quoted(close[:_MOST_LISTED])
    return ReadError(f"the model has no {kind} {name!r}; nearest first, it has {choices}")


def _letter_pairs(name: str) -> set[tuple[str, str]]:
    return set(zip(name.lower(), name.lower()[1:], strict=False))
