"""Source ops to ONNX nodes.

Each package is a group of op families, with a module for each family; `common` holds what the
groups share. A dialect other than TensorFlow's has a package of its name.
"""
