"""A layers model, restored to the Keras model whose configuration it holds."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import nullcontext
from importlib import import_module
from importlib.util import find_spec
from typing import Any

from tfconv.config import Options
from tfconv.errors import ReadError
from tfconv.ir import Array
from tfconv.readers.keras import custom_objects
from tfconv.readers.keras.architectures import Config, entries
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
    with as_read_error(f"cannot import Keras, which {path} needs"):
        keras = import_module("keras" if is_keras_3 else "tf_keras")
    has_keras_2_code = options.custom_objects and not is_keras_3
    with custom_objects.as_the_only_keras(keras) if has_keras_2_code else nullcontext():
        with (
            as_read_error(f"Keras cannot build the model of {path}"),
            custom_objects.naming_what_is_missing(path),
        ):
            model = _build(config, keras, options)
            assign_weights(model, weights)
        return KERAS.read(Location(KERAS, None, name, model), options)


def _build(config: Config, keras: Any, options: Options) -> Any:
    objects = _as_in_tfjs(keras) | custom_objects.collect(options.custom_objects, config, keras)
    for entry in entries(config):
        if entry.get("class_name") == "UpSampling2D":
            entry.pop("module", None)  # With it, Keras would take its own class.
    kind = keras.Sequential if config["class_name"] == "Sequential" else keras.Model
    serialization = import_module(f"{keras.__name__}.src.saving.serialization_lib")
    with (
        keras.utils.custom_object_scope(objects),
        serialization.SafeModeScope(not options.allow_unsafe_keras),
    ):
        return kind.from_config(config["config"])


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
            size = [(x.shape[i] or tf.shape(x)[i]) * n for i, n in enumerate(self.size, 1)]
            y = tf.raw_ops.ResizeBilinear(images=x, size=size)
            return tf.transpose(y, [0, 3, 1, 2]) if is_first else y

    class RNN(keras.layers.RNN):  # type: ignore[misc]
        @classmethod
        def from_config(cls, config: dict[str, Any], custom_objects: Any = None) -> Any:
            """TensorFlow.js repeats the cell's settings among the layer's."""
            repeated = config["cell"]["config"].keys() - {"name", "trainable", "dtype"}
            own = {key: value for key, value in config.items() if key not in repeated}
            return super().from_config(own, custom_objects)

    return {
        "RNN": RNN,
        "UpSampling2D": UpSampling2D,
        "gelu_new": lambda x: tf.nn.gelu(x, approximate=True),
        "log_softmax": tf.nn.log_softmax,
        "relu6": tf.nn.relu6,
    }
