"""Sources that only TensorFlow can read: Keras models and functions."""
