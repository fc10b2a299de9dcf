"""Every option of a conversion.

To add one, add a field here. It is then a keyword of `convert_graph` and `report_coverage`, and
reaches every stage. A flag in `cli/` whose `dest` is the field's name sets it.
"""

from __future__ import annotations

import math
import numbers
import os
from collections.abc import Callable, Iterable, Mapping
from dataclasses import KW_ONLY, dataclass, field
from pathlib import Path
from types import ModuleType
from typing import Any, TypeAlias

from tfconv.config.keywords import Parsed
from tfconv.config.names import InputSpec, Names, parse_inputs, parse_names, parse_values
from tfconv.errors import UsageError

AnyPath: TypeAlias = str | os.PathLike[str]
ByName: TypeAlias = Mapping[str, Any]
Samples: TypeAlias = AnyPath | ByName | Iterable[AnyPath | ByName]
CustomObjects: TypeAlias = AnyPath | ByName | ModuleType | Iterable[AnyPath | ByName | ModuleType]
NameList: TypeAlias = tuple[str, ...]
NameMap: TypeAlias = Mapping[str, str]


def _renaming(names: Names | NameMap) -> NameList | NameMap:
    return names if isinstance(names, Mapping) else parse_names(names)


def _tags(tags: Names) -> NameList:
    return parse_names(tags or ())


def _domains(ops: Names | NameMap) -> NameMap:
    """`Op:domain,...` as a dict. A TFLite custom op may be written `Custom:Op`, as refusals do."""
    if isinstance(ops, Mapping):
        return ops
    return dict(entry.removeprefix("Custom:").partition(":")[::2] for entry in parse_names(ops))


def _data(data: Samples) -> tuple[Path | ByName, ...]:
    each = [data] if isinstance(data, str | os.PathLike | Mapping) else list(data)
    if not all(isinstance(x, str | os.PathLike | Mapping) for x in each):
        raise UsageError("verify_data must be an .npz file, a dict of arrays, or a list of those")
    return tuple(x if isinstance(x, Mapping) else Path(x) for x in each)


def _custom_objects(given: CustomObjects) -> tuple[Any, ...]:
    """Each a dict, a module, a module's name, or the `Path` of a Python file."""
    each = list(given) if isinstance(given, list | tuple) else [given]
    if not all(isinstance(x, str | os.PathLike | Mapping | ModuleType) for x in each):
        raise UsageError("custom_objects must be a dict, a module, a .py file, or a list of those")
    return tuple(_python_source(x) if isinstance(x, str | os.PathLike) else x for x in each)


def _python_source(name: AnyPath) -> str | Path:
    path = Path(name)
    if path.suffix != ".py" and all(part.isidentifier() for part in str(name).split(".")):
        return str(name)
    if path.suffix != ".py" or not path.is_file():
        raise UsageError(f"there is no Python file {path}; give a .py file or a module's name")
    return path


def _paths(paths: Iterable[AnyPath]) -> tuple[Path, ...]:
    return tuple(map(Path, paths))


@dataclass(frozen=True)
class Options:
    """A source and what to do with it. docs/library.md describes each field."""

    source: Any = None
    _: KW_ONLY

    # The result.
    opset: int | str | None = None
    target: Parsed[AnyPath | None, str | None] = Parsed(os.fspath, None)
    optimize: bool = True
    float16: bool = False
    name: str | None = None

    # Which part of the source to read, and how.
    inputs: Parsed[Names | ByName | None, tuple[InputSpec, ...] | None] = Parsed(parse_inputs, None)
    outputs: Parsed[Names | None, NameList | None] = Parsed(parse_names, None)
    member: str | None = None
    tag: Parsed[Names | None, NameList | None] = Parsed(_tags, None)
    signature: str | None = None
    concrete_function: int | None = None
    input_signature: Any = None
    use_graph_names: bool = False
    use_default: Parsed[Names, NameList] = Parsed(parse_names, ())
    ignore_default: Parsed[Names, NameList] = Parsed(parse_names, ())
    set_inputs: Parsed[str | ByName | None, ByName | None] = Parsed(parse_values, None)
    expose_state: bool | None = None
    dequantize: bool = False
    custom_objects: Parsed[CustomObjects | None, tuple[Any, ...]] = Parsed(_custom_objects, ())
    allow_unsafe_keras: bool = False
    allow_outside_files: bool = False

    # The ONNX model's inputs and outputs.
    rename_inputs: Parsed[Names | NameMap, NameList | NameMap] = Parsed(_renaming, ())
    rename_outputs: Parsed[Names | NameMap, NameList | NameMap] = Parsed(_renaming, ())
    inputs_as_nchw: Parsed[Names, NameList] = Parsed(parse_names, ())
    outputs_as_nchw: Parsed[Names, NameList] = Parsed(parse_names, ())
    inputs_as_int64: Parsed[Names, NameList] = Parsed(parse_names, ())

    # Ops that tfconv has no handler for.
    handlers: Mapping[str, Callable[..., Any]] = field(default_factory=dict)
    custom_ops: Parsed[Names | NameMap | None, NameMap | None] = Parsed(_domains, None)
    extra_opsets: Mapping[str, int] = field(default_factory=dict)
    keep_unsupported: bool = False

    # Verification. A tolerance of None follows from the dtype.
    verify: bool = True
    require_verified: bool = False
    verify_data: Parsed[Samples | None, tuple[Path | ByName, ...]] = Parsed(_data, ())
    save_mismatch: Parsed[AnyPath | None, Path | None] = Parsed(Path, None)
    runtime: str | None = None
    rtol: float | None = None
    atol: float | None = None
    op_libraries: Parsed[Iterable[AnyPath], tuple[Path, ...]] = Parsed(_paths, ())

    progress: Callable[[str], object] = lambda stage: None

    def __post_init__(self) -> None:
        is_number = isinstance(self.opset, numbers.Integral) and not isinstance(self.opset, bool)
        if not is_number and self.opset not in (None, "auto"):
            raise UsageError(f"the opset must be a number or 'auto', not {self.opset!r}")
        for name, tolerance in (("rtol", self.rtol), ("atol", self.atol)):
            if tolerance is not None and not 0 <= tolerance < math.inf:
                raise UsageError(f"{name} must be zero or more, not {tolerance}")
        if self.require_verified and not self.verify:
            raise UsageError("a verified model is required, but verification is off; choose one")
        if self.runtime and not self.verify:
            raise UsageError(f"a model cannot be run in {self.runtime} with verification off")
        if self.verify and (missing := [path for path in self.op_libraries if not path.is_file()]):
            raise UsageError(f"there is no op library {missing[0]}")
