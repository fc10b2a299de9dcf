"""Passes over loops, branches and tensor lists."""
