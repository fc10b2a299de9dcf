import h5py
import keras
import numpy as np
import pytest
import tensorflow as tf
import tf_keras

import tfconv
from tests.readers.models import ROWS, X, assert_gives, convert, ops, read, save
from tests.support import assert_same, run_onnx
from tfconv.cli import main
from tfconv.errors import ReadError, UsageError
from tfconv.readers.keras import loading

every_file_form = pytest.mark.parametrize(
    ("package", "suffix"),
    [(package, suffix) for package in (keras, tf_keras) for suffix in (".keras", ".h5")],
    ids=lambda value: getattr(value, "__name__", value),
)


def two_way(package):
    later, earlier = package.Input((3,), name="Zed"), package.Input((3,), name="alpha")
    hidden = package.layers.Dropout(0.5)(package.layers.Dense(3, name="head")(later))
    outputs = [
        package.layers.Add(name="sum")([hidden, earlier]),
        package.layers.ReLU(name="cut")(hidden),
    ]
    return package.Model([later, earlier], outputs)


@every_file_form
def test_files_convert_under_their_layers_names(tmp_path, package, suffix):
    model = two_way(package)
    model.save(tmp_path / f"m{suffix}")
    expected = dict(zip(["sum", "cut"], model([X, -X]), strict=True))
    assert_gives(tmp_path / f"m{suffix}", {"Zed": X, "alpha": -X}, expected)


@every_file_form
def test_a_lambda_needs_the_flag(tmp_path, package, suffix):
    layers = [package.Input((3,), name="x"), package.layers.Lambda(lambda x: 2 * x, name="y")]
    package.Sequential(layers).save(tmp_path / f"m{suffix}")
    with pytest.raises(ReadError, match=r"Lambda layer.*--allow-unsafe-keras"):
        read(tmp_path / f"m{suffix}")
    assert_gives(tmp_path / f"m{suffix}", {"x": X}, {"y": 2 * X}, allow_unsafe_keras=True)


def test_a_keras_2_call_that_reads_files_needs_the_flag(tmp_path):
    x = tf_keras.Input((3,))
    tf_keras.Model(x, tf.math.sin(x)).save(tmp_path / "m.h5")
    assert "Sin" in ops(read(tmp_path / "m.h5"))
    with h5py.File(tmp_path / "m.h5", "a") as file:
        config = file.attrs["model_config"]
        file.attrs["model_config"] = config.replace('"math.sin"', '"io.read_file"')
    with pytest.raises(ReadError, match=r"a call of 'tf\.io\.read_file'"):
        read(tmp_path / "m.h5")


def test_weights_in_another_file_are_refused(tmp_path):
    two_way(keras).save(tmp_path / "m.h5")
    with h5py.File(tmp_path / "m.h5", "a") as file:
        file["model_weights/more"] = h5py.ExternalLink("other.h5", "/")
    with pytest.raises(ReadError, match="in another file"):
        read(tmp_path / "m.h5")


def test_the_keras_2_extra_is_named_when_it_is_missing(tmp_path, monkeypatch):
    two_way(tf_keras).save(tmp_path / "m.keras")
    monkeypatch.setattr(loading, "find_spec", lambda name: None)
    with pytest.raises(ReadError, match=r"tfconv\[keras2\]"):
        read(tmp_path / "m.keras")


def test_a_live_model_keeps_the_order_of_its_inputs_and_its_tables():
    words, ages = keras.Input((1,), dtype="string", name="words"), keras.Input((1,), name="ages")
    ids = keras.ops.cast(keras.layers.StringLookup(vocabulary=["a", "b"])(words), "float32")
    model = keras.Model([words, ages], {"y": ids + ages})
    feed = {"words": np.array([["b"], ["?"]], object), "ages": X[:, :1]}
    conversion = convert(model)
    assert conversion.input_names == ["words", "ages"]
    assert run_onnx(conversion.model, feed)["y"].tolist() == [[3], [0.5]]


