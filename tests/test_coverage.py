import html
import json
import os
import re
import shutil
import subprocess
from collections import Counter
from pathlib import Path

import pytest
import tensorflow as tf

import tfconv
from tests.support import floats, graph, op
from tests.test_cli import detect
from tfconv.cli import main

HOSTILE = "<script>a|b\x1b"
CHROMIUM = next(filter(None, map(shutil.which, ["chromium", "chromium-browser", "chrome"])), None)


@pytest.fixture(scope="module")
def product():
    return tfconv.report_coverage()


def saved(case, path):
    path.write_bytes(case.build()[0].SerializeToString())
    return path


def by_name(entries):
    return {entry["name"]: entry for entry in entries}


def test_the_list_of_supported_ops_is_current(product):
    page = Path(__file__).parents[1] / "docs" / "supported-ops.md"
    remedy = "run: python -m tfconv coverage --output docs/supported-ops.md"
    assert page.read_text(encoding="utf-8") == product.render("markdown"), remedy


def test_product_figures(product):
    data = json.loads(product.render("json"))
    assert data["version"] == 1
    runtimes, tensorrt = by_name(data["runtimes"]), by_name(data["targets"])["tensorrt-7.2"]
    assert [(r["covered"], r["total"]) for r in map(runtimes.get, ["one", "nnapi"])] == [
        (77, 77),
        (57, 57),
    ]
    assert round(tensorrt["native"]["weighted"], 3) == 0.951
    assert tensorrt["after_rewrites"]["weighted"] > tensorrt["native"]["weighted"]
    assert data["totals"][-1]["tensorflow"] == sum(o["format"] == "tensorflow" for o in data["ops"])


