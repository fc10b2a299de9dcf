"""Move a connected region of layout-agnostic nodes to the order that needs fewest Transposes."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterator

from tfconv.ir import Builder, Context, Graph, Node, Value
from tfconv.ir.graph import discard_unused
from tfconv.ir.rewrite import OnnxStage, replace_all
from tfconv.optimizer.layout import moves
from tfconv.optimizer.layout.orders import (
    Order,
    composed,
    inverse,
    is_identity,
    moves_data,
    transposed,
)

_MOST_CANDIDATES = 3
_NOMINAL_SIZE = 32
_PER_TRANSPOSE = 2**128  # More than any count of bytes: first fewer Transposes, then smaller ones.


def move_regions(stage: OnnxStage) -> bool:
    """True if any region moved. Each move strictly lowers the cost of the graph's Transposes."""
    changed = False
    for members in _connected(stage.nodes()) if "Transpose" in stage.ops() else ():
        region, b = Region([node for node in members if node.is_live]), stage.builder(members[0])
        orders = [
            order
            for order in region.candidates()
            if all(moves.accepts(b, node, order) for node in region.nodes)
        ]
        gains = [region.gain(order) for order in orders]
        if gains and max(gains) > 0:
            region.move(stage.context, orders[gains.index(max(gains))])
            stage.invalidate()
            changed = True
    return changed


class Region:
    """Movable nodes of one rank and one graph, each after those it depends on."""

    def __init__(self, nodes: list[Node]) -> None:
        self.nodes = dict.fromkeys(nodes)
        self.rank = moves.working_rank(nodes[0]) if nodes else 0
        inputs = {x: None for node in nodes for x in moves.data_inputs(node) if not x.is_constant}
        self.entries = [x for x in inputs if not self._flows_within(x)]
        self.exits = {
            y: users
            for node in nodes
            for y in node.outputs
            if (users := [user for user in y.users if not self._takes_as_data(user, y)])
        }

    def candidates(self) -> list[Order]:
        """The orders in which most of the Transposes around the region would cancel."""
        votes = Counter(inverse(_perm(x.producer)) for x in self.entries if x.op == "Transpose")
        votes.update(
            _perm(user) for users in self.exits.values() for user in users if user.op == "Transpose"
        )
        ranked = [order for order, _ in votes.most_common() if len(order) == self.rank]
        return ranked[:_MOST_CANDIDATES]

    def gain(self, order: Order) -> int:
        """What the Transposes at the region's edge cost now, less what they would in `order`."""
        return sum(self._gain_at_entry(x, order) for x in self.entries) + sum(
            self._gain_at_exit(y, users, order) for y, users in self.exits.items()
        )

    def move(self, context: Context, order: Order) -> None:
        twins: dict[Value, Value] = {}
        restored: dict[Value, Value] = {}
        made: list[Node] = []
        for node in self.nodes:
            b = Builder(context, node.graph, node.origin, replacing=self.nodes)
            data = [twins.get(x) or moves.operand_in(b, x, order) for x in moves.data_inputs(node)]
            back = inverse(moves.output_order(node, order))
            for old, new in zip(node.outputs, moves.moved(b, node, data, order), strict=True):
                if old.rank == self.rank:
                    twins[old] = new
                for user in self.exits.get(old, ()):
                    if user.op == "Transpose":
                        restored[user.output] = transposed(b, new, composed(back, _perm(user)))
                    elif old not in restored:
                        restored[old] = transposed(b, new, back)
            made += b.made
        replace_all(restored)
        discard_unused(made)

    def _flows_within(self, x: Value) -> bool:
        return x.producer in self.nodes and x.rank == self.rank

    def _takes_as_data(self, user: Node, x: Value) -> bool:
        is_parameter = len(user.inputs) <= 5 and x in user.inputs[len(moves.data_inputs(user)) :]
        return user in self.nodes and x.rank == self.rank and not is_parameter

    def _gain_at_entry(self, x: Value, order: Order) -> int:
        if x.op == "DequantizeLinear" and x.producer and x.producer.inputs[0].is_constant:
            return 0
        if x.rank != self.rank:
            return -_cost(x, order)
        if x.op != "Transpose" or x.producer is None:
            exists = any(user.op == "Transpose" and _perm(user) == order for user in x.users)
            return 0 if exists else -_cost(x, order)
        source, perm = x.producer.inputs[0], _perm(x.producer)
        goes = all(user in self.nodes or user.op == "Shape" for user in x.users)
        return goes * _cost(source, perm) - _cost(source, composed(perm, order))

    def _gain_at_exit(self, y: Value, users: list[Node], order: Order) -> int:
        assert y.producer is not None
        order = moves.output_order(y.producer, order)
        perms = [_perm(user) for user in users if user.op == "Transpose"]
        gain = sum(_cost(y, perm) - _cost(y, perm, start=order) for perm in perms)
        if any(user.op not in ("Shape", "Transpose") for user in users):
            gain -= _cost(y, order)
        return gain


def _perm(transpose: Node | None) -> Order:
    assert transpose is not None
    return tuple(transpose.attrs["perm"])


def _cost(x: Value, order: Order, start: Order | None = None) -> int:
    """The cost of putting `x` in `order`, if it is now in the order `start`."""
    sizes = [dim if isinstance(dim, int) else _NOMINAL_SIZE for dim in x.shape or ()]
    shape = (*[1 if x.shape is not None else _NOMINAL_SIZE] * (len(order) - len(sizes)), *sizes)
    if start is not None:
        shape, order = composed(shape, start), composed(inverse(start), order)
    if not moves_data(shape, order):
        return 0 if is_identity(order) else 1
    return _PER_TRANSPOSE + math.prod(shape) * x.dtype.bits


def _connected(nodes: list[Node]) -> Iterator[list[Node]]:
    """The movable nodes, grouped by the values of full rank that they share."""
    ranks = {node: rank for node in nodes if (rank := moves.working_rank(node))}
    sharing: dict[tuple[Value, Graph], list[Node]] = {}
    links: dict[Node, list[tuple[Value, Graph]]] = {}
    for node, rank in ranks.items():
        values = [*moves.data_inputs(node), *node.outputs]
        links[node] = [(x, node.graph) for x in values if x.rank == rank and not x.is_constant]
        for link in links[node]:
            sharing.setdefault(link, []).append(node)

    first_of: dict[Node, Node] = {}
    regions: dict[Node, list[Node]] = {}
    for node in ranks:
        pending = [node]
        while pending:
            reached = pending.pop()
            if reached not in first_of:
                first_of[reached] = node
                pending += [other for link in links[reached] for other in sharing.pop(link, ())]
        regions.setdefault(first_of[node], []).append(node)
    return iter(regions.values())
