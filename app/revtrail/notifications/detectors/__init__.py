"""One module for each kind of event, with a function `detect_events`. See `notifications/events.py`."""
