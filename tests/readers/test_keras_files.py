"""The forms in which people hold Keras models: older archives, pairs of files, and folders."""

import io
import json
import re
import subprocess
import sys
import zipfile

import h5py
import keras
import numpy as np
import pytest
import tf_keras

from tests.readers.models import X, assert_gives, convert, read, run
from tests.support import assert_same
from tfconv.cli import main
from tfconv.errors import ReadError
from tfconv.readers.keras import loading

either_keras = pytest.mark.parametrize("package", [keras, tf_keras], ids=["keras3", "keras2"])
OLD_ROOT = "_layer_checkpoint_dependencies"


def chain(package, depth=3):
    """Every kernel has one shape, so weights in the wrong layer would load."""
    x = y = package.Input((3,), name="x")
    for _ in range(depth - 1):
        y = package.layers.Dense(3, "tanh")(y)
    return package.Model(x, package.layers.Dense(3, name="y")(y))


def assert_is(source, model, **options):
    assert_gives(source, {"x": X}, {"y": model(X)}, **options)


def nested():
    """A shared layer, an inner model and a recurrent cell, and an optimizer's state."""
    layers = tf_keras.layers
    x, shared = tf_keras.Input((3,), name="x"), layers.Dense(3, "tanh")
    inner = tf_keras.Sequential([layers.Dense(3), layers.Dense(3)])
    hidden = layers.GRU(3)(layers.RepeatVector(2)(shared(inner(shared(x)))))
    model = tf_keras.Model(x, layers.Dense(3, name="y")(hidden))
    model.compile("adam", "mse")
    model.optimizer.build(model.trainable_variables)
    return model


def rewrite_archive(path, version, rename):
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    weights, names = io.BytesIO(), []
    with h5py.File(io.BytesIO(members["model.weights.h5"])) as old, h5py.File(weights, "w") as new:
        old.visit(names.append)
        for name in names:
            if name.endswith("/vars"):
                old.copy(name, new.require_group(rename(name.removesuffix("/vars"))), "vars")
    members["model.weights.h5"] = weights.getvalue()
    members["metadata.json"] = json.dumps({"keras_version": version})
    with zipfile.ZipFile(path, "w") as archive:
        for name, data in members.items():
            archive.writestr(name, data)


def as_in_2_14(group):
    return group.replace("layers", OLD_ROOT)


def as_in_2_13(group):
    return as_in_2_14(group).replace("dense_1", "dense_2")


@pytest.mark.parametrize(
    ("version", "rename"),
    [
        ("2.13.1", as_in_2_13),
        ("2.14.0", as_in_2_14),
        ("2.13.1", lambda group: as_in_2_13(group).replace("/", "\\")),
        ("2.15.0", lambda group: group.replace("/", "\\")),
    ],
    ids=["2.13", "2.14", "2.13 on Windows", "2.15 on Windows"],
)
def test_the_archives_of_keras_2(tmp_path, version, rename):
    model = nested()
    model.save(str(tmp_path / "m.keras"))
    rewrite_archive(tmp_path / "m.keras", version, rename)
    assert_is(tmp_path / "m.keras", model)


@pytest.mark.parametrize(("version", "rename"), [("2.14.0", as_in_2_13), ("2.13.1", as_in_2_14)])
def test_groups_that_are_not_those_of_the_version_are_not_guessed(tmp_path, version, rename):
    chain(tf_keras, 2).save(str(tmp_path / "m.keras"))
    rewrite_archive(tmp_path / "m.keras", version, rename)
    with pytest.raises(ReadError, match="'y' expected 2 variables"):
        read(tmp_path / "m.keras")


def test_a_layer_that_an_inner_model_of_keras_2_shares(tmp_path):
    dense, inner_x, x = tf_keras.layers.Dense, tf_keras.Input((3,)), tf_keras.Input((3,), name="x")
    shared = dense(3, "tanh")
    inner = tf_keras.Model(inner_x, dense(3)(shared(inner_x)))
    model = tf_keras.Model(x, dense(3, name="y")(shared(inner(x))))
    model.save(str(tmp_path / "m.keras"))
    assert_is(tmp_path / "m.keras", model)


