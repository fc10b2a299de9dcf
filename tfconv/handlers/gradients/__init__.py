"""Gradient ops that a model keeps for inference."""
