"""The ways in which a JAX model arrives, their verification, and what is refused."""

import os
import subprocess
import sys

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import tensorflow as tf
from jax.experimental import jax2tf

import tfconv
from tests.stablehlo.cases import compare, export, graph_of, module_text, serialized
from tests.support import floats, weights
from tfconv.errors import MismatchError, ReadError, UnsupportedModelError
from tfconv.readers.stablehlo import module

X = np.ones(3, np.float32)


def classify(pixels):
    logits = jnp.tanh(pixels @ np.eye(3, 4, dtype=np.float32))
    return {"label": logits.argmax(-1), "scores": jax.nn.softmax(logits)}


def save(folder):
    root = tf.Module()
    root.w = tf.Variable(weights(3, 4))
    function = jax2tf.convert(
        lambda w, x: jax.jit(jnp.tanh)(x @ w) * 2, polymorphic_shapes=[None, "b, 3"]
    )
    serve = tf.function(lambda x: {"y": function(root.w, x)}, autograph=False)
    signature = serve.get_concrete_function(tf.TensorSpec([None, 3], name="x"))
    tf.saved_model.save(root, str(folder), signatures=signature)
    return folder


def convert_text(body, prefix="", **options):
    text = prefix + module_text(body, [X])
    return tfconv.convert_graph(graph_of(text.encode(), [X], [X]), **{"verify": False} | options)


def test_exported_file_keeps_its_names_and_is_verified(tmp_path):
    (tmp_path / "m.bin").write_bytes(export(classify, floats(2, 3).open(0)).serialize())
    conversion = tfconv.convert_graph(tmp_path / "m.bin")
    graph = conversion.model.graph
    assert [x.name for x in (*graph.input, *graph.output)] == ["pixels", "label", "scores"]
    assert graph.input[0].type.tensor_type.shape.dim[0].dim_param == "n2"
    assert conversion.verification.status == "verified"


def test_a_lapack_call_is_named_as_the_reason_not_to_verify():
    found = tfconv.convert_graph(export(jnp.linalg.eigvalsh, floats(3, 3))).verification
    assert found.status == "not verified"
    assert found.reason == "TensorFlow cannot run JAX's calls to LAPACK"


def test_a_newer_calling_convention_is_refused():
    definition = graph_of(b"", [X], [X])
    next(node for node in definition.node if node.op == "XlaCallModule").attr["version"].i = 11
    with pytest.raises(ReadError, match="version 11 of JAX's calling convention"):
        tfconv.convert_graph(definition)


def test_disabled_shape_assertions_are_not_checked():
    spec = jax.ShapeDtypeStruct(jax.export.symbolic_shape("n", constraints=["n >= 4"]), X.dtype)
    function = jax.jit(lambda x: x * x + 1)
    with pytest.raises(UnsupportedModelError, match="fails on these input shapes"):
        tfconv.convert_graph(jax.export.export(function)(spec), inputs=["x[3]"], verify=False)
    definition = tf.function(
        jax2tf.convert(function, polymorphic_shapes=["n"], polymorphic_constraints=["n >= 4"]),
        autograph=False,
    )
    definition = definition.get_concrete_function(tf.TensorSpec([None], name="x")).graph
    definition = definition.as_graph_def()
    call = next(node for node in definition.node if node.op == "XlaCallModule")
    call.attr["disabled_checks"].list.s.append(b"shape_assertions")
    compare(definition, [X], [function(X)], [18], inputs=["x:0[3]"], outputs=["Identity:0"])


def test_first_divergence_names_the_op_and_its_line(tmp_path):
    with pytest.raises(MismatchError) as error:
        tfconv.convert_graph(save(tmp_path), handlers={"tanh": lambda b, x: b.Sigmoid(x)})
    divergence = error.value.verification.divergence
    assert divergence.op == "tanh"
    assert divergence.location.startswith(f"{__file__}:")


def test_coverage_counts_the_ops_in_the_module(tmp_path):
    report = tfconv.report_coverage(save(tmp_path))
    assert {"dot_general", "tanh"} <= {each["op"] for each in report.data["ops"]}


def test_of_several_platforms_the_cpu_is_taken():
    def function(x):
        return jax.lax.platform_dependent(x, cpu=jnp.exp, default=jnp.sin)

    exported = export(function, floats(3), platforms=["tpu", "cpu", "cuda"])
    model = compare(exported, [X], [np.exp(X)], [18])
    assert [node.op_type for node in model.graph.node] == ["Exp"]


def test_sharding_annotations_are_dropped():
    sharding = jax.NamedSharding(jax.sharding.Mesh(jax.devices()[:1], "a"), jax.P("a"))
    exported = export(lambda x: jax.lax.with_sharding_constraint(x * 2, sharding), floats(3))
    compare(exported, [X], [X * 2], [18])


