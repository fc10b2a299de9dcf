"""Patterns, rules and passes, shared by the rewriters, the optimizer and the legalizer."""

from tfconv.ir.rewrite.passes import OnnxStage, Pass, Stage
from tfconv.ir.rewrite.pattern import (
    TFL,
    Attr,
    Constant,
    Ints,
    Maybe,
    P,
    Pattern,
    Scalar,
    Term,
    Var,
    has_single_use,
    match,
)
from tfconv.ir.rewrite.rules import EDITED, Declined, Replacement, Rule, Rules, only, replace_all

__all__ = [
    "EDITED",
    "TFL",
    "Attr",
    "Constant",
    "Declined",
    "Ints",
    "Maybe",
    "OnnxStage",
    "P",
    "Pass",
    "Pattern",
    "Replacement",
    "Rule",
    "Rules",
    "Scalar",
    "Stage",
    "Term",
    "Var",
    "has_single_use",
    "match",
    "only",
    "replace_all",
]
