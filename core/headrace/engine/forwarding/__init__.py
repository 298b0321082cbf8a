"""Runs a forwarder, and keeps what it holds as state."""
