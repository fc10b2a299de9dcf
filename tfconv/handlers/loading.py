"""Import handler modules on demand. A module registers its handlers when it is imported."""

from __future__ import annotations

import re
import threading
from collections.abc import Container
from functools import cache
from importlib import import_module
from pathlib import Path

from tfconv.ir.dialects import DIALECTS, TF, dialect_of

# A decorator or a call at the top level of a module, with its continuation lines.
_REGISTRATION = re.compile(r"\n@?\w+\((.*(?:\n .*)*)")
_KEYWORD_TEXT = re.compile(r'\b[a-z]+="[^"]*"')
_IMPORTING = threading.Lock()  # Another thread must not see half of a module's handlers.


def load(op: str, registered: Container[str]) -> None:
    """Import modules until `op` is in `registered`, or until all of its dialect's are imported.

    Those whose registrations mention the op go first. That only saves time: an op that is
    registered in any other way is still found.
    """
    with _IMPORTING:
        for module in [*modules_naming(op), *_mentions(dialect_of(op))]:
            if op not in registered:
                import_module(module)


def modules_naming(op: str) -> list[str]:
    name = _normalized(re.split(r"[.:>]", op)[-1])  # Without "Addons>", "chlo." and the like.
    return [module for module, words in _mentions(dialect_of(op)).items() if name in words]


@cache
def load_all() -> None:
    with _IMPORTING:
        for module in (module for dialect in DIALECTS for module in _mentions(dialect)):
            import_module(module)


@cache
def _mentions(dialect: str) -> dict[str, set[str]]:
    """Each handler module of a dialect, and the words in its registrations."""
    mentions = {}
    for path in sorted(Path(__file__).parent.glob("*/[a-z]*.py")):
        group = path.parent.name
        if group != "common" and dialect == (group if group in DIALECTS else TF):
            calls = " ".join(_REGISTRATION.findall(path.read_text(encoding="utf-8")))
            words = re.findall(r"\w+", _normalized(_KEYWORD_TEXT.sub("", calls)))
            mentions[f"{__package__}.{group}.{path.stem}"] = set(words)
    return mentions


def _normalized(text: str) -> str:
    """TFLite's ZEROS_LIKE is registered by the name of its TensorFlow equivalent, ZerosLike."""
    return text.replace("_", "").lower()
