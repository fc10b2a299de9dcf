"""Turns an ONNX graph with a fixed batch into one that takes any number of rows."""

from tfconv.batching.dynamic import is_per_row, make_batch_dynamic
from tfconv.batching.rebuild import KEEP_THE_BATCH

__all__ = ["KEEP_THE_BATCH", "is_per_row", "make_batch_dynamic"]
