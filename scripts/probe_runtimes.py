"""Write the profiles of OpenVINO, OpenCV and tract, from what the installed ones get right.

Each node of probe_samples.py runs in the runtime and in onnxruntime. An op, a dtype or a form that
fails, or that gives another result, is taken out of the profile, so that tfconv rewrites it.

Run it after a change of their versions: python scripts/probe_runtimes.py [RUNTIME ...]
"""

from __future__ import annotations

import sys
from collections import defaultdict
from contextlib import closing
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import yaml
from probe_samples import Sample, node, numbers, plain_samples, rarer_forms

from tfconv.ir import Array, Builder, Context, DType, Graph, Origin
from tfconv.ir.dims import unknown_shape
from tfconv.ir.schemas import CANONICAL_OPSET, canonical_schema
from tfconv.legalizer.search import objection
from tfconv.target import Target
from tfconv.target.profile import BUILT_IN, RUNTIMES
from tfconv.verify.outcome import CannotVerify
from tfconv.verify.runtimes.host import Rejection
from tfconv.verify.runtimes.onnx_model import OnnxSession
from tfconv.verify.runtimes.other_runtimes import SESSIONS
from tfconv.verify.runtimes.worker import Worker
from tfconv.writer import OnnxModel

NAMES = "float32 float16 float64 int64 int32 int16 int8 uint64 uint32 uint16 uint8 bool"
DTYPES = [DType[name.upper()] for name in NAMES.split()]
NARROWER = {DType.INT64: DType.INT32, DType.FLOAT64: DType.FLOAT32}
PATIENCE_S = 30
OPSETS = {"min": 9, "max": 24}  # From the first with a plain Scan, to the last with a probed op.
TARGETS = Target(), Target(OPSETS["max"])


class Prober:
    """Runs samples in a child process, and starts another after a crash."""

    def __init__(self, runtime: str) -> None:
        self.session = SESSIONS[runtime]
        self._worker = Worker(self.session.title)

    def close(self) -> None:
        self._worker.close()

    def is_right(self, sample: Sample, *, exactly: bool = False) -> bool | None:
        """None if onnxruntime does not run it either."""
        path = self._worker.scratch / "probe.onnx"
        feed = write(sample, path)
        if feed is None:
            return None
        reference = OnnxSession(path)
        names = reference.interface().outputs
        expected = reference.run(feed, names)
        self._worker.restart_clock()
        self._worker.longest_wait = PATIENCE_S
        self._worker.send("model", self.session, path)
        try:
            actual = self._worker.wait(self._worker.send("model", "run", feed, names))
        except Rejection as rejection:
            fault = rejection.summary
        except CannotVerify as crash:
            fault = str(crash)
            self.close()
            self._worker = Worker(self.session.title)
        else:
            if all(agree(*pair, exactly) for pair in zip(actual, expected, strict=True)):
                return True
            fault = "a wrong result"
        dtypes = ", ".join(str(array.dtype) for array in feed.values())
        print(f"{self.session.title}: {sample.op}({dtypes}): {fault}", flush=True)
        return False


def write(sample: Sample, path: Path) -> dict[str, Array] | None:
    """The sample's nodes as they are, with no lowering. Returns what to feed them."""
    target = Target(max(CANONICAL_OPSET, canonical_schema(sample.op).since))
    graph, feed, inputs = Graph(), {}, []
    for given in sample.inputs:
        if isinstance(given, np.ndarray | np.generic):
            name = f"x{len(feed)}"
            feed[name] = np.array(given, order="C")
            shape = unknown_shape(given.ndim) if sample.is_dynamic else given.shape
            given = graph.add_input(DType.of(given.dtype), shape, name)
        inputs.append(given)
    graph.outputs = sample.build(Builder(Context(target), graph, Origin("", "probe")), *inputs)
    if any(objection(each, target) for each in graph.walk()):
        return None
    names = [f"y{index}" for index in range(len(graph.outputs))]
    onnx.save(OnnxModel(graph, names, "probe", target.opset, {}).skeleton, path)
    return feed


