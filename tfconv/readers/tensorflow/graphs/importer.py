"""Turns the part of a `Program` that some tensors need into one graph, with its calls inlined."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable, Sequence

from tfconv.errors import ReadError
from tfconv.ir import DType, Graph, Node, Value
from tfconv.ir.dims import shape_from
from tfconv.ir.regions import Region
from tfconv.readers import limits
from tfconv.readers.names import split_tensor_name
from tfconv.readers.tensorflow.graphs import op_kinds
from tfconv.readers.tensorflow.graphs.forms import Form
from tfconv.readers.tensorflow.graphs.program import Function, Program
from tfconv.readers.tensorflow.graphs.protos import Message
from tfconv.readers.tensorflow.graphs.scopes import Imported, Scope
from tfconv.readers.tensorflow.graphs.tensors import dtype_from
from tfconv.readers.tensorflow.graphs.wiring import After, Edge, Site, awaited, union


class Importer:
    """`source` gives the value of a placeholder's, an iterator's or a queue's output."""

    def __init__(self, program: Program, source: Callable[[str], Value]) -> None:
        self.graph = Graph()
        self.created: list[Node] = []
        self.guards: Counter[str] = Counter()
        self._program = program
        self._source = source
        self._top = Scope(self.graph, program.nodes)
        self._calls: dict[str, Scope] = {}
        self._cuts: dict[str, dict[int, Edge]] = {}
        self._back_edges: list[tuple[Node, int, str]] = []
        self._inlined_size = 0

    def feed(self, tensor: str, value: Value) -> None:
        """Cut the graph at a tensor."""
        node, port = split_tensor_name(tensor)
        if node in self._program.nodes:
            spellings = [f"{node}:{port}", f"^{node}", *([node] if port == 0 else [])]
            self._top.given.update(dict.fromkeys(spellings, Edge(value)))
        else:
            self._cuts.setdefault(node, {})[port] = Edge(value)

    def fetch(self, tensors: Iterable[str]) -> None:
        """Make these the graph's outputs."""
        self._finish(self.graph, [self._fetch(tensor) for tensor in tensors])

    def run(self, names: Iterable[str]) -> None:
        """Import top-level nodes for their effects."""
        self._import(self._top, [f"^{split_tensor_name(name)[0]}" for name in names])

    def _fetch(self, tensor: str) -> Edge:
        node, scope = self._program.node_of(tensor), self._top
        for call in self._program.path_to(tensor)[:-1]:
            scope.given.pop(f"^{call.name}", None)
            self._import(scope, [f"^{call.name}"])
            scope = self._calls[f"{scope.prefix}{call.name}/"]
        local = f"{node.name}:{split_tensor_name(tensor)[1]}"
        self._import(scope, [local])
        return scope.edge(local)

    def _finish(self, graph: Graph, outputs: list[Edge], effects: After = ()) -> None:
        outputs = [Site(graph, "output", self.created).read(edge) for edge in outputs]
        graph.outputs = [edge.value for edge in outputs]
        graph.sink.after = union(effects, *(edge.after for edge in outputs))

    def _import(self, scope: Scope, tensors: Sequence[str]) -> None:
        earlier_loops = len(self._back_edges)
        self._import_forward(scope, tensors)
        while len(self._back_edges) > earlier_loops:
            merge, index, tensor = self._back_edges.pop()
            self._import_forward(scope, [tensor])
            value = merge.inputs[index] = scope.edge(tensor).value
            value.users[merge] = None
            Site(scope.graph, merge.name, []).check("back edges", [value], [merge.output.dtype])

    def _import_forward(self, scope: Scope, tensors: Sequence[str]) -> None:
        for proto, inputs in scope.missing(tensors):
            local = proto.name
            form = self._program.form_of(proto)
            xla_compiled = scope.xla_compiled or form.must_compile
            site = Site(scope.graph, scope.prefix + local, self.created, xla_compiled)
            imported = self._node(scope, site, proto, form, inputs)
            if fed := self._cuts.get(site.name):
                outputs = [fed.get(port, edge) for port, edge in enumerate(imported.outputs)]
                imported = Imported(outputs, (), imported.form)
            scope.imported[local] = imported

    def _node(
        self, scope: Scope, site: Site, proto: Message, form: Form, inputs: list[str]
    ) -> Imported:
        op = proto.op
        after = site.bundled(scope.controls(inputs))
        data = [tensor for tensor in inputs if tensor[:1] != "^"]
        if op in op_kinds.GUARDS:
            self.guards[op.removesuffix("V2")] += 1
        if op in ("Const", "ConstV2"):
            constant = Value.constant(form.attrs["value"], site.name)
            return Imported([Edge(constant, after)], after, form)
        if op in ("NoOp", "Assert"):
            return Imported([], after, form)
        if op in op_kinds.SOURCES and scope is self._top:
            ports = range(len(form.output_dtypes))
            return Imported([Edge(self._source(f"{site.name}:{port}")) for port in ports], (), form)
        if op in ("IteratorGetNext", "IteratorGetNextSync"):
            dataset = _only_iterated(scope, site, proto)
            self._import(scope, [dataset])
            return _computation(site, "DatasetToSingleElement", form, [scope.edge(dataset)], after)
        if op in ("Merge", "RefMerge"):
            return self._merge(scope, site, op, form, data, after)
        edges = [scope.edge(tensor) for tensor in data]
        if op in op_kinds.PASS_THROUGH and op_kinds.SWITCHES.isdisjoint(e.value.op for e in edges):
            if len(edges) != 1 or not edges[0].referent:  # Else it shares the variable's memory.
                edges = site.operands(form.input_dtypes, edges, after)
            return _handed_on(site, form, edges, after)
        edges = site.operands(form.input_dtypes, edges, after)
        if op in op_kinds.CALLS or self._program.is_function(op):
            function = self._function(scope, self._program.inlined_at(proto))
            arguments = [site.delayed(edge, after) for edge in edges]
            results, effects = self._inline(site, function, arguments)
            site.check("results", [edge.value for edge in results], form.output_dtypes)
            return _handed_on(site, form, results, site.bundled(union(effects, after)))
        if op in op_kinds.BODY_ATTRIBUTES:
            form = self._with_bodies(scope, site, op, form)
        for key in op_kinds.REGION_ATTRIBUTES.get(op, ()):
            function = self._function(scope, form.attrs[key])
            dtypes = [dtype_from(arg.type) for arg in function.proto.signature.input_arg]
            region = Region(self._body(site, function, dtypes))
            form = form._replace(attrs=form.attrs | {key: region})
        return _computation(site, op, form, edges, after)

    def _merge(
        self, scope: Scope, site: Site, op: str, form: Form, data: list[str], after: After
    ) -> Imported:
        """The first input stands in for a loop's back edge until the body has been imported."""
        forward = {tensor: scope.edge(tensor) for tensor in scope.forward(data)}
        if not forward:
            raise ReadError(f"node {site.name!r} is invalid: nothing enters its loop")
        edges = [forward.get(tensor) or next(iter(forward.values())) for tensor in data]
        imported = _computation(
            site, op, form, site.operands(form.input_dtypes, edges, after), after
        )
        (merge,) = imported.done
        for index, tensor in enumerate(data):
            if tensor not in forward:
                self._back_edges.append((merge, index, tensor))
        return imported

    def _function(self, scope: Scope, name: str) -> Function:
        function = self._program.function(name)
        if scope is self._top:  # Its size includes all that it calls.
            self._inlined_size += function.inlined_size
            limits.check_inlined_size(self._inlined_size, name)
        return function

    def _inline(
        self, site: Site, function: Function, arguments: list[Edge]
    ) -> tuple[list[Edge], After]:
        """A call's results and its effects."""
        signature, returns = function.proto.signature, function.proto.ret
        dtypes = [dtype_from(arg.type) for arg in signature.input_arg]
        site.check("arguments", [edge.value for edge in arguments], dtypes)
        given = {arg.name: edge for arg, edge in zip(signature.input_arg, arguments, strict=True)}
        prefix = f"{site.name}/"
        scope = Scope(site.graph, function.nodes, prefix, given, xla_compiled=site.xla_compiled)
        self._calls[prefix] = scope
        results = [returns.get(arg.name, arg.name) for arg in signature.output_arg]
        effects = [f"^{name}" for name in sorted(function.proto.control_ret.values())]
        if not effects and any(map(op_kinds.writes_state, function.ops)):  # As in TensorFlow 1.
            effects = [
                f"^{name}"
                for name, node in function.nodes.items()
                if any(map(op_kinds.writes_state, self._program.ops_run([node])))
            ]
        self._import(scope, results + effects)
        return [scope.edge(tensor) for tensor in results], scope.controls(effects)

    def _with_bodies(self, scope: Scope, site: Site, op: str, form: Form) -> Form:
        """The form of a loop, a branch or a dataset op, with its functions as graphs."""
        attrs = form.attrs.copy()
        if key := op_kinds.DATASET_FUNCTIONS.get(op):
            function = self._function(scope, attrs[key])
            dtypes = [dtype_from(arg.type) for arg in function.proto.signature.input_arg]
            attrs[key] = self._body(site, function, dtypes)
            return form._replace(attrs=attrs)
        arguments = attrs["T"] if op.endswith("While") else attrs["Tin"]
        for key in op_kinds.BODY_ATTRIBUTES[op]:
            names = attrs[key] if key == "branches" else [attrs[key]]
            bodies = [self._body(site, self._function(scope, name), arguments) for name in names]
            for body in bodies:
                is_test = key == "cond" and len(body.outputs) == 1
                wanted = [body.outputs[0].dtype] if is_test else form.output_dtypes
                site.check(f"{key}'s results", body.outputs, wanted)
            attrs[key] = bodies if key == "branches" else bodies[0]
        return form._replace(attrs=attrs)

    def _body(self, owner: Site, function: Function, dtypes: list[DType]) -> Graph:
        graph = Graph()
        arguments = [Edge(graph.add_input(dtype, None)) for dtype in dtypes]
        self._finish(graph, *self._inline(owner._replace(graph=graph), function, arguments))
        for value, arg in zip(graph.inputs, function.proto.signature.input_arg, strict=True):
            value.name = arg.name
        return graph


