"""Headrace: a telemetry pipeline that loses nothing in silence.

The names in `__all__` are the API for plugins. Every other module may change in any release.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from headrace.api.destination import (
        BatchPolicy,
        Delivery,
        ObservationWriter,
        StagedWriter,
        Writer,
        WriterContext,
    )
    from headrace.api.observations import Observation, Point, PointTags, TaggedObservation
    from headrace.api.source import Adapter, Feed, GoodValue, Sample, Signal
    from headrace.api.stage import Forwarder, Part, Ports, Received, Several, StagePlugin
    from headrace.connectors.batching import Batcher
    from headrace.connectors.polling import ChangeFilter, poll_every
    from headrace.messages.message import Message
    from headrace.messages.refusal import Refused
    from headrace.resources.metadata import PointMetadata

__all__ = [
    "Adapter",
    "BatchPolicy",
    "Batcher",
    "ChangeFilter",
    "Delivery",
    "Feed",
    "Forwarder",
    "GoodValue",
    "Message",
    "Observation",
    "ObservationWriter",
    "Part",
    "Point",
    "PointMetadata",
    "PointTags",
    "Ports",
    "Received",
    "Refused",
    "Sample",
    "Several",
    "Signal",
    "StagePlugin",
    "StagedWriter",
    "TaggedObservation",
    "Writer",
    "WriterContext",
    "poll_every",
]

_MODULES = (
    "api.source",
    "connectors.batching",
    "connectors.polling",
    "api.destination",
    "api.stage",
    "api.observations",
)


def __getattr__(name: str) -> object:
    # On first use, as every process imports this package, and a script's child needs none of it.
    if name in __all__:
        for module in _MODULES:
            if found := getattr(import_module(f"headrace.{module}"), name, None):
                return found
    raise AttributeError(f"module 'headrace' has no attribute {name!r}")
