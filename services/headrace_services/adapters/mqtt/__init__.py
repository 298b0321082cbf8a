"""Subscribes to an MQTT broker."""

from headrace_services.adapters.mqtt.adapter import MqttAdapter

__all__ = ["MqttAdapter"]
