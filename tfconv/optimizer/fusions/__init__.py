"""Passes that replace several nodes with one fused op."""
