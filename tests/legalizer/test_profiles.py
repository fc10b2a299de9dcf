"""Targets, and the files that describe them."""

import re
import shlex

import onnx
import pytest
import tensorflow as tf

import tfconv
from tests.legalizer.harness import floats, one
from tests.support import fed, graph, op_counts
from tfconv.errors import UnsupportedModelError, UsageError
from tfconv.ir import DType
from tfconv.target import Target, built_in_profiles, load_profile
from tfconv.target.inspection import check_model
from tfconv.target.profile import BUILT_IN, DEFAULT, RUNTIMES


@pytest.fixture
def write(tmp_path):
    def write(text, name="mine.yaml", encoding="utf-8"):
        (tmp_path / name).write_text(text, encoding)
        return tmp_path / name

    return write


def test_the_built_in_profiles():
    counts = {name: len(load_profile(name).ops or ()) for name in built_in_profiles()}
    assert counts.keys() == {"nnapi", "one", "onnxruntime", *RUNTIMES} | {
        f"tensorrt-{n}" for n in (7.2, 10, 11)
    }
    assert (counts["one"], len(load_profile("nnapi").kernels)) == (77, 57)
    assert load_profile("tensorrt") == load_profile("tensorrt-10")
    assert load_profile(BUILT_IN / "onnxruntime.yaml") == DEFAULT


def test_the_default_opset_is_the_newest_up_to_18():
    assert [Target(None, name).opset for name in (None, "tensorrt", "tensorrt-7.2")] == [18, 18, 13]


@pytest.mark.parametrize(
    ("opset", "name", "message"),
    [
        (0, None, "takes 1 to 28"),
        (29, None, "takes 1 to 28"),
        (8, "tensorrt", "takes 9 to 20"),
        (None, "tensor-rt", "no profile 'tensor-rt'.* tensorrt-10"),
        (None, "rs6", "not offered"),
        (None, "nnapi", "lists TFLite operators"),
    ],
)
def test_a_target_that_cannot_be(opset, name, message):
    with pytest.raises(UsageError, match=message):
        Target(opset, name)


def test_has_asks_the_schema_the_kernels_and_the_profile():
    assert Target(9).has("Erf") and not Target(8).has("Erf")
    assert not Target(18).has("Erf", DType.FLOAT64)
    assert Target(21).has("RandomUniform") and not Target(22).has("RandomUniform")
    assert not Target(13, "tensorrt-7.2").has("Sign")
    assert not Target(18, "tensorrt").has("MatMul", DType.INT32)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_extends_another(write, encoding):
    write("version: 1\nextends: tensorrt-7.2\nwithout: [Softsign]\n", "base.yaml", encoding)
    text = "version: 1\nextends: base.yaml\nopsets: {max: 11}\nops:\n  Round:\n  Elu: {rank: [4]}\n"
    path = write(text)
    assert (Target(None, path).name, Target(None, path).opsets) == ("mine", range(7, 12))
    assert one("Round", floats(4)).check(None, path).ops == {"Round"}
    assert "Softsign" not in one("Softsign", floats(4)).check(None, path).ops
    assert "Elu" not in one("Elu", floats(4)).check(None, path).ops


def test_ops_restrict_but_do_not_replace_an_open_list(write):
    target = Target(None, write("version: 1\nextends: onnxruntime\nops: {Abs: {dtypes: [int32]}}"))
    assert target.has("Relu") and not target.has("Abs", DType.FLOAT32)
    assert not Target(None, write("version: 1\nops: [Abs]")).has("Relu")


@pytest.mark.parametrize(
    ("text", "line", "message"),
    [
        ("", 1, "needs the line"),
        ("name: x", 1, "needs the line `version: 1`"),
        ("\nversion: 2", 2, "version 1 only"),
        ("version: 1\nops: [Abs\nname: x", 3, "not valid YAML"),
        ("version: 1\nname: !!python/object:os.system x", 2, "not valid YAML"),
        ("version: 1\nopset: 3", 2, "did you mean opsets"),
        ("version: 1\nruntime: opnvino", 2, "did you mean openvino"),
        ("version: 1\nopsets: {min: 9, max: 7}", 2, "must run upwards"),
        ("version: 1\ndtypes:\n- int32\n- real", 4, "'real' is not a dtype"),
        ("version: 1\nops:\n  Abs:\n  RELU:", 4, "did you mean Relu"),
        ("version: 1\nops:\n  Abs:\n  Abs:", 4, "given twice"),
        ("version: 1\nops:\n  Clip:\n    constant: [mni]", 4, "input or attribute of Clip"),
        ("version: 1\nops:\n  Clip:\n    rank: 4", 4, "rank must be a list"),
        ("version: 1\nops:\n  Clip: {padded_dims: 2}", 3, "a rule for Pad only"),
        ("version: 1\n\nextends: nothing", 3, "no profile 'nothing'"),
        ("version: 1\nextends: mine.yaml", 2, "extends itself"),
        ("version: 1\n? [a]\n: 1", 2, "not valid YAML"),
    ],
)
def test_a_mistake_is_reported_with_its_line(write, text, line, message):
    with pytest.raises(UsageError, match=f"mine.yaml, line {line}: .*{re.escape(message)}"):
        load_profile(write(text))


def test_a_refusal_names_a_cut_that_converts():
    case = graph(
        "", lambda x: tf.where(tf.abs(x, name="size") > 1, name="where") + 1, fed([0.5, 2])
    )
    definition, _, expected = case.build()
    options = {"target": "tensorrt-7.2", "verify": False}
    with pytest.raises(UnsupportedModelError, match=r"'where'.* NonZero.* tensorrt-7.2") as caught:
        tfconv.convert_graph(definition, outputs=list(expected), **options)
    (cut,) = shlex.split(str(caught.value).partition("--outputs")[2])
    model = tfconv.convert_graph(definition, outputs=cut.split(","), **options).model
    assert op_counts(model) == {"Abs": 1, "Greater": 1}


def test_another_tools_model_is_checked():
    model = onnx.parser.parse_model("""
        <ir_version: 7, opset_import: ["": 13, "acme": 1]>
        foreign (float[N, 3] x, bool flag) => (float[N, 3] y) {
            low = Constant<value_float = 0.0>()
            clipped = Clip(x, low)
            odd = acme.Odd(clipped)
            signs = Sign(odd)
            y = If(flag) <
                then_branch = then () => (float[N, 3] r) { r = Identity(x) },
                else_branch = otherwise () => (float[N, 3] r) { r = Identity(signs) }
            >
        }""")
    problems = check_model(model, Target(None, "tensorrt-7.2"))
    assert [(problem.op, problem.node) for problem in problems] == [
        ("Odd", "odd"),
        ("Sign", "signs"),
        ("If", "y"),
    ]
    assert "distinct names" in check_model(model, Target(None, "tensorrt-10"))[-1].cause
