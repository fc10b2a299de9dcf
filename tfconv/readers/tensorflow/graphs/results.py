"""Infers the outputs of a graph that declares none."""

from __future__ import annotations

from typing import NamedTuple

from tfconv.errors import ReadError
from tfconv.readers.names import quoted, split_tensor_name
from tfconv.readers.tensorflow.graphs import op_kinds
from tfconv.readers.tensorflow.graphs.dataflow import Dataflow
from tfconv.readers.tensorflow.graphs.predictions import find_predictions, training_nodes
from tfconv.readers.tensorflow.graphs.program import Program
from tfconv.readers.tensorflow.graphs.protos import Message

_NEVER_RESULTS = (
    op_kinds.SOURCES | op_kinds.SWITCHES | {"Const", "PlaceholderWithDefault", "RestoreV2"}
)
_UNKNOWN = "cannot tell which tensors are the results; name them with --outputs"


class Results(NamedTuple):
    tensors: list[str]
    is_prediction: bool = False
    """Whether they were picked from a graph that also trains."""


def infer_outputs(program: Program) -> Results:
    """A training graph's prediction, or the tensors that nothing uses, less housekeeping."""
    used = {_node_name(tensor) for node in program.nodes.values() for tensor in node.input}

    def is_result(name: str) -> bool:
        node = program.nodes[name]
        if name in used or node.op in _NEVER_RESULTS or _is_housekeeping(program, node):
            return False
        return bool(_ports(program, node))

    if (training := training_nodes(program)) is not None:
        flow = Dataflow(program, without=training)
        heads = [_tensors(flow, names) for names in find_predictions(flow, is_result)]
        return Results(_only([head for head in heads if head]), is_prediction=True)
    flow = Dataflow(program)
    ends = list(filter(is_result, program.nodes))
    driven = flow.downstream(flow.with_op(op_kinds.SOURCES))
    if not ends:
        raise ReadError(_UNKNOWN)
    return Results(_tensors(flow, [name for name in ends if name in driven] or ends))


def _only(heads: list[list[str]]) -> list[str]:
    if len(heads) == 1:
        return heads[0]
    if not heads:
        raise ReadError(f"the graph trains a model, and tfconv {_UNKNOWN}")
    choices = [",".join(head) for head in heads]
    raise ReadError(
        f"the graph trains a model with {len(heads)} predictions: {quoted(choices)}; "
        f"name those that you want, as in --outputs {choices[0]!r}"
    )


def _tensors(flow: Dataflow, names: list[str]) -> list[str]:
    """Of a node whose outputs are used, only those."""
    tensors = []
    for name in names:
        read = {x for user in flow.users[name] for x in flow.tensors[user]}
        ports = _ports(flow.program, flow.program.nodes[name])
        tensors += [f"{name}:{port}" for port in ports if not read or (name, port) in read]
    return tensors


def _node_name(tensor: str) -> str:
    return split_tensor_name(tensor)[0].removeprefix("^")


def _is_housekeeping(program: Program, node: Message) -> bool:
    op = op_kinds.MODERN_NAMES.get(node.op, node.op)
    if op == "Identity":  # It may be a branch's unused pivot, or the saver's file name.
        names = map(_node_name, node.input)
        ops = {program.nodes[name].op for name in names if name in program.nodes}
        return bool(ops & {*op_kinds.SWITCHES, "SaveV2", "SaveSlices", "MergeV2Checkpoints"})
    return op_kinds.writes_state(op) or op.endswith(("Summary", "IsInitializedOp")) or op == "Exit"


def _ports(program: Program, node: Message) -> list[int]:
    form = program.form_of(node)
    if form.input_dtypes is None or node.op == "Merge" or node.op.startswith("FusedBatchNorm"):
        return [0]
    return [port for port, dtype in enumerate(form.output_dtypes) if not dtype.is_handle]
