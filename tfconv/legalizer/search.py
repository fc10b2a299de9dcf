"""Search for lowerings that turn each illegal node into nodes that the target takes."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import Any

from tfconv.errors import Unsupported, UnsupportedModelError
from tfconv.ir import Builder, Context, DType, Graph, Node, Value
from tfconv.ir.graph import discard_unused, operands
from tfconv.ir.rewrite import OnnxStage, Rule, replace_all
from tfconv.legalizer.versions import adapt_to_opset
from tfconv.target import Target
from tfconv.target.form import PENDING, STAND_INS, data_dtype


def objection(node: Node, target: Target) -> str | None:
    """Why `node` cannot be written as it is. It continues "The op ..."."""
    try:
        return target.objection(adapt_to_opset(node, target.opset))
    except Unsupported as refusal:
        return refusal.cause


class Search(OnnxStage):
    """The legalizer's stage: a depth-first search, which never uses a lowering inside itself.

    Casts are not checked until `lower_casts`. Most of those that a target would refuse lie between
    two type promotions, and cancel.
    """

    def __init__(self, graph: Graph, context: Context) -> None:
        super().__init__("legalizer", graph, context)
        assert isinstance(context.target, Target)
        self.target = target = context.target
        self.has_lowered = False
        self._trusts_casts = True
        self._in_use: set[Any] = set()
        self._in_progress: list[Node] = []
        self._seen: set[Node] = set()
        self._refusals: dict[Node, Unsupported] = {}
        self._later_targets = [target.at(n) for n in target.opsets if n > target.opset]

    def builder(self, node: Node) -> Builder:
        """A builder that never reuses `node`, or another node that is being lowered."""
        return Builder(self.context, node.graph, node.origin, [*self._in_progress, node])

    def lower_ops(self) -> bool:
        return self._lower_all(self.nodes())

    def lower_casts(self) -> bool:
        self._trusts_casts = False
        return self._lower_all([node for node in self.nodes() if node.op == "Cast"])

    def recheck(self) -> bool:
        """Whether a node is legal can depend on its neighbors, which may have changed since."""
        for is_last_round in (False, False, False, True) if self.has_lowered else ():
            unrefused = [node for node in self.nodes() if node not in self._refusals]
            reasons = {node: why for node in unrefused if (why := objection(node, self.target))}
            if not reasons:
                break
            if is_last_round:
                self._refusals |= {node: self._refusal(node, why) for node, why in reasons.items()}
            else:
                self._lower_all(list(reasons))
        return False  # `_attempt` has reported its own changes.

    def refuse(self) -> bool:
        """Raise one error for all the nodes that are still illegal."""
        refused = [node for node in self.nodes() if node in self._refusals]
        if problems := dict.fromkeys(self._refusals[node].at(*node.origin) for node in refused):
            raise UnsupportedModelError(list(problems))
        return False

    def _lower_all(self, nodes: Sequence[Node]) -> bool:
        for node in nodes:
            if refusal := self._lower(node):
                self._refusals[node] = refusal
                self._seen.add(node)
        return self.has_lowered

    def _lower(self, node: Node) -> Unsupported | None:
        """Lower `node` until it is legal. On failure, return the refusal with the lowest opset."""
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
        remedy = next((failure.remedy for failure in failures if failure.remedy), "")
        own = self._refusal(node, reason, remedy)
        return min([own, *failures], key=lambda refusal: refusal.opset or math.inf)

    def _refusal(self, node: Node, reason: str, remedy: str = "") -> Unsupported:
        cause = f"needs ONNX's {node.op}, which {reason}"
        return Unsupported(cause, opset=self._first_opset_for(node), remedy=remedy)

    def _attempt(self, rule: Rule, node: Node) -> bool:
        """Apply one lowering and legalize its nodes. On failure the graph is unchanged."""
        notes, self.context.notes = self.context.notes, {}
        b = self.builder(node)
        holder = Node(node.graph, PENDING, [], {}, [], node.origin)
        self._in_progress.append(node)
        try:
            holder.set_inputs(_results(b, rule, node))
            discard_unused(reversed(b.made))
            if not holder.inputs:
                return False
            for each in self._unseen_behind(holder):
                if refusal := self._lower(each):
                    raise refusal
            replace_all(_with_known_shapes(b, node.outputs, holder.inputs))
            for text, origins in self.context.notes.items():
                notes.setdefault(text, {}).update(origins)
            self.has_lowered = True
            self.invalidate()
            return True
        finally:
            self.context.notes = notes
            self._in_progress.pop()
            discard_unused([holder, *reversed(b.made)])

    def _unseen_behind(self, last: Node) -> list[Node]:
        """The unchecked nodes that `last` needs, in order. The builder may have reused old ones."""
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
        """The first opset that takes the node, or its op on a dtype that it can be promoted to."""

        def dtypes(target: Target) -> set[DType]:
            return {dtype for dtype in STAND_INS if target.has(node.op, dtype)}

        present = dtypes(self.target)
        wants_promotion = not self.target.has(node.op, data_dtype(node))
        for target in self._later_targets:
            if objection(node, target) is None or (wants_promotion and dtypes(target) - present):
                return target.opset
        return None


def _results(b: Builder, rule: Rule, node: Node) -> list[Value]:
    """What the lowering builds. It may leave out the last outputs, if nothing uses them."""
    result = rule(b, node)
    results = [result] if isinstance(result, Value) else list(result or ())
    if any(value.users for value in node.outputs[len(results) :]):
        return []
    return results[: len(node.outputs)]


def _with_known_shapes(
    b: Builder, outputs: Sequence[Value], results: Sequence[Value]
) -> Mapping[Value, Value]:
    """Pair each output with its result, and copy the shape facts that a lowering tends to lose."""
    pairs = dict(zip(outputs, results, strict=False))
    for old, new in pairs.items():
        b.refine(new, old.shape)
        if new.producer and new.graph is b.graph and old.elements is not None:
            new.elements = old.elements
    return pairs
