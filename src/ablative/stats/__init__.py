"""Losses, intervals and verdicts: arrays in, numbers out."""

# Here, so that the report can have it without importing SciPy.
DISPENSABLE = frozenset({"removable", "harmful", "no-effect"})
