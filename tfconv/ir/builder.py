"""Make ONNX nodes. Each is typed, constant-folded and deduplicated as it is made."""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence
from functools import partial
from typing import Any, Protocol

import numpy as np

from tfconv.ir.dims import Dim
from tfconv.ir.dtypes import DType
from tfconv.ir.graph import Graph, Node, Origin, Value
from tfconv.ir.normal_form import normalize, passed_through
from tfconv.ir.ops import Trait, is_pure, ops_with
from tfconv.ir.ops.folding import fold
from tfconv.ir.schemas import Schema, canonical_schema
from tfconv.ir.shapes import ShapeEnv
from tfconv.ir.shapes.inference import infer, required_equalities, track_elements
from tfconv.ir.tensor import LARGE, Tensor, strings


class Capabilities(Protocol):
    """What code that builds nodes may ask about where they will run."""

    opset: int

    def has(self, op: str, dtype: DType | None = None) -> bool: ...


class Context:
    """What all the builders of one conversion share."""

    def __init__(self, target: Capabilities) -> None:
        self.target = target
        self.shapes = ShapeEnv()
        self.loops: dict[Any, Any] | None = None  # See `control.loop`.
        self.list_forms: dict[Any, Any] = {}  # See `handlers.flow.loops`.
        self.largest_fold = LARGE  # The elements that folding may make of smaller constants.
        self.keeps_reductions = False  # Also over an axis of size 1, which may be the batch.
        self.constants: dict[Any, Value] = {}
        self.weights: dict[Any, Tensor] = {}
        self.folded: dict[Any, list[Value]] = {}
        self.floors: dict[Origin, int] = {}  # The first row of each source node's op.
        self.dialects: set[str] = set()  # Those of the source nodes.
        self.notes: dict[str, dict[Origin, None]] = {}
        self.details: dict[str, None] = {}


