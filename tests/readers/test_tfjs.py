"""TensorFlow.js models, against the TensorFlow or Keras model that each was written from."""

import base64
import json

import h5py
import keras
import numpy as np
import pytest
import tensorflow as tf
import tf_keras

import tfconv
from tests.readers import web_models as web
from tests.support import assert_same, op_counts, run_onnx, weights
from tfconv.cli import main
from tfconv.errors import ReadError, UsageError

v1 = tf.compat.v1
X = weights(2, 5, 5, 3, low=-4, high=4)
NAMED = web.signature({"image": "x:0"}, {"score": "y:0"})


def traced(body, x=X):
    """The GraphDef from `x` to `y`, and its result."""
    with tf.Graph().as_default() as graph, v1.Session() as session:
        y = tf.identity(body(v1.placeholder(x.dtype, x.shape, "x")), "y")
        return graph.as_graph_def(), session.run(y, {"x:0": x})


def results(path, x=X, **options):
    converted = tfconv.convert_graph(path, **{"verify": False} | options)
    return run_onnx(converted.model, {converted.input_names[0]: x})


@pytest.fixture
def small(tmp_path):
    graph_def, _ = traced(lambda x: x @ tf.constant(weights(3, 8), name="w"))
    return web.graph_model(tmp_path / "web", graph_def, signature=NAMED)


@pytest.mark.parametrize(
    ("fields", "names"),
    [
        ({"signature": NAMED}, ["image", "score"]),
        ({"userDefinedMetadata": {"signature": NAMED}}, ["image", "score"]),
        ({"signature": {"outputs": {"score": {"name": "y"}}}}, ["x:0", "score"]),
        ({}, ["x:0", "y:0"]),
    ],
)
def test_names_come_from_the_signature(tmp_path, fields, names):
    graph_def, expected = traced(lambda x: tf.tanh(x + weights(3)))
    web.graph_model(tmp_path, graph_def, **fields)
    converted = tfconv.convert_graph(tmp_path, verify=False)
    assert [*converted.input_names, *converted.output_names] == names
    assert_same(run_onnx(converted.model, {names[0]: X})[names[1]], expected)


def test_the_command_verifies_and_says_against_what(small, monkeypatch, capsys):
    monkeypatch.chdir(small.parents[1])
    assert main(["--tfjs", str(small)]) == 0
    said = "".join(capsys.readouterr())
    assert "verified against TensorFlow" in said and "restored from the TensorFlow.js" in said
    assert small.parent.with_suffix(".onnx").exists()


STEPS = {
    "NoOp": lambda y, _: y,
    "BiasAdd": tf.nn.bias_add,
    "Prelu": lambda y, slope: tf.where(y < 0, y * slope, y),
    "Relu6": lambda y, _: tf.nn.relu6(y),
    "LeakyRelu": lambda y, _: tf.nn.leaky_relu(y, 0.375),
    "Sigmoid": lambda y, _: tf.sigmoid(y),
}
PRODUCTS = {
    "_FusedConv2D": lambda x: tf.nn.conv2d(x, weights(2, 2, 3, 3), 2, "SAME", name="p"),
    "FusedDepthwiseConv2dNative": lambda x: tf.raw_ops.DepthwiseConv2dNative(
        input=x, filter=weights(2, 2, 3, 1), strides=[1] * 4, padding="VALID", name="p"
    ),
    "_FusedMatMul": lambda x: tf.matmul(x[0, 0], weights(3, 3), transpose_b=True, name="p"),
}


@pytest.mark.parametrize("op", PRODUCTS)
@pytest.mark.parametrize(
    "steps", ["BiasAdd", "BiasAdd Prelu", "NoOp Relu6", "BiasAdd LeakyRelu", "BiasAdd Sigmoid"]
)
def test_fused_ops(tmp_path, op, steps):
    operands = {"BiasAdd": weights(3), "Prelu": weights(3) / 2}

    def body(x):
        for name, operand in operands.items():
            tf.constant(operand, name=f"for_{name}")
        return PRODUCTS[op](x)

    graph_def, expected = traced(body)
    (node,) = [node for node in graph_def.node if node.name == "p"]
    node.op, node.attr["leakyrelu_alpha"].f = op, 0.375
    for step in steps.split():
        expected = np.asarray(STEPS[step](expected, operands.get(step)))
        node.attr["fused_ops"].list.s.append(step.encode())
        node.input.extend([f"for_{step}"] * (step in operands))
    assert_same(results(web.graph_model(tmp_path, graph_def, signature=NAMED))["score"], expected)


