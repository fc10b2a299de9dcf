import subprocess
import sys

import numpy as np
import pytest
import tensorflow as tf

import tfconv
from tests.readers.models import (
    FROZEN_RESULT,
    X,
    assert_gives,
    convert,
    frozen_graph,
    ops,
    read,
    v1,
    v1_control_flow,
)
from tfconv.errors import ReadError, UnsupportedModelError
from tfconv.readers import limits
from tfconv.readers.tensorflow.graphs import wire


@pytest.mark.parametrize(
    "encode",
    [
        lambda graph: graph.SerializeToString(),
        lambda graph: str(graph).encode(),
        lambda graph: ("# é\n" + str(graph)).replace("\n", "\r\n").encode("utf-8-sig"),
    ],
)
def test_binary_and_text_files_read_alike(tmp_path, encode):
    path = tmp_path / "my modèle.pb"
    path.write_bytes(encode(frozen_graph()))
    assert_gives(path, {"x:0": X}, FROZEN_RESULT)


def test_reading_does_not_import_tensorflow(dense):
    code = (
        "import sys, tfconv; tfconv.convert_graph(sys.argv[1], verify=False).model;"
        "sys.exit('tensorflow' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code, dense], check=False).returncode == 0


def test_names_may_lack_their_port_and_cut_the_graph():
    assert_gives(
        frozen_graph(),
        {"double:0": X},
        {"shifted:0": X + 1},
        inputs="double[?,3]",
        outputs="shifted",
    )


def test_node_names_may_hold_any_letters():
    graph = frozen_graph()
    graph.node[0].name = graph.node[2].input[0] = "entrée 1"
    assert_gives(graph, {"entrée 1:0": X}, FROZEN_RESULT)


@pytest.mark.parametrize(
    "array",
    [
        np.array([1.5, 2.5, 2.5, 2.5], np.float16),
        np.array([[1 + 2j, 3j]], np.complex64),
        np.array([True, False, False]),
        np.array([-128, 5, 5], np.int8),
        np.array([2**64 - 1], np.uint64),
        np.array([b"a\0", b"\xff", b""], object),
        np.array([0.5, 3], tf.bfloat16.as_numpy_dtype),
        np.zeros((0, 2), np.float32),
        np.float64(0.1),
    ],
    ids=lambda array: str(array.dtype),
)
def test_constants_keep_their_values(array):
    with tf.Graph().as_default() as graph:
        tf.constant(array, name="c")
    result = read(graph, outputs="c").graph.outputs[0].array
    assert (result.dtype, result.shape) == (array.dtype, array.shape)
    assert result.tolist() == array.tolist()


def test_the_last_listed_element_repeats():
    graph = frozen_graph()
    tensor = graph.node[1].attr["value"].tensor
    tensor.float_val.append(7)
    tensor.tensor_shape.dim.add(size=3)
    assert read(graph, outputs="two").graph.outputs[0].array.tolist() == [2, 7, 7]
    tensor.tensor_shape.dim.add(size=2**40)
    with pytest.raises(ReadError, match="beyond the limit"):
        read(graph)


def test_weights_of_a_large_file_stay_on_disk(tmp_path, monkeypatch):
    monkeypatch.setattr(wire, "_SMALLEST_SCANNED_FILE", 0)
    weight = np.random.default_rng(0).random((3, 30000), np.float32)
    inner = tf.function(lambda x: x + weight[0])
    with tf.Graph().as_default() as graph:
        tf.identity(inner(v1.placeholder(tf.float32, [None, 3], "x") @ weight), "y")
    data = graph.as_graph_def().SerializeToString()
    (tmp_path / "g.pb").write_bytes(data)
    assert wire.load("GraphDef", wire.Memory(data)).message.ByteSize() < 5000
    assert_gives(tmp_path / "g.pb", {"x:0": X}, {"y:0": X @ weight + weight[0]})


def test_guards_are_dropped_and_counted():
    with tf.Graph().as_default() as graph, v1_control_flow():
        x = v1.placeholder(tf.float32, [None, 3], "x")
        with tf.control_dependencies([v1.assert_less(x, 100.0)]):
            tf.negative(tf.debugging.check_numerics(x, ""), "y")
    model = read(graph, outputs="y")
    assert ops(model) == ["Neg"]
    assert "1 Assert, 1 CheckNumerics" in model.notes[0]


def test_a_default_is_used_unless_the_placeholder_is_named():
    with tf.Graph().as_default() as graph:
        gain = v1.placeholder_with_default(2.0, [], "gain")
        tf.multiply(v1.placeholder(tf.float32, [None, 3], "x"), gain, "y")
    assert_gives(graph, {"x:0": X}, {"y:0": 2 * X})
    assert_gives(graph, {"x:0": X}, {"y:0": 2 * X}, inputs="x,gain", use_default="gain")
    fed = {"x:0": X, "gain:0": np.array(3, np.float32)}
    assert_gives(graph, fed, {"y:0": 3 * X}, inputs="x,gain")
    assert_gives(graph, fed, {"y:0": 3 * X}, ignore_default="gain")


def test_the_used_outputs_of_iterators_and_queues_are_inputs():
    with tf.Graph().as_default() as graph:
        iterator = v1.data.Iterator.from_structure((tf.int32, tf.float32), ([], [None, 3]))
        batch = v1.FIFOQueue(4, [tf.float32], [[3]]).dequeue_many(2, "batch")
        tf.add(iterator.get_next("next")[1], batch, "y")
    model = read(graph, outputs="y")
    assert list(map(repr, model.graph.inputs)) == [
        "<batch:0: float32[batch_dim0,3]>",
        "<next:1: float32[next_1_dim0,3]>",
    ]


def test_a_long_chain_needs_no_recursion():
    graph = frozen_graph()
    for index in range(5000):
        node = graph.node.add(name=f"n{index}", op="Neg", input=[graph.node[-1].name])
        node.attr["T"].type = tf.float32.as_datatype_enum
    assert ops(read(graph)).count("Neg") == 5000


def test_an_unknown_op_is_refused_by_name():
    graph = frozen_graph()
    graph.node[2].op = "MyDoubler"
    with pytest.raises(UnsupportedModelError, match=r"MyDoubler \(node 'double'\)"):
        convert(graph)


def test_an_attribute_from_a_newer_tensorflow_is_reported():
    graph = frozen_graph()
    graph.node[-1].attr["gain"].f = 2
    assert "'Relu.gain'" in read(graph).notes[0]


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda nodes: nodes[2].input.__setitem__(0, "y"), "cycle through"),
        (lambda nodes: nodes[2].input.__setitem__(0, "gone"), "'double' needs 'gone'"),
        (lambda nodes: nodes[2].input.__setitem__(0, "x:1"), "'x:1', an output that its node"),
        (lambda nodes: nodes[2].input.pop(), r"inputs are \(float32\), not \(float32, float32\)"),
        (lambda nodes: nodes[2].attr.clear(), "lacks the attribute 'T'"),
        (lambda nodes: setattr(nodes[2].attr["T"], "i", 1), "is a int, not a type"),
        (lambda nodes: setattr(nodes[2], "name", "x"), "two nodes named 'x'"),
    ],
)
def test_an_invalid_graph_is_refused(damage, message):
    graph = frozen_graph()
    damage(graph.node)
    with pytest.raises(ReadError, match=message):
        read(graph, outputs="y")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"outputs": "shiftd"}, "no tensor 'shiftd:0'; nearest first, it has 'shifted:0'"),
        ({"inputs": "x[2,4]"}, r"\[2, 4\] given for 'x:0' contradicts the model's \[-1, 3\]"),
        ({"inputs": "x[3]"}, "contradicts"),
        ({"inputs": "two"}, "also depend on 'x:0'"),
        ({"inputs": "x:1"}, "has no output 1"),
        ({"use_default": "x"}, "has no default"),
    ],
)
def test_a_boundary_that_does_not_fit_is_refused(options, message):
    with pytest.raises(ReadError, match=message):
        read(frozen_graph(), **options)


