"""What verification found."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

_MOST_BRANCHES_NAMED = 3


@dataclass(frozen=True)
class Divergence:
    """The first source node whose value in ONNX is not the source's."""

    node: str
    op: str
    input_shapes: tuple[tuple[int, ...], ...]
    """Of those inputs that are known."""
    difference: str
    hidden: tuple[str, ...] = ()
    """The nodes just before it that could not be checked, one of which may be the cause."""
    location: str = ""
    """The file and line of the code that made the node, if the source records them."""

    def __str__(self) -> str:
        shapes = ", ".join(str(list(shape)) for shape in self.input_shapes)
        inputs = f" on {shapes}" if shapes else ""
        inputs += f", from {self.location!r}" if self.location else ""
        doubt = f"; the cause may be just before it, in {' or '.join(self.hidden)}"
        return (
            f"node {self.node!r} ({self.op}{inputs}) {self.difference}{doubt * bool(self.hidden)}"
        )


class Reach(NamedTuple):
    """How many branches the source's conditions have, and which of them no sample ran."""

    branches: int
    missed: tuple[str, ...]

    def __str__(self) -> str:
        ran = f"{self.branches - len(self.missed)} of {self.branches} branches ran"
        named, more = self.missed[:_MOST_BRANCHES_NAMED], self.missed[_MOST_BRANCHES_NAMED:]
        others = [*named, f"{len(more)} more"] if more else named
        return f"{ran}, but not {', '.join(others)}" if others else ran


class Counterexample(NamedTuple):
    """A sample that shows a mismatch. The arrays have the source's names and layout."""

    inputs: Mapping[str, Any]
    expected: Mapping[str, Any]
    actual: Mapping[str, Any]
    """Empty if the ONNX model did not run."""


@dataclass(frozen=True)
class Verification:
    """Whether the ONNX model gives the source's results."""

    status: Literal["verified", "not verified", "mismatch"]
    reason: str = ""
    """Why it is not verified, what differs, or how a verified model was judged."""
    max_error: float | None = None
    """The largest absolute difference between elements that were compared, aimed samples aside."""
    samples: int = 0
    runtime: str = "TensorFlow"
    divergence: Divergence | None = None
    allowances: tuple[str, ...] = ()
    """What a verified model was allowed beyond rounding."""
    reach: Reach | None = None
    """None for a model without branches."""
    counterexample: Counterexample | None = field(default=None, repr=False, compare=False)

    def __str__(self) -> str:
        if self.status == "verified":
            samples = f"{self.samples} sample{'s' * (self.samples != 1)}"
            error = "" if self.max_error is None else f", largest error {self.max_error:.2g}"
            remarks = "".join(f"; {remark}" for remark in (self.reach, self.reason) if remark)
            return f"verified against {self.runtime} on {samples}{error}{remarks}"
        first = f"\nfirst to diverge: {self.divergence}" if self.divergence else ""
        return f"{self.status}: {self.reason}{first}"


class CannotVerify(Exception):  # noqa: N818
    """Ends a check that cannot be made. The message is the reason."""


def brief(complaint: str) -> str:
    """A runtime's error on one line, with nothing in it that a terminal would obey."""
    text = "".join(c if c.isprintable() else "?" for c in " ".join(complaint[:4000].split()))
    return text if len(text) <= 400 else f"{text[:250]} ... {text[-140:]}"