def test_an_adapted_vocabulary_of_keras_2(tmp_path):
    lookup, x = (
        tf_keras.layers.IntegerLookup(name="y"),
        tf_keras.Input((1,), dtype="int64", name="x"),
    )
    lookup.adapt([7, 7, 9])
    tf_keras.Model(x, lookup(x)).save(str(tmp_path / "m.keras"))
    assert_gives(tmp_path / "m.keras", {"x": np.array([[9], [7], [1]])}, {"y": [[2], [1], [0]]})


def save_pair(folder, model, architecture="net.json", weights="net.weights.h5"):
    (folder / architecture).write_text(model.to_json())
    model.save_weights(str(folder / weights))
    return folder / architecture, folder / weights


@pytest.mark.parametrize(
    ("package", "weights"),
    [(keras, "best.weights.h5"), (tf_keras, "best.weights.h5"), (tf_keras, "best.hdf5")],
    ids=["keras3", "keras2", "keras2 hdf5"],
)
def test_either_file_of_a_pair_may_be_named(tmp_path, package, weights):
    model = chain(package)
    (tmp_path / "labels.json").write_text('{"class_names": ["cat"], "config": 1}')
    for file in save_pair(tmp_path, model, weights=weights):
        assert_is(file, model)


def test_an_architecture_beside_a_checkpoint(tmp_path):
    model = chain(tf_keras)
    assert_is(save_pair(tmp_path, model, weights="ckpt")[0], model)


def test_an_architecture_as_people_save_it(tmp_path):
    model = chain(keras, 1)
    architecture, _ = save_pair(tmp_path, model)
    architecture.write_text(json.dumps(model.to_json()), encoding="utf-16")
    assert_is(architecture, model)


def test_pairs_in_one_folder_go_by_their_names(tmp_path):
    first, second = chain(keras, 1), chain(keras, 1)
    save_pair(tmp_path, first, "a_model.json", "a.weights.h5")
    save_pair(tmp_path, second, "b_model.json", "b.weights.h5")
    assert_is(tmp_path / "b_model.json", second)
    (tmp_path / "b.weights.h5").unlink()
    with pytest.raises(ReadError, match="cannot tell which weights"):
        read(tmp_path / "b_model.json")
    (tmp_path / "a.weights.h5").rename(tmp_path / "c.weights.h5")
    with pytest.raises(ReadError, match="cannot tell which architecture"):
        read(tmp_path / "c.weights.h5")


def test_layers_that_were_saved_in_another_order_go_by_their_names(tmp_path):
    model = chain(tf_keras)
    architecture, weights = save_pair(tmp_path, model, weights="net.h5")
    with h5py.File(weights, "a") as file:
        file.attrs["layer_names"] = file.attrs["layer_names"][::-1]
    assert_is(architecture, model)


@either_keras
@pytest.mark.parametrize("depth", [1, 3])
def test_the_weights_of_another_model_are_refused(tmp_path, package, depth):
    architecture, weights = save_pair(tmp_path, chain(package, 2))
    chain(package, depth).save_weights(str(weights))
    with pytest.raises(ReadError, match="do not fit the architecture"):
        read(architecture)


def test_damaged_pairs(tmp_path):
    architecture, weights = save_pair(tmp_path, chain(keras, 1))
    text, data = architecture.read_text(), weights.read_bytes()
    architecture.write_text(text[:-20])
    with pytest.raises(ReadError, match=r"net\.json is not valid JSON.*cut short"):
        read(weights)
    architecture.unlink()
    with pytest.raises(ReadError, match="weights but no model"):
        read(weights)
    architecture.write_text(text)
    weights.write_bytes(data[:-100])
    with pytest.raises(ReadError, match=r"net\.weights\.h5.*truncated"):
        read(architecture)
    weights.unlink()
    with pytest.raises(ReadError, match="without weights"):
        read(architecture)


