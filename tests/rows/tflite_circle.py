"""Circle's own operator. No runtime for it is at hand, so it is held to its definition."""

from dataclasses import dataclass

import numpy as np
from ai_edge_litert import schema_py_generated as schema

from tests.support import assert_same, floats, run_onnx, weights
from tests.tflite.models import Model, call, convert


class InstanceNormOptions:
    """An epsilon of 0.01, and a fused ReLU."""

    def Pack(self, builder):  # noqa: N802
        builder.StartObject(2)
        builder.PrependFloat32Slot(0, 0.01, 0)
        builder.PrependInt8Slot(1, schema.ActivationFunctionType.RELU, 0)
        return builder.EndObject()


def with_code(old, new, *operands):
    model = Model(call("ADD", *operands))
    model.root.version = 0
    model.root.operatorCodes = [schema.OperatorCodeT(old, None, 1, new)]
    operator = model.root.subgraphs[0].operators[0]
    operator.builtinOptionsType, operator.builtinOptions = 254, InstanceNormOptions()
    return model


@dataclass(frozen=True)
class InstanceNorm:
    """Files give the code in the old field, the new one, or both."""

    old_code: int
    new_code: int
    channels: int
    row = "INSTANCE_NORM"
    opset = None

    def check(self, *opsets):
        x, gamma, beta = floats(2, 4, 5, 3), weights(self.channels), weights(self.channels)
        model = with_code(self.old_code, self.new_code, x, gamma, beta)
        centered = x.array - x.array.mean((1, 2), keepdims=True)
        deviation = np.sqrt(x.array.var((1, 2), keepdims=True) + 0.01)
        for opset in opsets:
            (actual,) = run_onnx(convert(model.pack(b"CIR0"), opset=opset), model.feed).values()
            assert_same(actual, np.maximum(centered / deviation * gamma + beta, 0))


CASES = [InstanceNorm(-2, 0, 3), InstanceNorm(-2, -2, 1), InstanceNorm(127, -2, 3)]
