"""Runs the checks on the memory files of an install, and hands their edits to the gate."""
