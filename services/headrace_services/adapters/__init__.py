"""Adapters read a Source's protocol."""
