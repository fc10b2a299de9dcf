import runpy
from itertools import islice
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
import tensorflow as tf

import tfconv

EXAMPLES = Path(__file__).parents[1] / "examples"
EXPECTED = {
    "custom_domain.py": "com.example:Zeta",
    "frozen_graph.py": ": verified",
    "jax_function.py": ": verified",
    "keras_classifier.py": ": verified",
    "own_handler.py": ": verified",
}


@pytest.mark.parametrize("script", sorted(EXAMPLES.glob("*.py")), ids=lambda path: path.name)
def test_example_runs_and_writes_a_model(script, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    runpy.run_path(str(script), run_name="__main__")
    assert EXPECTED[script.name] in capsys.readouterr().out
    (written,) = tmp_path.glob("*.onnx")
    assert onnx.load(written).graph.node


def test_text_generation_gives_the_tokens_of_a_decoder_without_a_cache():
    """The example's loop, on a small decoder that has the exported model's signature."""
    table = np.random.default_rng(0).normal(size=(50, 8)).astype(np.float32)

    def step(input_ids, attention_mask, past):
        present = tf.concat([past, tf.gather(table, input_ids)], 1)
        summed = tf.cumsum(present * tf.cast(attention_mask, tf.float32)[..., None], 1)
        return {"logits": tf.sin(summed[:, tf.shape(past)[1] :]) @ table.T, "present": present}

    conversion = tfconv.convert_graph(
        tf.function(step),
        input_signature=[
            tf.TensorSpec([None, None], tf.int32, "input_ids"),
            tf.TensorSpec([None, None], tf.int32, "attention_mask"),
            tf.TensorSpec([None, None, 8], tf.float32, "past"),
        ],
        inputs="input_ids[batch,steps],attention_mask[batch,total],past[batch,seen,8]",
        inputs_as_int64="input_ids,attention_mask",
        verify=False,
    )
    session = onnxruntime.InferenceSession(conversion.model.SerializeToString())
    greedy = runpy.run_path(str(EXAMPLES / "text_generation" / "generate.py"))["greedy"]
    tokens = [3, 14, 15]
    for token in islice(greedy(session, tokens[:]), 6):
        assert token == (np.sin(table[tokens].sum(0)) @ table.T).argmax()
        tokens.append(token)
