"""Infers the outputs of a graph that declares none."""

from __future__ import annotations

from collections.abc import Iterable

from tfconv.errors import ReadError
from tfconv.readers.names import split_tensor_name
from tfconv.readers.tensorflow.graphs import op_kinds
from tfconv.readers.tensorflow.graphs.program import Program
from tfconv.readers.tensorflow.graphs.protos import Message

Users = dict[str, list[str]]

_NEVER_RESULTS = (
    op_kinds.SOURCES | op_kinds.SWITCHES | {"Const", "PlaceholderWithDefault", "RestoreV2"}
)
_LEFT_BY_GRADIENTS = frozenset({"Shape", "ShapeN", "ZerosLike"})


def infer_outputs(program: Program) -> list[str]:
    """The tensors that nothing uses, less those of saving, training and initializing."""
    users: Users = {name: [] for name in program.nodes}
    for name, node in program.nodes.items():
        for tensor in node.input:
            users.get(split_tensor_name(tensor)[0].removeprefix("^"), []).append(name)
    ends = [
        name
        for name, node in program.nodes.items()
        if not users[name] and node.op not in _NEVER_RESULTS and not _is_housekeeping(program, node)
    ]
    sources = [name for name, node in program.nodes.items() if node.op in op_kinds.SOURCES]
    driven = _downstream(sources, users)
    ends = [name for name in ends if name in driven] or ends
    if trains(program):
        ends = [name for name in ends if program.nodes[name].op not in _LEFT_BY_GRADIENTS]
        ends = _without_training(ends, sources, users)
    outputs = [f"{name}:{port}" for name in ends for port in _ports(program, program.nodes[name])]
    if not outputs:
        raise ReadError("cannot tell which tensors are the results; name them with --outputs")
    return outputs


def trains(program: Program) -> bool:
    return any("Apply" in node.op for node in program.nodes.values())


def _without_training(ends: list[str], sources: list[str], users: Users) -> list[str]:
    """Drop losses and gradients, which need every input where predictions need fewer."""
    reached = (_downstream([source], users).intersection(ends) for source in sources)
    need_all = set(ends).intersection(*filter(None, reached))
    return [name for name in ends if name not in need_all] or ends


def _downstream(names: Iterable[str], users: Users) -> set[str]:
    found = set(names)
    pending = list(found)
    while pending:
        fresh = [user for user in users[pending.pop()] if user not in found]
        found.update(fresh)
        pending += fresh
    return found


def _is_housekeeping(program: Program, node: Message) -> bool:
    op = op_kinds.MODERN_NAMES.get(node.op, node.op)
    if op == "Identity":  # It may be a branch's unused pivot, or the saver's file name.
        names = (split_tensor_name(tensor)[0].removeprefix("^") for tensor in node.input)
        ops = {program.nodes[name].op for name in names if name in program.nodes}
        return bool(ops & {*op_kinds.SWITCHES, "SaveV2", "SaveSlices", "MergeV2Checkpoints"})
    return op_kinds.writes_state(op) or op.endswith(("Summary", "IsInitializedOp")) or op == "Exit"


def _ports(program: Program, node: Message) -> list[int]:
    form = program.form_of(node)
    if form.input_dtypes is None or node.op == "Merge" or node.op.startswith("FusedBatchNorm"):
        return [0]
    return [port for port, dtype in enumerate(form.output_dtypes) if not dtype.is_handle]
