"""A stateful model is compared over several calls, with its state fed back."""

import numpy as np
import pytest
import tensorflow as tf

from tests.tflite import parts
from tests.tflite.models import Model
from tests.verify.models import saved, spec, verification

WRONG_TANH = {"Tanh": lambda b, x: b.Sigmoid(x)}


def delayed(folder, update, stages=1):
    """The output is `update` of the input of `stages` calls ago."""
    line = [tf.Variable([1.0, 2.0, 3.0]) for _ in range(stages)]

    def serve(x):
        values = [*(each.read_value() for each in line), update(x)]
        for variable, value in zip(line, values[1:], strict=True):
            variable.assign(value)
        return {"y": values[0] * 2}

    return saved(folder, serve, spec(3), tracked=line)


@pytest.mark.parametrize("stages", [1, 3])
def test_a_fault_that_only_a_later_call_shows_is_found(tmp_path, stages):
    source = delayed(tmp_path, tf.tanh, stages)
    right, wrong = verification(source), verification(source, handlers=WRONG_TANH)
    assert (right.status, right.reason) == ("verified", "4 calls in a row were compared")
    assert wrong.status == "mismatch"
    assert f"call {stages + 1} in a row" in wrong.reason


def test_given_data_is_repeated(tmp_path):
    data = {"x": np.float32([1, -2, 0.5])}
    found = verification(delayed(tmp_path, tf.tanh), verify_data=data, handlers=WRONG_TANH)
    assert found.status == "mismatch"


def test_random_state_is_no_mismatch(tmp_path):
    found = verification(delayed(tmp_path, lambda x: x + tf.random.normal([3])))
    assert found.status != "mismatch"
    assert "the state is random" in found.reason


@pytest.mark.parametrize("model", [Model(parts.svdf()), Model(parts.integer_lstm(3))])
def test_litert_keeps_its_state_between_the_calls(tmp_path, model):
    (tmp_path / "m.tflite").write_bytes(model.pack())
    found = verification(tmp_path / "m.tflite")
    assert found.status == "verified"
    assert "4 calls in a row" in found.reason
