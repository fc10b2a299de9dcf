"""Cancel the Transposes that handlers put around channels-first ops."""

from __future__ import annotations

from tfconv.ir import Builder, Value
from tfconv.ir.rewrite import EDITED, Attr, OnnxStage, P, Replacement, Rules
from tfconv.optimizer.layout import moves, sinking
from tfconv.optimizer.layout.regions import Region, move_regions
from tfconv.optimizer.simplify import reshapes

_LOCAL_RULES = Rules(reshapes.RULES, sinking.RULES)
_LIFTING = Rules()
_MOST_ROUNDS = 4
_LIFTED_PAST = frozenset({"Add", "Cast", "Clip", "Div", "Mul", "Pad", "Relu", "Sub"})


def choose_layouts(stage: OnnxStage) -> bool:
    changed = False
    for _ in range(_MOST_ROUNDS):
        changed |= move_regions(stage)
        if not _LOCAL_RULES.apply(stage):
            break
        changed = True
    return _LIFTING.sweep(stage) or changed


def _feeds_image_op(x: Value) -> bool:
    users = list(x.users)
    for between in ("Unsqueeze", "Pad"):
        users += [later for user in users if user.op == between for later in user.output.users]
    return any(user.op in ("AveragePool", "Conv", "MaxPool") for user in users)


@_LIFTING.matching(P.Transpose("x", perm=Attr("perm")).where(_feeds_image_op))
def lift_above_scaling(b: Builder, x: Value, perm: list[int]) -> Replacement:
    """Scaling an input is slow along a last axis of three colors, so transpose it first."""
    chain = []
    while len(x.users) == 1 and x.graph is b.graph and x.producer and x.op in _LIFTED_PAST:
        variables = [value for value in moves.data_inputs(x.producer) if not value.is_constant]
        if len(variables) != 1 or variables[0].rank != x.rank or not moves.working_rank(x.producer):
            break
        chain.append(x.producer)
        x = variables[0]
    if not chain:
        return None
    Region(chain[::-1]).move(b.context, tuple(perm))
    return EDITED