def calls(depth, fan_out=1, innermost="Neg"):
    """A graph of functions that each call the one before, `fan_out` times."""
    graph = frozen_graph()
    for level in range(depth):
        function = graph.library.function.add()
        function.signature.name = f"f{level}"
        function.signature.input_arg.add(name="a", type=1)
        function.signature.output_arg.add(name="y", type=1)
        tensor = "a"
        for index in range(fan_out):
            node = function.node_def.add(name=f"n{index}", input=[tensor])
            node.op = f"f{level - 1}" if level else innermost
            node.attr["T"].type = 1
            tensor = f"n{index}:y:0"
        function.ret["y"] = tensor
    graph.node.add(name="call", op=f"f{depth - 1}", input=["y"])
    return graph


def test_functions_are_inlined_up_to_the_limits():
    assert ops(read(calls(3, fan_out=2))).count("Neg") == 8
    assert ops(read(calls(limits.FUNCTION_NESTING))).count("Neg") == 1


@pytest.mark.parametrize(
    ("graph", "message"),
    [
        (calls(limits.FUNCTION_NESTING + 1), "nest beyond the limit"),
        (calls(40, fan_out=2), "passes the limit"),
        (calls(2, innermost="f1"), "calls itself"),
    ],
    ids=["deep", "wide", "recursive"],
)
def test_functions_beyond_the_limits_are_refused(graph, message):
    with pytest.raises(ReadError, match=message):
        read(graph)


