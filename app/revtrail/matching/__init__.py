"""Decides which commits are the same change, for pull requests, releases and forks.

`matcher.py` matches single commits, and `series.py` builds on it for the commits of a pull request.
"""