def test_prelu_becomes_one_node(tmp_path):
    slope = weights(1, 1, 3)
    graph_def, _ = traced(lambda x: tf.multiply(x, tf.constant(slope), "p"))
    graph_def.node[-2].op = "Prelu"
    graph_def.node[-2].attr.clear()
    model = tfconv.convert_graph(web.graph_model(tmp_path, graph_def), verify=False).model
    assert_same(run_onnx(model, {"x:0": X})["y:0"], np.where(X < 0, X * slope, X))
    assert op_counts(model) == {"PRelu": 1}


def looping(x):
    kernel = weights(3, 3)

    def step(count, y):
        z = tf.nn.relu(tf.matmul(y, kernel, name="p"))
        return count + 1, tf.cond(count > 0, lambda: z + 1.0, lambda: z * 2.0)

    return tf.while_loop(lambda count, _: count < 3, step, [0, x[0, 0]])[1]


def test_control_flow_of_tensorflow_1(tmp_path):
    v1.disable_control_flow_v2()
    try:
        graph_def, expected = traced(looping)
    finally:
        v1.enable_control_flow_v2()
    assert_same(results(web.graph_model(tmp_path, graph_def, signature=NAMED))["score"], expected)


def test_functions_with_constants_and_fused_ops(tmp_path):
    graph_def, expected = traced(looping)
    for node in (node for function in graph_def.library.function for node in function.node_def):
        if node.op == "MatMul":
            node.op = "_FusedMatMul"
            node.attr["fused_ops"].list.s.extend([b"NoOp", b"Relu"])
        elif node.op == "Relu":
            node.op = "Identity"
    path = web.graph_model(tmp_path, graph_def, signature=NAMED)
    assert_same(results(path, require_verified=True, verify=True)["score"], expected)


@pytest.mark.parametrize("is_an_input", [False, True])
def test_a_table_is_filled_by_the_initializer(tmp_path, is_an_input):
    def table():
        return tf.raw_ops.HashTableV2(key_dtype=tf.string, value_dtype=tf.int64, name="table")

    with tf.Graph().as_default() as initializer:
        handle, values = table(), tf.constant([7, 9], tf.int64, name="values")
        keys = tf.constant(["cat", "été"], name="keys")
        fill = tf.raw_ops.LookupTableImportV2(table_handle=handle, keys=keys, values=values)
        with tf.control_dependencies([fill]):
            tf.identity(handle, "y")
    with tf.Graph().as_default() as graph:
        handle = v1.placeholder(tf.resource, [], "unknown") if is_an_input else table()
        x, default = v1.placeholder(tf.string, [None], "x"), tf.constant(-1, tf.int64)
        tf.raw_ops.LookupTableFindV2(table_handle=handle, keys=x, default_value=default, name="y")
    (topology, own), (setup, more) = (web.split(g.as_graph_def()) for g in (graph, initializer))
    fields = {"modelTopology": topology, "modelInitializer": setup}
    if is_an_input:
        fields["signature"] = web.signature({"x": "x:0"}, {"y": "y:0"})
        fields["signature"]["inputs"]["unknown:0"] = {"name": "unknown:0", "resourceId": 4}
        fields["initializerSignature"] = {"outputs": {"y:0": {"name": "y:0", "resourceId": 4}}}
    path, words = web.write(tmp_path, fields, own + more), np.array(["été", "dog", "cat"], object)
    (found,) = results(path, words, verify=True, require_verified=True).values()
    assert_same(found, np.int64([9, -1, 7]))


