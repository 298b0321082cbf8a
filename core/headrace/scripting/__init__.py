"""Runs users' scripts in a child process, where they can be killed."""
