"""Chooses the opset: the one asked for, or the lowest that works."""

from __future__ import annotations

from functools import cache

from tfconv.config import Options
from tfconv.errors import Problem, UnsupportedModelError
from tfconv.pipeline.build import Built, build, one_per_node
from tfconv.pipeline.job import Job
from tfconv.target import Target


def first_target(options: Options) -> Target:
    """The target to try first: for "auto", at its lowest opset."""
    if isinstance(options.opset, str):
        target = Target(None, options.target)
        return target.at(target.opsets[0])
    return Target(options.opset and int(options.opset), options.target)


def build_at_opset(job: Job, target: Target) -> Built:
    """Like `build`, but a refusal names the lowest opset that works, and "auto" takes it."""
    options = job.options
    causes: dict[int, BaseException | None] = {}  # For the traceback that --debug shows.

    @cache
    def attempt(opset: int) -> Built | tuple[Problem, ...]:
        try:
            return build(job, target.at(opset))
        except UnsupportedModelError as refusal:
            causes[opset] = refusal.__cause__
            return refusal.problems

    first = attempt(target.opset)
    if isinstance(first, Built):
        return first
    opset, outcome = target.opset, attempt(target.opset)
    while not isinstance(outcome, Built):
        bounds = [problem.opset for problem in outcome]
        opset = max(opset + 1, *(bound or target.opsets.stop for bound in bounds))
        if opset not in target.opsets:  # No opset solves the remaining problems.
            problems = one_per_node(outcome if options.opset == "auto" else (*outcome, *first))
            raise UnsupportedModelError(problems) from causes[target.opset]
        outcome = attempt(opset)
    while isinstance(lower := attempt(opset - 1), Built):  # A problem's opset is an estimate.
        opset, outcome = opset - 1, lower
    if options.opset == "auto":
        return outcome
    raise UnsupportedModelError(one_per_node(first), opset)
