"""Everything that is kept: where it is, whose it is, what decides on it, and when it goes."""
