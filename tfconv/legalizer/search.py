"""Replace each node that the target cannot take with nodes that it can, by trial."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

from tfconv.errors import Problem, Unsupported
from tfconv.ir import Builder, Context, DType, Graph, Node, Value
from tfconv.ir.graph import discard_unused, operands
from tfconv.ir.rewrite import Rule, substitute
from tfconv.legalizer.versions import adapt_to_opset
from tfconv.target import Target
from tfconv.target.form import STAND_INS, data_dtype


def objection(node: Node, target: Target) -> str | None:
    """Why `node` cannot be written as it is. It continues "The op ..."."""
    try:
        return target.objection(adapt_to_opset(node, target.opset))
    except Unsupported as refusal:
        return refusal.cause


class Search:
    """A depth-first search over lowerings, which never uses one inside itself.

    Casts are taken on trust until `settle_casts`: most of those that a target would refuse lie
    between two type promotions, and cancel.
    """

    def __init__(self, context: Context, target: Target) -> None:
        self.context = context
        self.target = target
        self.has_changed_the_graph = False
        self._trusts_casts = True
        self._in_use: set[Any] = set()
        self._seen: set[Node] = set()
        self._refusals: dict[Node, Unsupported] = {}
        self._later_targets = [target.at(n) for n in target.opsets if n > target.opset]

    def settle_all(self, nodes: Sequence[Node]) -> None:
        for node in nodes:
            if refusal := self._settle(node):
                self._refusals[node] = refusal
                self._seen.add(node)

    def settle_casts(self, nodes: Sequence[Node]) -> None:
        self._trusts_casts = False
        self.settle_all([node for node in nodes if node.op == "Cast"])

    def settle_stragglers(self, graph: Graph) -> None:
        """Whether a node is legal can depend on its neighbours, which may have changed since."""
        for is_last_round in (False, False, False, True):
            unrefused = [node for node in graph.walk() if node not in self._refusals]
            reasons = {node: why for node in unrefused if (why := objection(node, self.target))}
            if not reasons:
                return
            if is_last_round:
                for node, reason in reasons.items():
                    self._refusals[node] = Unsupported(
                        f"needs ONNX's {node.op}, which {reason}", opset=self._first_opset_for(node)
                    )
            else:
                self.settle_all(list(reasons))

    def problems(self, graph: Graph) -> list[Problem]:
        refused = (
            [node for node in graph.walk() if node in self._refusals] if self._refusals else []
        )
        return list(dict.fromkeys(self._refusals[node].at(*node.origin) for node in refused))

    def _settle(self, node: Node) -> Unsupported | None:
        """Make `node` legal, or give the obstacle that the lowest opset removes."""
        is_exempt = not node.is_live or (node.op == "Cast" and self._trusts_casts)
        reason = None if is_exempt else objection(node, self.target)
        if reason is None:
            self._seen.add(node)
            return None
        from tfconv.legalizer.lowerings import rules_for  # Most conversions need none.

        failures = []
        signature = (node.op, *(value.dtype for value in (*node.inputs[:2], node.output) if value))
        for rule in rules_for(node.op):
            if (rule, signature) in self._in_use:
                continue
            self._in_use.add((rule, signature))
            try:
                if self._attempt(rule, node):
                    return None
            except Unsupported as failure:
                failures.append(failure)
            finally:
                self._in_use.remove((rule, signature))
        own = Unsupported(
            f"needs ONNX's {node.op}, which {reason}",
            opset=self._first_opset_for(node),
            remedy=next((failure.remedy for failure in failures if failure.remedy), ""),
        )
        return min([own, *failures], key=lambda refusal: refusal.opset or math.inf)

    def _attempt(self, rule: Rule, node: Node) -> bool:
        """False if the rule declines. Unless it succeeds, the graph is left as it was."""
        notes, self.context.notes = self.context.notes, {}
        b = Builder(self.context, node.graph, node.origin)
        holder = Node(node.graph, "Hold", [], {}, [], node.origin)
        try:
            holder.set_inputs(self._build(b, rule, node))
            discard_unused(reversed(b.made))
            if not holder.inputs:
                return False
            for each in self._unseen_behind(holder):
                if refusal := self._settle(each):
                    raise refusal
            node.is_live = True
            substitute(node, _like(node.outputs, holder.inputs))
            for text, origins in self.context.notes.items():
                notes.setdefault(text, {}).update(origins)
            self.has_changed_the_graph = True
            return True
        finally:
            self.context.notes = notes
            node.is_live = any(value.users for value in node.outputs)
            discard_unused([holder, *reversed(b.made)])

    def _build(self, b: Builder, rule: Rule, node: Node) -> list[Value]:
        node.is_live = False  # Or the builder would hand the node back as its own replacement.
        result = rule(b, node)
        results = [result] if isinstance(result, Value) else list(result or ())
        if not results or any(value.users for value in node.outputs[len(results) :]):
            return []
        return results[: len(node.outputs)]

    def _unseen_behind(self, last: Node) -> list[Node]:
        """In order. They need not all be new: the builder reuses equal nodes from anywhere."""
        order: dict[Node, None] = {}
        pending = [last]
        while pending:
            node = pending[-1]
            producers = (value.producer for value in operands(node))
            if earlier := [n for n in producers if n and n not in self._seen and n not in order]:
                pending += earlier
            else:
                pending.pop()
                order.update(dict.fromkeys([*node.inner_nodes(), node]))
        return [node for node in order if node is not last and node not in self._seen]

    def _first_opset_for(self, node: Node) -> int | None:
        """The first that takes the node, or takes its op on a dtype that might stand in."""

        def dtypes(target: Target) -> set[DType]:
            return {dtype for dtype in STAND_INS if target.has(node.op, dtype)}

        present = dtypes(self.target)
        wants_promotion = not self.target.has(node.op, data_dtype(node))
        for target in self._later_targets:
            if objection(node, target) is None or (wants_promotion and dtypes(target) - present):
                return target.opset
        return None


def _like(former: Sequence[Value], results: Sequence[Value]) -> Sequence[Value]:
    """`results`, knowing all that was known of `former`, which a longer way round tends to lose."""
    for old, new in zip(former, results, strict=False):
        if new.producer and new.static_shape is None and old.shape is not None:
            new.shape = old.shape
        if new.producer and old.elements is not None:
            new.elements = old.elements
    return [*results, *[results[0]] * (len(former) - len(results))]  # Nothing uses the rest.
