"""`opset_table.json`: the opsets at which each source op's handlers start."""

from __future__ import annotations

import json
from functools import cache
from pathlib import Path

from tfconv.ir.dialects import TF, qualified


@cache
def table() -> dict[str, list[int]]:
    """The opsets of each op's rows, in ascending order."""
    text = (Path(__file__).parents[1] / "opset_table.json").read_text(encoding="utf-8")
    rows: dict[str, list[int]] = {}
    for section, by_opset in json.loads(text).items():
        dialect = TF if section == "opsets" else section
        for opset in sorted(by_opset, key=int):
            for name in by_opset[opset]:
                rows.setdefault(qualified(dialect, name), []).append(int(opset))
    return rows


def rows_of(op: str) -> list[int]:
    return table().get(op, [])
