"""Diffs between two trees: changed files, changed lines, and patches that git can apply."""
