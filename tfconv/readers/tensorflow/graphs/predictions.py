"""Finds the prediction in a graph that also trains.

It follows a last layer, and stops short of the labels, the loss and the metrics.
"""

from __future__ import annotations

import re
from collections.abc import Callable

from tfconv.ir import DType
from tfconv.readers.tensorflow.graphs import op_kinds
from tfconv.readers.tensorflow.graphs.dataflow import Dataflow
from tfconv.readers.tensorflow.graphs.program import Program

# The name scopes in which `tf.gradients` and `tf.GradientTape` put all that they add.
_GRADIENT_SCOPE = re.compile(r"(^|/)(gradients(_\d+)?|gradient_tape)/")
_LAYER = re.compile(r".*MatMul(V\d)?|Einsum|.*Conv[23][Dd].*|.*(LSTM|GRU|RNN).*")
_SIMPLE_LAYER = re.compile(r"(Resource)?Gather.*|Mul")
_READS_ONLY_A_SHAPE = frozenset({"Shape", "ShapeN", "Size", "Rank", "ZerosLike", "OnesLike"})
_CROSS_ENTROPIES = frozenset(
    {"SoftmaxCrossEntropyWithLogits", "SparseSoftmaxCrossEntropyWithLogits"}
)
_LOSSES = _CROSS_ENTROPIES | {"CTCLoss", "CTCLossV2"}
_PENALTIES = frozenset("Abs L2Loss Log Log1p Pow Square".split())
_SCORING_STEPS = _PENALTIES | frozenset(
    """ArgMax ArgMin CTCBeamSearchDecoder CTCGreedyDecoder Equal Greater GreaterEqual Less
    LessEqual Neg NotEqual Round Select SelectV2 Sign SquaredDifference TopKV2""".split()
)
_BEFORE_A_PENALTY = frozenset("Add AddV2 ClipByValue Maximum Minimum Sub".split())


def training_nodes(program: Program) -> set[str] | None:
    """The gradients and what follows them. None if the graph neither trains nor has a loss."""
    ops = {node.op for node in program.nodes.values()}
    if ops.isdisjoint(("Variable", "VariableV2", "VarHandleOp")):
        return None
    flow = Dataflow(program)
    steps = [name for name, op in flow.ops.items() if "Apply" in op]
    backward = flow.downstream([*filter(_GRADIENT_SCOPE.search, flow.ops), *steps])
    updates = any(op_kinds.writes_state(flow.ops[name]) for name in backward)
    return backward if updates or ops & _LOSSES else None


def find_predictions(flow: Dataflow, is_result: Callable[[str], bool]) -> list[list[str]]:
    """The nodes that give the prediction, for each head that is independent of the others.

    `flow` lacks the training nodes. `is_result` says if a node was built for its own sake.
    """
    layers = _layers(flow, _LAYER) or _layers(flow, _SIMPLE_LAYER)
    trunk, last = set[str](), []
    for layer in reversed(layers):  # A file lists nodes as they were built.
        if layer not in trunk:
            last.append(layer)
            trunk |= flow.upstream([layer], avoiding=trunk)
    heads = _Heads(flow, trunk, last)
    groups: list[set[str]] = []
    for layer in reversed(last):
        found = heads.prediction_after(layer, is_result)
        joined = [group for group in groups if group & found]
        groups = [group for group in groups if group not in joined] + [found.union(*joined)]
    return [[name for name in flow.ops if name in group] for group in groups if group]


def _layers(flow: Dataflow, kind: re.Pattern[str]) -> list[str]:
    """The nodes of this kind that combine weights with data."""
    data = flow.downstream(flow.with_op(op_kinds.SOURCES))
    # A weight that enters a branch passes a Switch, whose predicate may be an input.
    passing = {*op_kinds.SWITCHES, "Enter", "Identity", "ReadVariableOp"}
    others = {name for name in data if flow.ops[name] not in passing}
    weights = flow.downstream(flow.with_op({"VarHandleOp"}), avoiding=others)
    program = flow.program
    return [
        name
        for name in flow.ops
        if name in data and not weights.isdisjoint(flow.inputs[name])
        if any(map(kind.fullmatch, program.ops_run([program.nodes[name]])))
    ]


class _Heads:
    """What follows the last layers. The `trunk` is those layers and all that they need."""

    def __init__(self, flow: Dataflow, trunk: set[str], last: list[str]) -> None:
        self._flow = flow
        self._side_uses = {
            name
            for name, op in flow.ops.items()
            if op in _READS_ONLY_A_SHAPE or op.endswith("Summary") or op_kinds.writes_state(op)
        }
        after = flow.downstream(last, avoiding=self._side_uses) - trunk
        features = {tensor for name in trunk for tensor in flow.tensors[name]}
        label_readers = [
            name
            for name, tensors in flow.tensors.items()
            if any(x not in features and self._may_be_labels(x[0]) for x in tensors)
        ]
        labeled = flow.downstream(label_readers, avoiding=self._side_uses)
        scores = [
            name
            for name in after
            if name in labeled or flow.ops[name] in {*_LOSSES, "L2Loss"} or self._is_total(name)
        ]
        self._scoring = flow.downstream(scores, avoiding=self._side_uses)
        self._scored = flow.upstream(scores, avoiding=self._side_uses)
        self._preparing = self._steps_toward_scores(after - flow.upstream(flow.with_op({"Exit"})))

    def prediction_after(self, layer: str, is_result: Callable[[str], bool]) -> set[str]:
        """What was built for its own sake, or else what the loss and the metrics take."""
        flow, ignored = self._flow, self._side_uses | self._scoring
        results = set(filter(is_result, flow.downstream([layer], ignored) - self._scoring))
        if any(map(self._is_float, results)):
            return results
        head = flow.downstream([layer], ignored | self._preparing)
        if probabilities := {name for name in head if flow.ops[name] == "Softmax"}:
            return results | probabilities
        head &= self._scored
        return results | {name for name in head if head.isdisjoint(flow.users[name])}

    def _steps_toward_scores(self, after: set[str]) -> set[str]:
        """Such as the logarithm in a cross entropy, and the clipping before it."""
        flow = self._flow
        penalties = {name for name in after if flow.ops[name] in _PENALTIES}
        steps = {name for name in after if flow.ops[name] in _SCORING_STEPS}
        for name in reversed([name for name in flow.ops if name in after]):
            op, users = flow.ops[name], set(flow.users[name]) - self._side_uses
            is_bias = op.startswith("Add") and not any(map(flow.is_scalar, flow.inputs[name]))
            if users and op in _BEFORE_A_PENALTY and not is_bias and users <= penalties:
                penalties.add(name)
            elif users and op == "Reshape" and {flow.ops[x] for x in users} <= _CROSS_ENTROPIES:
                steps.add(name)
        return steps | penalties

    def _is_total(self, name: str) -> bool:
        return self._flow.ops[name] in ("Max", "Mean", "Min", "Sum") and self._flow.is_scalar(name)

    def _may_be_labels(self, name: str) -> bool:
        flow = self._flow
        if flow.ops[name] not in op_kinds.SOURCES or flow.is_scalar(name):
            return False
        return self._dtypes(name) != [DType.BOOL]

    def _is_float(self, name: str) -> bool:
        return any(dtype.is_float for dtype in self._dtypes(name))

    def _dtypes(self, name: str) -> list[DType]:
        program = self._flow.program
        return program.form_of(program.nodes[name]).output_dtypes
