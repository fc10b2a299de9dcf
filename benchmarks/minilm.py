"""Time MiniLM in onnxruntime: converted from TensorFlow, and as exported from PyTorch.

Needs `transformers<4.50` and `tf_keras`, and downloads 180 MB from Hugging Face.
"""

import argparse
import math
import tempfile
import time
from pathlib import Path

import numpy as np
import onnxruntime
from huggingface_hub import hf_hub_download
from onnxruntime.quantization import quantize_dynamic

import tfconv

WEIGHTS = "sentence-transformers/all-MiniLM-L6-v2"
PYTORCH_EXPORT = ("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx")
INPUTS = ("input_ids", "attention_mask", "token_type_ids")
LENGTHS = (16, 128)


def export_saved_model(folder: Path) -> None:
    import tensorflow as tf
    import transformers

    model = transformers.TFAutoModel.from_pretrained(WEIGHTS)

    @tf.function(input_signature=[tf.TensorSpec([None, None], tf.int32, name) for name in INPUTS])
    def serve(*tensors):
        return {"last_hidden_state": model(**dict(zip(INPUTS, tensors, strict=True)))[0]}

    root = tf.Module()
    root.weights = list(model.weights)
    tf.saved_model.save(root, str(folder), signatures=serve)


def open_session(path: Path, threads: int) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    return onnxruntime.InferenceSession(path, options)


def feed_for(session: onnxruntime.InferenceSession, length: int) -> dict[str, np.ndarray]:
    ids = np.random.default_rng(0).integers(1000, 9000, (1, length))
    arrays = dict(zip(INPUTS, (ids, np.ones_like(ids), np.zeros_like(ids)), strict=True))
    return {
        x.name: arrays[x.name].astype(np.int32 if "int32" in x.type else np.int64)
        for x in session.get_inputs()
    }


def race(
    sessions: list[onnxruntime.InferenceSession], length: int, rounds: int
) -> tuple[list[float], float]:
    """Each one's fastest run in ms, taking turns, and how far a result is from the first's."""
    feeds = [feed_for(session, length) for session in sessions]
    fastest, results = [math.inf] * len(sessions), {}
    for _ in range(rounds):
        for index, (session, feed) in enumerate(zip(sessions, feeds, strict=True)):
            start = time.perf_counter()
            results[index] = session.run(["last_hidden_state"], feed)[0]
            fastest[index] = min(fastest[index], 1000 * (time.perf_counter() - start))
    return fastest, max(np.abs(result - results[0]).max() for result in results.values())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--saved-model", type=Path, help="one that is already exported")
    parser.add_argument("--opsets", type=int, nargs="+", default=[18, 23])
    parser.add_argument("--rounds", type=int, default=200)
    parser.add_argument("--threads", type=int, default=1)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        source = options.saved_model or scratch / "saved_model"
        if not options.saved_model:
            export_saved_model(source)
        plain = {"PyTorch export": Path(hf_hub_download(*PYTORCH_EXPORT))}
        for opset in options.opsets:
            plain[f"tfconv, opset {opset}"] = path = scratch / f"opset{opset}.onnx"
            tfconv.convert_graph(source, opset=opset, verify=False).save(path)
        quantized = {label: scratch / f"int8_{index}.onnx" for index, label in enumerate(plain)}
        for label, path in plain.items():
            # By default it also takes ONNX's Attention for its own op of that name, and breaks it.
            quantize_dynamic(path, quantized[label], op_types_to_quantize=["Gather", "MatMul"])
        print("| weights | tokens |", " | ".join(plain), "| largest difference |")
        print("|---" * (len(plain) + 3) + "|")
        for kind, paths in (("float32", plain), ("int8", quantized)):
            sessions = [open_session(path, options.threads) for path in paths.values()]
            for length in LENGTHS:
                times, difference = race(sessions, length, options.rounds)
                cells = " | ".join(f"{ms:.2f} ms" for ms in times)
                print(f"| {kind} | {length} | {cells} | {difference:.1g} |")


if __name__ == "__main__":
    main()
