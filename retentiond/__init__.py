"""A retention daemon for an OpenClaw Gateway."""

__version__ = "0.1.0"
