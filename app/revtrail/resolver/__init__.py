"""Resolves pasted text, such as a sha, a Change-Id or a URL, to the commits, changes and files that it names."""
