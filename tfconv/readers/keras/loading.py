"""Has the right Keras build a file's model and fill in its weights."""

from __future__ import annotations

import json
import sys
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

from tfconv.config import Options
from tfconv.errors import ReadError
from tfconv.readers.keras import custom_objects, hdf5, keras2_weights, presets
from tfconv.readers.keras.architectures import entries
from tfconv.readers.keras.failures import as_read_error, one_line
from tfconv.readers.keras.keras_files import Form, KerasFile
from tfconv.readers.keras.safety import foreign_objects
from tfconv.readers.names import quoted
from tfconv.readers.scratch import link

_FOR_KERAS_2 = "this is a Keras 2 file, so install tf_keras: pip install 'tfconv[keras2]'"
_FOR_KERAS_1 = "this is a Keras 1 file, so load it in Keras 2.1 or 2.2 and save it again"
_HUB_PACKAGES = ("keras_hub", "keras_nlp")
_SKIP_WARNING = "Skipping nested container"
"""Keras 3 only warns of layers in a list of lists, which its earlier releases did not save."""


@contextmanager
def loaded(file: KerasFile, options: Options, scratch: Path) -> Iterator[Any]:
    """The model. The user's own layers see the Keras that loaded it until the block ends."""
    _refuse_what_nothing_defines(file, options)
    package = "tf_keras" if file.version < (3,) and find_spec("tf_keras") else "keras"
    with as_read_error(f"cannot import Keras, which {file.path} needs"):
        keras = import_module(package)
    remedy = _remedy(file, keras)
    with ExitStack() as stack:
        if package == "tf_keras" and options.custom_objects:
            stack.enter_context(custom_objects.as_the_only_keras(keras))
        objects = _custom_objects(file, options, keras)
        with as_read_error(f"Keras cannot load {file.path}", remedy), ExitStack() as failures:
            if not remedy:
                failures.enter_context(custom_objects.naming_what_is_missing(file.path))
            with warnings.catch_warnings(record=True) as skips:
                warnings.filterwarnings("always", _SKIP_WARNING)
                with keras.utils.custom_object_scope(objects):
                    model = _load(file, keras, not options.allow_unsafe_keras, scratch)
            if skips:
                _require_all_weights(file, model, scratch)
        yield model


def _is_keras_3(keras: Any) -> bool:
    return hasattr(keras, "ops")


def _remedy(file: KerasFile, keras: Any) -> str:
    """What to advise if loading fails. Only `.h5` files are worth trying in another Keras."""
    if file.version >= (3,) and not _is_keras_3(keras):
        raise ReadError(f"{file.path} is a Keras 3 file, which needs TensorFlow 2.16 or later")
    if file.version < (3,) and _is_keras_3(keras):
        if file.form is not Form.HDF5:
            raise ReadError(f"cannot load {file.path}: {_FOR_KERAS_2}")
        return _FOR_KERAS_2
    return _FOR_KERAS_1 if file.version < (2,) else ""


def _own_names(file: KerasFile, options: Options) -> set[str]:
    """The classes and functions that the user must supply, as far as the file tells."""
    imported = set(_HUB_PACKAGES) if file.version >= (3,) else set()
    if options.allow_unsafe_keras:
        if file.version < (3,):  # Keras 2 then imports any module that the file names.
            return set()
        imported.add("keras_cv")
    return {name for name, package in foreign_objects(file.config) if package not in imported}


def _needs_hub(file: KerasFile) -> bool:
    packages = {package for _, package in foreign_objects(file.config)}
    return file.version >= (3,) and not packages.isdisjoint(_HUB_PACKAGES)


def _refuse_what_nothing_defines(file: KerasFile, options: Options) -> None:
    """Refuse a model whose custom classes are missing, before the slow import of Keras."""
    if _needs_hub(file) and not find_spec("keras_hub"):
        raise ReadError(f"{file.path} is a keras-hub model, which needs: pip install keras-hub")
    may_be_defined = options.custom_objects or {"keras", "tf_keras"} & sys.modules.keys()
    if not may_be_defined and (names := _own_names(file, options)):
        raise custom_objects.missing(file.path, names)


def _custom_objects(file: KerasFile, options: Options, keras: Any) -> dict[str, Any]:
    if _needs_hub(file):
        with as_read_error(f"cannot import keras-hub, which {file.path} needs"):
            import_module("keras_hub")
    objects = custom_objects.collect(options.custom_objects, file.config, keras)
    find = keras.utils.get_registered_object
    if unknown := [name for name in _own_names(file, options) if find(name, objects) is None]:
        raise custom_objects.missing(file.path, unknown)
    return objects


