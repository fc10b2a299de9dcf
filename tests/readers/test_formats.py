"""The registry of source formats."""

import lzma
import re
from pathlib import Path

import pytest

import tfconv
from tests.readers.models import frozen_graph
from tfconv.readers import formats, locating


@pytest.fixture
def compressed_graph(tmp_path, monkeypatch):
    """A file in the format that the manual adds."""
    manual = (Path(__file__).parents[2] / "docs" / "architecture.md").read_text(encoding="utf-8")
    example = re.search(r"(?s)## Adding a source format.*?```python\n(.*?)```", manual)[1]
    exec(example, names := {})
    monkeypatch.setattr(locating, "FORMATS", [*formats.FORMATS, names["XZ_GRAPHDEF"]])
    (tmp_path / "net.xz").write_bytes(lzma.compress(frozen_graph().SerializeToString()))
    return tmp_path / "net.xz"


def test_one_entry_is_enough_to_convert_verify_and_report(compressed_graph):
    assert tfconv.convert_graph(compressed_graph).verification.status == "verified"
    assert tfconv.report_coverage(compressed_graph).data["format"] == "xz_graphdef"


def test_a_source_that_is_read_through_another_format_is_not_overwritten(compressed_graph):
    with pytest.raises(tfconv.UsageError, match="an input itself"):
        tfconv.convert_graph(compressed_graph, verify=False).save(compressed_graph)
