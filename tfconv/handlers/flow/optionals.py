"""Optional values, in which a branch hands its intermediate results to its gradient."""

from __future__ import annotations

from collections.abc import Sequence

from tfconv.handlers.common.operands import Operand
from tfconv.handlers.flow.passing import Maybe
from tfconv.handlers.registry import handler
from tfconv.ir import Builder, Value


@handler("OptionalFromValue")
def from_value(b: Builder, *components: Operand) -> Maybe:
    return Maybe(b.const(True), components)


@handler("OptionalNone")
def none(b: Builder) -> Maybe:
    return Maybe(b.const(False))


@handler("OptionalHasValue")
def has_value(b: Builder, optional: Maybe) -> Value:
    return optional.has_value


@handler("OptionalGetValue")
def get_value(b: Builder, optional: Maybe) -> Sequence[Operand]:
    return optional.components
