"""The user's own layers and functions, which a Keras file names and does not hold."""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from importlib import import_module
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from types import ModuleType
from typing import Any

from tfconv.errors import ReadError
from tfconv.readers.keras.architectures import entries
from tfconv.readers.keras.failures import as_read_error
from tfconv.readers.keras.safety import registered_name
from tfconv.readers.names import quoted

# How Keras 2 and 3 say that they do not know a name.
_UNKNOWN_NAME = re.compile(
    r"(?:Unknown [\w ]+(?:: '?| ')|Unknown [\w ]+ '\{[^}]*'config': '"
    r"|Could not locate \w+ '|Cannot deserialize object of type `"
    r"|Could not deserialize \w+ '|Could not interpret [\w ]+ identifier: )([\w>.]*\w)"
)


def missing(path: Path, names: Iterable[str]) -> ReadError:
    names = sorted({name.rpartition(">")[2] for name in names})
    return ReadError(
        f"{path} needs {quoted(names)}, which Keras does not have; pass the Python file that "
        f"defines {'them' if names[1:] else 'it'} with --custom-objects FILE.py"
    )


@contextmanager
def naming_what_is_missing(path: Path) -> Iterator[None]:
    """Older files do not say which names are the user's, so only Keras's failure shows it."""
    try:
        yield
    except (TypeError, ValueError) as error:
        if found := _UNKNOWN_NAME.findall(str(error)):
            raise missing(path, found[-1:]) from error
        raise


def collect(sources: Iterable[Any], config: Any, keras: Any) -> dict[str, Any]:
    """The objects of these dicts, files and modules, under the names that `config` has for them."""
    objects: dict[str, Any] = {}
    for source in sources:
        objects |= source if isinstance(source, Mapping) else _members(_imported(source), keras)
    for name in map(registered_name, entries(config)):
        # A class that was registered when the model was saved is stored as `Package>Name`.
        if isinstance(name, str) and (plain := name.rpartition(">")[2]) in objects:
            objects.setdefault(name, objects[plain])
    return objects


def _members(module: ModuleType, keras: Any) -> dict[str, Any]:
    """What the module only imports, such as numpy's `tanh`, does not replace Keras's own."""
    builtin = (keras, keras.layers, keras.activations, keras.initializers, keras.regularizers)
    return {
        name: member
        for name, member in vars(module).items()
        if callable(member) or isinstance(member, ModuleType)
        if getattr(member, "__module__", "") == module.__name__
        or not any(hasattr(namespace, name) for namespace in builtin)
    }


def _imported(source: ModuleType | Path | str) -> ModuleType:
    if isinstance(source, ModuleType):
        return source
    with as_read_error(f"cannot import the custom objects of {str(source)!r}"):
        if isinstance(source, str):
            with _searching(Path()):
                return import_module(source)
        spec = spec_from_file_location(source.stem, source)
        assert spec and spec.loader
        module = module_from_spec(spec)
        sys.modules.setdefault(spec.name, module)  # A dataclass looks its module up there.
        with _searching(source.parent):
            spec.loader.exec_module(module)
        return module


@contextmanager
def _searching(folder: Path) -> Iterator[None]:
    """Let imports find the modules in `folder`, as they would for a script there."""
    entry = os.path.abspath(folder)
    sys.path.insert(0, entry)
    try:
        yield
    finally:
        sys.path.remove(entry)


@contextmanager
def as_the_only_keras(package: ModuleType) -> Iterator[None]:
    """Have `keras` and `tf.keras` mean `tf_keras`, as they did when the user's code was written."""
    import tensorflow as tf

    public = re.compile(rf"{package.__name__}((?!\.src)(\.\w+)*)")
    aliases = {
        root + found[1]: module
        for name, module in list(sys.modules.items())
        if (found := public.fullmatch(name))
        for root in ("keras", "tensorflow.keras")
    }
    before = {name: sys.modules[name] for name in aliases if name in sys.modules}
    own = vars(tf).get("keras")
    sys.modules.update(aliases)
    tf.keras = package
    try:
        yield
    finally:
        tf.keras = own
        for name in aliases:
            del sys.modules[name]
        sys.modules.update(before)
