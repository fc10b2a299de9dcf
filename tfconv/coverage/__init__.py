"""Reports: what tfconv converts, and what a given model needs."""

from __future__ import annotations

import json
import os
from dataclasses import dataclass
from typing import Any

from tfconv.config import Options
from tfconv.config.keywords import takes_fields_of
from tfconv.coverage import document, formats, page
from tfconv.coverage.onnx_files import onnx_facts
from tfconv.coverage.product import product_facts
from tfconv.coverage.sources import source_facts
from tfconv.errors import UsageError

_REPORT_VERSION = 1


@dataclass(frozen=True)
class Report:
    """`data` is what the JSON form holds; docs/coverage.md describes it."""

    data: dict[str, Any]

    @property
    def is_met(self) -> bool:
        """False if an opset or a target was asked for, and the model does not meet it."""
        return bool((self.data.get("required") or {"met": True})["met"])

    def render(self, format: str = "text") -> str:
        """As text, markdown, json or html."""
        if format == "json":
            return json.dumps(self.data, indent=1) + "\n"
        writers = {"text": formats.as_text, "markdown": formats.as_markdown, "html": page.as_html}
        if format not in writers:
            raise UsageError(f"the format is text, markdown, json or html, not {format!r}")
        return writers[format](document.outline(self.data))


@takes_fields_of(Options)
def report_coverage(options: Options) -> Report:
    """Report on a source or an `.onnx` file, or without one on tfconv itself.

    It takes `convert_graph`'s arguments. `opset` and `target` are what the model must meet.
    """
    source = options.source
    if source is None:
        facts = product_facts(options)
    elif isinstance(source, str | os.PathLike) and os.fspath(source).lower().endswith(".onnx"):
        facts = onnx_facts(source, options)
    else:
        facts = source_facts(source, options)
    return Report({"version": _REPORT_VERSION, **facts})
