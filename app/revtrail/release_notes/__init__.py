"""Release notes, known regressions, and the answer to whether a release contains a change."""
