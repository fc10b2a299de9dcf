"""What a source needs, found by converting it for each opset and target."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from tfconv import readers
from tfconv.config import Options
from tfconv.coverage.facts import declared_facts, problem_facts, tensor_facts, verdict_facts
from tfconv.coverage.product import CUSTOM_KERNEL, op_facts, profiles_for
from tfconv.errors import Problem, UnsupportedModelError, UsageError
from tfconv.ir.dialects import unqualified
from tfconv.pipeline.advice import build_or_advise
from tfconv.pipeline.build import build
from tfconv.pipeline.job import plan_job, read_source
from tfconv.pipeline.opsets import build_at_opset, first_target
from tfconv.readers.model import Location, Runner
from tfconv.readers.tflite.container import count_operators
from tfconv.target import Profile, Target, load_profile


def source_facts(source: Any, options: Options) -> dict[str, Any]:
    return _Survey(readers.locate(source), options).facts()


class _Survey:
    def __init__(self, location: Location, options: Options) -> None:
        self.location = location
        self.options = options
        self.model = read_source(location, options)
        self.job = plan_job(location, self.model, options)
        self.is_tflite = location.format.runner is Runner.LITERT
        if self.is_tflite and (file := self.model.original.location.path):
            self.ops = count_operators(file)
        else:
            self.ops = Counter(node.op for node in self.model.graph.walk())

    def facts(self) -> dict[str, Any]:
        graph = self.model.graph
        facts: dict[str, Any] = {
            "kind": "source",
            "name": self.location.name,
            "format": self.location.format.name,
            "signatures": list(self.model.signatures),
            "signature": self.model.original.signature,
            "inputs": [tensor_facts(x.name, x.dtype, x.shape) for x in graph.inputs],
            "outputs": [
                tensor_facts(name, y.dtype, y.shape)
                for name, y in zip(self.model.output_names, graph.outputs, strict=True)
            ],
            "notes": self.model.notes,
            "ops": [
                op_facts(op) | {"count": self.ops[op]} for op in sorted(self.ops, key=unqualified)
            ],
        }
        facts |= self._lowest_opset()
        facts["targets"] = [
            self._verdict(name, None)
            for name, profile in profiles_for(self.options).items()
            if profile.format == "onnx" or self.is_tflite
        ]
        opset, target = self.options.opset, self.options.target
        is_asked = opset is not None or target is not None
        return facts | {"required": self._verdict(target, opset) if is_asked else None}

    def _lowest_opset(self) -> dict[str, Any]:
        job = replace(self.job, options=replace(self.options, opset="auto", target=None))
        try:
            model = build_at_opset(job, first_target(job.options)).model
        except UnsupportedModelError as refusal:
            return {
                "lowest_opset": None,
                "forced_by": [],
                "unsupported": problem_facts(refusal.problems),
            }
        forcing: Sequence[Problem] = ()
        try:
            if model.opset > 1:
                build(job, Target(model.opset - 1))
        except UnsupportedModelError as refusal:
            forcing = refusal.problems
        return {
            "outputs": list(map(declared_facts, model.outputs)),
            "lowest_opset": model.opset,
            "forced_by": problem_facts(forcing),
            "unsupported": [],
        }

    def _verdict(self, name: Any, opset: int | str | None) -> dict[str, Any]:
        profile = load_profile(name)
        if profile.format != "onnx":
            return self._kernel_verdict(profile)
        options = replace(self.options, opset=opset, target=name)
        target = first_target(options)
        try:
            built = build_or_advise(replace(self.job, options=options), target)
        except UnsupportedModelError as refusal:
            verdict = verdict_facts(profile, target.opset, refusal.problems)
            return verdict | {"works_at": refusal.opset, "cut": list(refusal.cut)}
        return verdict_facts(profile, built.model.opset, [])

    def _kernel_verdict(self, profile: Profile) -> dict[str, Any]:
        if not self.is_tflite:
            raise UsageError(
                f"{profile.name} lists TFLite operators; give a TFLite or Circle model"
            )
        lacking = [
            Problem(unqualified(op), "", f"is not among the operators of {profile.name}")
            for op in sorted(self.ops.elements(), key=unqualified)
            if not profile.lists("CUSTOM" if op == CUSTOM_KERNEL else unqualified(op))
        ]
        return verdict_facts(profile, None, lacking)
