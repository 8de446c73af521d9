"""Small pieces that know nothing of OpenClaw or of the policy."""
