"""State over several calls: LiteRT keeps it, and the caller of the ONNX model hands it back."""

import numpy as np
import pytest

import tfconv
from tests.support import fed, floats, op_counts, run_onnx, weights
from tests.tflite import parts
from tests.tflite.models import (
    Body,
    Case,
    Model,
    assert_agrees,
    call,
    convert,
    interpreter,
    invoke,
    slot,
)
from tests.tflite.parts import TANH, lstm, rnn_cell

SEQUENCE = "UNIDIRECTIONAL_SEQUENCE_LSTM"
START = weights(3)


def written_in_a_loop():
    doubling = parts.assign(call("MUL", parts.read(), 1.5))
    effects = [parts.first_value(parts.assign(START)), loop := parts.countdown(2, [doubling])]
    return Model(loop, call("ADD", parts.read(), floats(3)), effects=effects)


MODELS = {
    "rnn": Model(call("RNN", floats(2, 3), *rnn_cell(2, 3, 5), **TANH)),
    "sequence rnn": Model(
        call("UNIDIRECTIONAL_SEQUENCE_RNN", floats(2, 4, 3), *rnn_cell(2, 3, 5), **TANH)
    ),
    "svdf": Model(parts.svdf()),
    "lstm": Model(lstm("LSTM", floats(2, 3), peepholes=True, projected=4)),
    "sequence lstm": Model(lstm(SEQUENCE, floats(2, 4, 3))),
    "clipped lstm": Model(lstm(SEQUENCE, floats(2, 4, 3), options={"cell_clip": 0.5, **TANH})),
    "integer lstm": Model(parts.integer_lstm(3)),
    "resource variable": parts.accumulator(START),
    "computed first value": parts.accumulator(call("NEG", START)),
    "quantized first value": parts.accumulator(
        call("DEQUANTIZE", parts.stored(parts.INT8, 3, reach=9), out="float32")
    ),
    "variable in a loop": written_in_a_loop(),
}


def converted(model, folder, **options):
    (folder / "m.tflite").write_bytes(model.pack())
    return tfconv.convert_graph(folder / "m.tflite", verify=False, **options)


@pytest.mark.parametrize("name", MODELS)
def test_exposed_state_follows_litert_over_several_calls(name, tmp_path):
    model = MODELS[name]
    conversion, runner = converted(model, tmp_path), interpreter(model.pack())
    exposed, state = conversion.model, conversion.initial_state
    results = []
    for _ in range(4):
        actual = run_onnx(exposed, model.feed | state)
        state = {key: actual.pop(f"{key}_next") for key in state}
        assert_agrees(actual, invoke(runner, model.feed), steps=1)
        results.append(list(actual.values())[-1])
    assert not np.array_equal(results[0], results[-1])


def test_states_of_one_name_in_different_subgraphs_stay_apart():
    x = slot(floats(2, 3))
    inner = Body([call("RNN", x, *rnn_cell(2, 3, 3), **TANH)], [x])
    first = call("RNN", floats(2, 3), *rnn_cell(2, 3, 3), **TANH)
    branches = {"then_subgraph_index": inner, "else_subgraph_index": Body([x], [x])}
    model = Model(call("IF", fed([True]), first, out="float32", **branches))
    expected = run_onnx(convert(model), model.feed)
    for subgraph in model.root.subgraphs:
        for tensor in subgraph.tensors:
            tensor.name = "state" if tensor.isVariable else tensor.name
    assert_agrees(run_onnx(convert(model), model.feed), expected)


def test_state_that_is_not_exposed_is_noted(tmp_path):
    (note,) = converted(MODELS["rnn"], tmp_path, expose_state=False).notes
    assert "each call starts from the saved state" in note


@pytest.mark.parametrize(
    ("steps", "expose_state", "states"), [(4, None, 0), (1, None, 2), (4, True, 2)]
)
def test_a_stateless_keras_lstm_gains_no_inputs(tmp_path, steps, expose_state, states):
    model = Model(lstm(SEQUENCE, floats(2, steps, 3), options={"cell_clip": 10.0, **TANH}))
    model.root.description = "MLIR Converted."
    assert len(converted(model, tmp_path, expose_state=expose_state).initial_state) == states


def test_a_cut_has_state_only_if_it_reads_some(tmp_path):
    model = Model(call("RNN", call("NEG", floats(2, 3)), *rnn_cell(2, 3, 5), **TANH))
    graph = model.root.subgraphs[0]
    before, after = (graph.tensors[op.outputs[0]].name for op in graph.operators)
    assert not converted(model, tmp_path, outputs=[before]).initial_state
    assert converted(model, tmp_path, outputs=[after]).initial_state


@pytest.mark.parametrize(("steps", "op"), [(10, "LSTM"), (11, "Loop")])
def test_an_lstm_is_onnxs_own_while_its_cell_cannot_reach_the_clip(steps, op):
    model = Model(lstm(SEQUENCE, floats(2, steps, 3), options={"cell_clip": 10.0, **TANH}))
    assert op_counts(Case("", model).check()).keys() & {"LSTM", "Loop"} == {op}
