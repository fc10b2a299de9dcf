"""A StableHLO module as plain data. jaxlib parses it, in a process of its own."""

from __future__ import annotations

import json
import math
import os
import re
import subprocess
import sys
from collections.abc import Sequence
from functools import lru_cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

from tfconv.errors import ReadError
from tfconv.ir import Array, DType, Tensor
from tfconv.readers.scratch import Scratch

Block: TypeAlias = dict[str, Any]
Op: TypeAlias = dict[str, Any]
"""See `mlir_process.Describer` for the keys of both."""

_DTYPES = {
    "i1": DType.BOOL,
    "bf16": DType.BFLOAT16,
    **{f"i{bits}": DType[f"INT{bits}"] for bits in (8, 16, 32, 64)},
    **{f"ui{bits}": DType[f"UINT{bits}"] for bits in (8, 16, 32, 64)},
    **{f"f{bits}": DType[f"FLOAT{bits}"] for bits in (16, 32, 64)},
    **{f"complex<f{bits}>": DType[f"COMPLEX{2 * bits}"] for bits in (32, 64)},
}
_SECONDS = 60
_BYTES_PER_FURTHER_SECOND = 20_000


class Module:
    """`functions` has the block of each function. Constants stay in a temporary file."""

    def __init__(self, data: bytes) -> None:
        self._folder = Scratch()
        self._constants = self._folder.path / "constants"
        self.functions: dict[str, Block] = json.loads(_run(data, "describe", self._constants))
        if "main" not in self.functions:
            raise ReadError("its StableHLO module has no main function; export it again")

    def tensor(self, constant: Op, dtype: DType, shape: tuple[int, ...]) -> Tensor:
        offset, count = constant["attrs"]["offset"], math.prod(shape)
        if constant["attrs"]["size"] != count * dtype.numpy.itemsize:
            raise ReadError("its StableHLO module has a constant of the wrong size")

        def load() -> Array:
            return np.fromfile(self._constants, dtype.numpy, count, offset=offset).reshape(shape)

        tensor = Tensor(dtype, shape, load)
        return tensor if tensor.is_large else Tensor.of(load())


@lru_cache(maxsize=1)
def parse(data: bytes) -> Module:
    """The last module is kept, since a source may be read several times."""
    return Module(data)


def callees(op: Op) -> list[str]:
    """The functions that an op calls."""
    attrs = op["attrs"]
    key = {"func.call": "callee", "stablehlo.composite": "decomposition"}.get(op["name"])
    is_custom = op["name"] == "stablehlo.custom_call"
    return [attrs[key]] if key else attrs.get("called_computations", []) if is_custom else []


def dtype_of(element: str) -> DType:
    if element not in _DTYPES:
        raise ReadError(
            f"its StableHLO module uses the type {element!r}, which is not supported; "
            "export it with floats and integers of the usual widths"
        )
    return _DTYPES[element]


def with_more_results(data: bytes, places: Sequence[Sequence[int]]) -> bytes:
    """The module, with a `main` that also returns these values. See `mlir_process.expose`."""
    with Scratch() as folder:
        (folder / "places").write_text(json.dumps(places))
        return _run(data, "expose", folder / "places")


def require(package: str) -> None:
    if not find_spec(package):
        raise ReadError(f"reading a JAX model needs {package}: pip install 'tfconv[jax]'")


def _run(data: bytes, command: str, argument: Path) -> bytes:
    require("jaxlib")
    script, seconds = Path(__file__).with_name("mlir_process.py"), _time_limit(data)
    # The child finds its packages where this process does, and needs no threads for algebra.
    settings = {"PYTHONPATH": os.pathsep.join(filter(None, sys.path)), "OPENBLAS_NUM_THREADS": "1"}
    with Scratch() as folder:
        (folder / "module").write_bytes(data)
        try:
            child = subprocess.run(
                [sys.executable, script, folder / "module", folder / "result", command, argument],
                stdin=subprocess.DEVNULL,
                capture_output=True,
                env=os.environ | settings,
                timeout=seconds,
            )
        except subprocess.TimeoutExpired as error:
            raise _unreadable(f"the parser did not finish in {seconds} seconds") from error
        if child.returncode:
            raise _unreadable(_complaint(child.returncode, child.stderr.decode(errors="replace")))
        return (folder / "result").read_bytes()


def _time_limit(data: bytes) -> int:
    return _SECONDS + len(data) // _BYTES_PER_FURTHER_SECOND


def _complaint(status: int, errors: str) -> str:
    """MLIR's first diagnostic, or else the last line of the traceback."""
    if status != 1 or not errors.strip():
        return "it crashes the parser"
    diagnostic = re.search(r"\berror: (.+)", errors)
    return repr((diagnostic[1] if diagnostic else errors.strip().splitlines()[-1])[:200])


def _unreadable(cause: str) -> ReadError:
    return ReadError(
        f"its StableHLO module cannot be read: {cause}; copy or export it again, "
        "or upgrade jaxlib if a newer JAX wrote it"
    )
