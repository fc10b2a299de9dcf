"""Convert a JAX function with a dynamic batch. It needs `pip install 'tfconv[jax]'`."""

import jax
import numpy as np

import tfconv

rng = np.random.default_rng(0)
hidden, last = (rng.normal(size=shape).astype(np.float32) for shape in [(8, 16), (16, 3)])


@jax.jit
def classify(features):
    return {"probabilities": jax.nn.softmax(jax.nn.relu(features @ hidden) @ last)}


features = jax.ShapeDtypeStruct(jax.export.symbolic_shape("batch, 8"), np.float32)
conversion = tfconv.convert_graph(jax.export.export(classify)(features))
conversion.save("classifier.onnx")
print(f"classifier.onnx: {conversion.verification}")
print("nodes:", *(node.op_type for node in conversion.model.graph.node))
