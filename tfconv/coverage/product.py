"""What tfconv covers, computed from the opset table, the handlers and the profiles."""

from __future__ import annotations

import csv
from pathlib import Path
from typing import Any

from tfconv.config import Options
from tfconv.coverage.census import census_facts
from tfconv.handlers.loading import load_all
from tfconv.handlers.registry import ABSORBED, EQUIVALENTS, HANDLERS
from tfconv.handlers.table import rows_of, table
from tfconv.ir.dialects import STABLEHLO, TF, TFLITE, dialect_of, qualified, unqualified
from tfconv.ir.schemas import schema_at
from tfconv.legalizer.rewritable import rewritable_ops
from tfconv.target import Profile, Target, built_in_profiles, load_profile

_FORMATS = {TF: "tensorflow", TFLITE: "tflite", STABLEHLO: "stablehlo"}
CUSTOM_KERNEL = "tflite.TFLite_Detection_PostProcess"


def product_facts(options: Options) -> dict[str, Any]:
    opsets = Target().opsets
    newest = Target(options.opset).opset if isinstance(options.opset, int) else opsets[-1]
    ops: list[dict[str, Any]] = [
        op_facts(op) | {"format": kind}
        for dialect, kind in _FORMATS.items()
        for op, rows in sorted(table().items())
        if dialect_of(op) == dialect and rows[0] <= newest
    ]
    totals = [
        {"opset": opset}
        | {
            kind: sum(op["format"] == kind and op["opset"] <= opset for op in ops)
            for kind in _FORMATS.values()
        }
        for opset in range(opsets[0], newest + 1)
    ]
    profiles = profiles_for(options)
    return {
        "kind": "product",
        "totals": totals,
        "runtimes": [_runtime_facts(p) for p in profiles.values() if p.format != "onnx"],
        "targets": [_target_facts(name) for name, p in profiles.items() if p.format == "onnx"],
        "ops": ops,
        "tensorflow_ops": census_facts(),
    }


def profiles_for(options: Options) -> dict[str, Profile]:
    """The built-in profiles and the user's own, by name or path."""
    profiles = {name: load_profile(name) for name in built_in_profiles()}
    if options.target is not None:
        own = load_profile(str(options.target))
        if own not in profiles.values():
            profiles[str(options.target)] = own
    return profiles


def op_facts(op: str) -> dict[str, Any]:
    """`opset` is None for an op that has no row."""
    load_all()
    handlers = HANDLERS.get(EQUIVALENTS.get(op, op), {}).values()
    limits = dict.fromkeys(each.limits for each in handlers if each.limits)
    if op in ABSORBED and op not in HANDLERS:
        limits = {f"becomes {ABSORBED[op]}": None}
    opset = min(rows_of(op), default=None)
    return {"op": unqualified(op), "opset": opset, "limits": "; ".join(limits)}


def _runtime_facts(profile: Profile) -> dict[str, Any]:
    kernels = profile.kernels or {op: (op,) for op in sorted(profile.ops or ())}
    missing = [
        name
        for name, ops in kernels.items()
        if not all(
            rows_of(CUSTOM_KERNEL if op == "CUSTOM" else qualified(TFLITE, op)) for op in ops
        )
    ]
    facts = {"name": profile.name, "description": profile.description}
    return facts | {
        "total": len(kernels),
        "covered": len(kernels) - len(missing),
        "missing": missing,
    }


def _runs(target: Target, op: str) -> bool:
    """Whether the target runs the op. A Constant or a function op needs no kernel."""
    spec = getattr(schema_at(op, target.opset), "spec", None)
    is_expanded = spec and (spec.has_function or spec.has_context_dependent_function)
    return target.has(op) or bool((is_expanded or op == "Constant") and target.profile.lists(op))


def _target_facts(name: str) -> dict[str, Any]:
    target = Target(None, name)
    with Path(__file__).with_name("onnx_op_census.csv").open(encoding="utf-8") as census:
        uses = {row["op"]: int(row["uses"]) for row in csv.DictReader(census)}
    if target.profile.ops is None:
        versions = [target.at(opset) for opset in target.opsets]
        native = {op for op in uses if any(_runs(version, op) for version in versions)}
    else:
        native = set(filter(target.profile.lists, uses))
    rewritten = rewritable_ops(target).intersection(uses) - native

    def share(ops: set[str]) -> dict[str, Any]:
        weighted = sum(uses[op] for op in ops) / sum(uses.values())
        return {"ops": len(ops), "plain": len(ops) / len(uses), "weighted": weighted}

    return {
        "name": target.name,
        "opsets": [target.opsets[0], target.opsets[-1]],
        "total": len(uses),
        "native": share(native),
        "after_rewrites": share(native | rewritten),
        "rewritten": sorted(rewritten),
    }
