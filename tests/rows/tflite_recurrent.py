"""TFLite's recurrent operators, for one call from zero state, compared with LiteRT."""

from tests.support import floats
from tests.tflite.models import Case, Model, call, case, variable
from tests.tflite.parts import TANH, integer_lstm, lstm, lstm_weights, rnn_cell, svdf

SEQUENCE_LSTM = "UNIDIRECTIONAL_SEQUENCE_LSTM"
CLIPPED = {**TANH, "cell_clip": 0.6, "proj_clip": 0.4}


def of(made):
    return Case(made.op, Model(made))


def both_ways(op, operands, merge_outputs, time_major):
    x = floats(4, 2, 3) if time_major else floats(2, 4, 3)
    options = {"merge_outputs": merge_outputs, "time_major": time_major, **TANH}
    return of(call(op, x, *operands, out=["float32"] * (2 - merge_outputs), **options))


def two_rnns():
    return [*rnn_cell(2, 3, 5), *rnn_cell(2, 3, 4), *[None] * 3]


def two_lstms():
    states = [variable(2, 5) for _ in range(4)]
    return [*lstm_weights(3, 5), *lstm_weights(3, 5, peepholes=True), *states, *[None] * 9]


CASES = [
    case("RNN", floats(2, 3), *rnn_cell(2, 3, 5), **TANH),
    case("UNIDIRECTIONAL_SEQUENCE_RNN", floats(2, 4, 3), *rnn_cell(2, 3, 5), **TANH),
    case(
        "UNIDIRECTIONAL_SEQUENCE_RNN",
        floats(4, 2, 3),
        *rnn_cell(2, 3, 5),
        time_major=True,
        fused_activation_function="RELU_N1_TO_1",
    ).but(opset=9),
    *(both_ways("BIDIRECTIONAL_SEQUENCE_RNN", two_rnns(), it, it) for it in (False, True)),
    of(svdf()),
    of(lstm("LSTM", floats(2, 3))),
    of(lstm("LSTM", floats(2, 3), projected=4, normalized=True, options=CLIPPED)),
    of(lstm(SEQUENCE_LSTM, floats(2, 4, 3))),
    of(lstm(SEQUENCE_LSTM, floats(2, 4, 3), coupled=True, peepholes=True)),
    of(
        lstm(
            SEQUENCE_LSTM,
            floats(4, 2, 3),
            options={"time_major": True, "fused_activation_function": "RELU"},
        )
    ),
    *(
        of(lstm(SEQUENCE_LSTM, floats(2, 4, 3).open(1), options=CLIPPED, **form)).but(opset=9)
        for form in (
            {},
            {"peepholes": True, "projected": 4},
            {"coupled": True, "peepholes": True, "normalized": True},
        )
    ),
    of(integer_lstm(12)).but(opset=11, steps=1),
    *(both_ways("BIDIRECTIONAL_SEQUENCE_LSTM", two_lstms(), it, it) for it in (False, True)),
]
