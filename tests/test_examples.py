import runpy
from pathlib import Path

import onnx
import pytest

EXAMPLES = Path(__file__).parents[1] / "examples"
EXPECTED = {
    "custom_domain.py": "com.example:Zeta",
    "frozen_graph.py": ": verified",
    "jax_function.py": ": verified",
    "keras_classifier.py": ": verified",
    "own_handler.py": ": verified",
}


@pytest.mark.parametrize("script", sorted(EXAMPLES.glob("*.py")), ids=lambda path: path.name)
def test_example_runs_and_writes_a_model(script, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    runpy.run_path(str(script), run_name="__main__")
    assert EXPECTED[script.name] in capsys.readouterr().out
    (written,) = tmp_path.glob("*.onnx")
    assert onnx.load(written).graph.node
