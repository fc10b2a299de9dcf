"""The random generator for test data. Adding a case or a test changes the data of no other."""

import ast
import sys
import zlib
from functools import cache
from pathlib import Path

import numpy as np

running_test = None  # Its id, which conftest.py sets.


def generator():
    """That of the running test or, while a module is imported, of the case being defined."""
    return seeded(running_test or _case_being_defined())


@cache
def seeded(name):
    return np.random.default_rng(zlib.crc32(name.encode()))


def _case_being_defined():
    """A case draws its arguments before it exists, so its name is its own source text."""
    frames = [sys._getframe()]
    while frames[-1].f_code.co_name != "<module>":
        frames.append(frames[-1].f_back)
    path = frames[-1].f_code.co_filename
    names = _names_by_line(path)
    lines = [frame.f_lineno for frame in reversed(frames) if frame.f_code.co_filename == path]
    return next((names[line] for line in lines if line in names), "")


@cache
def _names_by_line(path):
    """For each line, the entry of a top-level list that it is in, or else the statement."""
    if not Path(path).is_file():
        return {}
    names = {}
    for statement in ast.parse(Path(path).read_text(encoding="utf-8")).body:
        value = getattr(statement, "value", None)
        for part in value.elts if isinstance(value, ast.List) else [statement]:
            name = f"{Path(path).stem}: {ast.unparse(part)}"
            names.update(dict.fromkeys(range(part.lineno, part.end_lineno + 1), name))
    return names
