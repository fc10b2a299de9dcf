"""Every op that TensorFlow defines, sorted by where it stands."""

from __future__ import annotations

from collections import Counter
from typing import Any

from tfconv.handlers.standing import Kind, standing_of
from tfconv.readers.tensorflow.graphs.protos import op_names


def census_facts() -> dict[str, Any]:
    standings = {op: standing_of(op) for op in sorted(op_names())}
    counts = Counter(standing.kind for standing in standings.values())
    inference = len(standings) - counts[Kind.NOT_INFERENCE]
    return {
        "total": len(standings),
        "inference": inference,
        "share": counts[Kind.CONVERTS] / inference,
        "counts": {kind.name.lower(): counts[kind] for kind in Kind},
        "ops": [
            {"op": op, "kind": standing.kind.name.lower(), "reason": standing.reason}
            for op, standing in standings.items()
        ],
    }
