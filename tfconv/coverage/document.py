"""A report's outline of headings, sentences and tables, which each format renders."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

from tfconv.handlers.standing import Kind

_FORMATS = {"tensorflow": "TensorFlow", "tflite": "TFLite", "stablehlo": "StableHLO"}


class Section(NamedTuple):
    title: str
    sentences: Sequence[str] = ()
    header: Sequence[str] = ()
    rows: Sequence[Sequence[Any]] = ()
    figure: str = ""
    """How a page may draw the table: "chart" or "heat map"."""


class Document(NamedTuple):
    title: str
    sections: list[Section]


def outline(data: dict[str, Any]) -> Document:
    if data["kind"] == "product":
        return Document("What tfconv converts", _product(data))
    sections = [_summary(data), _tensors(data), _verdicts(data["targets"])]
    problems = {
        "What forces that opset": data.get("forced_by"),
        "What is unsupported": data.get("unsupported"),
        **{f"Against {verdict['name']}": verdict["problems"] for verdict in data["targets"]},
        "Against what was asked for": (data["required"] or {}).get("problems"),
    }
    seen = []
    for title, group in problems.items():
        if group and group not in seen:
            seen.append(group)
            sections.append(_problems(title, group))
    return Document(f"Coverage of {data['name']}", [*sections, _ops(data)])


def _product(data: dict[str, Any]) -> list[Section]:
    kinds = {kind: name for kind, name in _FORMATS.items() if kind in data["totals"][0]}
    totals = [[row["opset"], *(row[kind] for kind in kinds)] for row in data["totals"]]
    runtimes = [
        [r["description"] or r["name"], f"{r['covered']} of {r['total']}", ", ".join(r["missing"])]
        for r in data["runtimes"]
    ]
    targets = [
        [
            t["name"],
            "{} to {}".format(*t["opsets"]),
            *(f"{t[when][how]:.1%}" for when in ("native", "after_rewrites") for how in _SHARES),
            ", ".join(t["rewritten"]),
        ]
        for t in data["targets"]
    ]
    ops = [[o["op"], o["opset"], _FORMATS[o["format"]], o["limits"]] for o in data["ops"]]
    return [
        Section("Ops by opset", [], ["opset", *kinds.values()], totals, "chart"),
        *_census(data.get("tensorflow_ops")),
        Section("On-device runtimes", [], ["runtime", "kernels converted", "missing"], runtimes),
        Section(
            "Targets",
            [
                f"The share of {data['targets'][0]['total']} ONNX ops that each target runs, plain "
                "and weighted by how often each occurs in real models; then the same after "
                "tfconv has rewritten the ops in the last column."
            ],
            ["target", "opsets", "plain", "weighted", "plain after", "weighted after", "rewritten"],
            targets,
        ),
        Section(
            "Ops",
            [
                "An op's plain form converts from the opset given. Run-time parameters, dynamic "
                "sizes and rarer dtypes may need a later one, which the refusal names."
            ],
            ["op", "from opset", "source", "limits"],
            ops,
            "heat map",
        ),
    ]


def _census(census: dict[str, Any] | None) -> list[Section]:
    if census is None:
        return []
    groups: dict[tuple[str, str], list[str]] = {}
    for entry in census["ops"]:
        groups.setdefault((entry["kind"], entry["reason"]), []).append(entry["op"])
    rows = [
        [kind.value, reason and f"it {reason}", len(ops), _listed(kind, ops)]
        for kind in Kind
        for (name, reason), ops in sorted(groups.items())
        if name == kind.name.lower()
    ]
    sentence = (
        f"TensorFlow defines {census['total']:,} ops, of which {census['inference']:,} can be in "
        f"an inference graph. Of those, {census['counts']['converts']:,} convert: "
        f"{census['share']:.1%}. Each op counts once, however rare or old it is."
    )
    return [
        Section("All of TensorFlow's ops", [sentence], ["an op that", "why", "ops", "which"], rows)
    ]


def _listed(kind: Kind, ops: list[str]) -> str:
    """The gaps in full, and a sample of the rest."""
    if kind in (Kind.NOT_WRITTEN, Kind.NO_ONNX_FORM) or len(ops) <= _SAMPLE:
        return ", ".join(ops)
    return f"such as {', '.join(ops[:: len(ops) // _SAMPLE][:_SAMPLE])}"


_SAMPLE = 4
_SHARES = ("plain", "weighted")


def _summary(data: dict[str, Any]) -> Section:
    if data["kind"] == "onnx":
        sentences = [f"An ONNX model of opset {data['opset']}."]
    else:
        lowest = data["lowest_opset"]
        sentences = [f"It converts from opset {lowest}." if lowest else "It converts at no opset."]
        if data["signatures"]:
            listed = ", ".join(map(repr, data["signatures"]))
            sentences.append(f"Signatures: {listed}. This is about {data['signature']!r}.")
        sentences += data["notes"]
    if required := data["required"]:
        at = f" at opset {required['opset']}" if required["opset"] else ""
        sentences.append(f"Asked for {required['name']}{at}: {_outcome(required)}.")
    return Section("Summary", sentences)


def _tensors(data: dict[str, Any]) -> Section:
    rows = [
        [side, tensor["name"], tensor["dtype"], _shape(tensor["shape"])]
        for side in ("input", "output")
        for tensor in data[f"{side}s"]
    ]
    return Section("Inputs and outputs", [], ["", "name", "dtype", "shape"], rows)


def _shape(sizes: list[int | None] | None) -> str:
    return "unknown" if sizes is None else str(sizes).replace("None", "?")


def _verdicts(verdicts: list[dict[str, Any]]) -> Section:
    rows = [[verdict["name"], verdict["opset"] or "", _outcome(verdict)] for verdict in verdicts]
    return Section("Targets", [], ["target", "opset", "verdict"], rows)


def _outcome(verdict: dict[str, Any]) -> str:
    if verdict["met"]:
        return "yes"
    ops = ", ".join(dict.fromkeys(_culprit(problem) for problem in verdict["problems"]))
    if verdict["works_at"]:
        return f"no, because of {ops}; opset {verdict['works_at']} works"
    cut = f"; --outputs {','.join(verdict['cut'])!r} cuts before that" if verdict["cut"] else ""
    return f"no, because of {ops}{cut}"


def _culprit(problem: dict[str, Any]) -> str:
    return {"Model": "its opset", "input": "an input"}.get(problem["op"], problem["op"])


def _problems(title: str, problems: list[dict[str, Any]]) -> Section:
    rows = [
        [p["op"], p["count"], p["node"], "; ".join(filter(None, [p["cause"], p["remedy"]]))]
        for p in problems
    ]
    return Section(title, [], ["op", "nodes", "such as", "cause"], rows)


def _ops(data: dict[str, Any]) -> Section:
    if data["kind"] == "onnx":
        return Section("Ops", [], ["op", "nodes"], [[o["op"], o["count"]] for o in data["ops"]])
    rows = [[o["op"], o["opset"] or "none", o["count"], o["limits"]] for o in data["ops"]]
    note = "An op that folds away, or is rewritten, does not need its opset."
    return Section("Ops", [note], ["op", "from opset", "nodes", "limits"], rows, "heat map")
