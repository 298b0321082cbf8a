"""Puts a Destination's stream in a Kinesis data stream."""

from headrace_services.writers.kinesis.writer import KinesisWriter

__all__ = ["KinesisWriter"]
