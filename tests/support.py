"""Build a small TensorFlow graph, convert it, and compare the two runtimes."""

import inspect
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np
import onnx
import onnxruntime
import tensorflow as tf

import tfconv
from tests.seeding import generator

raw = tf.raw_ops
NEWEST_OPSET = min(28, onnx.defs.onnx_opset_version())


@dataclass(frozen=True)
class Fed:
    """An argument that becomes a model input. The axes in `open_axes` have no fixed size."""

    array: np.ndarray
    open_axes: tuple = ()

    def open(self, *axes):
        """With these axes dynamic, or all of them."""
        return replace(self, open_axes=axes or tuple(range(self.array.ndim)))

    @property
    def shape(self):
        return [None if i in self.open_axes else n for i, n in enumerate(self.array.shape)]


def fed(data, dtype=None):
    """Python's ints become int32 and its floats float32, as in TensorFlow."""
    if dtype is None and not isinstance(data, np.ndarray | np.generic):
        dtype = {"i": np.int32, "f": np.float32, "U": object}.get(np.asarray(data).dtype.kind)
    return Fed(np.asarray(data, dtype))


def weights(*shape, low=-1, high=1, dtype=np.float32):
    """A constant argument."""
    return np.asarray(generator().uniform(low, high, shape), dtype)


def floats(*shape, low=-3, high=3, dtype=np.float32):
    return Fed(weights(*shape, low=low, high=high, dtype=dtype))


def ints(*shape, low=-9, high=9, dtype=np.int32):
    """Both bounds included."""
    return Fed(np.asarray(generator().integers(low, high + 1, shape), dtype))


def bools(*shape):
    return Fed(np.asarray(generator().random(shape) < 0.5))


@dataclass(frozen=True)
class Case:
    """A graph that exercises `row` of the opset table."""

    row: str
    body: Callable
    args: tuple
    kwargs: dict = field(default_factory=dict)
    opset: int | None = None  # The lowest at which this form converts, if above the row's.
    outputs: int | None = None  # Keep only this many.
    tolerance: float | None = None
    random: bool = False  # Compare shapes and dtypes only.

    def but(self, **changes):
        return replace(self, **changes)

    def build(self):
        """The GraphDef, the feed, and TensorFlow's results by name."""
        structure = (self.args, self.kwargs)
        feed = {}
        with tf.Graph().as_default() as graph:
            leaves = [_placeholder(leaf, feed) for leaf in tf.nest.flatten(structure)]
            args, kwargs = tf.nest.pack_sequence_as(structure, leaves)
            results = tf.nest.flatten(self.body(*args, **kwargs))[: self.outputs]
            names = [tf.identity(y, name=f"y{i}").name for i, y in enumerate(results)]
            initializer = tf.compat.v1.tables_initializer()
        with tf.compat.v1.Session(graph=graph) as session:
            session.run(initializer)
            # TensorFlow shares an array that happens to be aligned, and Inplace* ops write to it.
            copies = {name: array.copy() for name, array in feed.items()}
            expected = session.run({name: name for name in names}, copies)
        return graph.as_graph_def(), feed, expected

    def check(self, *opsets, **options):
        """Compare with TensorFlow at each opset (18 by default). Returns the last ONNX model."""
        definition, feed, expected = self.build()
        for opset in opsets or [18]:
            model = tfconv.convert_graph(
                definition,
                opset=opset,
                inputs=list(feed),
                outputs=list(expected),
                verify=False,
                **options,
            ).model
            actual = run_onnx(model, feed)
            for name, wanted in expected.items():
                where = f"{name} at opset {opset}"
                assert_same(actual[name], wanted, where, self.tolerance, self.random)
        return model


def op(name, /, *args, **kwargs):
    """A case of `tf.raw_ops.<name>`, which may take its arguments by position here."""
    function = getattr(raw, name)

    def body(*args, **kwargs):
        parameters = inspect.signature(function).parameters
        return function(**dict(zip(parameters, args, strict=False)), **kwargs)

    return Case(name, body, args, kwargs)


def graph(row, body, /, *args, **kwargs):
    """A case of the small graph that `body` builds."""
    return Case(row, body, args, kwargs)


def check(body, *args, opsets=(18,), **options):
    """Compare `body` with TensorFlow, and return the ONNX model."""
    return graph("", body, *args).check(*opsets, **options)


def _placeholder(leaf, feed):
    if not isinstance(leaf, Fed):
        return leaf
    tensor = tf.compat.v1.placeholder(tf.as_dtype(leaf.array.dtype), leaf.shape, f"x{len(feed)}")
    feed[tensor.name] = leaf.array
    return tensor


def run_onnx(model, feed):
    """The outputs by name. The model must be valid and have the shapes that it declares."""
    onnx.checker.check_model(model, full_check=True)
    if next(entry.version for entry in model.opset_import if not entry.domain) < 7:
        from tfconv.verify.runtimes.lifting import lift

        model = lift(model)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 4
    options.add_session_config_entry("session.disable_quant_qdq", "1")
    session = onnxruntime.InferenceSession(model.SerializeToString(), options)
    results = session.run(None, {name: _decoded(array) for name, array in feed.items()})
    for declared, result in zip(model.graph.output, results, strict=True):
        dims = declared.type.tensor_type.shape.dim
        assert len(dims) == result.ndim, f"{declared.name} has the shape {result.shape}"
        for dim, size in zip(dims, result.shape, strict=True):
            assert not dim.HasField("dim_value") or dim.dim_value == size, declared
    return {output.name: y for output, y in zip(model.graph.output, results, strict=True)}


def assert_same(actual, expected, where="", tolerance=None, shape_only=False):
    """Floats may differ by `tolerance` times the largest expected magnitude."""
    expected = _decoded(expected)
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape), where
    if shape_only:
        return
    if expected.dtype.kind != "f":
        np.testing.assert_array_equal(actual, expected, where)
        return
    tolerance = tolerance or {2: 1e-2, 4: 2e-5, 8: 1e-10}[expected.itemsize]
    sizes = np.abs(expected.astype(float))
    scale = sizes[sizes < 1e30].max(initial=1e-3)
    np.testing.assert_allclose(actual, expected, 1e-6, tolerance * scale, err_msg=where)


def _decoded(array):
    array = np.array(array, object) if isinstance(array, bytes | str) else np.asarray(array)
    if array.dtype.kind != "O":
        return array
    items = [item.decode() if isinstance(item, bytes) else item for item in array.flat]
    return np.array(items, object).reshape(array.shape)


def op_counts(model):
    """How often each op occurs in a model or a graph, subgraphs included."""
    counts = Counter()
    for node in getattr(model, "graph", model).node:
        counts[node.op_type] += 1
        for attribute in node.attribute:
            if attribute.HasField("g"):
                counts += op_counts(attribute.g)
    return counts
