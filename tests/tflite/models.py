"""Write a small TFLite model from nested calls, convert it, and compare with LiteRT."""

import re
import tempfile
from dataclasses import dataclass, field, replace
from pathlib import Path

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter, OpResolverType
from flatbuffers import flexbuffers

import tfconv
from tests.support import Fed, assert_same, fed, run_onnx

_OPTIONS = {name.upper()[:-7]: name for name in vars(schema.BuiltinOptions) if "Options" in name}
_OPTIONS_BY_PATTERN = {
    r".*POOL_2D": "Pool2DOptions",
    r"SUM|MEAN|REDUCE_(?!WINDOW).*": "ReducerOptions",
    r"CONV_3D_TRANSPOSE": "Conv3DOptions",
    r"L2_NORMALIZATION": "L2NormOptions",
    r"UNIDIRECTIONAL_SEQUENCE_RNN": "SequenceRNNOptions",
    r"RANDOM_.*|MULTINOMIAL": "RandomOptions",
}
_OPTIONS_2 = {name.upper(): name for name in vars(schema.BuiltinOptions2)}
_ENUMS = {
    "padding": schema.Padding,
    "mode": schema.MirrorPadMode,
    "fused_activation_function": schema.ActivationFunctionType,
}


@dataclass(frozen=True)
class Scaled:
    """A quantized type. Several scales run along `axis`."""

    dtype: str
    scale: object
    zero: int = 0
    axis: int = 0


@dataclass(eq=False)
class Slot:
    """A tensor: an input, a constant, a variable, or the result of `call`."""

    kind: object
    array: np.ndarray | None = None
    role: str = "result"
    call: "Call | None" = None
    open_axes: tuple = ()
    fields: dict = field(default_factory=dict)  # For the schema's Tensor, in place of the usual.


@dataclass(eq=False)
class Call:
    op: str
    operands: list
    options: dict
    results: list = field(default_factory=list)
    intermediates: list = field(default_factory=list)
    version: int | None = None


@dataclass(eq=False)
class Body:
    """A subgraph. `effects` run although no output needs them."""

    outputs: list
    inputs: list = field(default_factory=list)
    effects: list = field(default_factory=list)


def slot(operand, kind=None, **fields):
    """A `Fed` becomes an input, and other data a constant."""
    if operand is None or isinstance(operand, Slot):
        return operand
    if isinstance(operand, Call):
        return operand.results[0]
    is_fed = isinstance(operand, Fed)
    array = (operand if is_fed else fed(operand)).array
    if isinstance(kind, Scaled):
        array = array.astype(kind.dtype)
    role, open_axes = ("input", operand.open_axes) if is_fed else ("constant", ())
    return Slot(kind or array.dtype.name, array, role, None, open_axes, fields)


def variable(*shape, kind="float32"):
    return Slot(kind, np.zeros(shape), "variable")


def call(op, /, *operands, out=None, **options):
    """`out` is the result's type, or a list of types. By default it is the first operand's."""
    made = Call(op, [slot(operand) for operand in operands], options)
    kinds = out if isinstance(out, list) else [out or made.operands[0].kind]
    made.results = [Slot(kind, call=made) for kind in kinds]
    return made


class Model:
    """The schema's objects for a main body and those that it calls."""

    def __init__(self, *outputs, inputs=(), effects=()):
        self.root = schema.ModelT(version=3, operatorCodes=[], subgraphs=[])
        self.root.buffers = [schema.BufferT()]
        self.feed = {}
        self.add(Body(list(outputs), list(inputs), list(effects)))

    def add(self, body):
        """Add a subgraph, and return its index."""
        number = len(self.root.subgraphs)
        subgraph = schema.SubGraphT(tensors=[], inputs=[], operators=[])
        self.root.subgraphs.append(subgraph)
        indices, done = {None: -1}, set()

        def index(item):
            if item not in indices:
                name = f"{item.role}{len(subgraph.tensors)}" + "_" * number
                indices[item] = len(subgraph.tensors)
                subgraph.tensors.append(self._tensor(item, name))
                if item.role == "input":
                    subgraph.inputs.append(indices[item])
                if item.role == "input" and not number:
                    self.feed[subgraph.tensors[-1].name] = item.array
                if item.call:
                    run(item.call)
            return indices[item]

        def run(made):
            if made not in done:
                done.add(made)
                ends = [[index(x) for x in side] for side in (made.operands, made.results)]
                subgraph.operators.append(self._operator(made, *ends))
                subgraph.operators[-1].intermediates = [index(x) for x in made.intermediates]

        for item in body.inputs:
            index(item)
        for effect in body.effects:
            run(effect)
        results = [y for x in body.outputs for y in (x.results if isinstance(x, Call) else [x])]
        subgraph.outputs = [index(result) for result in results]
        return number

    def pack(self, identifier=b"TFL3"):
        builder = flatbuffers.Builder()
        builder.Finish(self.root.Pack(builder), identifier)
        return bytes(builder.Output())

    def _tensor(self, item, name):
        kind = item.kind
        dtype = kind.dtype if isinstance(kind, Scaled) else kind
        code = getattr(schema.TensorType, dtype.replace("object", "string").upper())
        tensor = schema.TensorT(name=name, type=code, shape=[], isVariable=item.role == "variable")
        if item.array is not None:
            tensor.shape = list(item.array.shape)
        if item.open_axes:
            tensor.shapeSignature = [
                -1 if n is None else n for n in Fed(item.array, item.open_axes).shape
            ]
        if item.role == "constant":
            tensor.buffer = len(self.root.buffers)
            self.root.buffers.append(schema.BufferT(np.frombuffer(_bytes(item.array), np.uint8)))
        if isinstance(kind, Scaled):
            scales = np.ravel(kind.scale).tolist()
            tensor.quantization = schema.QuantizationParametersT(
                scale=scales, zeroPoint=[kind.zero] * len(scales), quantizedDimension=kind.axis
            )
        vars(tensor).update(item.fields)
        return tensor

    def _operator(self, made, inputs, outputs):
        code = getattr(schema.BuiltinOperator, made.op, schema.BuiltinOperator.CUSTOM)
        is_custom = code == schema.BuiltinOperator.CUSTOM
        version = 2 if made.op == "BROADCAST_TO" else 1  # LiteRT has dropped its first.
        version = made.version or version
        entry = schema.OperatorCodeT(min(code, 127), made.op if is_custom else None, version, code)
        operator = schema.OperatorT(len(self.root.operatorCodes), inputs, outputs)
        self.root.operatorCodes.append(entry)
        if is_custom:
            data = made.options.get("raw") or flexbuffers.Dumps(
                made.options.get("all", made.options)
            )
            operator.customOptions = list(data)
        elif table := _OPTIONS_2.get(made.op.replace("_", "") + "OPTIONS"):
            operator.builtinOptions2Type = getattr(schema.BuiltinOptions2, table)
            operator.builtinOptions2 = self._options(table, made.options)
        elif made.options:
            table = options_table(made.op)
            operator.builtinOptionsType = getattr(schema.BuiltinOptions, table)
            operator.builtinOptions = self._options(table, made.options)
        return operator

    def _options(self, table, options):
        fields = {}
        for name, value in options.items():
            value = (
                getattr(_ENUMS[name], value) if isinstance(value, str) and name in _ENUMS else value
            )
            if isinstance(value, list):
                value = [self.add(item) if isinstance(item, Body) else item for item in value]
            camel_case = re.sub(r"_(.)", lambda match: match[1].upper(), name)
            fields[camel_case] = self.add(value) if isinstance(value, Body) else value
        return getattr(schema, f"{table}T")(**fields)


