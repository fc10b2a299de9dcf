"""Layers and functions that only the user's own code defines."""

import json
import runpy
import sys
from itertools import product

import h5py
import keras
import pytest
import tensorflow as tf
import tf_keras

from tests.readers.models import X, assert_gives, read
from tfconv.cli import main
from tfconv.errors import ReadError, UsageError

OWN_CODE = """
from math import tanh

import tensorflow as tf
{imports}

def squash(x):
    return x / (1 + tf.abs(x))

class Gate(Layer):
    def build(self, shape):
        self.scale = self.add_weight(name="scale", shape=shape[-1:])

    def call(self, x):
        return x * tf.sigmoid(x * self.scale)
"""


def own_code(folder, imports):
    (folder / "own_layers.py").write_text(OWN_CODE.format(imports=imports))
    return folder / "own_layers.py"


def without_module(entry):
    if entry.get("class_name") == "function":
        return entry["config"]
    return {key: entry[key] for key in entry.keys() - {"module", "registered_name", "build_config"}}


def save(folder, package, form):
    file = own_code(folder, f"from {package.__name__}.layers import Layer")
    own, dense = runpy.run_path(str(file), run_name="training"), package.layers.Dense
    layers = [dense(3, "tanh"), own["Gate"](), dense(3, own["squash"], name="y")]
    model, path = package.Sequential([package.Input((3,), name="x"), *layers]), folder / f"m{form}"
    if form.endswith(".json"):
        text = model.to_json()
        if form == ".old.json":  # Before 2.13, a class was stored by its name alone.
            text = json.dumps(json.loads(text, object_hook=without_module))
        path.write_text(text)
        model.save_weights(str(folder / "m.weights.h5"))
    else:
        model.save(str(path))
    return path, {"y": model(X)}, own


@pytest.fixture(autouse=True)
def forget_the_module():
    yield
    sys.modules.pop("own_layers", None)


@pytest.mark.parametrize(
    ("package", "form"),
    [*product([keras, tf_keras], [".keras", ".h5", ".json"]), (tf_keras, ".old.json")],
    ids=lambda value: getattr(value, "__name__", value),
)
def test_the_refusal_names_what_is_missing_and_its_advice_works(tmp_path, package, form):
    path, expected, own = save(tmp_path, package, form)
    with pytest.raises(ReadError, match=r"needs 'Gate'.*--custom-objects"):
        read(path, custom_objects={"squash": own["squash"]})
    with pytest.raises(ReadError, match=r"needs 'squash'.*--custom-objects"):
        read(path, custom_objects={"Gate": own["Gate"]})
    assert_gives(path, {"x": X}, expected, custom_objects=tmp_path / "own_layers.py")


def test_a_module_by_its_name(tmp_path, monkeypatch):
    path, _, _ = save(tmp_path, keras, ".keras")
    monkeypatch.chdir(tmp_path)
    assert main([path.name, "--custom-objects", "own_layers", "--require-verified"]) == 0


@pytest.mark.parametrize(
    "imports",
    [
        "Layer = tf.keras.layers.Layer",
        "from tensorflow.keras.layers import Layer",
        "from keras.layers import Layer",
    ],
)
def test_code_for_keras_2_gets_keras_2_under_its_old_names(tmp_path, imports):
    path, expected, _ = save(tmp_path, tf_keras, ".h5")
    assert_gives(path, {"x": X}, expected, custom_objects=own_code(tmp_path, imports))
    assert sys.modules["keras"] is keras
    assert tf.keras.layers.Layer is keras.layers.Layer


def test_a_class_that_was_registered_when_it_was_saved(tmp_path):
    with pytest.MonkeyPatch.context() as patch:

        class Doubler(keras.layers.Layer):
            def call(self, x):
                return 2 * x

        patch.setitem(keras.saving.get_custom_objects(), "Mine>Doubler", Doubler)
        keras.saving.register_keras_serializable("Mine")(Doubler)
        model = keras.Sequential([keras.Input((3,), name="x"), Doubler(name="y")])
        model.save(tmp_path / "m.keras")
        assert_gives(tmp_path / "m.keras", {"x": X}, {"y": 2 * X})
    assert_gives(tmp_path / "m.keras", {"x": X}, {"y": 2 * X}, custom_objects={"Doubler": Doubler})


@pytest.mark.parametrize("package", [keras, tf_keras], ids=["keras3", "keras2"])
def test_a_subclassed_model_takes_the_input_that_it_was_built_for(tmp_path, package):
    class Net(package.Model):
        def __init__(self, **options):
            super().__init__(**options)
            self.first, self.second = package.layers.Dense(3), package.layers.Dense(3)

        def call(self, x):
            return self.second(self.first(x))

    model = Net()
    model(X[:1])
    model.save(str(tmp_path / "m.keras"))
    own = {"Net": Net}
    assert_gives(tmp_path / "m.keras", {"input": X}, {"output_0": model(X)}, custom_objects=own)


def test_a_custom_loss_is_not_needed(tmp_path):
    class Hinge(keras.losses.Loss):
        pass

    model = keras.Sequential([keras.Input((3,), name="x"), keras.layers.ReLU(name="y")])
    model.compile("sgd", Hinge())
    model.save(tmp_path / "m.keras")
    assert_gives(tmp_path / "m.keras", {"x": X}, {"y": model(X)})


def test_code_that_cannot_be_imported(tmp_path):
    path, _, _ = save(tmp_path, keras, ".keras")
    with pytest.raises(UsageError, match="no Python file"):
        read(path, custom_objects=tmp_path / "absent.py")
    with pytest.raises(ReadError, match=r"custom objects.*No module named 'absent'"):
        read(path, custom_objects=own_code(tmp_path, "import absent"))


def test_weights_that_the_file_lacks_are_not_left_random(tmp_path):
    class Grid(keras.layers.Layer):
        def build(self, shape):
            self.rows = [[keras.layers.Dense(3)]]
            self.rows[0][0].build(shape)

        def call(self, x):
            return self.rows[0][0](x)

    model = keras.Sequential([keras.Input((3,), name="x"), Grid(name="y")])
    (tmp_path / "m.json").write_text(model.to_json())
    model.save_weights(tmp_path / "m.weights.h5")
    assert_gives(tmp_path / "m.json", {"x": X}, {"y": model(X)}, custom_objects={"Grid": Grid})
    with h5py.File(tmp_path / "m.weights.h5", "a") as file:
        del file["layers/grid/rows"]
    with pytest.raises(ReadError, match=r"lacks the weights .*kernel"):
        read(tmp_path / "m.json", custom_objects={"Grid": Grid})
