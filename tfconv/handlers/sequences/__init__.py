"""Sequences of labels: decoding, loss and distance."""
