"""Commit logs in git's order, read from the index."""
