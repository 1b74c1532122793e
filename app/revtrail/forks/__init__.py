"""Comparison of a fork with its upstream."""
