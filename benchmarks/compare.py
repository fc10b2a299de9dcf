"""Measure tfconv, beside tf2onnx and OpenVINO if they are installed. Use an idle machine."""

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
import time
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
from processes import cost_of

TOOLS = {"tfconv": ["tfconv", "--no-verify"], "tf2onnx": ["tf2onnx.convert"]}
LATENCY_ROUNDS = 15
TIMING_ROUNDS = 3
# OpenVINO writes its own format, so its result is not run. Its `ovc` package is kept
# from loading its telemetry, which would go online.
OPENVINO = """
import sys
sys.modules["openvino_telemetry"] = None
from openvino import Core, save_model
save_model(Core().read_model(sys.argv[1]), sys.argv[2], compress_to_fp16=False)
"""


def count_nodes(graph: onnx.GraphProto) -> int:
    bodies = [a.g for node in graph.node for a in node.attribute if a.HasField("g")]
    return len(graph.node) + sum(map(count_nodes, bodies))


def right_model(path: Path, sample: dict[str, np.ndarray]):
    """A function that runs the model on the sample, or None if it fails or gives other numbers."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 4
    try:
        session = onnxruntime.InferenceSession(path, options)
        feed = {session.get_inputs()[0].name: sample["x"]}
        (result,) = session.run(None, feed)
    except Exception as error:  # noqa: BLE001 - onnxruntime's errors have no common base.
        print(f"{path.name} does not run: {error}"[:200], file=sys.stderr)
        return None
    is_right = np.allclose(result, sample["y"], atol=1e-3 * np.abs(sample["y"]).max())
    return (lambda: session.run(None, feed)) if is_right else None


def measure(source: Path, tools: list[str], scratch: Path) -> dict[str, dict[str, float]]:
    """Each tool's figures. One that gives no right model gets none."""
    sample = dict(np.load(f"{source}.npz"))
    figures, runners = {}, {}
    flags = ["--saved-model", source, "--opset", 18, "--output"]
    for tool in tools:
        path = scratch / f"{tool}.onnx"
        cost = cost_of(sys.executable, "-m", *TOOLS[tool], *flags, path)
        if cost and (run := right_model(path, sample)):
            runners[tool] = run
            nodes = count_nodes(onnx.load(path).graph)
            figures[tool] = {**cost._asdict(), "nodes": nodes, "latency_ms": np.inf}
    for _ in range(LATENCY_ROUNDS):  # In turns, to share the noise.
        for tool, run in runners.items():
            start = time.perf_counter()
            run()
            elapsed = 1e3 * (time.perf_counter() - start)
            figures[tool]["latency_ms"] = min(figures[tool]["latency_ms"], elapsed)
    verified = cost_of(sys.executable, "-m", "tfconv", *flags, scratch / "verified.onnx")
    if verified is None or "tfconv" not in figures:
        sys.exit(f"tfconv fails on {source}")
    figures["tfconv"]["verified_seconds"] = verified.seconds
    return figures


def beside_openvino(source: Path, scratch: Path) -> dict[str, float] | None:
    """OpenVINO's best run and tfconv's, taken in turns. None if OpenVINO cannot read the model."""
    ours, theirs = [], []
    for _ in range(TIMING_ROUNDS):
        theirs.append(cost_of(sys.executable, "-c", OPENVINO, source, scratch / "openvino.xml"))
        if theirs[-1] is None:
            return None
        flags = [source, "--output", scratch / "tfconv.onnx"]
        ours.append(cost_of(sys.executable, "-m", *TOOLS["tfconv"], *flags))
    return {**min(theirs)._asdict(), "tfconv_seconds": min(ours).seconds}


def table_row(name: str, figures: dict[str, dict[str, float]]) -> str:
    ours, peer = figures["tfconv"], figures.get("tf2onnx")
    cells = [name, f"{ours['verified_seconds']:.1f}"]
    for key, digits in {"seconds": 2, "megabytes": 0, "latency_ms": 1, "nodes": 0}.items():
        cells.append(f"{ours[key]:.{digits}f} / {f'{peer[key]:.{digits}f}' if peer else '-'}")
    return f"| {' | '.join(cells)} |"


def summary(results: dict[str, dict[str, dict[str, float]]]) -> str:
    pairs = [(r["tfconv"], r["tf2onnx"]) for r in results.values() if "tf2onnx" in r]
    lines = []
    for key in ("seconds", "verified_seconds", "megabytes", "latency_ms") if pairs else ():
        ratios = [peer[key.removeprefix("verified_")] / ours[key] for ours, peer in pairs]
        lines.append(f"{key}: {mean_and_worst(ratios)}")
    if races := [r["openvino"] for r in results.values() if "openvino" in r]:
        ratios = [race["seconds"] / race["tfconv_seconds"] for race in races]
        lines.append(f"OpenVINO's seconds, on {len(races)} of the models: {mean_and_worst(ratios)}")
    return "\n".join(lines)


def mean_and_worst(ratios: list[float]) -> str:
    return f"{statistics.geometric_mean(ratios):.2f}x, worst {min(ratios):.2f}x"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="where the models are built and kept")
    parser.add_argument("names", nargs="*", help="only these models")
    parser.add_argument("--json", type=Path, help="write the figures here, for chart.py")
    options = parser.parse_args()
    options.folder.mkdir(parents=True, exist_ok=True)
    builder = Path(__file__).with_name("models.py")
    subprocess.run([sys.executable, builder, options.folder, *options.names], check=True)

    tools = list(TOOLS) if find_spec("tf2onnx") else ["tfconv"]
    names = options.names or sorted(path.stem for path in options.folder.glob("*.npz"))
    results = {}
    print("| model | seconds, verified | seconds | peak MB | latency, ms | nodes |")
    print("|---|--:|--:|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as scratch:
        for tool in tools:  # Fill the bytecode caches.
            cost_of(sys.executable, "-m", *TOOLS[tool], "--help")
        for name in names:
            results[name] = measure(options.folder / name, tools, Path(scratch))
            if find_spec("openvino"):
                if race := beside_openvino(options.folder / name, Path(scratch)):
                    results[name]["openvino"] = race
                else:
                    print(f"OpenVINO cannot read {name}", file=sys.stderr)
            print(table_row(name, results[name]), flush=True)
    print(summary(results))
    if options.json:
        options.json.write_text(json.dumps(results, indent=1) + "\n")


if __name__ == "__main__":
    main()
