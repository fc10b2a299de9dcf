"""Finds the variables whose value at the start of a call can affect a result, then or later."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from functools import reduce
from operator import or_

from tfconv.ir import Graph, Node, Value
from tfconv.rewriters.editing import is_loop, through_identities


def live_variables(
    graph: Graph, before: Mapping[str, Value], after: Mapping[str, Value]
) -> list[str]:
    """`before` and `after` give the value of each written variable around a call of `graph`."""
    changed = [name for name in before if through_identities(after[name]) is not before[name]]
    masks = _dependencies(graph, [before[name] for name in changed])
    live = _union(masks.get(value, 0) for value in graph.outputs)
    feeding = [masks.get(after[name], 0) for name in changed]
    while more := _union(_selected(feeding, live)) & ~live:
        live |= more
    return [name for bit, name in enumerate(changed) if live >> bit & 1]


def _dependencies(graph: Graph, roots: Sequence[Value]) -> dict[Value, int]:
    """For each value of `graph`, the roots that it depends on. Bit N stands for root N."""
    masks = {root: 1 << bit for bit, root in enumerate(roots)}
    for node in graph.nodes():
        given = [masks.get(value, 0) for value in node.inputs]
        if bodies := node.subgraphs():
            captured = _union(masks.get(x, 0) for body in bodies for x in body.captures())
            through = _through_loop if is_loop(node) else _through_branches
            results = [mask | captured for mask in through(node, given)]
        elif node.op == "IdentityN":
            results = given
        else:
            results = [_union(given)] * len(node.outputs)
        masks.update(zip(node.outputs, results, strict=False))
    return masks


def _through_loop(loop: Node, carried: list[int]) -> list[int]:
    tested, steps = _union(_inputs_read(loop.attrs["cond"])), _inputs_read(loop.attrs["body"])
    while True:
        following = [
            mask | _union(_selected(carried, read | tested))
            for mask, read in zip(carried, steps, strict=True)
        ]
        if following == carried:
            return carried
        carried = following


def _through_branches(node: Node, given: list[int]) -> list[int]:
    selector, *arguments = given
    reads = zip(*map(_inputs_read, node.subgraphs()), strict=True)
    return [selector | _union(_selected(arguments, _union(read))) for read in reads]


def _inputs_read(body: Graph) -> list[int]:
    """For each output of `body`, the mask of the inputs that it depends on."""
    masks = _dependencies(body, body.inputs)
    return [masks.get(value, 0) for value in body.outputs]


def _selected(masks: Sequence[int], bits: int) -> Iterable[int]:
    return (mask for bit, mask in enumerate(masks) if bits >> bit & 1)


def _union(masks: Iterable[int]) -> int:
    return reduce(or_, masks, 0)
