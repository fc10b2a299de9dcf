"""Forms of datasets, printed floats and diagonals that cannot be right are refused, or stop."""

import numpy as np
import pytest
import tensorflow as tf
from onnxruntime.capi.onnxruntime_pybind11_state import InvalidArgument

import tfconv
from tests.support import fed, floats, op, run_onnx
from tests.verify.models import frozen, saved, spec

Dataset = tf.data.Dataset


def total(data):
    return data.reduce(0.0, lambda state, x: state + x)


@tf.function
def two_elements(x):
    iterator = iter(Dataset.from_tensor_slices(x))
    return next(iterator) + next(iterator)


@pytest.mark.parametrize(
    ("body", "said"),
    [
        (lambda x: total(Dataset.from_tensor_slices(x).repeat()), "endless dataset"),
        (lambda x: total(Dataset.from_tensor_slices(x).shuffle(3)), "Shuffle.* not written yet"),
        (two_elements, "iterator that is read again"),
        (tf.as_string, "formats numbers"),
        (lambda x: tf.equal(tf.as_string(x), tf.as_string(-x)), "formats numbers"),
    ],
)
def test_the_refusal_names_the_cause(body, said):
    with pytest.raises(tfconv.ConversionError, match=said):
        tfconv.convert_graph(frozen(body, spec(4)), outputs=["y0"], opset=20, verify=False)


def test_a_dataset_function_may_read_a_variable_but_not_write_it(tmp_path):
    scale = tf.Variable(2.0)

    def model(name, function):
        def body(x):
            return total(Dataset.from_tensor_slices(x).map(function))

        return saved(tmp_path / name, body, spec(None), tracked=scale)

    reads = tfconv.convert_graph(model("reads", lambda x: x * scale), verify=False).model
    assert list(run_onnx(reads, {"x": np.float32([1, 3])}).values()) == [8]
    with pytest.raises(tfconv.UnsupportedModelError, match="changes a variable"):
        tfconv.convert_graph(model("writes", scale.assign_add), verify=False)


def test_equal_ends_of_a_fed_range_of_diagonals_stop_the_model():
    x = floats(3, 3)
    model = op("MatrixDiagPartV3", x, fed([0, 1]), 0.0).check()
    with pytest.raises(InvalidArgument, match="out of data bounds"):
        run_onnx(model, {"x0:0": x.array, "x1:0": np.int32([1, 1])})
