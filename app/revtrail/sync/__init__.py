"""The sync pipeline, which updates the index, and its scheduler."""
