"""Cancel the Transposes that handlers put around channels-first ops."""

from __future__ import annotations

from tfconv.ir import Context, Graph, Node, Value
from tfconv.ir.rewrite import Rules
from tfconv.optimizer.layout import moves, sinking
from tfconv.optimizer.layout.regions import Region, move_regions
from tfconv.optimizer.simplify import reshapes

_LOCAL_RULES = Rules(reshapes.RULES, sinking.RULES)
_MOST_ROUNDS = 4
_LIFTED_PAST = frozenset({"Add", "Cast", "Clip", "Div", "Mul", "Pad", "Relu", "Sub"})


def choose_layouts(graph: Graph, context: Context) -> None:
    for _ in range(_MOST_ROUNDS):
        move_regions(graph, context)
        if not _LOCAL_RULES.apply(graph, context):
            break
    for node in graph.walk():
        if node.op == "Transpose" and node.is_live and _feeds_image_op(node.output):
            _lift(node, context)


def _feeds_image_op(x: Value) -> bool:
    users = list(x.users)
    for between in ("Unsqueeze", "Pad"):
        users += [later for user in users if user.op == between for later in user.output.users]
    return any(user.op in ("AveragePool", "Conv", "MaxPool") for user in users)


def _lift(transpose: Node, context: Context) -> None:
    """Put it before the scaling of an input, which runs slowly along an axis of three colours."""
    chain, x = [], transpose.inputs[0]
    while len(x.users) == 1 and x.graph is transpose.graph and x.producer and x.op in _LIFTED_PAST:
        variables = [value for value in moves.data_inputs(x.producer) if not value.is_constant]
        if len(variables) != 1 or variables[0].rank != x.rank or not moves.working_rank(x.producer):
            break
        chain.append(x.producer)
        x = variables[0]
    if chain:
        Region(chain[::-1]).move(context, tuple(transpose.attrs["perm"]))