@pytest.mark.parametrize(
    ("dtype", "quantization", "stored", "expected"),
    [
        ("float32", {"dtype": "float16"}, [0.5, -2, 1024], [0.5, -2, 1024]),
        ("float32", {"dtype": "uint8", "scale": 0.5, "min": -3}, [0, 7, 255], [-3, 0.5, 124.5]),
        ("float32", {"dtype": "uint16", "scale": 0.25, "min": 1}, [0, 1, 40000], [1, 1.25, 10001]),
        ("int32", {"dtype": "uint8", "scale": 1.25, "min": -4}, [0, 2, 3], [-4, -1, 0]),
    ],
)
def test_quantized_weights(tmp_path, dtype, quantization, stored, expected):
    x = np.zeros(3, dtype)
    topology, ((spec, _),) = web.split(traced(lambda y: y + x, x)[0])
    content = np.array(stored, quantization["dtype"]).tobytes()
    entries = [(spec | {"quantization": quantization}, content)]
    path = web.write(tmp_path, {"modelTopology": topology}, entries, 1)
    assert_same(results(path, x)["y:0"], np.array(expected, dtype))


def test_early_converters_wrote_strings_as_lists_of_bytes(tmp_path):
    graph_def, expected = traced(PRODUCTS["_FusedConv2D"])
    path = web.graph_model(tmp_path, graph_def)
    for text in (b"SAME", b"NHWC"):
        encoded = json.dumps(base64.b64encode(text).decode())
        path.write_text(path.read_text().replace(encoded, str(list(text))))
    path.write_text(path.read_text().replace('"list": {"i"', '"list": {"s": [], "i"'))
    assert_same(results(path)["y:0"], expected)


def manifest(**changes):
    return lambda path: web.edit(path, lambda d: d["weightsManifest"][0].update(changes))


def first_weight(**changes):
    return lambda path: web.edit(
        path, lambda d: d["weightsManifest"][0]["weights"][0].update(changes)
    )


SHARD = "group1-shard2of2.bin"
DAMAGE = {
    f"{SHARD} is missing": lambda path: path.with_name(SHARD).unlink(),
    "too few bytes for the weight 'w'": lambda path: path.with_name(SHARD).write_bytes(b"1"),
    "more bytes than": lambda path: path.with_name(SHARD).write_bytes(bytes(99)),
    "git lfs pull": lambda path: path.with_name(SHARD).write_text("version https://git-lfs"),
    "not valid JSON.*cut short": lambda path: path.write_text(path.read_text()[:-40]),
    "outside its folder": manifest(paths=["../secret.bin"]),
    "not a list of names": manifest(paths=[3]),
    "manifest lacks 'w'": first_weight(name="other"),
    "beyond the limit": first_weight(shape=[2**40]),
    "impossible shape": first_weight(shape=[-3, -8]),
    "stored as 'float8'": first_weight(quantization={"dtype": "float8"}),
    "lacks 'modelTopology'": lambda path: web.edit(path, lambda d: d.pop("modelTopology")),
    "not a valid TensorFlow.js": lambda path: web.edit(
        path, lambda d: d["modelTopology"].update(node=7)
    ),
}


@pytest.mark.parametrize("cause", DAMAGE)
def test_damage_is_named(small, cause):
    DAMAGE[cause](small)
    with pytest.raises(ReadError, match=cause):
        results(small)


def test_a_shard_is_neither_a_model_nor_overwritten(small):
    shard = small.with_name(SHARD)
    with pytest.raises(ReadError, match=r"only weights.*pass .*model\.json"):
        results(shard)
    with pytest.raises(UsageError, match="a part of one"):
        tfconv.convert_graph(small, verify=False).save(shard)
    assert main([str(small), "--no-verify", "--output", str(shard)]) == 2


def network(library):
    """Its layers have weights of one shape, so a wrong pairing would load."""
    layers, x = library.layers, library.Input((4, 3), name="steps")
    inner = library.Sequential([library.Input((6,)), layers.Dense(6, name="a")], name="inner")
    y = inner(layers.Bidirectional(layers.SimpleRNN(3), name="both")(x))
    model = library.Model(x, layers.Dense(6, name="out")(layers.Dense(6, name="b")(y)))
    rng = np.random.default_rng(0)
    model.set_weights([rng.uniform(-1, 1, weight.shape) for weight in model.get_weights()])
    return model