def test_no_output_replaces_the_other_file_of_a_pair(tmp_path):
    architecture, weights = save_pair(tmp_path, chain(keras, 1))
    for source, other in ((architecture, weights), (weights, architecture)):
        before = other.read_bytes()
        assert main([str(source), "--no-verify", "-o", str(other)]) == 2
        assert other.read_bytes() == before


@either_keras
def test_an_unzipped_archive(tmp_path, package):
    model, folder = chain(package), tmp_path / "net.keras"
    model.save(str(tmp_path / "m.keras"))
    with zipfile.ZipFile(tmp_path / "m.keras") as archive:
        archive.extractall(folder)
    assert_is(folder, model)
    assert convert(folder / "model.weights.h5").model.graph.name == "net"
    (folder / "model.weights.h5").unlink()
    with pytest.raises(ReadError, match="lacks its weights file"):
        read(folder)


def test_an_archive_that_expands_without_end(tmp_path):
    with zipfile.ZipFile(tmp_path / "m.keras", "w") as archive:
        archive.writestr("config.json", "{}")
        archive.getinfo("config.json").file_size = 2**31 - 1
    with pytest.raises(ReadError, match="expands beyond the limit"):
        read(tmp_path / "m.keras")


@pytest.mark.parametrize(
    ("flags", "complaint"),
    [
        ("--inputs image", "no input or tensor 'image'.*'x'"),
        ("--inputs x[1,4]", "contradicts"),
        ("--outputs logits", "no output or tensor 'logits'.*'y'"),
        ("--inputs-as-nchw image", "no input 'image'"),
        ("--rename-outputs a,b", "one new name for each"),
    ],
)
def test_a_wrong_name_is_reported_without_tensorflow(tmp_path, flags, complaint):
    chain(keras, 1).save(tmp_path / "m.keras")
    program = (
        "import sys; sys.modules['tensorflow'] = sys.modules['keras'] = None; "
        "import tfconv.cli; tfconv.cli.run()"
    )
    arguments = [tmp_path / "m.keras", "--no-verify", "-o", tmp_path / "m.onnx", *flags.split()]
    done = subprocess.run(
        [sys.executable, "-c", program, *arguments], capture_output=True, text=True, check=False
    )
    assert re.search(complaint, done.stderr)


@either_keras
def test_names_that_only_the_trace_has_are_not_refused(tmp_path, package):
    model = chain(package, 2)
    model.save(str(tmp_path / "m.keras"))
    hidden = {"Tanh:0": model.layers[1](X)}
    assert_gives(tmp_path / "m.keras", {"x": X}, hidden, inputs="x:0", outputs="Tanh")


def test_a_keras_hub_preset(tmp_path):
    hub = pytest.importorskip("keras_hub")
    sizes = {"num_layers": 1, "num_heads": 1, "hidden_dim": 4, "intermediate_dim": 4}
    backbone = hub.models.DistilBertBackbone(9, max_sequence_length=4, **sizes)
    task = hub.models.DistilBertTextClassifier(backbone, num_classes=2, preprocessor=None)
    task.save_to_preset(str(tmp_path))
    feed = {"padding_mask": np.ones((1, 3), "int32"), "token_ids": np.array([[1, 5, 2]], "int32")}
    assert_gives(tmp_path, feed, {"logits": task(feed)})
    (tmp_path / "task.weights.h5").unlink()
    (features,) = run(tmp_path, feed).values()
    assert_same(features, backbone(feed).numpy())


def test_a_preset_names_the_package_that_it_needs(tmp_path, monkeypatch):
    monkeypatch.setattr(loading, "find_spec", lambda name: None)
    config = {"module": "keras_hub.src.models.bert", "class_name": "BertBackbone", "config": {}}
    (tmp_path / "config.json").write_text(json.dumps(config))
    (tmp_path / "metadata.json").write_text('{"keras_hub_version": "0.20.0"}')
    h5py.File(tmp_path / "model.weights.h5", "w").close()
    with pytest.raises(ReadError, match="pip install keras-hub"):
        read(tmp_path)