def _load(file: KerasFile, keras: Any, safe_mode: bool, scratch: Path) -> Any:
    # Keras tells formats by their suffixes, and TensorFlow refuses some paths, hence the links.
    if file.form is Form.PRESET:
        return presets.load(file, keras, link(file.path, scratch / "preset"))
    if file.form is Form.HDF5:
        path = _loadable_hdf5(file, scratch / "model.h5")
        return keras.models.load_model(str(path), compile=False, safe_mode=safe_mode)
    if file.form is Form.ARCHIVE and _is_keras_3(keras):
        path = link(file.path, scratch / ("model" if file.path.is_dir() else "model.keras"))
        return keras.models.load_model(str(path), compile=False, safe_mode=safe_mode)
    model = _build(file, keras, safe_mode)
    if file.form is Form.ARCHIVE:
        keras2_weights.load(keras, model, file)
        return model
    try:
        _load_weights(file, keras, model, scratch)
    except (ValueError, AssertionError) as error:
        raise ReadError(
            f"the weights {file.weights} do not fit the architecture {file.path}: {one_line(error)}"
        ) from error
    return model


def _require_all_weights(file: KerasFile, model: Any, scratch: Path) -> None:
    """Refuse a file that lacks weights, found by loading it again over NaN."""
    model = getattr(model, "backbone", model) if file.form is Form.PRESET else model
    floats = [weight for weight in model.weights if "float" in weight.dtype]
    for weight in floats:
        weight.assign(np.full(weight.shape, np.nan, np.float32))
    model.load_weights(str(link(file.weights, scratch / "again.weights.h5")))
    if absent := [w.path for w in floats if w.numpy().size and np.isnan(w.numpy()).all()]:
        raise ReadError(
            f"{file.path} lacks the weights {quoted(absent)}, as the Keras that wrote it did not "
            "save layers in nested lists; save the trained model with the newest Keras"
        )


def _loadable_hdf5(file: KerasFile, path: Path) -> Path:
    """From 2.13 on, Keras 2 writes a function as a dict, and reads one in `.h5` only by name."""
    functions = [
        (entry, key, value["config"])
        for entry in entries(file.config)
        for key, value in entry.items()
        if isinstance(value, dict) and value.get("class_name") == "function"
    ]
    if file.version >= (3,) or not functions:
        return link(file.path, path)
    for entry, key, name in functions:
        entry[key] = name
    hdf5.copy_with_config(file.path, path, json.dumps(file.config))
    return path


def _build(file: KerasFile, keras: Any, safe_mode: bool) -> Any:
    serialization = import_module(f"{keras.__name__}.src.saving.serialization_lib")
    if file.form is Form.PAIR and not _is_keras_3(keras):
        with serialization.SafeModeScope(safe_mode):
            return keras.models.model_from_json(json.dumps(file.config))
    with serialization.ObjectSharingScope():  # So that a layer in two inner models is one layer.
        return serialization.deserialize_keras_object(file.config, safe_mode=safe_mode)


def _load_weights(file: KerasFile, keras: Any, model: Any, scratch: Path) -> None:
    if file.weights.suffix == ".index":
        prefix = link(file.weights.parent, scratch / "checkpoint") / file.weights.stem
        model.load_weights(str(prefix)).expect_partial().assert_existing_objects_matched()
    elif (saved := hdf5.layer_names(file.weights)) is not None:
        # Keras goes by order, and its releases order the branches of a model differently.
        own = [layer.name for layer in model.layers if layer.weights]
        by_name = {"by_name": True} if own != saved and sorted(own) == sorted(saved) else {}
        model.load_weights(str(link(file.weights, scratch / "legacy.h5")), **by_name)
    else:
        _check_layer_count(file, model)
        if _is_keras_3(keras):
            model.load_weights(str(link(file.weights, scratch / "model.weights.h5")))
        else:
            keras2_weights.load(keras, model, file)


def _check_layer_count(file: KerasFile, model: Any) -> None:
    """Keras would leave the weights of a deeper model unread, and say nothing."""
    own = [layer for layer in model.layers if type(layer).__name__ != "InputLayer"]
    if (count := hdf5.layer_count(file.weights)) > len(own):
        raise ValueError(f"they are of {count} layers, and it has {len(own)}")
