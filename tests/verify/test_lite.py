"""TFLite and Circle files run in LiteRT, and quantized results are judged in steps."""

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema

from tests.rows.tflite_circle import with_code
from tests.support import floats, weights
from tests.tflite import parts
from tests.tflite.models import Model, Scaled, call
from tests.tflite.test_reading import flex
from tests.verify.models import (
    assert_blames,
    assert_unverified,
    assert_verified,
    off_by,
    verification,
)


@pytest.fixture
def check(tmp_path):
    def check(model, identifier=b"TFL3", **options):
        (tmp_path / "model").write_bytes(model.pack(identifier))
        return verification(tmp_path / "model", **options)

    return check


def wrong_tanh(fraction):
    return {"TANH": off_by(fraction)["Tanh"]}


@pytest.mark.parametrize("identifier", [b"TFL3", b"CIR0"])
def test_a_float_model(check, identifier):
    model = Model(call("EXP", call("TANH", call("MUL", floats(2, 3).open(0), weights(3)))))
    found = check(model, identifier)
    assert_verified(found)
    assert "against LiteRT" in str(found)
    assert_blames(check(model, identifier, handlers=wrong_tanh(1e-3)), "TANH")


@pytest.mark.parametrize("dequantize", [False, True])
def test_a_quantized_network(check, dequantize):
    assert_verified(check(parts.quantized_network(), dequantize=dequantize))


def test_a_step_is_allowed_and_a_dozen_are_not(check):
    x = parts.levels(Scaled("int8", 0.02), 40)
    model = Model(call("TANH", x, out=Scaled("int8", 1 / 128)))
    found = check(model, handlers=wrong_tanh(0.008))
    assert_verified(found, "quantization steps")
    assert found.max_error == 1
    assert check(model, handlers=wrong_tanh(-0.1)).status == "mismatch"


@pytest.mark.parametrize("expose_state", [False, True])
def test_every_sample_starts_from_the_initial_state(check, expose_state):
    assert_verified(check(parts.accumulator(np.float32([1, 2, 3])), expose_state=expose_state))


def test_the_unused_rows_of_a_detection_do_not_count(check):
    assert_verified(check(Model(*parts.detection(max_detections=40).results)))


def test_a_circle_file_whose_tensors_each_have_an_empty_buffer(check):
    model = Model(call("TANH", floats(2, 3)))
    for tensor in model.root.subgraphs[0].tensors:
        tensor.buffer = len(model.root.buffers)
        model.root.buffers.append(schema.BufferT())
    assert_verified(check(model, b"CIR0"))


def test_a_cut_inside_the_model(check):
    model = Model(call("EXP", call("TANH", call("MUL", floats(2, 3), weights(3)))))
    graph = model.root.subgraphs[0]
    cut = {"inputs": graph.tensors[graph.operators[0].outputs[0]].name + "[2,3]"}
    assert_verified(check(model, **cut))
    assert_blames(check(model, handlers=wrong_tanh(1e-3), **cut), "TANH")


def test_flex_ops_are_verified_where_tensorflow_has_their_delegate(check):
    found = check(Model(flex("Softplus", floats(3), T={"type": 1})))
    assert found.status == "verified" or "has the Flex delegate" in found.reason, found


def test_a_wrong_layer_is_caught_though_the_outputs_hide_it(check):
    hidden = call("TANH", parts.levels(Scaled("int8", 0.02), 40), out=Scaled("int8", 1 / 128))
    model = Model(call("ADD", hidden, hidden, out=Scaled("int8", 0.25)))
    assert_verified(check(model))
    found = check(model, handlers=wrong_tanh(-0.05))
    assert_blames(found, "TANH")
    assert "a quantized layer" in found.reason


def test_an_lstm_that_litert_computes_wrongly_is_no_mismatch(check):
    assert_verified(check(Model(parts.integer_lstm(3, 2**-15))))
    assert_unverified(check(Model(parts.integer_lstm(3, 2**-16))), "LiteRT itself")


def test_an_operator_of_circles_own_is_not_verified(check):
    model = with_code(-2, -2, floats(1, 4, 4, 2), weights(2), weights(2))
    assert_unverified(check(model, b"CIR0"), "Circle's own")
