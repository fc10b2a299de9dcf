"""A `tf.data` pipeline that starts from tensors, as loops over lists."""
