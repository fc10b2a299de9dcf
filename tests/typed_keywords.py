"""Checked by mypy, which also fails if an ignored error goes away. It is never run."""

from pathlib import Path

import tfconv


def right() -> tuple[tfconv.Conversion, tfconv.Report]:
    conversion = tfconv.convert_graph("m", inputs={"x": [1]}, outputs="y", target=Path("p.yaml"))
    return conversion, tfconv.report_coverage(opset=13, use_default=["x"])


def wrong() -> None:
    tfconv.convert_graph("m", dequantise=True)  # type: ignore[call-arg]
    tfconv.convert_graph("m", rename_inputs=3)  # type: ignore[arg-type]
    tfconv.report_coverage("m", optimize="no")  # type: ignore[arg-type]
