"""The Destination kind."""

from headrace.resources.brokers import KafkaTarget, KinesisTarget, MqttTarget
from headrace.resources.file import File
from headrace.resources.plugin import PluggableSpec
from headrace.resources.timescale import Timescale


class DestinationSpec(PluggableSpec):
    """A Destination has a durable stream of its own, and a writer that lands it."""

    blocks = ("timescale", "file", "mqtt", "kafka", "kinesis", "plugin")
    exactly_one = (blocks,)

    timescale: Timescale | None = None
    """Write to TimescaleDB or PostgreSQL."""
    file: File | None = None
    """Write files."""
    mqtt: MqttTarget | None = None
    """Publish to an MQTT broker."""
    kafka: KafkaTarget | None = None
    """Produce to a Kafka topic."""
    kinesis: KinesisTarget | None = None
    """Put records in a Kinesis data stream."""
