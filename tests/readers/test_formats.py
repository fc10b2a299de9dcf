"""The registry of source formats."""

import gzip
import re
from pathlib import Path

import pytest

import tfconv
from tests.readers.models import frozen_graph
from tfconv.readers import formats, locating


@pytest.fixture
def gzipped_graph(tmp_path, monkeypatch):
    """A file in the format that the manual adds."""
    manual = (Path(__file__).parents[2] / "docs" / "architecture.md").read_text(encoding="utf-8")
    example = re.search(r"(?s)## Adding a source format.*?```python\n(.*?)```", manual)[1]
    exec(example, names := {})
    monkeypatch.setattr(locating, "FORMATS", [*formats.FORMATS, names["GZIPPED_GRAPHDEF"]])
    (tmp_path / "net.gz").write_bytes(gzip.compress(frozen_graph().SerializeToString()))
    return tmp_path / "net.gz"


def test_one_entry_is_enough_to_convert_verify_and_report(gzipped_graph):
    assert tfconv.convert_graph(gzipped_graph).verification.status == "verified"
    assert tfconv.report_coverage(gzipped_graph).data["format"] == "gzipped_graphdef"


def test_a_source_that_is_read_through_another_format_is_not_overwritten(gzipped_graph):
    with pytest.raises(tfconv.UsageError, match="an input itself"):
        tfconv.convert_graph(gzipped_graph, verify=False).save(gzipped_graph)
