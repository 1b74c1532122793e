"""Statistics of the tracked branch: monthly counts, contributors and the overview."""