class Builder:
    """`b.Add(x, 1)` makes an opset-18 Add node and returns its output.

    Numbers, lists and arrays become constants, of the dtype that the op's other inputs call for.
    An input or attribute that is None is left out. Any dtype may be used with any op.
    An existing equal node is reused, unless it is among those that the caller is `replacing`.
    """

    def __init__(
        self, context: Context, graph: Graph, origin: Origin, replacing: Collection[Node] = ()
    ) -> None:
        self.replacing = replacing
        self.context = context
        self.target = context.target
        self.shapes = context.shapes
        self.graph = graph
        self.origin = origin
        self.made: list[Node] = []

    def __getattr__(self, op: str) -> Callable[..., Value]:
        canonical_schema(op)
        return partial(self.apply, op)

    def apply(self, op: str, /, *inputs: Any, **attrs: Any) -> Value:
        """Make a node of an op whose name is in a variable, and return its output."""
        return self.emit(op, inputs, attrs)[0]

    def multi(self, op: str, count: int, /, *inputs: Any, **attrs: Any) -> list[Value]:
        """An op with `count` outputs: `values, indices = b.multi("TopK", 2, x, [k])`."""
        return self.emit(op, inputs, attrs, count)

    def const(self, data: Any, dtype: DType | None = None) -> Value:
        """A constant. Python's ints are int64 and its floats float32, unless `dtype` is given."""
        if isinstance(data, Tensor):
            return self._interned(data)
        array = np.asarray(data)
        if array.dtype.kind in "SU" or dtype is DType.STRING:
            array = strings(data)
        elif dtype is not None:
            array = array.astype(dtype.numpy, copy=False)
        elif not isinstance(data, np.ndarray | np.generic) and array.dtype.kind == "f":
            array = array.astype(np.float32 if array.size else np.int64)
        return self._interned(Tensor.of(array))

    def note(self, text: str) -> None:
        """Tell the user, in the summary, something true of the node being converted."""
        self.context.notes.setdefault(text, {})[self.origin] = None

    def detail(self, text: str) -> None:
        """Say something that only `--verbose` shows."""
        self.context.details[text] = None

    def refine(self, value: Value, shape: Sequence[Dim | None] | None) -> Value:
        """`value`, which the caller knows to have `shape`. A dim of None says nothing."""
        self.shapes.refine(self.graph, value, shape)
        return value

    def nested(self) -> Builder:
        """A builder for a new subgraph, which may use this graph's values."""
        return Builder(self.context, Graph(self.graph), self.origin, self.replacing)

    def emit(
        self, op: str, inputs: Sequence[Any], attrs: dict[str, Any], count: int = 1
    ) -> list[Value]:
        schema = canonical_schema(op)
        values = self._operands(schema, inputs)
        attrs = {name: _plain(value) for name, value in attrs.items() if value is not None}
        if attrs and not attrs.keys() <= schema.attribute_kinds.keys():
            raise TypeError(f"{op} takes {sorted(schema.attribute_kinds)}, not {sorted(attrs)}")
        normalize(op, values, attrs, self.const)
        key = _key(op, values, attrs, count)
        if known := self._known(key, values):
            return known
        outputs = infer(op, schema, values, attrs, count)
        required = required_equalities(op, values, attrs, outputs[0].shape)
        if simpler := self._without_node(op, values, attrs, outputs, key):
            return simpler
        node = self.verbatim(op, values, attrs, outputs)
        for a, b in required:
            self.shapes.equate(self.graph, a, b)
        if self.shapes.is_learning and op in ops_with(Trait.BROADCASTING):
            self.shapes.note_broadcast(values)
        if op not in ops_with(Trait.RANDOM):
            self.graph.equal_nodes[key] = node
        return outputs

    def verbatim(
        self, op: str, inputs: Sequence[Value | None], attrs: dict[str, Any], outputs: list[Value]
    ) -> Node:
        """A node just as given, whose outputs the caller has typed: control flow, custom ops."""
        node = Node(self.graph, op, inputs, attrs, outputs, self.origin)
        self.made.append(node)
        for value in outputs:
            self.shapes.add(value)
        return node

    def simpler(self, node: Node) -> list[Value] | None:
        """A constant or an equal node that can replace `node` now that its inputs have changed."""
        if not is_pure(node):
            return None
        key = _key(node.op, node.inputs, node.attrs, len(node.outputs))
        known = self._known(key, node.inputs)
        if known and known[0] is not node.output:
            return known
        self.graph.equal_nodes[key] = node
        found = self._without_node(node.op, node.inputs, node.attrs, node.outputs, key)
        for value in node.outputs:  # Their elements have been worked out again.
            self.shapes.add(value)
        return found

    def _known(self, key: Any, inputs: list[Any]) -> list[Value] | None:
        graph: Graph | None = self.graph
        while graph is not None:
            node = graph.equal_nodes.get(key)
            if node and node.is_live and node.inputs == inputs and node not in self.replacing:
                return list(node.outputs)
            graph = graph.parent
        return list(self.context.folded.get(key, ())) or None

    def _without_node(
        self, op: str, inputs: list[Any], attrs: dict[str, Any], outputs: list[Value], key: Any
    ) -> list[Value] | None:
        is_kept = self.context.keeps_reductions and op in ops_with(Trait.REDUCES)
        if not is_kept and (same := passed_through(op, inputs, attrs, outputs)):
            return [same]
        if tensors := fold(op, inputs, attrs, outputs, self.context.largest_fold):
            constants = [self._interned(tensor) for tensor in tensors]
            for constant in constants:
                constant.name = constant.name or inputs[0].name
            self.context.folded[key] = constants
            return list(constants)
        track_elements(op, inputs, attrs, outputs)
        elements: list[Any] = [value.elements for value in outputs]
        if all(e is not None and all(isinstance(n, int) for n in e.flat) for e in elements):
            return [self.const(e, value.dtype) for e, value in zip(elements, outputs, strict=True)]
        return None

    def _operands(self, schema: Schema, inputs: Sequence[Any]) -> list[Any]:
        values = list(inputs)
        while values and values[-1] is None:
            values.pop()
        for index, value in enumerate(values):
            if value is not None and not isinstance(value, Value):
                values[index] = self.const(value, _dtype_for(schema, index, values))
        return values

    def _interned(self, tensor: Tensor) -> Value:
        key: Any = tensor
        if tensor.size <= LARGE:
            array = tensor.load()
            content = tuple(array.flat) if tensor.dtype is DType.STRING else array.tobytes()
            key = (tensor.dtype, tensor.shape, content)
            tensor = Tensor(tensor.dtype, tensor.shape, lambda: array)
        elif tensor.checksum is not None:
            first = self.context.weights.setdefault(
                (tensor.dtype, tensor.shape, tensor.checksum), tensor
            )
            if first is not tensor and np.array_equal(first.load(), tensor.load()):
                key = tensor = first
        if key not in self.context.constants:
            self.context.constants[key] = Value.constant(tensor)
        return self.context.constants[key]


def _dtype_for(schema: Schema, index: int, inputs: list[Any]) -> DType | None:
    """The dtype that the schema, or the other inputs, call for."""
    if schema.spec.name == "Pow" and isinstance(inputs[1 - index], Value):
        return inputs[1 - index].dtype
    variable = schema.input_type(index)
    for position, other in enumerate(inputs):
        if isinstance(other, Value) and schema.input_type(position) == variable:
            return other.dtype
    allowed = schema.allowed[variable]
    return next(iter(allowed)) if len(allowed) == 1 else None


def _plain(value: Any) -> Any:
    if isinstance(value, bool):
        return int(value)
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    if isinstance(value, list | tuple | range):
        return [item.item() if isinstance(item, np.generic) else item for item in value]
    return value


def _key(op: str, inputs: list[Any], attrs: dict[str, Any], count: int) -> tuple[Any, ...]:
    frozen = [(name, tuple(v) if type(v) is list else v) for name, v in attrs.items()]
    return (op, count, frozenset(frozen), *inputs)
