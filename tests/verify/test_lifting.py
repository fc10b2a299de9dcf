"""Old forms of ops, written by hand, give in onnxruntime what their specifications say."""

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import helper, numpy_helper

from tfconv.verify.runtimes.lifting import lift

X = np.arange(-12, 12, dtype=np.float32).reshape(2, 3, 4)
FLOAT = onnx.TensorProto.FLOAT


def described(name, dtype=FLOAT):
    return helper.make_tensor_value_info(name, dtype, None)


def run(opset, op, *constants, x=X, dtype=FLOAT, **attrs):
    weights = [numpy_helper.from_array(np.float32(c), f"c{i}") for i, c in enumerate(constants)]
    names = ["x", *(weight.name for weight in weights)]
    node = helper.make_node(op, names, ["y"], **attrs)
    graph = helper.make_graph([node], "g", map(described, names), [described("y", dtype)], weights)
    return run_graph(graph, opset, x=x)


def run_graph(graph, opset, **feed):
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", opset)], ir_version=3)
    before = model.SerializeToString()
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 4
    session = onnxruntime.InferenceSession(lift(model).SerializeToString(), options)
    assert model.SerializeToString() == before
    return session.run(None, feed)[0]


SLOPES = np.float32([0.1, 0.2, 0.3])
OLD_FORMS = {
    "same shapes": (6, "Add", [X], {}, X + X),
    "suffix": (6, "Mul", [X[0]], {"broadcast": 1}, X * X[0]),
    "scalar": (1, "Sub", [2], {"broadcast": 1, "consumed_inputs": [0, 0]}, X - 2),
    "axis 1": (1, "Div", [SLOPES], {"broadcast": 1, "axis": 1}, X / SLOPES[:, None]),
    "axis 0": (6, "Add", [X[..., 0]], {"broadcast": 1, "axis": 0}, X + X[..., :1]),
    "cast": (5, "Cast", [], {"to": "INT32", "dtype": onnx.TensorProto.INT32}, X.astype(np.int32)),
    "concat": (3, "Concat", [X], {}, np.concatenate([X, X], 1)),
    "pad": (1, "Pad", [], {"paddings": [0, 0, 1, 0, 0, 2]}, np.pad(X, [(0, 0), (0, 0), (1, 2)])),
    "prelu": (6, "PRelu", [SLOPES], {}, np.where(X < 0, X * SLOPES[:, None], X)),
    "reshape": (4, "Reshape", [], {"shape": [0, -1]}, X.reshape(2, 12)),
    "split": (1, "Split", [[3]], {"axis": 1}, X),
    "tile": (5, "Tile", [2, 1], {}, np.tile(X, [1, 2, 1])),
    "tile last": (5, "Tile", [3, -1], {}, np.tile(X, [1, 1, 3])),
    "norm": (1, "GlobalLpPool", [], {"p": 1.0}, np.abs(X).sum(2, keepdims=True)),
    "upsample": (
        *(1, "Upsample", []),
        {"x": X[None], "height_scale": 2.0, "width_scale": 1.0},
        X[None].repeat(2, 2),
    ),
}


@pytest.mark.parametrize("form", OLD_FORMS)
def test_an_old_form_keeps_its_meaning(form):
    opset, op, constants, attrs, expected = OLD_FORMS[form]
    np.testing.assert_allclose(run(opset, op, *constants, **attrs), expected, 1e-6, strict=True)


@pytest.mark.parametrize(("x", "y", "attrs"), [(X, X[0], {}), (X[0], X, {"broadcast": 1})])
def test_broadcasting_that_the_old_opset_lacks_fails(x, y, attrs):
    with pytest.raises(Exception, match=r"[Rr]eshape"):
        run(6, "Add", y, x=x, **attrs)


def test_subgraphs_are_lifted():
    def branch(op):
        nodes = [
            helper.make_node("Reshape", ["x"], [f"{op}_x"], shape=[6, -1]),
            helper.make_node(op, [f"{op}_x"], [op], consumed_inputs=[0]),
        ]
        return helper.make_graph(nodes, "branch", [], [described(op)])

    node = helper.make_node(
        "If", ["c"], ["y"], then_branch=branch("Abs"), else_branch=branch("Neg")
    )
    inputs = [described("x"), described("c", onnx.TensorProto.BOOL)]
    graph = helper.make_graph([node], "g", inputs, [described("y")])
    np.testing.assert_array_equal(run_graph(graph, 1, x=X, c=np.array(False)), -X.reshape(6, 4))
