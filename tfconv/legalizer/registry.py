"""The three kinds of rule with which the legalizer works.

A *version adapter* rewrites one node for another opset, and makes no new nodes.
A *lowering* replaces a node that the target cannot take with equivalent opset-18 ops.
A *workaround* avoids a kernel that onnxruntime has but gets wrong. It is applied once, to the
graph as the legalizer receives it, so what it builds may hold the very op that it replaces.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable
from functools import wraps
from typing import NamedTuple, TypeVar

from tfconv.ir import Builder, Node
from tfconv.ir.rewrite import Replacement, Rules
from tfconv.target.form import Form

_F = TypeVar("_F", bound=Callable[..., Replacement])
_S = TypeVar("_S", bound=Callable[[Form], None])

LOWERINGS = Rules()
WORKAROUNDS = Rules()


class VersionAdapter(NamedTuple):
    opsets: range
    adapt: Callable[[Form], None]


ADAPTERS: dict[str, list[VersionAdapter]] = defaultdict(list)


def lowering(*ops: str) -> Callable[[_F], _F]:
    """Add `function(b, *inputs, **attributes)`, which returns the new outputs.

    It declines by returning None, or by raising Unsupported where it has a remedy to offer. What
    it builds is legalized in turn, and if that fails the op's next lowering is tried. One that
    needs the node itself is added with `LOWERINGS.on`, or with `LOWERINGS.matching` and a pattern.
    """
    return _adder(LOWERINGS, ops)


def workaround(*ops: str) -> Callable[[_F], _F]:
    """Add a workaround with the signature of a lowering. `WORKAROUNDS.matching` takes a pattern."""
    return _adder(WORKAROUNDS, ops)


def version_adapter(*ops: str, before: int = 1000, since: int = 1) -> Callable[[_S], _S]:
    """Add `function(form)`, which edits the form, or raises Unsupported to continue "The op ...".

    An op's version adapters are applied from the newest opset to the oldest.
    """

    def register(function: _S) -> _S:
        for op in ops:
            ADAPTERS[op].append(VersionAdapter(range(since, before), function))
            ADAPTERS[op].sort(key=lambda entry: -entry.opsets.stop)
        return function

    return register


def _adder(rules: Rules, ops: tuple[str, ...]) -> Callable[[_F], _F]:
    def register(function: _F) -> _F:
        @wraps(function)
        def rule(b: Builder, node: Node) -> Replacement:
            return function(b, *node.inputs, **node.attrs)

        rules.on(*ops)(rule)
        return function

    return register
