"""Passes each message to its edge node."""

import math
from datetime import UTC, datetime

from headrace import Refused
from headrace.connectors.mqtt.packets import Publish
from headrace.resources.base import duration_ms
from headrace.resources.sources.sparkplug import SparkplugSource
from headrace_services.adapters.sparkplug.host import Host
from headrace_services.adapters.sparkplug.messages import Received, address_of, decode
from headrace_services.adapters.sparkplug.node import Node

_NOTE_KEY = "sparkplug nodes"
_SCANS_PER_REFRESH = 10


class Network:
    """The edge nodes that one connection has heard of, and those that the last one left online."""

    def __init__(self, settings: SparkplugSource, host: Host) -> None:
        self._host = host
        self._nodes: dict[tuple[str, str], Node] = {}
        every = settings.publish.refresh_every
        self._refresh_seconds = duration_ms(every) / 1000 if every else math.inf
        self._refreshed_at = host.now
        for group, name in host.feed.recall(_NOTE_KEY) or ():
            if group in settings.groups or not settings.groups:
                # Only a birth tells what has changed while the Source was away.
                self._node(group, name).want_birth()

    def receive(self, message: Publish) -> None:
        address = None
        try:
            if not (address := address_of(message.topic)):
                return
            received = Received(address, message.payload, decode(message.payload))
        except Refused as refusal:
            self._host.refuse(message.topic, message.payload, refusal)
            if address and (node := self._nodes.get((address.group, address.node))):
                node.receive_unreadable(address)
            return
        if not message.retain:
            self._node(address.group, address.node).receive(received)
        elif not address.kind.endswith("DEATH"):
            self._node(address.group, address.node).receive_retained(received)

    def tick(self) -> None:
        now = self._host.now
        for node in self._nodes.values():
            if node.is_waiting:
                node.tick()
        if now >= self._refreshed_at + self._refresh_seconds / _SCANS_PER_REFRESH:
            self._refreshed_at = now
            for node in self._nodes.values():
                node.refresh(now - self._refresh_seconds, datetime.now(UTC))
        self._host.outbox.flush()
        self._save()

    def close(self) -> None:
        for node in self._nodes.values():
            node.close()
        self._host.outbox.close()
        self._save()

    def _node(self, group: str, name: str) -> Node:
        if not (node := self._nodes.get((group, name))):
            node = self._nodes[group, name] = Node(self._host, group, name)
        return node

    def _save(self) -> None:
        listed = sorted(list(ids) for ids, node in self._nodes.items() if node.is_listed)
        self._host.feed.remember(_NOTE_KEY, listed)
