"""Parses test output as CI systems capture it. The format is detected from the content."""

from revtrail.results.parsers.detection import is_within_size, read_file

__all__ = ["is_within_size", "read_file"]
