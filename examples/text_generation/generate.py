"""Continue a prompt with decoder.onnx. It needs onnxruntime and tokenizers, and no TensorFlow.

python generate.py "Once upon a time, there was"
"""

import sys
from itertools import islice, takewhile

import numpy as np
import onnxruntime


def greedy(session, prompt):
    """Yield the likeliest next token, again and again. The cache stands for the earlier ones."""
    (shape,) = [value.shape for value in session.get_inputs() if value.name == "past"]
    past = np.zeros([{"batch": 1, "seen": 0}.get(dim, dim) for dim in shape], np.float32)
    ids, length = np.int64([prompt]), len(prompt)
    while True:
        feed = {"input_ids": ids, "attention_mask": np.ones((1, length), np.int64), "past": past}
        logits, past = session.run(["logits", "present"], feed)
        ids, length = logits[:, -1:].argmax(-1), length + 1
        yield int(ids[0, 0])


if __name__ == "__main__":
    from tokenizers import Tokenizer

    tokenizer = Tokenizer.from_file("tokenizer.json")
    prompt, end = tokenizer.encode(sys.argv[1]).ids, tokenizer.token_to_id("<|endoftext|>")
    tokens = greedy(onnxruntime.InferenceSession("decoder.onnx"), prompt)
    print(tokenizer.decode([*prompt, *islice(takewhile(lambda token: token != end, tokens), 20)]))
