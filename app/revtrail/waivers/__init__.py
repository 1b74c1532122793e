"""Findings that a maintainer has accepted. A lower layer than `search`, so that queries can filter by them."""
