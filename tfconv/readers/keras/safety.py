"""Finds what a Keras configuration would run, import or read, before Keras sees it."""

from __future__ import annotations

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from tfconv.config import Options
from tfconv.errors import ReadError
from tfconv.readers.keras.architectures import Config, entries

_RUN_CODE = frozenset({"Lambda", "__lambda__", "TFSMLayer", "TorchModuleWrapper"})
_KERAS_MODULES = frozenset({"keras", "tf_keras", "builtins"})

# Keras 2 stores a TensorFlow call as a layer. Those in these namespaces only compute.
_PURE_CALL = re.compile(
    r"(compat\.v1\.)?((__operators__|bitwise|image|linalg|math|nn|ragged|random|signal|sparse"
    r"|strings)\.\w+|(?!load_|print|py_func|numpy_func|\w*file)\w+)"
)


def check_config(path: Path, config: Any, options: Options, *, imports: bool = False) -> None:
    """Refuse a configuration that holds code, or names another file or a module.

    With `imports`, the caller answers for the modules of `foreign_objects`.
    """
    for entry in entries(config):
        if not options.allow_unsafe_keras and (code := _code_in(entry, imports)):
            raise ReadError(
                f"{path} holds {code}, and loading that can run any code; "
                "if you trust the file, pass --allow-unsafe-keras"
            )
        if isinstance(entry.get("vocabulary"), str) and not options.allow_outside_files:
            raise ReadError(
                f"{path} refers to the vocabulary file {entry['vocabulary']!r}; "
                "if you trust it, pass --allow-outside-files"
            )


def foreign_objects(config: Any) -> Iterator[tuple[str, str]]:
    """The name and the package of each class or function that Keras would import from elsewhere.

    Keras imports nothing for a name that is among its custom objects.
    """
    for entry in filter(_is_foreign, entries(config)):
        yield str(registered_name(entry)), entry["module"].partition(".")[0]


def registered_name(entry: Config) -> Any:
    """What Keras looks up among the custom objects."""
    kind = entry.get("class_name")
    return entry.get("config") if kind == "function" else entry.get("registered_name", kind)


def _is_foreign(entry: Config) -> bool:
    module = entry.get("module")
    package = module.partition(".")[0] if isinstance(module, str) else ""
    return "class_name" in entry and package not in ("", *_KERAS_MODULES)


def _code_in(entry: Config, imports: bool) -> str:
    kind, config = entry.get("class_name"), entry.get("config")
    if isinstance(kind, str) and kind in _RUN_CODE:
        return f"a {kind.strip('_')} layer"
    if _is_foreign(entry) and not (
        imports and isinstance(registered_name(entry), str) and "spec_name" not in entry
    ):
        return f"a {kind!r} from the Python module {entry['module']!r}"
    if kind == "TFOpLambda" and config and not _PURE_CALL.fullmatch(config["function"]):
        return f"a call of {'tf.' + config['function']!r}"
    return ""
