"""The only code that calls MLIR. It runs as a script, since a damaged module can crash the parser.

    mlir_process.py MODULE RESULT describe CONSTANTS
    mlir_process.py MODULE RESULT expose PLACES

`describe` writes the functions as JSON, and the bytes of their constants to a second file.
`expose` writes a module whose `main` also returns the values at PLACES, a JSON file.
"""

from __future__ import annotations

import json
import re
import sys
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from jaxlib.mlir import ir as _ir
from jaxlib.mlir._mlir_libs import _jax_mlir_ext
from jaxlib.mlir.dialects import chlo, sdy
from jaxlib.mlir.dialects import stablehlo as _stablehlo

ir: Any = _ir
stablehlo: Any = _stablehlo

_VERSIONED = re.compile(rb"ML\xefR.StableHLO_v([\d.]+)", re.DOTALL)
_ENUM = re.compile(r"#\w+<\w+ (\w+)>")
_FRAME = re.compile(r'"([^"]+\.(?:py|ipynb))":(\d+)')
_DIMENSION_NUMBERS = {
    "#stablehlo.conv<": stablehlo.ConvDimensionNumbers,
    "#stablehlo.dot<": stablehlo.DotDimensionNumbers,
    "#stablehlo.gather<": stablehlo.GatherDimensionNumbers,
    "#stablehlo.scatter<": stablehlo.ScatterDimensionNumbers,
}
_SPARE_MEMORY = 2**31


def load(data: bytes) -> Any:
    """The verified module, upgraded to the installed version of StableHLO."""
    context, registry = ir.Context(), ir.DialectRegistry()
    context.enable_multithreading(False)
    _jax_mlir_ext.register_dialects(registry)
    context.append_dialect_registry(registry)
    dialect: Any
    for dialect in (stablehlo, chlo, sdy):
        dialect.register_dialect(context)
    context.load_all_available_dialects()
    if version := _VERSIONED.match(data):
        written, known = version[1].decode(), stablehlo.get_current_version()
        if stablehlo.get_smaller_version(written, known) != written:
            sys.exit(f"it has version {written}, and the installed jaxlib reads up to {known}")
        module = stablehlo.deserialize_portable_artifact(context, data)
    else:
        module = ir.Module.parse(data, context)
    module.operation.verify()
    return module


def functions_of(module: Any) -> dict[str, Any]:
    functions = [op.operation for op in module.body if op.operation.name == "func.func"]
    return {op.attributes["sym_name"].value: op for op in functions if len(op.regions[0].blocks)}


class Describer:
    """Turns blocks into lists and dicts. A value is a number, and a type is [element, sizes]."""

    def __init__(self, constants: BinaryIO) -> None:
        self._constants = constants
        self._numbers: dict[Any, int] = {}

    def block(self, block: Any) -> dict[str, Any]:
        return {
            "arguments": [self._define(value) for value in block.arguments],
            "names": [_argument_name(value) for value in block.arguments],
            "ops": [self._op(op.operation) for op in block],
        }

    def _define(self, value: Any) -> list[Any]:
        number = self._numbers.setdefault(value, len(self._numbers))
        if not isinstance(value.type, ir.RankedTensorType):
            return [number, str(value.type), None]
        return [number, str(value.type.element_type), [max(n, -1) for n in value.type.shape]]

    def _op(self, op: Any) -> dict[str, Any]:
        attrs: dict[str, Any] = {}
        for name in op.attributes:
            if name == "value" and op.name.endswith(".constant"):
                attrs["offset"] = self._constants.tell()
                attrs["size"] = self._constants.write(_bytes_of(op))
            elif name.endswith("dimension_numbers"):
                attrs |= _dimension_numbers(op.attributes[name])
            else:
                attrs[name] = _plain(op.attributes[name])
        frame = _FRAME.search(str(op.location))
        return {
            "name": op.name,
            "operands": [self._numbers[value] for value in op.operands],
            "attrs": attrs,
            "regions": [self.block(region.blocks[0]) for region in op.regions],
            "results": [self._define(value) for value in op.results],
            "location": f"{frame[1]}:{frame[2]}" if frame else "",
        }


def _bytes_of(constant: Any) -> bytes:
    """A splat gives one element. A type that tfconv lacks gives nothing."""
    element = str(constant.result.type.element_type)
    if re.fullmatch(r"i1|u?i(8|16|32|64)|f(16|32|64)", element):
        array = np.asarray(dense := constant.attributes["value"])
        return (array.flat[0] if dense.is_splat else array).tobytes()
    if not re.fullmatch(r"bf16|complex<f(32|64)>", element):
        return b""
    # The bindings have no buffer for these, so read the printed form.
    text = constant.get_asm(use_local_scope=True).rpartition("dense<")[2].partition(">")[0]
    if text.startswith('"0x'):
        return bytes.fromhex(text.split('"')[1][2:])
    width = 2 if element == "bf16" else int(element[9:11]) // 8
    return b"".join(_float_bytes(word, width) for word in re.findall(r"[-+.\w]+", text))


