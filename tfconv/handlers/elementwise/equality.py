"""Equal and NotEqual, which Python's `==` and `!=` let take shapes that do not broadcast."""

from __future__ import annotations

from collections.abc import Callable

from tfconv.handlers.common.operands import Complex
from tfconv.handlers.registry import Strategy, complex_handler, handler, handler_of
from tfconv.ir import Builder, DType, Node, Value
from tfconv.ir.control import branch
from tfconv.ir.idioms import cast, dims

_REDUCTIONS = ("All", "Any", "Max", "Mean", "Min", "Prod", "Sum")


# From opset 11, the branches of an If may give different shapes.
@handler("Equal", "NotEqual", strategies=[Strategy(False), Strategy(True, since=11, needs="If")])
def equal(b: Builder, x: Value, y: Value, *, node: Node, strategy: bool) -> Value:
    return _compare(b, lambda b: b.Equal(x, y), x, y, node, may_branch=strategy)


@complex_handler("Equal", "NotEqual")
def complex_equal(b: Builder, x: Complex, y: Complex, *, node: Node) -> Value:
    def both_parts(b: Builder) -> Value:
        return b.And(b.Equal(x.real, y.real), b.Equal(x.imag, y.imag))

    return _compare(b, both_parts, x.real, y.real, node, handler_of(b, node.op).strategy)


def _compare(
    b: Builder,
    are_equal: Callable[[Builder], Value],
    x: Value,
    y: Value,
    node: Node,
    may_branch: bool,
) -> Value:
    """Without `incompatible_shape_error`, tensors that do not broadcast give one False.

    An ONNX result has one rank. So where only the run can tell, that works if the result is
    reduced to a scalar, and otherwise the runtime stops on such shapes.
    """
    pairs = list(zip(reversed(x.shape or ()), reversed(y.shape or ()), strict=False))
    doubtful = [pair for pair in pairs if pair[0] != pair[1] and 1 not in pair]
    if node.attrs.get("incompatible_shape_error", True) or not doubtful:
        same = are_equal(b)
    elif any(isinstance(m, int) and isinstance(n, int) for m, n in doubtful):
        same = b.const(False)
    elif _is_only_reduced(node.output) and may_branch:
        single = [1] * max(x.rank or 0, y.rank or 0)
        (same,) = branch(
            b,
            _shapes_clash(b, dims(b, x, -len(pairs)), dims(b, y, -len(pairs))),
            lambda b: [b.Reshape(b.const(False), single)],
            lambda b: [are_equal(b)],
        )
    else:
        same = are_equal(b)
    return b.Not(same) if node.op == "NotEqual" else same


def _shapes_clash(b: Builder, first: Value, second: Value) -> Value:
    fits = b.Or(b.Equal(first, second), b.Or(b.Equal(first, 1), b.Equal(second, 1)))
    return b.Less(b.ReduceMin(cast(b, fits, DType.FLOAT32), keepdims=0), 1)


def _is_only_reduced(source: Value) -> bool:
    """Whether no user of a source value can tell a scalar from a tensor of one element."""

    def reduces(user: Node) -> bool:
        if user.op in ("Cast", "Identity", "LogicalNot"):
            return _is_only_reduced(user.output)
        if user.op == "Rank":  # `axis=None` is `range(rank(x))`.
            return all(each.op == "Range" for each in user.output.users)
        if user.op not in _REDUCTIONS or user.attrs["keep_dims"]:
            return False
        return not user.inputs[1].is_constant  # TensorFlow stops on a fixed axis of a scalar.

    return all(map(reduces, source.users))
