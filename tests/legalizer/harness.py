"""Build a few ONNX nodes, and run them as they are and as the legalizer restates them."""

from dataclasses import dataclass

import numpy as np
import onnx
import onnxruntime
from onnx.reference import ReferenceEvaluator
from onnxruntime.capi import onnxruntime_pybind11_state as runtime_errors

from tests.seeding import generator
from tfconv.ir import Builder, Context, DType, Graph, Origin, dims
from tfconv.ir.schemas import CANONICAL_OPSET, canonical_schema
from tfconv.legalizer import legalize
from tfconv.target import Target
from tfconv.verify.runtimes.lifting import lift
from tfconv.writer import OnnxModel

SPECIAL = np.array([np.nan, np.inf, -np.inf, 0, 1e-20, -2.5, 3.5, -40], np.float32)


def floats(*shape, dtype=np.float32, scale=3):
    return np.asarray(generator().uniform(-scale, scale, shape), dtype)


def ints(*shape, low=-9, high=9, dtype=np.int32):
    return np.asarray(generator().integers(low, high, shape, dtype, endpoint=True))


def bools(*shape):
    return np.asarray(generator().random(shape) < 0.5)


def words(*items):
    return np.array(items, object)


@dataclass
class Converted:
    model: onnx.ModelProto
    notes: list
    feed: dict

    @property
    def ops(self):
        return ops_of(self.model.graph)

    def run(self):
        is_old = self.model.opset_import[0].version < 7
        return _run(lift(self.model) if is_old else self.model, self.feed)


class Nodes:
    """What `body(b, *inputs)` builds. With `dynamic`, no input has a fixed size."""

    def __init__(self, body, *arrays, dynamic=False):
        self.body, self.dynamic = body, dynamic
        self.feed = {f"x{index}": np.asarray(array) for index, array in enumerate(arrays)}

    def build(self, target):
        graph, context = Graph(), Context(target)
        for name, array in self.feed.items():
            is_open = self.dynamic is True or name in (self.dynamic or ())
            shape = dims.unknown_shape(array.ndim) if is_open else array.shape
            graph.add_input(DType.of(array.dtype), shape, name)
        results = self.body(Builder(context, graph, Origin("Source", "the/node")), *graph.inputs)
        graph.outputs = results if isinstance(results, list) else [results]
        return graph, context

    def canonical(self, opset=CANONICAL_OPSET):
        graph, _ = self.build(Target())
        opset = max(opset, *(canonical_schema(node.op).since for node in graph.walk()))
        return _written(graph, opset).skeleton

    def expected(self):
        """By onnxruntime, or by onnx's own evaluator where that has no kernel."""
        model = self.canonical()
        try:
            return _run(model, self.feed)
        except (runtime_errors.InvalidGraph, runtime_errors.NotImplemented, runtime_errors.Fail):
            with np.errstate(all="ignore"):
                return ReferenceEvaluator(model).run(None, self.feed)

    def convert(self, opset=None, profile=None):
        graph, context = self.build(Target(opset, profile))
        legalize(graph, context)
        written = _written(graph, context.target.opset)
        written.check()
        return Converted(written.skeleton, list(context.notes), self.feed)

    def check(self, opset=None, profile=None, expected=None):
        converted = self.convert(opset, profile)
        pairs = zip(converted.run(), expected or self.expected(), strict=True)
        for actual, wanted in pairs:
            assert_same(actual, np.asarray(wanted), f"at opset {opset} for {profile}")
        return converted


def one(op, *inputs, outputs=1, dynamic=False, **attrs):
    """A single node. Its arrays are fed, and its lists and numbers are constants."""

    def body(b, *values):
        fed = iter(values)
        operands = [next(fed) if isinstance(x, np.ndarray) else x for x in inputs]
        return b.emit(op, operands, attrs, outputs)

    nodes = Nodes(body, *(x for x in inputs if isinstance(x, np.ndarray)), dynamic=dynamic)
    nodes.op = op
    return nodes


def assert_same(actual, expected, where):
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape), where
    if expected.dtype.kind != "f":
        np.testing.assert_array_equal(actual, expected, where)
        return
    tolerance = {2: 4e-3, 4: 2e-6, 8: 1e-14}[expected.itemsize]
    scale = np.abs(expected[np.abs(expected) < 1e4]).max(initial=1e-3)
    np.testing.assert_allclose(actual, expected, tolerance, tolerance * scale, err_msg=where)


def ops_of(graph):
    inner = [ops_of(a.g) for node in graph.node for a in node.attribute if a.HasField("g")]
    return {node.op_type for node in graph.node}.union(*inner)


def _written(graph, opset):
    model = OnnxModel(graph, [f"y{i}" for i in range(len(graph.outputs))], "test", opset, {})
    assert not model.weights, "keep a test's constants small"
    return model


def _run(model, feed):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 4
    options.add_session_config_entry("session.disable_quant_qdq", "1")
    return onnxruntime.InferenceSession(model.SerializeToString(), options).run(None, feed)
