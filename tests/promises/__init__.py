"""Trials that try to break the six promises. `python -m tests.promises` runs their long form."""
