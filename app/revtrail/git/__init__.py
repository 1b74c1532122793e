"""Git subprocesses. No other package runs git."""
