"""Publishes a Destination's stream to an MQTT broker."""

from headrace_services.writers.mqtt.writer import MqttWriter

__all__ = ["MqttWriter"]
