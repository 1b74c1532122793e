"""Releases: which tags they are, and which commits of the tracked branch each one contains."""
