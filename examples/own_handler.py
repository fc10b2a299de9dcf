"""Convert an op that tfconv lacks, with a handler of your own."""

import tensorflow as tf

import tfconv


def soft_sign_gradient(b: tfconv.Builder, gradient: tfconv.Value, x: tfconv.Value) -> tfconv.Value:
    """Write in opset-18 ops; tfconv restates them for the opset that is asked for."""
    denominator = b.Add(b.Abs(x), 1)
    return b.Div(gradient, b.Mul(denominator, denominator))


@tf.function(input_signature=[tf.TensorSpec([None, 4], name="x")])
def saliency(x):
    return tf.raw_ops.SoftsignGrad(gradients=2 * x, features=x)


conversion = tfconv.convert_graph(saliency, handlers={"SoftsignGrad": soft_sign_gradient})
conversion.save("saliency.onnx")
print(f"saliency.onnx: {conversion.verification}")
