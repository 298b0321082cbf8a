"""Subscribes to OPC UA servers."""

from headrace_services.adapters.opcua.adapter import OpcUaAdapter

__all__ = ["OpcUaAdapter"]
