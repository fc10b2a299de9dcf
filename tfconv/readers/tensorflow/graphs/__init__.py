"""TensorFlow's graphs, from their bytes to the IR. Each of its formats holds one."""
