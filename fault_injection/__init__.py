"""Fault injection: runs Revtrail under process kills, outages and load. See docs/reliability.md."""
