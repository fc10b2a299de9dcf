"""The exceptions, and `Problem`, which says why one node cannot be converted."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple


class ConversionError(Exception):
    """The base of every error that tfconv raises on purpose."""


class UsageError(ConversionError):
    """An argument is malformed or out of range."""


class ReadError(ConversionError):
    """The source cannot be read, or lacks what was asked of it."""


class WriteError(ConversionError):
    """The result cannot be written."""


class InternalError(ConversionError):
    """tfconv caught a fault of its own, such as a model that fails onnx's checker."""


class NotVerifiedError(ConversionError):
    """A verified model was required, and the check could not be made. `verification` says why."""

    def __init__(self, verification: Any) -> None:
        super().__init__(verification)
        self.verification = verification


class MismatchError(ConversionError):
    """The converted model does not give the source's results. `verification` says how.

    `inputs`, `expected` and `actual` hold the sample that shows it, if one was run.
    """

    def __init__(self, verification: Any, model: Any = None) -> None:
        super().__init__(verification)
        self.verification, self.model = verification, model
        sample: Sequence[Mapping[str, Any]] = verification.counterexample or ({}, {}, {})
        self.inputs, self.expected, self.actual = sample


class Problem(NamedTuple):
    """Why one source node cannot be converted."""

    op: str
    node: str
    cause: str
    opset: int | None = None
    """The lowest opset that may solve it. None if the opset is not the cause."""
    remedy: str = ""


def grouped(problems: Iterable[Problem]) -> list[tuple[Problem, int]]:
    """The first problem of each op and cause, and how many there are of it."""
    groups: dict[tuple[str, str], list[Problem]] = {}
    for problem in problems:
        groups.setdefault((problem.op, problem.cause), []).append(problem)
    return [(group[0], len(group)) for group in groups.values()]


class UnsupportedModelError(ConversionError):
    """The model cannot be converted as asked.

    `opset` is the lowest that works, if one does. Otherwise `advice` may name flags that were
    tried and convert the model or a part of it, and `cut` is the `--outputs` among them.
    """

    def __init__(
        self,
        problems: Sequence[Problem],
        opset: int | None = None,
        cut: Sequence[str] = (),
        advice: str = "",
    ) -> None:
        super().__init__(problems, opset, cut, advice)
        self.advice = advice
        self.cut = tuple(cut)
        self.problems = tuple(problems)
        self.opset = opset

    def __str__(self) -> str:
        lines = []
        for problem, count in grouped(self.problems):
            where = f"{count} nodes, such as" if count > 1 else "node"
            remedy = f"; {problem.remedy}" if problem.remedy else ""
            lines.append(f"{problem.op} ({where} {problem.node!r}) {problem.cause}{remedy}")
        if self.advice:
            lines.append(self.advice)
        if self.opset is None:
            return "\n".join(lines)
        separator = "; " if len(lines) == 1 else "\n"
        return "\n".join(lines) + f"{separator}convert with --opset {self.opset} or higher"


class Unsupported(Exception):  # noqa: N818
    """Raised by a handler or a lowering for a form that it cannot express.

    `cause` continues the sentence "Op (node 'name') ...". The caller knows the node, and turns
    this into a `Problem`.
    """

    def __init__(self, cause: str, *, opset: int | None = None, remedy: str = "") -> None:
        super().__init__(cause)
        self.cause = cause
        self.opset = opset
        self.remedy = remedy

    def at(self, op: str, node: str) -> Problem:
        return Problem(op, node, self.cause, self.opset, self.remedy)