@pytest.mark.parametrize("package", [keras, tf_keras], ids=["keras3", "keras2"])
def test_a_live_model_is_traced_once_and_keeps_its_state(package):
    calls = []

    class Counted(package.layers.Layer):
        def call(self, x):
            calls.append(x)
            return x

    x = package.Input(batch_shape=(1, None, 3), name="x")
    lstm = package.layers.LSTM(2, stateful=True, name="y")
    model = package.Model(x, lstm(Counted()(x)))
    lstm.states[1].assign([[0.5, -0.5]])
    calls.clear()
    conversion = tfconv.convert_graph(model)
    assert conversion.verification.status == "verified"
    assert len(calls) == 1
    assert [state.numpy().tolist() for state in lstm.states] == [[[0, 0]], [[0.5, -0.5]]]
    saved = [state.tolist() for _, state in sorted(conversion.initial_state.items())]
    assert saved == [[[0, 0]], [[0.5, -0.5]]]


def test_a_model_that_changes_later_does_not_change_the_result():
    model = two_way(keras)
    conversion, expected = convert(model), model([X, X])[0].numpy()
    model.set_weights([weight + 1 for weight in model.get_weights()])
    assert_same(run_onnx(conversion.model, {"Zed": X, "alpha": X})["sum"], expected)


def test_a_loaded_signature_with_a_table_is_verified(tmp_path):
    table = tf.lookup.StaticHashTable(tf.lookup.KeyValueTensorInitializer([1, 2], [3.0, 4.0]), 0)
    gain = tf.Variable(2.0)
    ids = tf.TensorSpec([None], tf.int32, "ids")
    save(tmp_path, lambda ids: {"y": gain * table.lookup(ids)}, ids, tracked=[table, gain])
    loaded = tf.saved_model.load(str(tmp_path))
    conversion = tfconv.convert_graph(loaded.signatures["serving_default"])
    assert conversion.verification.status == "verified"
    assert run_onnx(conversion.model, {"ids": np.array([2, 5], "int32")})["y"].tolist() == [8, 0]


def test_an_input_that_is_set_needs_no_new_name(tmp_path):
    two_way(keras).save(tmp_path / "m.keras")
    conversion = convert(tmp_path / "m.keras", set_inputs={"alpha": X[:1]}, rename_inputs="x")
    assert conversion.input_names == ["x"]


def test_the_trace_can_be_frozen(tmp_path):
    model, frozen = two_way(keras), tmp_path / "frozen.pb"
    model.save(tmp_path / "m.keras")
    flags = ["--no-verify", "-o", tmp_path / "m.onnx", "--output-frozen-graph", frozen]
    assert main(list(map(str, [tmp_path / "m.keras", *flags]))) == 0
    conversion = convert(frozen)
    results = run_onnx(conversion.model, dict.fromkeys(conversion.input_names, X))
    for actual, expected in zip(results.values(), model([X, X]), strict=True):
        assert_same(actual, expected.numpy())


def test_mixed_precision_in_keras_2():
    dense = tf_keras.layers.Dense(2, dtype="mixed_float16", name="y")
    model = tf_keras.Sequential([tf_keras.Input((3,), name="x"), dense])
    assert tfconv.convert_graph(model).verification.status == "verified"


def test_a_subclassed_model_needs_an_input_signature():
    class Doubler(keras.Model):
        def call(self, x):
            return 2 * x

    with pytest.raises(UsageError, match="input_signature"):
        read(Doubler())
    assert_gives(Doubler(), {"x": X}, {"output_0": 2 * X}, input_signature=[ROWS])


def test_functions_and_concrete_functions_convert():
    gain = tf.Variable(3.0)

    @tf.function(autograph=False)
    def function(pair, negate=False):
        return {"y": (-gain if negate else gain) * pair[0] + pair[1]}

    specs = [ROWS, tf.TensorSpec([3], tf.float32, "a/b c:0")]
    feed = {"x": X, "a/b c:0": X[0]}
    assert_gives(function, feed, {"y": 3 * X + X[0]}, input_signature=[specs])
    assert_gives(function.get_concrete_function(specs, True), feed, {"y": X[0] - 3 * X})
    with pytest.raises(UsageError, match="input_signature"):
        read(function)
    with pytest.raises(ReadError, match="cannot trace the function"):
        read(function, input_signature=[tf.TensorSpec([], tf.string)])
