"""The Source kind."""

from typing import Any

from pydantic import Field

from headrace.messages.message import DEFAULT_TENANT
from headrace.resources.base import Tenant, Text
from headrace.resources.modbus import Modbus
from headrace.resources.opcua import OpcUa
from headrace.resources.plugin import PluggableSpec


class SourceSpec(PluggableSpec):
    """A Source reads one device or server and publishes its readings on the bus."""

    blocks = ("opcua", "modbus", "plugin")
    exactly_one = (blocks,)

    tenant: Tenant = DEFAULT_TENANT
    """The tenant stamped on every reading."""
    device: Text | None = None
    """The device in topics and identities. Defaults to the Source's name."""
    tags: dict[str, Any] = Field(default_factory=dict)
    """Metadata copied into every envelope, such as site or line."""
    opcua: OpcUa | None = None
    """Subscribe to an OPC UA server."""
    modbus: Modbus | None = None
    """Poll a Modbus device."""
