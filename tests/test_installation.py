"""Each kind of source converts with whichever TensorFlow, onnx and onnxruntime are installed.

.ci/run also runs these in the oldest environment that tfconv supports.
"""

import numpy as np
import onnxruntime
import pytest
import tensorflow as tf

import tfconv
from tests.support import NEWEST_OPSET, check, floats
from tfconv.verify.runtimes import onnx_model

SPEC = tf.TensorSpec([None, 6, 6, 2], name="image")


@pytest.fixture(scope="module")
def network():
    layers = tf.keras.layers
    tf.keras.utils.set_random_seed(0)
    stack = [layers.Conv2D(3, 3, activation="relu"), layers.Reshape([16, 3]), layers.Dense(2)]
    return tf.keras.Sequential([layers.Input(SPEC.shape[1:], name="image"), *stack])


def as_saved_model(network, folder):
    network.export(str(folder / "model"))
    return folder / "model"


def as_h5(network, folder):
    network.save(folder / "model.h5")
    return folder / "model.h5"


def as_keras(network, folder):
    network.save(folder / "model.keras")
    return folder / "model.keras"


def as_tflite(network, folder):
    converter = tf.lite.TFLiteConverter.from_saved_model(str(as_saved_model(network, folder)))
    (folder / "model.tflite").write_bytes(converter.convert())
    return folder / "model.tflite"


@pytest.mark.parametrize("save", [as_saved_model, as_h5, as_keras, as_tflite])
def test_a_file_converts_and_is_verified(save, network, tmp_path):
    conversion = tfconv.convert_graph(save(network, tmp_path), require_verified=True)
    session = onnxruntime.InferenceSession(conversion.model.SerializeToString())
    image = floats(1, 6, 6, 2).array
    (result,) = session.run(None, {conversion.input_names[0]: image})
    np.testing.assert_allclose(result, network(image), atol=1e-5)


def test_a_resize_scale_is_rounded_up_in_float32_with_any_numpy():
    def resize(x):
        return tf.compat.v1.image.resize_bilinear(x, [13, 1], align_corners=True)

    check(resize, floats(2, 7, 6, 3))


def test_an_opset_that_onnx_lacks_names_the_upgrade(monkeypatch):
    monkeypatch.setattr("tfconv.target.newest_opset", lambda: NEWEST_OPSET - 1)
    with pytest.raises(tfconv.UsageError, match="pip install --upgrade onnx"):
        tfconv.convert_graph("unread", opset=NEWEST_OPSET)


def test_a_kernel_that_only_an_old_onnxruntime_lacks_names_the_upgrade(monkeypatch, tmp_path):
    def complain(*_):
        raise RuntimeError("[ONNXRuntimeError] : 9 : NOT_IMPLEMENTED : Could not find Cos(22)")

    path = tmp_path / "model.onnx"
    path.write_bytes(check(tf.cos, floats(2)).SerializeToString())
    monkeypatch.setattr(onnxruntime, "InferenceSession", complain)
    monkeypatch.setattr("importlib.metadata.version", lambda _: "1.23.2")
    with pytest.raises(onnx_model.CannotVerify, match=r"Cos\(22\).*--upgrade onnxruntime"):
        onnx_model.OnnxSession(path)
    monkeypatch.setattr("importlib.metadata.version", lambda _: "1.999.0")
    with pytest.raises(RuntimeError, match="NOT_IMPLEMENTED"):
        onnx_model.OnnxSession(path)


def test_a_mismatch_in_an_old_onnxruntime_names_the_upgrade(monkeypatch):
    monkeypatch.setattr("importlib.metadata.version", lambda _: "1.23.2")
    with tf.Graph().as_default() as graph:
        tf.cos(tf.compat.v1.placeholder(tf.float32, [2]))
    with pytest.raises(tfconv.MismatchError, match="--upgrade onnxruntime"):
        tfconv.convert_graph(graph, handlers={"Cos": lambda b, x: b.Sin(x)})
