"""Weighs the findings of all samples."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import combinations

import numpy as np

from tfconv.readers.names import quoted
from tfconv.verify.compare.distance import distance, is_blank
from tfconv.verify.judging import Finding, Grade
from tfconv.verify.traits import Trait


class Evidence:
    def __init__(self, traits: Mapping[str, Trait]) -> None:
        self._traits = traits
        self._findings: dict[str, list[Finding]] = {name: [] for name in traits}
        self.samples = 0

    def add(self, findings: Sequence[Finding]) -> None:
        self.samples += 1
        for finding in findings:
            self._findings[finding.name].append(finding)

    def graded(self, *grades: Grade) -> list[Finding]:
        return [x for findings in self._findings.values() for x in findings if x.grade in grades]

    def conviction(self) -> Finding | None:
        """A finding that shows the model to be wrong."""
        for finding in self.graded(Grade.WRONG):
            return finding
        for findings in self._findings.values():
            far = [finding for finding in findings if finding.grade is Grade.FAR]
            if 2 * len(far) > len(findings):
                return far[0]
            in_pieces = [finding for finding in findings if finding.grade is Grade.RIGHT_IN_PIECES]
            if len(findings) > 1 and 4 * len(in_pieces) >= 3 * len(findings):
                return in_pieces[0]
        return None

    def gap(self) -> str:
        """What stands in the way of calling the model verified."""
        in_pieces = self.graded(Grade.RIGHT_IN_PIECES)
        counts = Counter(finding.name for finding in in_pieces)
        unsure = [x for x in in_pieces if counts[x.name] >= len(self._right(x.name))]
        for finding in self.graded(Grade.NEAR, Grade.FAR) + unsure:
            doubt = "it follows a discontinuous op, so that may be a rounding error"
            found = f"output {finding.name!r} {finding.difference}"
            return "; ".join([found, doubt, *finding.remarks])
        for name, findings in self._findings.items():
            right = self._right(name)
            random = [finding for finding in findings if finding.grade is Grade.RANDOM]
            if random and not self._is_telling(name):
                return "; ".join([f"output {name!r} is random", *random[0].remarks])
            is_nan = right and all(x.expected.size and is_blank(x.expected).all() for x in right)
            if is_nan and Trait.VARIES in self._traits[name]:
                return f"output {name!r} is NaN or infinite on every sample"
        dull = self.dull_outputs()
        if dull and len(dull) == sum(Trait.VARIES in trait for trait in self._traits.values()):
            return "the outputs are constant or empty, or vary less than the tolerance"
        return ""

    def dull_outputs(self) -> list[str]:
        """Those that should follow the inputs, and where a constant would have passed as well."""
        varying = [name for name, trait in self._traits.items() if Trait.VARIES in trait]
        return [name for name in varying if not self._is_telling(name)]

    def _is_telling(self, name: str) -> bool:
        right = self._right(name)
        return _varies(right) or (Trait.RANDOM in self._traits[name] and _varies(right[:1]))

    def remarks(self) -> list[str]:
        remarks = [remark for finding in self.graded(Grade.RIGHT) for remark in finding.remarks]
        if dull := self.dull_outputs():
            remarks.append(f"{quoted(dull)} did not vary")
        return list(dict.fromkeys(remarks))

    def _right(self, name: str) -> list[Finding]:
        return [finding for finding in self._findings[name] if finding.grade is Grade.RIGHT]


def _varies(findings: Sequence[Finding]) -> bool:
    """Whether the samples' results differ by more than is allowed, or a lone one's elements do."""
    flat = [(x.expected.ravel(), x.allowed.ravel()) for x in findings]
    if len(flat) == 1:
        values, allowed = flat[0]
        others = values[::-1] if values.size > 1 else np.zeros_like(values)
        flat += [(others, allowed[::-1]), (np.roll(values, 1), np.roll(allowed, 1))]
    for (a, a_allowed), (b, b_allowed) in combinations(flat, 2):
        common = slice(min(a.size, b.size))
        a, b, allowed = a[common], b[common], np.maximum(a_allowed[common], b_allowed[common])
        if ((distance(a, b) > allowed) & ~is_blank(a) & ~is_blank(b)).any():
            return True
    return False
