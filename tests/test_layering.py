"""Imports run one way, from the command line down to the errors."""

import ast
from pathlib import Path

import tfconv

PACKAGE = Path(tfconv.__file__).parent
LAYERS = """version text errors config ir target readers rewriters handlers optimizer legalizer
writer verify pipeline coverage cli convert __main__ __init__""".split()


def imported_parts(path):
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.ImportFrom):
            names = [f"{node.module}.{alias.name}" for alias in node.names]
        else:
            names = [alias.name for alias in node.names] if isinstance(node, ast.Import) else []
        yield from (name.split(".")[1] for name in names if name.startswith("tfconv."))


def test_each_part_imports_only_those_below_it():
    upward = set()
    for path in PACKAGE.rglob("*.py"):
        part = path.relative_to(PACKAGE).parts[0].removesuffix(".py")
        others = set(imported_parts(path)) - set(LAYERS[: LAYERS.index(part) + 1])
        upward |= {f"{path.relative_to(PACKAGE)} imports {other}" for other in others}
    assert sorted(upward) == []


def test_every_public_name_exists_and_is_documented():
    manual = (PACKAGE.parent / "docs" / "library.md").read_text(encoding="utf-8")
    assert [
        name for name in tfconv.__all__ if not getattr(tfconv, name) or name not in manual
    ] == []
