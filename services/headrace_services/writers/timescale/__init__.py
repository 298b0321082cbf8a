"""Writes observations to TimescaleDB or PostgreSQL."""

from headrace_services.writers.timescale.writer import TimescaleWriter

__all__ = ["TimescaleWriter"]