def options_table(op):
    """The name of the schema's table that holds a builtin's options, if it has one."""
    named = (table for pattern, table in _OPTIONS_BY_PATTERN.items() if re.fullmatch(pattern, op))
    return next(named, None) or _OPTIONS.get(op.replace("_", ""))


def _bytes(array):
    if array.dtype != object:
        return array.tobytes()
    items = [item.encode() for item in array.flat]
    offsets = np.cumsum([4 * (len(items) + 2), *map(len, items)])
    return np.array([len(items), *offsets], np.int32).tobytes() + b"".join(items)


def interpreter(content, optimized=False):
    kernels = "BUILTIN_WITHOUT_DEFAULT_DELEGATES" if optimized else "BUILTIN_REF"
    return Interpreter(model_content=content, experimental_op_resolver_type=OpResolverType[kernels])


def invoke(runner, feed):
    """The outputs of one more call, by name."""
    inputs = {entry["name"]: entry for entry in runner.get_input_details()}
    for name, array in feed.items():
        if tuple(inputs[name]["shape"]) != array.shape:
            runner.resize_tensor_input(inputs[name]["index"], array.shape)
    runner.allocate_tensors()
    for name, array in feed.items():
        runner.set_tensor(
            inputs[name]["index"], array.astype("S") if array.dtype == object else array
        )
    runner.invoke()
    return {y["name"]: runner.get_tensor(y["index"]) for y in runner.get_output_details()}


def convert(content, **options):
    """The ONNX model for a `Model`, or for a file's bytes. It computes the first call."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "model.tflite")
        path.write_bytes(content.pack() if isinstance(content, Model) else content)
        return tfconv.convert_graph(
            path, **{"verify": False, "expose_state": False, **options}
        ).model


def assert_agrees(actual, expected, where="", tolerance=None, steps=0):
    """Integers may differ by `steps`."""
    assert list(actual) == list(expected), where
    for name, wanted in expected.items():
        if steps and wanted.dtype.kind in "iu":
            assert_same(actual[name], wanted, f"{name} {where}", shape_only=True)
            np.testing.assert_allclose(actual[name], wanted.astype(int), 0, steps, err_msg=where)
        else:
            wanted = wanted.astype(object) if wanted.dtype.kind == "S" else wanted
            assert_same(actual[name], wanted, f"{name} {where}", tolerance)


@dataclass(frozen=True)
class Case:
    """A model that exercises `row` of the opset table."""

    row: str
    model: Model
    opset: int | None = None  # The lowest at which this form converts, if above the row's.
    tolerance: float | None = None
    steps: int = 0  # By how much quantized results may differ.
    optimized: bool = False  # Compare with LiteRT's optimized kernels, not its reference ones.
    random: bool = False  # Compare shapes and dtypes only.

    def but(self, **changes):
        return replace(self, **changes)

    def check(self, *opsets, **options):
        """Compare with LiteRT at each opset (18 by default). Returns the last ONNX model."""
        content, feed = self.model.pack(), self.model.feed
        expected = invoke(interpreter(content, self.optimized), feed)
        for opset in opsets or [18]:
            converted = convert(content, opset=opset, **options)
            actual = run_onnx(converted, feed)
            if self.random:
                for name, wanted in expected.items():
                    assert_same(actual[name], wanted, name, shape_only=True)
            else:
                assert_agrees(actual, expected, f"at opset {opset}", self.tolerance, self.steps)
        return converted


def case(op, /, *operands, **options):
    """A case of one operator."""
    return Case(op, Model(call(op, *operands, **options)))
