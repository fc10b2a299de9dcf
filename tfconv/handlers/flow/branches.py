"""If and Case."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial

from tfconv.handlers.common.operands import Call, Operand
from tfconv.handlers.flow.passing import all_widened, rebuilt, tensors_of
from tfconv.handlers.registry import absorbed, handler
from tfconv.ir import Builder, DType, Graph, Node, Value
from tfconv.ir.control import common_shape
from tfconv.ir.idioms import cast, rank_of, reshape

_Branch = Callable[[Builder], Sequence[Operand]]

absorbed(
    "Switch", "Merge", into="part of a well-formed condition or loop, which becomes If or Loop"
)


@handler("If", "StatelessIf")
def if_else(
    b: Builder,
    condition: Value,
    arguments: list[Operand],
    *,
    then_branch: Graph,
    else_branch: Graph,
    call: Call,
    node: Node,
) -> Sequence[Operand]:
    if "Tcond" in node.attrs and condition.rank:  # TensorFlow asks only whether it has elements.
        condition = b.Size(condition)
    return _choose(
        b,
        truth(b, condition),
        lambda inner: call(inner, then_branch, arguments),
        lambda inner: call(inner, else_branch, arguments),
    )


@handler("Case", "StatelessCase")
def case(
    b: Builder, index: Value, arguments: list[Operand], *, branches: Sequence[Graph], call: Call
) -> Sequence[Operand]:
    """An index out of range takes the last branch. A binary search keeps the Ifs shallow."""

    def among(inner: Builder, numbers: range) -> Sequence[Operand]:
        if len(numbers) == 1:
            return call(inner, branches[numbers[0]], arguments)
        lower, upper = numbers[: len(numbers) // 2], numbers[len(numbers) // 2 :]
        if len(lower) == 1:
            is_lower = inner.Equal(index, lower[0])
        else:
            is_lower = inner.And(inner.Less(index, upper[0]), inner.Greater(index, -1))
        return _choose(
            inner, is_lower, partial(among, numbers=lower), partial(among, numbers=upper)
        )

    return among(b, range(len(branches)))


@handler("ToBool")
def to_bool(b: Builder, x: Value) -> Value:
    """A tensor's truth value, by the rule that While applies to its condition."""
    return truth(b, b.Size(x) if rank_of(x) else x)


def truth(b: Builder, condition: Value) -> Value:
    """A tensor of one element, as a bool scalar."""
    condition = reshape(b, condition, [])
    if condition.dtype is DType.STRING:
        return b.Not(b.Equal(condition, ""))
    return cast(b, condition, DType.BOOL)


def _choose(b: Builder, condition: Value, if_true: _Branch, if_false: _Branch) -> Sequence[Operand]:
    """Like `ir.control.branch`, but the two sides must first agree on the form of each list."""
    if condition.scalar is not None:
        return (if_true if condition.scalar else if_false)(b)
    then, otherwise = b.nested(), b.nested()
    first, second = if_true(then), if_false(otherwise)
    first, second = all_widened(then, first, second), all_widened(otherwise, second, first)
    pairs = list(zip(tensors_of(first), tensors_of(second), strict=True))
    differing = [(x, y) for x, y in dict.fromkeys(pairs) if x is not y]
    chosen = {(x, y): Value(x.dtype, common_shape(x.shape, y.shape)) for x, y in differing}
    if chosen:
        then.graph.outputs, otherwise.graph.outputs = zip(*chosen, strict=True)
        attrs = {"then_branch": then.graph, "else_branch": otherwise.graph}
        b.verbatim("If", [condition], attrs, list(chosen.values()))
    return rebuilt(first, [chosen.get(pair, pair[0]) for pair in pairs])
