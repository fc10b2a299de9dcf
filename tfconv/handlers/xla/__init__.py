"""TensorFlow's ops for single XLA instructions, which older versions of jax2tf write."""
