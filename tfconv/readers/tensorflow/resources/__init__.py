"""The contents of variables and tables."""
