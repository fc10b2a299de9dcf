"""A layers model, restored to the Keras model whose configuration it holds."""

from __future__ import annotations

from collections.abc import Mapping
from importlib import import_module
from importlib.util import find_spec
from typing import Any

from tfconv.config import Options
from tfconv.errors import ReadError
from tfconv.ir import Array
from tfconv.readers.keras.failures import as_read_error
from tfconv.readers.keras.formats import KERAS
from tfconv.readers.keras.safety import check_config
from tfconv.readers.model import Location, SourceModel
from tfconv.readers.tfjs.description import Description
from tfconv.readers.tfjs.layer_weights import assign_weights


def read(
    description: Description, weights: Mapping[str, Array], name: str, options: Options
) -> SourceModel:
    path, topology = description.path, description.topology
    with description.interpreting():
        config = topology.get("model_config", topology)
        config = {"class_name": config["class_name"], "config": config["config"]}
        check_config(path, config, options)
    is_keras_3 = str(topology.get("keras_version")).startswith("3")
    if not is_keras_3 and not find_spec("tf_keras"):
        raise ReadError(f"{path} is a layers model, which needs: pip install 'tfconv[keras2]'")
    with as_read_error(f"Keras cannot build the model of {path}"):
        keras = import_module("keras" if is_keras_3 else "tf_keras")
        safety = {"safe_mode": not options.allow_unsafe_keras} if is_keras_3 else {}
        model = keras.layers.deserialize(config, custom_objects=_as_in_tfjs(keras), **safety)
        assign_weights(model, weights)
    return KERAS.read(Location(KERAS, None, name, model), options)


def _as_in_tfjs(keras: Any) -> dict[str, Any]:
    """What TensorFlow.js has and Keras lacks, or computes in another way."""
    import tensorflow as tf

    class UpSampling2D(keras.layers.UpSampling2D):  # type: ignore[misc]
        def call(self, x: Any) -> Any:
            """Keras aligns the pixels' centers, and TensorFlow.js their top left corners."""
            if self.interpolation != "bilinear":
                return super().call(x)
            is_first = self.data_format == "channels_first"
            x = tf.transpose(x, [0, 2, 3, 1]) if is_first else x
            rows, columns = (
                (x.shape[axis] or tf.shape(x)[axis]) * factor
                for axis, factor in enumerate(self.size, 1)
            )
            y = tf.compat.v1.image.resize_bilinear(x, [rows, columns])
            return tf.transpose(y, [0, 3, 1, 2]) if is_first else y

    return {"UpSampling2D": UpSampling2D, "relu6": tf.nn.relu6, "log_softmax": tf.nn.log_softmax}
