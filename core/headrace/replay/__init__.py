"""Sending things again: dead letters, and the history of the bus."""
