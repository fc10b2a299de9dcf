"""A source that changes after `convert_graph` never reaches the saved model."""

import os
import shutil

import numpy as np
import onnx
import pytest
import tensorflow as tf

import tfconv
from tfconv.readers import storage
from tfconv.readers.tensorflow.graphs import wire

KERNEL = np.linspace(1, 2, 200 * 200, dtype=np.float32).reshape(200, 200)
v1 = tf.compat.v1
WEIGHTS_IN = {
    "saved_model": "saved_model/variables/variables.data-00000-of-00001",
    "model.meta": "model.data-00000-of-00001",
    "graph.pb": "graph.pb",
    "model.tflite": "model.tflite",
}


@pytest.fixture(scope="module")
def originals(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sources")
    with v1.Session(graph=tf.Graph()) as session:
        x = v1.placeholder(tf.float32, [1, 200], "x")
        y = tf.matmul(x, v1.Variable(KERNEL), name="y")
        session.run(v1.global_variables_initializer())
        v1.saved_model.simple_save(session, str(folder / "saved_model"), {"x": x}, {"y": y})
        v1.train.Saver().save(session, str(folder / "model"))
        frozen = v1.graph_util.convert_variables_to_constants(session, session.graph_def, ["y"])
        (folder / "graph.pb").write_bytes(frozen.SerializeToString())
        lite = v1.lite.TFLiteConverter.from_session(session, [x], [y]).convert()
        (folder / "model.tflite").write_bytes(lite)
    return folder


def overwrite(path):
    """In place, with the same size and times."""
    before = path.stat()
    with path.open("r+b") as file:
        file.seek(before.st_size // 2)
        file.write(bytes(64))
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


def truncate(path):
    os.truncate(path, 100)


def replace(path):
    other = shutil.copy(path, path.with_name("other"))
    overwrite(other)
    os.replace(other, path)


@pytest.fixture(params=WEIGHTS_IN)
def converted(request, originals, tmp_path, monkeypatch):
    """A conversion without verification, and the file that holds its weights."""
    monkeypatch.setattr(wire, "_SMALLEST_SCANNED_FILE", 0)  # As for a large GraphDef.
    folder = shutil.copytree(originals, tmp_path / "sources")
    conversion = tfconv.convert_graph(folder / request.param, outputs="y", verify=False)
    return conversion, folder / WEIGHTS_IN[request.param]


@pytest.mark.parametrize("change", [overwrite, truncate])
@pytest.mark.parametrize("was_read", [False, True])
def test_a_file_changed_in_place_is_refused(converted, tmp_path, change, was_read):
    conversion, weights = converted
    if was_read:
        conversion.save(tmp_path / "first.onnx")
    (tmp_path / "m.onnx").write_text("old")
    change(weights)
    for external_data in (False, True):
        with pytest.raises(tfconv.ReadError, match="has changed since it was read"):
            conversion.save(tmp_path / "m.onnx", external_data=external_data)
    with pytest.raises(tfconv.ReadError, match=f"{weights.name} has changed"):
        _ = conversion.model
    assert (tmp_path / "m.onnx").read_text() == "old"
    assert not (tmp_path / "m.onnx.data").exists()


@pytest.mark.parametrize("change", [replace, os.unlink])
def test_a_replaced_or_deleted_file_still_gives_its_own_weights(converted, change):
    conversion, weights = converted
    change(weights)
    saved = max(map(onnx.numpy_helper.to_array, conversion.model.graph.initializer), key=np.size)
    assert np.array_equal(np.sort(saved, None), KERNEL.ravel())


def test_verified_weights_are_known_by_content_whatever_the_file_system_says(
    originals, tmp_path, monkeypatch
):
    monkeypatch.setattr(storage.File, "_was_modified", lambda self: False)
    source = shutil.copy(originals / "model.tflite", tmp_path / "model.tflite")
    conversion = tfconv.convert_graph(source)
    assert conversion.verification.status == "verified"
    overwrite(source)
    with pytest.raises(tfconv.ReadError, match="has changed"):
        conversion.save(tmp_path / "m.onnx")


def test_bytes_already_read_outlive_a_truncation(tmp_path):
    (tmp_path / "weights").write_bytes(KERNEL.tobytes())
    data = storage.File(tmp_path / "weights").read(0, KERNEL.nbytes)
    truncate(tmp_path / "weights")
    assert data == KERNEL.tobytes()


def test_a_weight_with_many_slices_is_not_read_for_each(tmp_path, monkeypatch):
    (tmp_path / "weights").write_bytes(KERNEL.tobytes())
    file, scans = storage.File(tmp_path / "weights"), []
    monkeypatch.setattr(file, "scan", lambda *span, scan=file.scan: scans.append(1) or scan(*span))
    assert all(file.read(0, KERNEL.nbytes) == KERNEL.tobytes() for _ in range(50))
    assert len(scans) < 10


def test_a_graph_in_memory_is_verified_as_it_was_given():
    with tf.Graph().as_default() as graph:
        tf.tanh(v1.placeholder(tf.float32, [2], "x"), "y")
    definition = graph.as_graph_def()
    conversion = tfconv.convert_graph(definition, progress=lambda stage: definition.Clear())
    assert conversion.verification.status == "verified"
