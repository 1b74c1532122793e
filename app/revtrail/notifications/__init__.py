"""Subscriptions, the detection of their events, and delivery through Apprise."""
