"""Commit message parsing. No I/O."""
