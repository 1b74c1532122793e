"""Audits of a range, and waivers of their findings."""
