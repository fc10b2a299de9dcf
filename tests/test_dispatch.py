"""How a node finds its handler, and what becomes of a handler's failure."""

import inspect
import json
import re
import subprocess
import sys
from pathlib import Path
from typing import get_args, get_origin

import numpy as np
import pytest
import tensorflow as tf

import tfconv
from tests.support import fed, floats, graph, op, op_counts, run_onnx
from tfconv.cli import main
from tfconv.handlers.calling import Handler
from tfconv.handlers.common.operands import Operand
from tfconv.handlers.loading import load_all, modules_naming
from tfconv.handlers.registry import COMPLEX_HANDLERS, HANDLERS, handler
from tfconv.handlers.table import table
from tfconv.ir import Builder, Value


@pytest.fixture
def tanh_file(tmp_path):
    definition, _, _ = graph("", lambda x: tf.tanh(x, "squash"), floats(2)).build()
    (tmp_path / "tanh.pb").write_bytes(definition.SerializeToString())
    return tmp_path / "tanh.pb"


def fail_at_tanh(monkeypatch, error):
    def faulty(b, x: Value):
        raise error

    load_all()
    monkeypatch.setitem(HANDLERS, "Tanh", {None: Handler(faulty)})


@pytest.mark.parametrize("kind", [TypeError, AttributeError, AssertionError])
def test_our_own_fault_is_an_internal_error_that_names_the_node(tanh_file, monkeypatch, kind):
    fail_at_tanh(monkeypatch, kind("oops"))
    with pytest.raises(tfconv.InternalError, match=r"Tanh \(node 'squash'\).*oops"):
        tfconv.convert_graph(tanh_file, verify=False)


@pytest.mark.parametrize("kind", [TypeError, IndexError])
def test_only_debug_shows_the_traceback(tanh_file, monkeypatch, capsys, kind):
    fail_at_tanh(monkeypatch, kind("oops"))
    arguments = [str(tanh_file), "--output", str(tanh_file.with_suffix(".onnx")), "--no-verify"]
    assert main(arguments) == 1
    message = capsys.readouterr().err
    assert "squash" in message and "Traceback" not in message
    assert main([*arguments, "--debug"]) == 1
    assert "in faulty" in capsys.readouterr().err


def test_a_fault_in_a_users_handler_is_not_called_ours(tanh_file):
    with pytest.raises(tfconv.UnsupportedModelError, match="the handler that you gave") as caught:
        tfconv.convert_graph(tanh_file, verify=False, handlers={"Tanh": lambda b, x: x.nothing})
    assert isinstance(caught.value.__cause__, AttributeError)


def unannotated(b, x):
    return b.Neg(x)


def annotated_with_unknown_names(b: "Nowhere", x: "list[Nothing]"):  # noqa: F821
    return b.Neg(x)


@pytest.mark.parametrize("function", [unannotated, annotated_with_unknown_names])
def test_a_users_annotations_do_not_matter(tanh_file, function):
    model = tfconv.convert_graph(tanh_file, verify=False, handlers={"Tanh": function}).model
    (y,) = run_onnx(model, {"x0:0": np.array([1, -2], np.float32)}).values()
    assert y.tolist() == [-1, 2]


def test_a_handler_refuses_an_operand_of_another_type():
    with pytest.raises(tfconv.UnsupportedModelError, match="cannot take a complex tensor"):
        graph(
            "", lambda x: tf.abs(tf.linalg.cholesky(tf.complex(x, 0.0))), floats(1, 1, low=1)
        ).check()


def test_every_input_of_every_handler_has_an_operand_type():
    load_all()
    rows = [each for by_row in HANDLERS.values() for each in by_row.values()]
    for each in [*rows, *COMPLEX_HANDLERS.values()]:
        _, *parameters = inspect.signature(each.function, eval_str=True).parameters.values()
        for kind in (p.annotation for p in parameters if p.kind <= p.VAR_POSITIONAL):
            kind = get_args(kind)[0] if get_origin(kind) is list else kind
            assert all(issubclass(t, Operand | None) for t in get_args(kind) or [kind]), each


def test_a_tensorflow_op_with_the_name_of_a_tflite_op_is_not_taken_for_it():
    definition, _, _ = op("Abs", floats(2)).build()
    next(node for node in definition.node if node.op == "Abs").op = "ABS"
    with pytest.raises(tfconv.UnsupportedModelError, match=r"ABS .* is not supported"):
        tfconv.convert_graph(definition, outputs=["y0:0"], verify=False)


SCATTER = op("TensorScatterAdd", floats(3, 2), fed([[0], [2], [0]]), floats(3, 2))
RESIZE = op("ResizeBilinear", floats(1, 3, 4, 2), [5, 7], half_pixel_centers=True)
FAKE_QUANT = op("FakeQuantWithMinMaxVars", floats(2, 3), -1.0, 2.0)
LATER_ROWS = [
    (RESIZE, 11, "Resize"),
    (SCATTER, 16, "ScatterElements"),
    (graph("", lambda x: tf.abs(tf.signal.rfft(x)), floats(1, 1024)), 17, "DFT"),
    (op("MatrixDeterminant", floats(3, 3)), 11, "Det"),
    (FAKE_QUANT, 10, "QuantizeLinear"),
]


@pytest.mark.parametrize(("case", "opset", "onnx_op"), LATER_ROWS)
def test_a_later_row_serves_from_its_opset_if_the_profile_has_its_op(
    case, opset, onnx_op, tmp_path
):
    profile = tmp_path / "profile.yaml"
    profile.write_text(f"version: 1\nwithout: [{onnx_op}]\n")
    assert onnx_op in op_counts(case.check(opset))
    assert onnx_op not in op_counts(case.check(opset - 1))
    assert onnx_op not in op_counts(case.check(opset, target=profile))


def test_the_manuals_example_adds_an_op(monkeypatch):
    page = (Path(__file__).parents[1] / "docs" / "architecture.md").read_text(encoding="utf-8")
    section = page.split("## Adding an op\n")[1].split("\n## ")[0]
    function, row, case = re.findall(r"```\w+\n(.*?)```", section, re.DOTALL)
    ((opset, (name,)),) = json.loads(row)["opsets"].items()
    monkeypatch.setitem(table(), name, [int(opset)])
    monkeypatch.setitem(HANDLERS, name, {})
    exec(function, {"handler": handler, "Builder": Builder, "Value": Value})
    eval(case, {"op": op, "floats": floats}).check(int(opset), 18)


def in_a_fresh_process(program, *arguments):
    command = [sys.executable, "-c", program, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout.split()


def test_a_model_imports_only_the_families_that_it_uses(tanh_file):
    program = """import sys, tfconv
tfconv.convert_graph(sys.argv[1], verify=False)
print(*{name.split(".")[2] for name in sys.modules if name.startswith("tfconv.handlers.")})"""
    loaded = in_a_fresh_process(program, tanh_file)
    assert "elementwise" in loaded
    assert {"flow", "images", "sparse", "stablehlo", "text", "tflite", "xla"}.isdisjoint(loaded)


def test_every_op_is_found_without_importing_every_module():
    load_all()
    assert [op for op in HANDLERS if not modules_naming(op)] == []
