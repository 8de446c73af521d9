"""Tests against a real OpenClaw Gateway, and the harness that starts one."""
