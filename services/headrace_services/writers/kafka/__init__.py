"""Produces a Destination's stream to a Kafka topic."""

from headrace_services.writers.kafka.writer import KafkaWriter

__all__ = ["KafkaWriter"]
