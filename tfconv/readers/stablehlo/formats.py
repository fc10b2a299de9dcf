"""The format of `jax.export`, and how it is recognized without importing JAX."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from tfconv.readers.model import Format, Match, Runner, lazy_reader
from tfconv.readers.storage import read_file

_SEARCHED_BYTES = 2**22


def _match_file(file: Path) -> Match | None:
    """It is a FlatBuffer without an identifier, whose module comes after a few small tables."""
    return Match(file, file.stem) if b"StableHLO_v" in read_file(file, _SEARCHED_BYTES) else None


def _match_object(source: Any) -> Match | None:
    is_exported = hasattr(source, "mlir_module_serialized")
    return Match(name=source.fun_name, live=source) if is_exported else None


JAX_EXPORT = Format(
    "jax_export",
    lazy_reader("tfconv.readers.stablehlo.exported"),
    Runner.GRAPH_DEF,
    magic=rb"(?s).\x00\x00\x00",
    match_file=_match_file,
    match_object=_match_object,
)