@pytest.mark.parametrize(
    ("library", "version", "rename"),
    [
        (tf_keras, "2.15.0", lambda name: name),
        (tf_keras, "tfjs-layers 4.22.0", lambda name: name.replace("simple_rnn_cell/", "")),
        (keras, "3.4.0", lambda name: name),
    ],
)
def test_layers_models(tmp_path, library, version, rename):
    model, x = network(library), weights(2, 4, 3)
    path = web.layers_model(tmp_path, model, version, rename)
    assert_same(results(path, x)["out"], np.asarray(model(x)))


def test_bilinear_upsampling_aligns_top_left_corners(tmp_path):
    layer = tf_keras.layers.UpSampling2D((1, 2), interpolation="bilinear", input_shape=(1, 2, 1))
    path = web.layers_model(tmp_path, tf_keras.Sequential([layer]))
    (y,) = results(path, np.float32([0, 4]).reshape(1, 1, 2, 1)).values()
    assert y.ravel().tolist() == [0, 2, 4, 4]


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ('"a/bias"', '"c/bias"', "'bias' of the layer 'a' is not in the manifest"),
        ('"use_bias": true', '"use_bias": false', "no layer takes the weights 'a/bias'"),
        ('"units": 2', '"units": 5', "its layer takes"),
        ('"Dense"', '"Lambda"', "allow-unsafe-keras"),
        ('"Dense"', '"WrittenInJavaScript"', "WrittenInJavaScript"),
    ],
)
def test_layers_that_do_not_fit_are_refused(tmp_path, old, new, cause):
    model = tf_keras.Sequential([tf_keras.layers.Dense(2, input_shape=(3,), name="a")])
    path = web.layers_model(tmp_path, model)
    path.write_text(path.read_text().replace(old, new))
    with pytest.raises(ReadError, match=cause):
        results(path)


def test_the_configuration_of_a_keras_3_h5_file(tmp_path):
    """It is what the converter copies, and names no modules."""
    model, x = network(keras), weights(2, 4, 3)
    model.save(tmp_path / "model.h5")
    with h5py.File(tmp_path / "model.h5") as file:
        config = json.loads(file.attrs["model_config"])
    path = web.layers_model(tmp_path, model, "3.4.0")
    web.edit(path, lambda fields: fields["modelTopology"].update(model_config=config))
    assert_same(results(path, x)["out"], np.asarray(model(x)))


def test_stacked_cells_as_tensorflow_js_saves_them(tmp_path):
    cells = [tf_keras.layers.SimpleRNNCell(3, name=f"cell{index}") for index in range(2)]
    model = tf_keras.Sequential([tf_keras.layers.RNN(cells, input_shape=(4, 3), name="rnn")])
    model.set_weights([weights(*weight.shape) for weight in model.get_weights()])
    config = json.loads(model.to_json())
    layer = config["config"]["layers"][-1]
    del layer["module"]
    layer["config"]["cells"] = layer["config"]["cell"]["config"]["cells"]
    entries = [
        web.entry(f"rnn/RNNCell_{index}/{name}", getattr(cell, name).numpy())
        for index, cell in enumerate(cells)
        for name in ("kernel", "recurrent_kernel", "bias")
    ]
    path, x = web.write(tmp_path, {"modelTopology": config}, entries), weights(2, 4, 3)
    assert_same(results(path, x)["rnn"], model(x).numpy())


def test_a_custom_layer_is_given_in_python(tmp_path):
    class Doubled(tf_keras.layers.Dense):
        def call(self, x):
            return 2 * super().call(x)

    model = tf_keras.Sequential([tf_keras.layers.Dense(2, input_shape=(3,), name="a")])
    path, x = web.layers_model(tmp_path, model), weights(2, 3)
    path.write_text(
        path.read_text().replace(
            '"module": "keras.layers", "class_name": "Dense"', '"class_name": "Doubled"'
        )
    )
    with pytest.raises(ReadError, match=r"'Doubled'.*--custom-objects"):
        results(path, x)
    assert_same(results(path, x, custom_objects={"Doubled": Doubled})["a"], 2 * model(x).numpy())
