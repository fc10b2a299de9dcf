"""Names, signatures, cuts, and the ways in which a file can store things."""

import io
import subprocess
import sys
import zipfile

import numpy as np
import pytest
import tensorflow as tf
from ai_edge_litert import schema_py_generated as schema

from tests.support import assert_same, floats, op_counts, run_onnx, weights
from tests.tflite.models import (
    Body,
    Case,
    Model,
    assert_agrees,
    call,
    convert,
    interpreter,
    invoke,
    slot,
)
from tests.tflite.parts import INT8, detection, levels
from tfconv.errors import ReadError, UnsupportedModelError
from tfconv.readers.tflite.container import count_operators


def chain():
    """result0 = tanh(result1), and result1 = input2 + a constant."""
    return Model(call("TANH", call("ADD", floats(2, 3).open(0), weights(3))))


def signed():
    """Two signatures, the default one second."""
    model = chain()
    model.add(Body([call("NEG", floats(4))]))

    def signature(key, number, input_key, output_key):
        subgraph = model.root.subgraphs[number]
        ends = (input_key, subgraph.inputs[0]), (output_key, subgraph.outputs[0])
        return schema.SignatureDefT(*([schema.TensorMapT(*end)] for end in ends), key, number)

    model.root.signatureDefs = [
        signature("negate", 1, "v", "w"),
        signature("serving_default", 0, "x", "y"),
    ]
    return model


def names(converted):
    return [
        [value.name for value in side] for side in (converted.graph.input, converted.graph.output)
    ]


def sizes(value):
    return [dim.dim_value or None for dim in value.type.tensor_type.shape.dim]


def flex(op, *operands, out=None, **attrs):
    node = tf.compat.v1.NodeDef(op=op, attr={"T": {"type": tf.float32.as_datatype_enum}, **attrs})
    serialized = node.SerializeToString().decode("ascii")
    return call(f"Flex{op}", *operands, out=out, all=[op, serialized])


@pytest.mark.parametrize(("key", "name", "shape"), [(None, "x", (5, 3)), ("negate", "v", (4,))])
def test_a_signature_gives_the_graph_and_the_names(key, name, shape):
    content, feed = signed().pack(), {name: weights(*shape)}
    expected = interpreter(content).get_signature_runner(key or "serving_default")(**feed)
    assert_agrees(run_onnx(convert(content, signature=key), feed), expected)


def test_graph_names_are_used_on_request():
    assert names(convert(signed(), use_graph_names=True)) == [["input2"], ["result0"]]


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        ({"signature": "negat"}, "no signature 'negat'.*'negate'"),
        ({"outputs": "resul1"}, "no tensor 'resul1'; nearest first, it has 'result1'"),
        ({"inputs": "x[2,4]"}, "contradicts"),
        ({"inputs": "x,input2"}, "name a tensor twice"),
        ({"inputs": "constant3"}, "also depend on 'x'"),
    ],
)
def test_a_wrong_request_is_explained(options, complaint):
    with pytest.raises(ReadError, match=complaint):
        convert(signed(), **options)


def test_the_shape_signature_gives_dynamic_sizes_and_the_user_may_fix_them():
    assert sizes(convert(signed()).graph.output[0]) == [None, 3]
    assert sizes(convert(signed(), inputs="x[7,-1]").graph.output[0]) == [7, 3]


def test_a_model_is_cut_at_inner_tensors():
    model = chain()
    model.root.subgraphs[0].tensors[1].shape = [2, 3]
    head, tail = convert(model, outputs="result1"), convert(model, inputs="result1")
    assert (op_counts(head), op_counts(tail)) == ({"Add": 1}, {"Tanh": 1})
    actual = run_onnx(tail, run_onnx(head, model.feed))
    assert_agrees(actual, invoke(interpreter(model.pack()), model.feed))


def test_tensors_without_a_name_of_their_own_get_one():
    model = Model(call("SUB", slot(floats(2), name="a"), slot(floats(2), name="a")))
    model.root.subgraphs[0].tensors[0].name = None
    assert names(convert(model)) == [["a", "a_2"], ["tensor_0"]]


