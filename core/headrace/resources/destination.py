"""The Destination kind."""

from headrace.resources.file import File
from headrace.resources.workload import ConnectorSpec


class DestinationSpec(ConnectorSpec):
    """A Destination has a durable stream of its own, and a writer that lands it."""

    blocks = ("file",)
    exactly_one = (blocks,)

    file: File | None = None
    """Write files."""
