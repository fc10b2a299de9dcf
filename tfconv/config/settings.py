"""The keyword arguments of `convert_graph`, checked and sorted by the stage that needs them."""

from __future__ import annotations

import math
import numbers
import os
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeAlias

from tfconv.config.names import parse_inputs, parse_names
from tfconv.config.requests import ReadOptions, VerifyOptions
from tfconv.errors import UsageError

Names: TypeAlias = str | Iterable[str]
AnyPath: TypeAlias = str | os.PathLike[str]


@dataclass(frozen=True, kw_only=True)
class Settings:
    """Each field is described in docs/library.md."""

    opset: int | str | None = None
    target: AnyPath | None = None
    optimize: bool = True
    name: str | None = None

    inputs: Names | Mapping[str, Any] | None = None
    outputs: Names | None = None
    tag: Names | None = None
    signature: str | None = None
    concrete_function: int | None = None
    input_signature: Any = None
    use_graph_names: bool = False
    use_default: Names = ()
    ignore_default: Names = ()
    expose_state: bool = False
    dequantize: bool = False
    allow_unsafe_keras: bool = False
    allow_outside_files: bool = False

    rename_inputs: Names | Mapping[str, str] = ()
    rename_outputs: Names | Mapping[str, str] = ()
    inputs_as_nchw: Names = ()
    outputs_as_nchw: Names = ()

    handlers: Mapping[str, Callable[..., Any]] = field(default_factory=dict)
    custom_ops: Names | Mapping[str, str] = ()
    extra_opsets: Mapping[str, int] = field(default_factory=dict)
    keep_unsupported: bool = False

    verify: bool = True
    verify_data: AnyPath | Mapping[str, Any] | None = None
    rtol: float | None = None
    atol: float | None = None
    op_libraries: Iterable[AnyPath] = ()

    progress: Callable[[str], object] = lambda stage: None

    def __post_init__(self) -> None:
        if self.opset not in (None, "auto") and not _is_whole_number(self.opset):
            raise UsageError(f"the opset must be a number or 'auto', not {self.opset!r}")
        for name, tolerance in (("rtol", self.rtol), ("atol", self.atol)):
            if tolerance is not None and not 0 <= tolerance < math.inf:
                raise UsageError(f"{name} must be zero or more, not {tolerance}")

    def for_reading(self) -> ReadOptions:
        return ReadOptions(
            inputs=None if self.inputs is None else parse_inputs(self.inputs),
            outputs=None if self.outputs is None else parse_names(self.outputs),
            tags=None if self.tag is None else parse_names(self.tag or ()),
            signature=self.signature,
            concrete_function=self.concrete_function,
            input_signature=self.input_signature,
            use_graph_names=self.use_graph_names,
            use_default=parse_names(self.use_default),
            ignore_default=parse_names(self.ignore_default),
            expose_state=self.expose_state,
            dequantize=self.dequantize,
            allow_unsafe_keras=self.allow_unsafe_keras,
            allow_outside_files=self.allow_outside_files,
        )

    def for_verifying(self) -> VerifyOptions:
        data = self.verify_data
        libraries = tuple(map(Path, self.op_libraries))
        if missing := [path for path in libraries if not path.is_file()]:
            raise UsageError(f"there is no op library {missing[0]}")
        return VerifyOptions(
            data=Path(data) if isinstance(data, str | os.PathLike) else data,
            rtol=self.rtol,
            atol=self.atol,
            op_libraries=libraries,
        )


def _is_whole_number(number: object) -> bool:
    return isinstance(number, numbers.Integral) and not isinstance(number, bool)
