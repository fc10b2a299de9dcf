"""All lowerings, by family. Importing a family's module adds its lowerings."""

from __future__ import annotations

import importlib
import pkgutil

from tfconv.ir.rewrite import Rule
from tfconv.legalizer.lowerings import promotion
from tfconv.legalizer.registry import LOWERINGS

__all__ = ["LOWERINGS", "rules_for"]

for _module in pkgutil.iter_modules(__path__):
    importlib.import_module(f"{__name__}.{_module.name}")


def rules_for(op: str) -> list[Rule]:
    """In the order in which to try them: all that are exact come first."""
    if op in promotion.NOT_PROMOTED:
        return LOWERINGS.by_op.get(op, [])
    exact = [promotion.typed_parameters, promotion.promote_exactly, *LOWERINGS.by_op.get(op, ())]
    return [*exact, promotion.demote_to_float32]
