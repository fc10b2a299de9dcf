"""A verified model can be required, a mismatch can be kept, and no doubt passes in silence."""

import numpy as np
import onnx
import pytest
import tensorflow as tf

import tfconv
from tests.verify.models import frozen, sigmoid_for_tanh, spec
from tfconv.cli import main
from tfconv.handlers.registry import HANDLERS, Handler

KEPT = {"model.onnx", "inputs.npz", "expected.npz", "actual.npz"}


def graph_file(folder, body):
    (folder / "graph.pb").write_bytes(frozen(body, spec(None, 3)).SerializeToString())
    return str(folder / "graph.pb")


def never_a_number(x):
    return tf.sqrt(-1 - x * x)


@pytest.fixture
def wrong_tanh(monkeypatch):
    tfconv.convert_graph(frozen(tf.tanh, spec(1)), verify=False)  # Loads the handler.
    monkeypatch.setitem(HANDLERS, "Tanh", {None: Handler(sigmoid_for_tanh)})


def test_no_file_is_written_unless_it_is_verified(tmp_path, capsys):
    path = tmp_path / "m.onnx"
    flags = ["--output", str(path), "--require-verified"]
    assert main([graph_file(tmp_path, never_a_number), *flags]) == 1
    assert "not verified" in capsys.readouterr().err and not path.exists()
    assert main([graph_file(tmp_path, tf.tanh), *flags, "--no-verify"]) == 2
    assert main([graph_file(tmp_path, tf.tanh), *flags]) == 0 and path.exists()


def test_the_calls_of_tf2onnx_warn_or_raise():
    definition = frozen(never_a_number, spec(3))
    ends = {"input_names": ["x0:0"], "output_names": ["y0:0"]}
    with pytest.warns(UserWarning, match="not verified"):
        tfconv.convert.from_graph_def(definition, **ends)
    with pytest.raises(tfconv.NotVerifiedError, match="NaN"):
        tfconv.convert.from_graph_def(definition, require_verified=True, **ends)


def test_every_file_of_data_is_used(tmp_path, capsys):
    flags = ["--output", str(tmp_path / "m.onnx")]
    for number in range(3):
        np.savez(tmp_path / f"{number}.npz", np.full((1, 3), number))
        flags += ["--verify-data", str(tmp_path / f"{number}.npz")]
    assert main([graph_file(tmp_path, tf.tanh), *flags]) == 0
    assert "on 3 samples" in capsys.readouterr().out


@pytest.mark.usefixtures("wrong_tanh")
def test_a_kept_mismatch_can_be_repeated(tmp_path):
    source, kept, again = graph_file(tmp_path, tf.tanh), tmp_path / "kept", tmp_path / "again"
    assert main([source, "--output", str(tmp_path / "m.onnx"), "--save-mismatch", str(kept)]) == 3
    assert {path.name for path in kept.iterdir()} == KEPT and not (tmp_path / "m.onnx").exists()
    repeat = ["verify", source, str(kept / "model.onnx"), "--verify-data", str(kept / "inputs.npz")]
    assert main([*repeat, "--save-mismatch", str(again)]) == 3
    for name in KEPT - {"model.onnx"}:
        np.testing.assert_equal(dict(np.load(again / name)), dict(np.load(kept / name)))
    assert main([*repeat, "--save-mismatch", str(kept)]) == 2
    assert main([source, "--output", str(kept / "model.onnx"), "--save-mismatch", str(kept)]) == 2


@pytest.mark.usefixtures("wrong_tanh")
def test_the_error_carries_the_model_and_the_sample():
    with pytest.raises(tfconv.MismatchError) as caught:
        tfconv.convert_graph(frozen(tf.tanh, spec(3)))
    error = caught.value
    onnx.checker.check_model(error.model)
    x = error.inputs["x0:0"]
    np.testing.assert_allclose(error.expected["y0:0"], np.tanh(x), 1e-5)
    np.testing.assert_allclose(error.actual["y0:0"], 1 / (1 + np.exp(-x)), 1e-5)
