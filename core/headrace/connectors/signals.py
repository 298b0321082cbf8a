"""Turns an adapter's signals and samples into topics and envelopes."""

import hashlib
import math
import uuid
from collections import defaultdict
from collections.abc import Iterable, Sequence

import msgspec

from headrace.connectors.adapter import Sample, Signal
from headrace.messages import envelope
from headrace.messages.message import Message
from headrace.messages.topics import CLASSES, as_level
from headrace.messages.values import Json
from headrace.resources.source import SourceSpec


class SignalUpdates:
    def __init__(self, name: str, spec: SourceSpec) -> None:
        self._spec = spec
        device, component = spec.device or name, f"{spec.connector}-adapter"
        # An instance with a class's name would be read as the class.
        self._instance = getattr(spec.settings, "id", None) or (
            f"{name}_" if name in CLASSES else name
        )
        self._prefix = f"ecv1/{as_level(device)}/{component}/{as_level(self._instance)}"
        self._shared = {"identity": envelope.identity(device, component, self._instance)}
        if spec.tags:
            self._shared["tags"] = spec.tags
        self._topics: dict[str, str] = {}
        self._taken: set[str] = set()

    def declare(self, signals: Iterable[Signal]) -> None:
        """Signals whose paths collide each get a suffix. A topic, once given, stays."""
        by_level: defaultdict[str, set[str]] = defaultdict(set)
        for signal in signals:
            if signal.id not in self._topics:
                by_level[as_level(signal.path) or "_"].add(signal.id)
        for level, ids in by_level.items():
            collides = len(ids) > 1 or level in self._taken
            for each in ids:
                suffix = f"~{hashlib.sha256(each.encode()).hexdigest()[:8]}" if collides else ""
                self._topics[each] = f"{self._prefix}/data/{level}{suffix}"
            self._taken.add(level)

    def topic(self, signal: Signal) -> str:
        return self._topics[signal.id]

    def message(self, signal: Signal, samples: Sequence[Sample], recv_ms: int) -> Message:
        if signal.id not in self._topics:
            self.declare([signal])
        device = {
            "adapter": self._spec.connector,
            "instance": self._instance,
            "endpoint": signal.endpoint,
        }
        value = {
            "header": envelope.header(envelope.SIGNAL_UPDATE, recv_ms, str(uuid.uuid4())),
            **self._shared,
            "body": {
                "device": device,
                "signal": {"id": signal.id, "name": signal.name, "address": dict(signal.address)},
                "samples": [_as_json(sample) for sample in samples],
            },
        }
        return Message(
            self._topics[signal.id], self._spec.tenant, recv_ms, msgspec.json.encode(value)
        )


def _as_json(sample: Sample) -> dict[str, Json]:
    result = {"value": sample.value, "quality": sample.quality, "qualityRaw": sample.quality_raw}
    if not _is_finite(sample.value):
        # The encoder writes each such number as null, so an array keeps its other elements.
        result |= {"quality": "BAD", "qualityRaw": "not finite"}
    if sample.reason:
        result["reason"] = sample.reason
    if sample.source_time:
        result["sourceTs"] = envelope.iso_time(sample.source_time)
    if sample.server_time:
        result["serverTs"] = envelope.iso_time(sample.server_time)
    return result


def _is_finite(value: Json) -> bool:
    if isinstance(value, float):
        return math.isfinite(value)
    return all(map(_is_finite, value)) if isinstance(value, list) else True
