"""The production server: gunicorn with its sync process, and the access log."""
