"""Passes that replace a group of source ops with the one op that it computes."""