def test_half_precision_weights_are_widened():
    half = call("DEQUANTIZE", weights(70, 80, dtype=np.float16), out="float32")
    converted = Case("", Model(call("FULLY_CONNECTED", floats(2, 80), half, None))).check()
    assert "Cast" not in op_counts(converted)


def test_buffers_may_follow_the_flatbuffer():
    model = chain()
    expected = invoke(interpreter(model.pack()), model.feed)
    data = model.root.buffers[1].data.tobytes()
    model.root.buffers[1] = schema.BufferT(offset=4096, size=len(data))
    content = model.pack().ljust(4096, b"\0") + data
    assert_agrees(run_onnx(convert(content), model.feed), expected)
    with pytest.raises(ReadError, match="ends before its weights do"):
        convert(content[:-1])


def test_an_appended_archive_of_metadata_is_ignored():
    content = chain().pack()
    stream = io.BytesIO(content)
    with zipfile.ZipFile(stream, "a") as archive:
        archive.writestr("labels.txt", "cat\ndog\n")
    assert convert(stream.getvalue()) == convert(content)


def test_a_flex_op_goes_to_tensorflows_handler():
    x = floats(3, 4)
    model = Model(flex("Cumprod", flex("Softplus", x), 1, reverse={"b": True}))
    (actual,) = run_onnx(convert(model), model.feed).values()
    assert_same(actual, tf.math.cumprod(tf.nn.softplus(x.array), 1, reverse=True).numpy())


def test_all_that_is_unsupported_is_refused_at_once_and_by_name():
    fused = call("MUL", floats(2), 2.0, fused_activation_function="TANH")
    model = Model(call("Add", call("SKIP_GRAM", fused), floats(2)))
    with pytest.raises(UnsupportedModelError) as refusal:
        convert(model)
    ops = {problem.op for problem in refusal.value.problems}
    assert ops == {"Custom:Add", "SKIP_GRAM", "MUL with a fused TANH"}


def test_a_file_that_is_cut_short_is_refused():
    content = chain().pack()
    for size in range(8, len(content) - 4, 7):
        with pytest.raises(ReadError, match="damaged or cut short"):
            convert(content[:size])


def test_a_subgraph_that_calls_itself_is_refused():
    x = floats(2)
    with pytest.raises(ReadError, match="calls itself"):
        convert(Model(call("STABLEHLO_COMPOSITE", x, decomposition_subgraph_index=0)))


def test_operators_are_counted_by_the_names_of_their_rows(tmp_path):
    model = Model(detection(), call("Mine", call("ABS", flex("Erf", call("ABS", floats(2))))))
    (tmp_path / "m.tflite").write_bytes(model.pack())
    lite = {"TFLite_Detection_PostProcess": 1, "ABS": 2, "Custom:Mine": 1}
    expected = {"Erf": 1} | {f"tflite.{name}": count for name, count in lite.items()}
    assert count_operators(tmp_path / "m.tflite") == expected


@pytest.mark.parametrize(
    ("made", "complaint"),
    [
        (call("TANH", floats(2), floats(2)), "has 2 inputs, and needs 1"),
        (call("NEG", floats(2), out="int32"), "is declared to give int32"),
        (call("BATCH_MATMUL", levels(INT8, 2, 2), levels(INT8, 2, 2), out="int32"), "into int32"),
    ],
)
def test_an_operator_with_the_wrong_operands_is_refused(made, complaint):
    with pytest.raises(UnsupportedModelError, match=complaint):
        convert(Model(made))


def test_converting_imports_neither_tensorflow_nor_litert(tmp_path):
    (tmp_path / "m.tflite").write_bytes(Model(detection()).pack())
    script = (
        "import sys, tfconv; tfconv.convert_graph(sys.argv[1], verify=False); print(*sys.modules)"
    )
    modules = subprocess.check_output(
        [sys.executable, "-c", script, tmp_path / "m.tflite"], text=True
    )
    assert {"tensorflow", "ai_edge_litert"}.isdisjoint(modules.split())