def _only_iterated(scope: Scope, site: Site, read: Message) -> str:
    """The dataset of a function's `next(iter(dataset))`."""
    iterator = read.input[0] if read.input else None
    users = [n for n in scope.nodes.values() if iterator in n.input and n.op != "DeleteIterator"]
    others = [node for node in users if node.name != read.name]
    if [node.op for node in others] != ["MakeIterator"]:
        raise ReadError(
            f"node {site.name!r} reads an iterator that is read again, or is made elsewhere; "
            "use the dataset's `reduce` or `get_single_element`"
        )
    return str(others[0].input[0])


def _computation(
    site: Site, written_op: str, form: Form, edges: list[Edge], after: After
) -> Imported:
    op, dtypes = op_kinds.MODERN_NAMES.get(written_op, written_op), form.output_dtypes
    if op in op_kinds.V1_CONTROL_FLOW:
        edges = [site.settled(edge) for edge in edges]
    elif op in op_kinds.PASS_THROUGH and len(edges) == 1:
        op = "Identity"
    if written_op in op_kinds.REFERENCE_WRITES:  # Its output is the variable, once written.
        node = site.add(op, edges, form.attrs.copy(), [], after)
        return Imported([edges[0]._replace(after=(node,))], (node,), form)
    node = site.add(op, edges, form.attrs.copy(), dtypes, after)
    referent = edges[0].referent if edges else None
    if written_op in ("Variable", "VariableV2"):
        referent = form.attrs["dtype"]
    for value, sizes in zip(node.outputs, form.output_sizes, strict=False):
        value.shape = None if value.dtype is DType.RESOURCE else shape_from(sizes)
    outputs = [Edge(v, (), referent if v.dtype is DType.RESOURCE else None) for v in node.outputs]
    return Imported(outputs, (node,), form)


def _handed_on(site: Site, form: Form, edges: list[Edge], after: After) -> Imported:
    outputs = [site.delayed(edge, after) for edge in edges]
    return Imported(outputs, union(after, awaited(edges)), form)
