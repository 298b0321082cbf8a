"""Writes a Destination's stream to files."""

from headrace_services.writers.file.writer import FileWriter

__all__ = ["FileWriter"]
