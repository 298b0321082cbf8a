"""Polls Modbus devices."""

from headrace_services.adapters.modbus.adapter import ModbusAdapter

__all__ = ["ModbusAdapter"]