def test_sizes_that_break_an_assertion_are_refused():
    spec = jax.ShapeDtypeStruct(jax.export.symbolic_shape("2 * n"), np.float32)
    exported = jax.export.export(jax.jit(lambda x: x.reshape(2, -1)))(spec)
    with pytest.raises(UnsupportedModelError, match="fails on these input shapes"):
        tfconv.convert_graph(exported, inputs=["x[5]"], verify=False)


def test_keras_on_the_jax_backend():
    script = """if True:
        import keras, tfconv
        ids = keras.Input([None], dtype="int32", name="ids")
        gate = keras.Input([None, 1], name="gate")
        x = keras.layers.Dropout(0.5)(keras.layers.Embedding(9, 4)(ids) * gate)
        conversion = tfconv.convert_graph(keras.Model([ids, gate], keras.layers.Dense(2)(x)))
        print(conversion.verification.status, *(x.name for x in conversion.model.graph.input))
    """
    environment = os.environ | {"KERAS_BACKEND": "jax"}
    done = subprocess.run([sys.executable, "-c", script], env=environment, capture_output=True)
    assert done.stdout.split() == [b"verified", b"ids", b"gate"], done.stderr


def test_unknown_custom_call_is_refused_by_name():
    body = "%y = stablehlo.custom_call @magic(%x0) : ([3xf32]) -> [3xf32]\nreturn %y : [3xf32]"
    with pytest.raises(UnsupportedModelError, match=r"custom_call @magic .* is not supported"):
        convert_text(body)


def test_unknown_custom_call_without_results_is_never_run():
    body = """stablehlo.custom_call @magic(%x0) {has_side_effect = true} : ([3xf32]) -> ()
        return %x0 : [3xf32]"""
    assert "custom call 'magic'" in convert_text(body, verify=True).verification.reason


def test_collective_is_refused_by_name():
    body = """%y = "stablehlo.collective_permute"(%x0)
        {source_target_pairs = dense<[[0, 1]]> : [1x2xi64]} : ([3xf32]) -> [3xf32]
        return %y : [3xf32]"""
    with pytest.raises(UnsupportedModelError, match=r"collective_permute .* across devices"):
        convert_text(body)


@pytest.mark.parametrize(("last", "complaint"), [("f0", "nest beyond"), ("", "1000000 nodes")])
def test_recursion_and_exponential_inlining_are_refused(last, complaint):
    kind = "(tensor<3xf32>) -> tensor<3xf32>"
    functions = ""
    for n, callee in enumerate([*(f"f{n}" for n in range(1, 30)), last]):
        calls = f"%a = call @{callee}(%x) : {kind}\n%b = call @{callee}(%a) : {kind}\n"
        ending = f"{calls}return %b" if callee else "return %x"
        functions += f"func.func @f{n}(%x: tensor<3xf32>) -> tensor<3xf32> {{\n"
        functions += f"{ending} : tensor<3xf32>\n}}\n"
    with pytest.raises(ReadError, match=complaint):
        convert_text(f"%y = call @f0(%x0) : {kind}\nreturn %y : [3xf32]", functions)


@pytest.mark.parametrize("seed", range(int(os.environ.get("TFCONV_FUZZ", 6))))
def test_damaged_module_gives_a_clear_error_or_converts(seed):
    rng = np.random.default_rng(seed)
    data = bytearray(
        export(lambda x: jnp.sort(jax.nn.softmax(x)), floats(3)).mlir_module_serialized
    )
    data[rng.integers(len(data) // 2)] = rng.integers(256)
    try:
        model = tfconv.convert_graph(graph_of(bytes(data), [X], [X]), verify=False).model
    except (ReadError, UnsupportedModelError) as error:
        assert "Traceback" not in str(error)
    else:
        assert model.graph.output


def test_truncated_module_and_truncated_file(tmp_path):
    exported = export(jnp.tanh, floats(3))
    with pytest.raises(ReadError, match=r"XlaCallModule .* cannot be read"):
        tfconv.convert_graph(
            graph_of(exported.mlir_module_serialized[:-40], [X], [X]), verify=False
        )
    (tmp_path / "m.bin").write_bytes(exported.serialize()[:-200])
    with pytest.raises(ReadError, match="export it again"):
        tfconv.convert_graph(tmp_path / "m.bin", verify=False)


def test_crash_of_the_parser_is_a_clear_error():
    """Its recursion overflows the stack."""
    with pytest.raises(ReadError, match="crashes the parser"):
        module.parse(b"module attributes {a.b = " + b"[" * 10**6)


def test_missing_jaxlib_names_the_extra(monkeypatch):
    monkeypatch.setattr(module, "find_spec", lambda name: None)
    data = serialized(module_text("%y = stablehlo.sine %x0 : [3xf32]\nreturn %y : [3xf32]", [X]))
    with pytest.raises(ReadError, match=r"pip install 'tfconv\[jax\]'"):
        tfconv.convert_graph(graph_of(data, [X], [X]), verify=False)
