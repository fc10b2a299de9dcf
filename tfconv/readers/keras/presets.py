"""A keras-hub preset: its task if that can be restored whole, and otherwise its backbone."""

from __future__ import annotations

from importlib import import_module
from pathlib import Path
from typing import Any

from tfconv.readers.keras.keras_files import TASK_WEIGHTS_FILE, KerasFile


def load(file: KerasFile, keras: Any, folder: Path) -> Any:
    """The preprocessor is left out, as it is when the model is called."""
    if task := file.config.get("task"):
        kind = keras.saving.get_registered_object(task["registered_name"])
        if kind is None:
            raise ValueError(f"this keras-hub has no {task['class_name']!r}")
        model = kind.from_preset(str(folder), preprocessor=None)
        if (folder / TASK_WEIGHTS_FILE).exists() or not model.has_task_weights():
            return model
        return model.backbone  # The task's head was not saved, so it would be random.
    return import_module("keras_hub").models.Backbone.from_preset(str(folder))
