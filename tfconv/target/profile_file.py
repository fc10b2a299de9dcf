"""Read a profile from YAML, and name the line of any mistake in it."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import replace
from difflib import get_close_matches
from functools import cache
from pathlib import Path
from typing import Any, NoReturn

import onnx
import yaml

from tfconv.errors import UsageError
from tfconv.ir import DType
from tfconv.target.profile import (
    ALIASES,
    BUILT_IN,
    DEFAULT,
    RUNTIMES,
    OpEntry,
    Profile,
    built_in_profiles,
)
from tfconv.target.restrictions import RULES

VERSION = 1
_FIELDS = """version name description extends format opsets dtypes edge_dtypes narrows
    runtime int8_weights recurrent_guards ops without kernels""".split()
_DTYPES = {str(dtype): dtype for dtype in DType if not dtype.is_handle and not dtype.is_complex}
_DTYPES |= {"float": DType.FLOAT32, "double": DType.FLOAT64}  # As ONNX calls them.
_KINDS = {
    bool: "true or false",
    int: "a whole number",
    str: "text",
    list: "a list",
    dict: "a mapping",
}
_TF2ONNX_TARGETS = ("caffe2", "nhwc", "rs4", "rs5", "rs6")
# ONNX has dropped these experimental ops, and old runtimes still list them.
_RETIRED_OPS = ("ImageScaler", "ParametricSoftplus", "ScaledTanh")


def read_profile(name_or_file: str, extended_by: tuple[Path, ...] = ()) -> Profile:
    name = ALIASES.get(name_or_file, name_or_file)
    if name in built_in_profiles():
        return _built_in(name)
    path = extended_by[-1].parent / name if extended_by else Path(name)
    if path.resolve() in [earlier.resolve() for earlier in extended_by]:
        raise UsageError(f"the profile {path} extends itself")
    if not name or not path.exists():
        if set(name.split(",")) <= set(_TF2ONNX_TARGETS):
            cause = f"{name} is a target of tf2onnx that is not offered"
        else:
            cause = f"there is no profile {name!r}"
        known = ", ".join([*built_in_profiles(), *ALIASES])
        raise UsageError(f"{cause}: give a YAML file, or one of {known}")
    return _profile(_Item.load(path), extended_by)


@cache
def _built_in(name: str) -> Profile:
    return _profile(_Item.load(BUILT_IN / f"{name}.yaml"), ())


class _Item:
    """A piece of the file, which knows its line."""

    def __init__(self, path: Path, data: Any, node: Any, label: str) -> None:
        self.path, self.data, self.node, self.label = path, data, node, label

    @staticmethod
    def load(path: Path) -> _Item:
        try:
            text = path.read_bytes()
            return _Item(
                path, yaml.safe_load(text), yaml.compose(text, yaml.SafeLoader), "a profile"
            )
        except OSError as error:
            raise UsageError(f"cannot read the profile {path}: {error.strerror}") from error
        except yaml.MarkedYAMLError as error:
            line = error.problem_mark.line + 1 if error.problem_mark else 1
            cause = " ".join(filter(None, (error.context, error.problem)))
            raise UsageError(f"{path}, line {line}: not valid YAML: {cause}") from error
        except (yaml.YAMLError, ValueError, RecursionError) as error:
            cause = str(error).partition("\n")[0]
            raise UsageError(f"{path} is not valid YAML in UTF-8 or UTF-16: {cause}") from error

    def fail(self, problem: str) -> NoReturn:
        line = self.node.start_mark.line + 1 if self.node else 1
        raise UsageError(f"{self.path}, line {line}: {problem}")

    def of(self, kind: type) -> Any:
        if type(self.data) is not kind:
            self.fail(f"{self.label} must be {_KINDS[kind]}")
        return self.data

    def among(self, known: Collection[str] | None, what: str) -> str:
        name = self.of(str)
        if known is not None and name not in known:
            close = get_close_matches(name, known, 1) or [
                n for n in known if n.lower() == name.lower()
            ]
            hint = f"; did you mean {close[0]}?" if close else ""
            choices = f"; choose from {', '.join(known)}" if len(known) < 24 else ""
            self.fail(f"{name!r} is not {what}{hint or choices}")
        return name

    def items(self) -> list[_Item]:
        pairs = zip(self.of(list), self.node.value, strict=True)
        return [_Item(self.path, data, node, f"each entry of {self.label}") for data, node in pairs]

    def fields(self, known: Collection[str] | None, what: str) -> dict[str, _Item]:
        data, found = self.of(dict), {}
        for key_node, node in self.node.value:
            key = _Item(self.path, key_node.value, key_node, "a key")
            name = key.among(known, what)
            if name not in data:
                key.fail(f"the key {name!r} must be plain text")
            if name in found:
                key.fail(f"{name} is given twice")
            found[name] = node
        return {name: _Item(self.path, data[name], node, name) for name, node in found.items()}

    def dtype(self) -> DType:
        return _DTYPES[self.among(_DTYPES, "a dtype")]

    def dtypes(self) -> frozenset[DType]:
        return frozenset(item.dtype() for item in self.items())


def _profile(root: _Item, extended_by: tuple[Path, ...]) -> Profile:
    fields = {} if root.data is None else root.fields(_FIELDS, "a field of a profile")
    if "version" not in fields:
        root.fail(f"a profile needs the line `version: {VERSION}`")
    if fields["version"].of(int) != VERSION:
        fields["version"].fail(f"this tfconv reads profiles of version {VERSION} only")

    base = Profile("", ops=frozenset() if "ops" in fields else None)
    if extends := fields.get("extends"):
        name = extends.of(str)
        try:
            base = read_profile(name, (*extended_by, root.path))
        except UsageError as error:
            extends.fail(str(error))
    readers = {
        "name": lambda item: item.of(str),
        "description": lambda item: item.of(str),
        "format": lambda item: item.among(("onnx", "tflite"), "a format"),
        "opsets": lambda item: _opsets(item, base.opsets),
        "dtypes": _Item.dtypes,
        "edge_dtypes": _Item.dtypes,
        "narrows": _narrows,
        "runtime": lambda item: item.among(RUNTIMES, "a runtime that tfconv can run"),
        "int8_weights": lambda item: item.of(bool),
        "recurrent_guards": lambda item: item.of(bool),
        "kernels": _kernels,
    }
    changes = {name: read(fields[name]) for name, read in readers.items() if name in fields}
    profile = replace(base, **{"name": root.path.stem, **changes})
    return _with_ops(profile, fields.get("ops"), fields.get("without"))


def _opsets(item: _Item, inherited: range) -> range:
    ends = {name: end.of(int) for name, end in item.fields(("min", "max"), "a bound").items()}
    first, last = ends.get("min", inherited[0]), ends.get("max", inherited[-1])
    if not DEFAULT.opsets[0] <= first <= last <= DEFAULT.opsets[-1]:
        item.fail(f"opsets must run upwards, within {DEFAULT.opsets[0]} to {DEFAULT.opsets[-1]}")
    return range(first, last + 1)


def _narrows(item: _Item) -> dict[DType, DType]:
    return {_DTYPES[wide]: to.dtype() for wide, to in item.fields(_DTYPES, "a dtype").items()}


def _kernels(item: _Item) -> dict[str, tuple[str, ...]]:
    groups = item.fields(None, "a kernel").items()
    return {name: tuple(op.of(str) for op in ops.items()) for name, ops in groups}


def _with_ops(profile: Profile, ops: _Item | None, without: _Item | None) -> Profile:
    known = _parameters_by_op() if profile.format == "onnx" else None
    what = "an ONNX op"
    if ops is None:
        entries = {}
    elif isinstance(ops.data, list):
        entries = {item.among(known, what): OpEntry() for item in ops.items()}
    else:
        entries = {
            op: _entry(item, known and known[op]) for op, item in ops.fields(known, what).items()
        }
    removed = {item.among(known, what) for item in without.items()} if without else set()
    return replace(
        profile,
        ops=None if profile.ops is None else profile.ops.union(entries) - removed,
        without=profile.without.difference(entries) | removed,
        limits={**profile.limits, **entries},
    )


def _entry(item: _Item, parameters: Collection[str] | None) -> OpEntry:
    if item.data is None:
        return OpEntry()
    if parameters is None:
        item.fail("a TFLite operator takes no rules")
    fields = item.fields(["dtypes", *RULES], "a rule")
    dtypes = fields.pop("dtypes").dtypes() if "dtypes" in fields else None
    for name, field in fields.items():
        if RULES[name].ops and item.label not in RULES[name].ops:
            field.fail(f"{name} is a rule for {' and '.join(RULES[name].ops)} only")
    rules = {name: _argument(field, item.label, parameters) for name, field in fields.items()}
    return OpEntry(dtypes, {name: given for name, given in rules.items() if given is not False})


def _argument(item: _Item, op: str, parameters: Collection[str]) -> Any:
    kind, what = RULES[item.label].argument, f"an input or attribute of {op}"
    if kind in ("flag", "number"):
        return item.of(bool if kind == "flag" else int)
    if kind == "numbers":
        return [each.of(int) for each in item.items()]
    if kind == "names":
        return [each.among(parameters, what) for each in item.items()]
    fields = item.fields(parameters, what).items()
    if kind == "limits":
        return {name: limit.of(int) for name, limit in fields}
    return {name: [_plain(each) for each in options.items()] for name, options in fields}


def _plain(item: _Item) -> Any:
    if not isinstance(item.data, str | int | float):
        item.fail(f"{item.label} must be a word or a number")
    return item.data


@cache
def _parameters_by_op() -> dict[str, list[str]]:
    """The names of each op's inputs and attributes, at any opset."""
    names: dict[str, set[str]] = {op: set() for op in _RETIRED_OPS}
    for schema in onnx.defs.get_all_schemas_with_history():
        own = names.setdefault(schema.name, set())
        own.update(schema.attributes, (formal.name for formal in schema.inputs))
    return {op: sorted(own) for op, own in sorted(names.items())}
