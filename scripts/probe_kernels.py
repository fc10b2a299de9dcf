"""Record which dtypes the installed onnxruntime runs each version of each ONNX op on.

Run it after a change of onnxruntime's version: python scripts/probe_kernels.py
"""

import json
from collections import defaultdict
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
from onnx import helper
from onnxruntime.capi import onnxruntime_pybind11_state as runtime

TABLE = Path(__file__).parents[1] / "tfconv" / "target" / "profiles" / "onnxruntime_kernels.json"
DOMAINS = ("", "ai.onnx.ml")
OPEN_ENDED = 2**31 - 1
# Kernels that are registered, and answer "not implemented" when they are run.
HOLLOW = {("GRU", "float64"), ("LSTM", "float64")}
DTYPES = {"tensor(float)": "float32", "tensor(double)": "float64"} | {
    f"tensor({name})": name
    for name in """bfloat16 bool float8e4m3fn float16 int4 int8 int16 int32 int64 string uint4
    uint8 uint16 uint32 uint64""".split()
}


def registered(schema, kernels):
    """For each kernel that serves `schema`, the dtypes that it allows each type variable."""
    formals = [*schema.inputs, *schema.outputs]
    variables = {f.name: f.type_str for f in formals} | {f.type_str: f.type_str for f in formals}
    for kernel in kernels:
        first, last = kernel.version_range
        # A kernel without a last version serves its first alone.
        if first <= schema.since_version <= (first if last == OPEN_ENDED else last):
            hollow = {dtype for op, dtype in HOLLOW if op == schema.name}
            yield {
                variables[name]: {DTYPES[t] for t in types if t in DTYPES} - hollow
                for name, types in kernel.type_constraints.items()
                if name in variables and not variables[name].startswith("tensor(")
            }


def inlined(schema):
    """An op of one input that has no kernel may still run, as the function that defines it."""
    if schema.min_input != 1 or not (schema.has_function or schema.has_context_dependent_function):
        return []
    works = runs(schema, np.ones(2, np.float32))
    return [{schema.inputs[0].type_str: {"float32"}}] if works else []


def runs(schema, x):
    code = helper.np_dtype_to_tensor_dtype(x.dtype)
    graph = helper.make_graph(
        [helper.make_node(schema.name, ["x"], ["y"])],
        "probe",
        [helper.make_tensor_value_info("x", code, x.shape)],
        [onnx.ValueInfoProto(name="y")],
    )
    opsets = [helper.make_opsetid("", schema.since_version)]
    model = helper.make_model(graph, opset_imports=opsets, ir_version=8)
    try:
        onnxruntime.InferenceSession(model.SerializeToString()).run(None, {"x": x})
    except (runtime.Fail, runtime.InvalidGraph, runtime.InvalidArgument, runtime.NotImplemented):
        return False
    return True


def merged(kernels):
    """Kernels that differ in their first type variable alone become one."""
    groups = defaultdict(set)
    for kernel in kernels:
        (variable, dtypes), *others = sorted(kernel.items()) or [("", set())]
        groups[variable, tuple((name, " ".join(sorted(d))) for name, d in others)] |= dtypes
    return [
        ({variable: " ".join(sorted(dtypes))} if variable else {}) | dict(others)
        for (variable, others), dtypes in sorted(groups.items())
    ]


def probe():
    kernels = defaultdict(list)
    for kernel in runtime.get_all_opkernel_def():
        if kernel.provider == "CPUExecutionProvider":
            kernels[kernel.domain, kernel.op_name].append(kernel)
    table = {}
    schemas = onnx.defs.get_all_schemas_with_history()
    for schema in sorted(schemas, key=lambda schema: (schema.name, schema.since_version)):
        if schema.domain in DOMAINS and not schema.deprecated:
            found = list(registered(schema, kernels[schema.domain, schema.name])) or inlined(schema)
            if found:
                table[f"{schema.name}-{schema.since_version}"] = merged(found)
    return table


def main():
    onnxruntime.set_default_logger_severity(4)
    rows = ",\n".join(f"  {json.dumps(op)}: {json.dumps(row)}" for op, row in probe().items())
    source = f"scripts/probe_kernels.py from onnxruntime {onnxruntime.__version__}"
    TABLE.write_text(
        f'{{\n "version": 1,\n "generated_by": "{source}",\n "kernels": {{\n{rows}\n }}\n}}\n'
    )


if __name__ == "__main__":
    main()
