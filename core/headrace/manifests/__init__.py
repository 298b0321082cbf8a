"""Reads manifest files, and remembers the line of every field."""
