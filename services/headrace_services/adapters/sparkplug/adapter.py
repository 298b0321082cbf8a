"""Runs one connection of the host."""

import time
from collections import deque

from headrace import Feed
from headrace.connectors.mqtt.packets import Publish
from headrace.resources.sources.sparkplug import SparkplugSource
from headrace.tasks import finishes_within
from headrace_services.adapters.sparkplug.connection import Connection
from headrace_services.adapters.sparkplug.host import Host
from headrace_services.adapters.sparkplug.network import Network

_TICK_SECONDS = 0.5
# After this long the other tasks of the process get a turn, among them the one that publishes.
_TURN_SECONDS = 0.002
_DRAIN_SECONDS = 3


class SparkplugAdapter:
    def __init__(self, settings: SparkplugSource) -> None:
        self._settings = settings
        self._unread = deque[Publish]()

    async def run(self, feed: Feed) -> None:
        connection = Connection(self._settings, feed)
        try:
            await connection.open()
            endpoint = connection.client.endpoint
            host = Host(self._settings, feed, connection.request_rebirth, endpoint)
            network = Network(self._settings, host)
            role = f", as {self._settings.host_id}" if self._settings.host_id else ""
            feed.connected(f"reading Sparkplug at {endpoint}{role}")
            try:
                await self._read_forever(connection, network, host)
            finally:
                await self._finish(connection, network, host)
        finally:
            await connection.close()

    async def _read_forever(self, connection: Connection, network: Network, host: Host) -> None:
        tick_seconds = min(_TICK_SECONDS, host.reorder_seconds, host.rebirth_seconds)
        ticked_at = 0.0
        while True:
            await finishes_within(tick_seconds, connection.arrived.wait())
            taken_at = time.monotonic()
            self._unread += connection.take()
            await self._read(network, host)
            connection.client.require_open()
            if taken_at >= ticked_at + tick_seconds:
                # So that no timeout passes while its answer waits to be read.
                host.now = ticked_at = taken_at
                network.tick()
                await host.write_refusals()
                # A dead connection looks idle until the keep-alive fails.
                host.feed.caught_up(taken_at - 2 * connection.client.keep_alive)

    async def _read(self, network: Network, host: Host) -> None:
        host.now = time.monotonic()
        while self._unread:
            network.receive(self._unread.popleft())
            if host.unwritten_refusals:
                host.outbox.flush()
                await host.write_refusals()
            if time.monotonic() >= host.now + _TURN_SECONDS:
                host.outbox.flush()
                await host.feed.pace()
                host.now = time.monotonic()
        host.outbox.flush()

    async def _finish(self, connection: Connection, network: Network, host: Host) -> None:
        """Pass on what has arrived, as the broker keeps nothing for a host."""
        try:
            await connection.close()
            self._unread += connection.take()
            await finishes_within(_DRAIN_SECONDS, self._read(network, host))
            network.close()
            await finishes_within(_DRAIN_SECONDS, host.write_refusals())
        finally:
            if count := len(self._unread) + host.unwritten_refusals:
                host.feed.lost(count, "the connection ended before its messages were read")