def test_an_unfrozen_graph_is_refused():
    with tf.Graph().as_default() as graph:
        tf.multiply(v1.placeholder(tf.float32, [3], "x"), tf.Variable(2.0, name="w"), "y")
    with pytest.raises(ReadError, match="'w' has no saved value: the GraphDef is not frozen"):
        read(graph)


def test_only_a_reachable_op_is_a_hazard(tmp_path):
    with tf.Graph().as_default() as graph:
        x = v1.placeholder(tf.float32, [3], "x")
        tf.negative(x, "safe")
        with tf.control_dependencies([tf.io.write_file(str(tmp_path / "written"), "")]):
            tf.negative(x, "unsafe")
    assert read(graph, outputs="safe").original.hazard == ""
    model = read(graph, outputs="unsafe")
    assert "WriteFile, which writes files" in model.original.hazard
    assert "1 WriteFile" in model.notes[0]
    assert tfconv.convert_graph(graph, outputs="unsafe").verification.status == "not verified"
    assert not (tmp_path / "written").exists()


def test_a_cut_gets_the_shape_that_the_graph_gives_it():
    (cut,) = read(frozen_graph(), inputs="double").graph.inputs
    assert (cut.rank, cut.shape[1]) == (2, 3)


def test_a_cut_after_parsing_or_decoding_has_the_ops_shapes():
    with tf.Graph().as_default() as graph:
        data = v1.placeholder(tf.string, [None], "data")
        features = {
            "ids": tf.io.VarLenFeature(tf.int64),
            "x": tf.io.FixedLenFeature([3], tf.float32),
        }
        parsed = tf.io.parse_example(data, features)
        cuts = [parsed["x"], parsed["ids"].indices, tf.io.decode_png(data[0], 3)]
        outputs = [tf.identity(cut).name for cut in cuts]
    model = read(graph.as_graph_def(), inputs=[cut.name for cut in cuts], outputs=outputs)
    assert [(x.rank, x.shape[-1]) for x in model.graph.inputs] == [(2, 3), (2, 2), (3, 3)]