def _float_bytes(word: str, width: int) -> bytes:
    if word.startswith("0x"):
        return int(word, 16).to_bytes(width, "little")
    if width == 2:  # The nearest bfloat16, since the printed digits are rounded.
        return (int(np.float32(word).view(np.uint32)) + 0x8000).to_bytes(4, "little")[2:]
    return np.array(word, f"<f{width}").tobytes()


def _dimension_numbers(attribute: Any) -> dict[str, Any]:
    for prefix, kind in _DIMENSION_NUMBERS.items():
        if str(attribute).startswith(prefix):
            fields = [name for name, field in vars(kind).items() if isinstance(field, property)]
            return {name: getattr(kind(attribute), name) for name in fields}
    return {}


def _plain(attribute: Any) -> Any:
    if isinstance(attribute, ir.StringAttr):
        return attribute.value_bytes.decode(errors="replace")
    if isinstance(attribute, ir.BoolAttr | ir.IntegerAttr | ir.FloatAttr | ir.FlatSymbolRefAttr):
        return attribute.value
    if isinstance(attribute, ir.DenseI64ArrayAttr | ir.DenseBoolArrayAttr):
        return list(attribute)
    if isinstance(attribute, ir.DenseIntElementsAttr):
        return np.reshape(list(attribute), attribute.type.shape).tolist()
    if isinstance(attribute, ir.ArrayAttr):
        return [_plain(item) for item in attribute]
    if isinstance(attribute, ir.DictAttr):
        return {entry.name: _plain(entry.attr) for entry in attribute}
    enum = _ENUM.fullmatch(str(attribute))
    return enum[1] if enum else None


def _argument_name(value: Any) -> str:
    name = re.fullmatch(r'loc\("([^"]+)"\)', str(value.location))
    return name[1] if name else ""


def expose(module: Any, function: Any, places: list[list[int]]) -> None:
    """Append results to `function`. A place is the positions of calls, of an op, and a port."""
    block = function.regions[0].blocks[0]
    ops = [op.operation for op in block]
    values = {tuple(p): ops[p[0]].results[p[1]] for p in places if len(p) == 2}
    swaps = []
    for position in sorted({place[0] for place in places if len(place) > 2}):
        call, inner = ops[position], [p for p in places if len(p) > 2 and p[0] == position]
        key = "callee" if call.name == "func.call" else "decomposition"
        # Other calls of the same function must keep its results.
        callee = functions_of(module)[call.attributes[key].value].clone(ip=False).operation
        name = f"exposed_{len(module.body.operations)}"
        callee.attributes["sym_name"] = ir.StringAttr.get(name)
        module.body.append(callee)
        expose(module, callee, [place[1:] for place in inner])
        wider = ir.Operation.create(
            "func.call",
            callee.attributes["function_type"].value.results,
            list(call.operands),
            {"callee": ir.FlatSymbolRefAttr.get(name)},
            ip=ir.InsertionPoint(call),
        )
        values.update(zip(map(tuple, inner), list(wider.results)[len(call.results) :], strict=True))
        swaps.append((call, wider))
    results = [*ops[-1].operands, *(values[tuple(place)] for place in places)]
    ir.Operation.create("func.return", [], results, ip=ir.InsertionPoint(ops[-1]))
    signature = ir.FunctionType.get([x.type for x in block.arguments], [y.type for y in results])
    function.attributes["function_type"] = ir.TypeAttr.get(signature)
    if "res_attrs" in function.attributes:
        del function.attributes["res_attrs"]
    ops[-1].erase()
    for call, wider in swaps:
        for old, new in zip(call.results, wider.results, strict=False):
            old.replace_all_uses_with(new)
        call.erase()


def main(source: str, result: str, command: str, other: str) -> None:
    data = Path(source).read_bytes()
    if sys.platform == "linux":  # A damaged count must not take the machine's memory.
        import resource

        ceiling = resource.getrlimit(resource.RLIMIT_DATA)[0]
        wanted = _SPARE_MEMORY + 16 * len(data)
        resource.setrlimit(resource.RLIMIT_DATA, (ceiling if 0 < ceiling < wanted else wanted,) * 2)
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    module = load(data)
    if command == "describe":
        with open(other, "wb") as constants:
            describe, functions = Describer(constants).block, functions_of(module)
            blocks = {name: describe(op.regions[0].blocks[0]) for name, op in functions.items()}
        Path(result).write_text(json.dumps(blocks))
        return
    with module.context, ir.Location.unknown():
        expose(module, functions_of(module)["main"], json.loads(Path(other).read_text()))
    if version := _VERSIONED.match(data):
        data = stablehlo.serialize_portable_artifact(module, version[1].decode(), True)
    else:
        data = str(module).encode()
    Path(result).write_bytes(data)


if __name__ == "__main__":
    main(*sys.argv[1:])
