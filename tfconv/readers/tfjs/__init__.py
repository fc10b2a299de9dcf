"""TensorFlow.js models, restored to the TensorFlow graph or Keras model that they describe."""