@pytest.mark.parametrize(
    ("case", "forcing"),
    [
        (graph("", lambda x: tf.sin(x) + tf.round(x), floats(3)), "Round"),
        (op("Pad", floats(2, 3).open(), [[1, 0], [0, 2]]), None),
        (graph("", lambda x: x[: tf.shape(x)[0] // 2], floats(4, 3).open()), "FloorDiv"),
        (graph("", detect, floats(5, 4)), "NonMaxSuppressionV5"),
    ],
)
def test_the_lowest_opset_converts_and_the_one_below_does_not(case, forcing):
    definition = case.build()[0]
    data = tfconv.report_coverage(definition).data
    case.check(data["lowest_opset"])
    assert forcing in ([problem["op"] for problem in data["forced_by"]] or [None])
    if forcing:
        with pytest.raises(tfconv.UnsupportedModelError):
            tfconv.convert_graph(definition, opset=data["lowest_opset"] - 1, verify=False)


def test_exit_status_gates_on_opset_and_target(tmp_path, capsys):
    path = str(saved(graph("", lambda x: detect(tf.tanh(x)), floats(5, 4)), tmp_path / "m.pb"))
    assert main(["coverage", path]) == 0
    assert main(["coverage", path, "--opset", "10"]) == 0
    assert main(["coverage", path, "--opset", "9"]) == 1
    assert main(["coverage", path, "--target", "tensorrt-7.2"]) == 1
    assert "--outputs 'Tanh:0" in capsys.readouterr().out

    converted = str(tmp_path / "m.onnx")
    assert main([path, "--no-verify", "--opset", "13", "-o", converted]) == 0
    assert main(["coverage", converted, "--target", "onnxruntime", "--opset", "13"]) == 0
    assert main(["coverage", converted, "--opset", "12"]) == 1
    assert (
        main(["coverage", converted, "--target", "tensorrt-7.2", "-o", f"{tmp_path}/r.json"]) == 1
    )
    problems = json.loads((tmp_path / "r.json").read_text())["required"]["problems"]
    assert "NonMaxSuppression" in [problem["op"] for problem in problems]


def test_tflite_operators_that_a_runtime_lacks(tmp_path):
    root = tf.Module()
    root.serve = tf.function(lambda x: tf.nn.elu(tf.abs(x)), input_signature=[tf.TensorSpec([2])])
    converter = tf.lite.TFLiteConverter.from_concrete_functions(
        [root.serve.get_concrete_function()], root
    )
    (tmp_path / "m.tflite").write_bytes(converter.convert())
    report = tfconv.report_coverage(tmp_path / "m.tflite", target="one")
    verdicts = by_name(report.data["targets"])
    assert [[p["op"] for p in verdicts[n]["problems"]] for n in ("one", "nnapi")] == [
        ["ABS"],
        ["ELU"],
    ]
    assert not report.is_met


def test_a_damaged_onnx_file_is_a_read_error(tmp_path):
    for content in (b"", b"\x08\x07\x3a\xff\xff"):
        (tmp_path / "m.onnx").write_bytes(content)
        with pytest.raises(tfconv.ReadError):
            tfconv.report_coverage(tmp_path / "m.onnx")


def test_names_stay_text_in_every_format():
    definition = op("Spence", floats(2)).build()[0]
    for node in definition.node:
        node.name = HOSTILE if node.name == "Spence" else node.name
        node.input[:] = [HOSTILE if name == "Spence" else name for name in node.input]
    report = tfconv.report_coverage(definition)
    assert json.loads(report.render("json"))["unsupported"][0]["node"] == HOSTILE
    assert r"<script>a|b\x1b" in report.render("text")
    assert r"| &lt;script&gt;a\|b\\x1b |" in report.render("markdown")
    assert r"<td>&lt;script&gt;a|b\x1b</td>" in report.render("html")
    assert report.render("html").count("<script>") == 1


@pytest.mark.skipif(CHROMIUM is None, reason="needs Chromium on PATH")
def test_the_page_searches_and_filters_in_a_browser(product, tmp_path):
    page = product.render("html")
    assert not re.search(r"\b(src|href)=|url\(|@import", page)
    script = """<script>
    function shown(changes) {
      for (const [id, value] of Object.entries(changes))
        form.elements[id][id === "refused" ? "checked" : "value"] = value;
      form.dispatchEvent(new Event("input"));
      const rows = [...document.querySelectorAll("#heat tbody tr")];
      return rows.filter(row => row.offsetHeight).map(row => row.cells[0].textContent);
    }
    document.title = JSON.stringify([
      shown({search: "segment_s"}),
      shown({search: "rightshift", source: "TFLite"}),
      shown({search: "cumsum", source: "TensorFlow", opset: "10"}),
      shown({refused: true}),
    ]);
    </script>"""
    (tmp_path / "page.html").write_text(page + script, encoding="utf-8")
    flags = "headless disable-gpu disable-quic no-first-run disable-background-networking"
    flags += " disable-component-update disable-sync dump-dom"
    flags += " no-sandbox" * (hasattr(os, "geteuid") and os.geteuid() == 0)
    command = [CHROMIUM, *(f"--{flag}" for flag in flags.split()), f"--user-data-dir={tmp_path}/p"]
    done = subprocess.run(
        [*command, (tmp_path / "page.html").as_uri()], capture_output=True, text=True, timeout=120
    )
    title = html.unescape(re.search("<title>(.*)</title>", done.stdout)[1])
    assert json.loads(title) == [["SEGMENT_SUM", "UNSORTED_SEGMENT_SUM"], [], [], ["Cumsum"]]


def test_every_tensorflow_op_is_of_one_kind(product):
    census = product.data["tensorflow_ops"]
    kinds = {entry["op"]: entry["kind"] for entry in census["ops"]}
    assert {name for name in dir(tf.raw_ops) if name[0].isupper()} <= kinds.keys()
    assert Counter(kinds.values()) == census["counts"]
    inference = [kind for kind in kinds.values() if kind != "not_inference"]
    assert census["share"] == inference.count("converts") / len(inference)
    assert f"{census['share']:.1%}" in product.render("text")
    rows = {entry["op"] for entry in product.data["ops"] if entry["format"] == "tensorflow"}
    assert {kinds[name] for name in rows & kinds.keys()} == {"converts"}
    for entry in census["ops"]:
        assert bool(entry["reason"]) == (entry["kind"] in ("not_inference", "no_onnx_form"))
    assert [kinds[name] for name in ["ResourceGather", "ResourceApplyAdam", "Substr", "Eig"]] == [
        "converts",
        "not_inference",
        "no_onnx_form",
        "not_written",
    ]


@pytest.mark.parametrize(
    ("function", "said"),
    [
        (tf.math.special.spence, "Spence .* its handler is not written yet"),
        (tf.io.serialize_tensor, "has no ONNX form: it writes bytes into a string"),
        (
            lambda x: tf.raw_ops.ScalarSummary(tags=["a", "b"], values=x),
            "cannot be in an inference graph: it logs",
        ),
    ],
)
def test_a_refusal_says_which_kind_it_is(function, said):
    with tf.Graph().as_default() as source:
        tf.identity(function(tf.compat.v1.placeholder(tf.float32, [2])), name="y")
    with pytest.raises(tfconv.UnsupportedModelError, match=said):
        tfconv.convert_graph(source.as_graph_def(), outputs=["y:0"], verify=False)
