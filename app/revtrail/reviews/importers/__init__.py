"""Synchronizes the stored changes with their sources. Callers must hold the sync lock."""
