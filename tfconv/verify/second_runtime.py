"""Repeat a verification in the runtime that the model is meant for."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

from tfconv.errors import UsageError
from tfconv.verify.outcome import CannotVerify, Verification
from tfconv.verify.runtimes.candidate import Fault
from tfconv.verify.runtimes.other_runtimes import SESSIONS
from tfconv.verify.runtimes.worker import Worker, uninterrupted

Repeat = Callable[[Worker, Callable[[Path], object]], Verification]
"""Takes the same samples again, with the model opened by this session class in this worker."""


class SecondRuntime:
    """One that the user has named must be installed. A profile's may be absent."""

    def __init__(self, name: str, *, is_required: bool) -> None:
        if name not in SESSIONS:
            raise UsageError(f"there is no runtime {name!r}; choose from {', '.join(SESSIONS)}")
        self._session = SESSIONS[name]
        self._remedy = f"pip install {self._session.package}"
        if is_required and not self._session.is_installed():
            raise UsageError(f"{self._session.title} is not installed: {self._remedy}")

    def confirm(self, first: Verification, repeat: Repeat) -> Verification:
        """The worse of onnxruntime's outcome and this runtime's."""
        title = self._session.title
        if first.status == "mismatch":
            return first
        if not self._session.is_installed():
            return _with_remark(first, f"not run in {title}, which needs: {self._remedy}")
        second = self._outcome(repeat)
        if second.status == "verified":
            allowances = [each for each in second.allowances if each not in first.allowances]
            allowing = f", allowing for {', and for '.join(allowances)}" if allowances else ""
            agreed = _with_remark(first, f"it also agrees in {title}{allowing}")
            return replace(agreed, allowances=(*first.allowances, *allowances))
        if second.status == first.status:
            return _with_remark(first, f"in {title}, {second.reason}")
        verdict = "it is right in onnxruntime, but " if first.status == "verified" else ""
        return replace(second, reason=f"{verdict}in {title}: {second.reason}")

    def _outcome(self, repeat: Repeat) -> Verification:
        with ExitStack() as stack:
            with uninterrupted():
                worker = Worker(self._session.title)
                stack.callback(worker.close)
            try:
                return repeat(worker, self._session)
            except CannotVerify as obstacle:
                return Verification("not verified", str(obstacle))
            except Fault as fault:
                return Verification("mismatch", str(fault))


def _with_remark(outcome: Verification, remark: str) -> Verification:
    return replace(outcome, reason="; ".join(filter(None, [outcome.reason, remark])))
