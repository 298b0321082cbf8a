"""A small plant behind real OPC UA and Modbus servers."""

from headrace_services.simulator.simulation import simulate

__all__ = ["simulate"]
