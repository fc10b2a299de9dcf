"""Save one decoding step of a Hugging Face GPT-2 model, with its cache, and its tokenizer.

It downloads 330 MB. docs/transformers.md has the steps that follow.
"""

import tensorflow as tf
from transformers import AutoTokenizer, TFAutoModelForCausalLM

NAME = "distilbert/distilgpt2"

model = TFAutoModelForCausalLM.from_pretrained(NAME)
layers, heads, width = model.config.n_layer, model.config.n_head, model.config.n_embd


@tf.function(
    input_signature=[
        tf.TensorSpec([None, None], tf.int32, "input_ids"),
        tf.TensorSpec([None, None], tf.int32, "attention_mask"),
        tf.TensorSpec([layers, 2, None, heads, None, width // heads], tf.float32, "past"),
    ]
)
def step(input_ids, attention_mask, past):
    """`past` holds the keys and values of the earlier tokens. The mask covers those too."""
    result = model(input_ids, tf.unstack(past), attention_mask=attention_mask, use_cache=True)
    return {"logits": result.logits, "present": tf.stack(result.past_key_values)}


module = tf.Module()
module.weights = list(model.weights)
tf.saved_model.save(module, "decoder", signatures=step)
AutoTokenizer.from_pretrained(NAME).backend_tokenizer.save("tokenizer.json")
