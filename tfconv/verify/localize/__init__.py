"""Looks inside a model, to find where a difference begins."""