def agree(actual: Array, expected: Array, exactly: bool) -> bool:
    if (actual.shape, actual.dtype) != (expected.shape, expected.dtype):
        return False
    if exactly or expected.dtype.kind != "f":
        return np.array_equal(actual, expected)
    tolerance = 1e-2 if expected.dtype == np.float16 else 1e-4
    return np.allclose(actual, expected, tolerance, tolerance / 10, equal_nan=True)


def probe_dtypes(prober: Prober) -> tuple[list[DType], dict[str, str]]:
    """Those that a Cast takes, and those that are computed in fewer bits."""
    small = np.abs(numbers(DType.INT32, 4))
    taken = [
        dtype
        for dtype in DTYPES
        if prober.is_right(node("Cast", small.astype(dtype.numpy), to=DType.FLOAT32))
    ]
    narrows = {}
    for wide, narrow in NARROWER.items():
        large = np.array([2**40 + 1, 3], wide.numpy)
        if wide in taken and not prober.is_right(node("Add", large, large), exactly=True):
            narrows[str(wide)] = str(narrow)
    return taken, narrows


def probe_ops(prober: Prober, dtypes: list[DType]) -> tuple[list[str], dict[str, dict[str, Any]]]:
    """The ops that are never right, and the limits on the others."""
    verdicts: dict[str, dict[DType, bool]] = defaultdict(dict)
    for dtype in dtypes:
        for sample in plain_samples(dtype):
            if any(target.has(sample.op, dtype) for target in TARGETS):
                verdict = prober.is_right(sample)
                if verdict is not None:
                    verdicts[sample.op][dtype] = verdict
    missing = sorted(op for op, found in verdicts.items() if not any(found.values()))
    limits: dict[str, dict[str, Any]] = defaultdict(dict)
    for op, found in verdicts.items():
        if op not in missing and not all(found.values()):
            limits[op]["dtypes"] = [str(dtype) for dtype, is_right in found.items() if is_right]
    for rule, argument, sample in rarer_forms():
        if sample.op not in missing and prober.is_right(sample) is False:
            limits[sample.op][rule] = combined(limits[sample.op].get(rule), argument)
    return missing, dict(sorted(limits.items()))


def combined(earlier: Any, argument: Any) -> Any:
    """Two arguments of one rule. A parameter keeps the values that both allow."""
    if isinstance(earlier, dict):
        shared = earlier.keys() & argument.keys()
        both = {name: [x for x in earlier[name] if x in argument[name]] for name in shared}
        return earlier | argument | both
    return list(dict.fromkeys([*earlier, *argument])) if isinstance(earlier, list) else argument


def profile_text(runtime: str) -> str:
    with closing(Prober(runtime)) as prober:
        dtypes, narrows = probe_dtypes(prober)
        missing, limits = probe_ops(prober, dtypes)
    described = f"{prober.session.title} {prober.session.version()}"
    head = {"version": 1, "name": runtime, "description": f"{described} on a CPU"}
    head |= {"extends": "onnxruntime", "runtime": runtime, "opsets": OPSETS}
    head |= {"dtypes": list(map(str, dtypes)), "narrows": narrows, "without": missing}
    lines = [f"# Generated by scripts/probe_runtimes.py from {described}. Do not edit."]
    lines += [f"{key}: {in_one_line(value)}" for key, value in head.items() if value]
    lines += ["ops:", *(f"  {op}: {in_one_line(rules)}" for op, rules in limits.items())]
    return "\n".join(lines) + "\n"


def in_one_line(value: Any) -> str:
    return yaml.safe_dump([value], default_flow_style=True, sort_keys=False, width=1000).strip()[
        1:-1
    ]


def main() -> None:
    runtimes = sys.argv[1:] or RUNTIMES
    for runtime in runtimes:
        if runtime not in SESSIONS or not SESSIONS[runtime].is_installed():
            sys.exit(f"{runtime} is not installed, or is none of {', '.join(RUNTIMES)}")
    for runtime in runtimes:
        (BUILT_IN / f"{runtime}.yaml").write_text(profile_text(runtime), encoding="utf-8")


if __name__ == "__main__":
    main()
