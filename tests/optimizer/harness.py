"""Build an ONNX graph with the builder, run passes over it, and see that its results stay."""

import numpy as np
import onnx
import onnxruntime

from tests.support import assert_same
from tfconv.ir import Builder, Context, DType, Graph, Origin
from tfconv.ir.dims import unknown
from tfconv.legalizer import legalize
from tfconv.optimizer import PASSES, optimize
from tfconv.target import Target
from tfconv.writer import OnnxModel


def build(body, shapes, passes=(), opset=18, dtype=DType.FLOAT32):
    """The model of `body(b, *inputs)`. A name in a shape is a dynamic size."""
    context, graph, symbols = Context(Target(opset)), Graph(), {}
    for index, shape in enumerate(shapes):
        dims = [symbols.setdefault(n, unknown()) if isinstance(n, str) else n for n in shape]
        graph.add_input(dtype, tuple(dims), f"x{index}")
    results = body(Builder(context, graph, Origin("Test", "test")), *graph.inputs)
    graph.outputs = results if isinstance(results, list) else [results]
    graph.prune()
    optimize(graph, context, passes)
    legalize(graph, context)
    model = OnnxModel(graph, [f"y{i}" for i in range(len(graph.outputs))], "test", opset, {})
    model.check()
    return onnx.ModelProto.FromString(b"".join(map(bytes, model.chunks())))


def session(model):
    """With onnxruntime's own rewrites off, so that it runs just what the model says."""
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    options.log_severity_level = 4
    return onnxruntime.InferenceSession(model.SerializeToString(), options)


def feed(shapes, sizes, rng, dtype=DType.FLOAT32):
    return {
        f"x{index}": rng.uniform(-4, 4, [sizes.get(n, n) for n in shape]).astype(dtype.numpy)
        for index, shape in enumerate(shapes)
    }


def optimized(body, *shapes, opset=18, dtype=DType.FLOAT32, values=None):
    """The ops of the optimized model, in order, once it has given the plain model's results."""
    plain, model = (build(body, shapes, passes, opset, dtype) for passes in ((), PASSES))
    inputs = feed(shapes, {"n": 2, "h": 6, "w": 5}, np.random.default_rng(0), dtype)
    if values is not None:
        inputs["x0"] = np.array(values, dtype.numpy)
    results = (session(each).run(None, inputs) for each in (model, plain))
    for actual, expected in zip(*results, strict=True):
        assert_same(actual, expected)
    return [node.op_type for node in model.graph.node]
