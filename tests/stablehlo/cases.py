"""Export a small JAX function or StableHLO module, convert it, and compare with XLA."""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace

import jax
import numpy as np
import tensorflow as tf
from jax.extend.backend import get_backend
from jax.extend.mlir import serialize_portable_artifact
from tensorflow.compiler.tf2xla.python import xla

import tfconv
from tests.support import assert_same, run_onnx

_ELEMENTS = {"float32": "f32", "int32": "i32", "int64": "i64", "bool": "i1"}


def export(function, *args, **options):
    """Open axes of one size share a dimension variable."""
    scope = jax.export.SymbolicScope()
    specs = []
    for x in args:
        sizes = [f"n{n}" if i in x.open_axes else str(n) for i, n in enumerate(x.array.shape)]
        shape = jax.export.symbolic_shape(",".join(sizes), scope=scope)
        specs.append(jax.ShapeDtypeStruct(shape, x.array.dtype))
    return jax.export.export(jax.jit(function), **options)(*specs)


def compare(source, arrays, expected, opsets, tolerance=None, **options):
    for opset in opsets or [18]:
        model = tfconv.convert_graph(source, opset=opset, verify=False, **options).model
        constants = {tensor.name for tensor in model.graph.initializer}
        names = [x.name for x in model.graph.input if x.name not in constants]
        feed = dict(zip(names, arrays, strict=True))
        actual = run_onnx(model, feed)
        for output, wanted in zip(model.graph.output, expected, strict=True):
            where = f"{output.name} at opset {opset}"
            assert_same(actual[output.name], np.asarray(wanted), where, tolerance, False)
    return model


@dataclass(frozen=True)
class JaxCase:
    """A function whose module holds `row` of the opset table."""

    row: str
    function: Callable
    args: tuple
    opset: int | None = None
    tolerance: float | None = None

    def but(self, **changes):
        return replace(self, **changes)

    def check(self, *opsets, **options):
        arrays = [x.array for x in self.args]
        with jax.enable_x64(any(array.itemsize == 8 for array in arrays)):
            exported = export(self.function, *self.args)
            expected = jax.tree.leaves(jax.jit(self.function)(*arrays))
        assert self.row.removeprefix("lapack.") in exported.mlir_module()
        kept = [arrays[index] for index in exported.module_kept_var_idx]
        return compare(exported, kept, expected, opsets, self.tolerance, **options)


def case(row, function, *args):
    return JaxCase(row, function, args)


def check(function, *args, opsets=(18,), tolerance=None, **options):
    """Compare `function` with JAX, and return the ONNX model."""
    return JaxCase("", function, args, tolerance=tolerance).check(*opsets, **options)


def graph_of(module, arrays, results):
    """A GraphDef that calls a serialized module. Its results are named y0, y1 and so on."""
    with tf.Graph().as_default() as graph:
        xs = [tf.compat.v1.placeholder(x.dtype, x.shape, f"x{i}") for i, x in enumerate(arrays)]
        dtypes, shapes = [y.dtype for y in results], [y.shape for y in results]
        ys = xla.call_module(
            xs, version=9, module=module, Tout=dtypes, Sout=shapes, platforms=["CPU"]
        )
        for index, y in enumerate(ys):
            tf.identity(y, name=f"y{index}")
    return graph.as_graph_def()


def module_text(body, arrays):
    """`body` takes %x0, %x1 and so on, and ends in a return. [2xf32] is short for a tensor type."""
    types = ["x".join([*map(str, x.shape), _ELEMENTS[x.dtype.name]]) for x in arrays]
    parameters = ", ".join(f"%x{i}: [{kind}]" for i, kind in enumerate(types))
    text = f"func.func @main({parameters}) -> ({body.rpartition(' : ')[2]}) {{\n{body}\n}}"
    return re.sub(r"\[((?:\d+x)*(?:[fi]\d+))\]", r"tensor<\1>", text)


def serialized(text):
    return serialize_portable_artifact(text, "1.8.0")


@dataclass(frozen=True)
class TextCase:
    """For an op that JAX does not write."""

    row: str
    body: str
    args: tuple
    opset: int | None = None

    def check(self, *opsets):
        arrays = [x.array for x in self.args]
        text, backend = module_text(self.body, arrays), get_backend()
        assert self.row in text
        program = backend.compile_and_load(text, backend.devices()[:1])
        expected = [np.asarray(y) for y in program.execute([*map(jax.device_put, arrays)])]
        # A portable artifact would have CHLO's ops decomposed.
        module = text.encode() if "chlo." in text else serialized(text)
        return compare(graph_of(module, arrays, expected), arrays, expected, opsets)


def text(row, body, *args):
    return TextCase(row, body, args)
