"""The Modbus adapter: a connection for each address, shared by the pollers that use it."""

from collections.abc import Iterator, Mapping
from contextlib import closing
from typing import TypeAlias, cast

from headrace import Batcher, Feed
from headrace.connectors.fleet import FleetFeed, FleetHealth, of_device
from headrace.connectors.polled.health import FleetLinkHealth, LinkHealth, SourceLinkHealth
from headrace.connectors.polled.points import change_filter
from headrace.connectors.polled.poller import Poller, wait_for_connection
from headrace.resources.sources.modbus import Modbus
from headrace.tasks import run_together
from headrace_services.adapters.modbus.coalescing import Read
from headrace_services.adapters.modbus.link import (
    RECONNECT_SECONDS,
    Link,
    devices_by_link,
    endpoint_of,
)
from headrace_services.adapters.modbus.points import Point, UnitGroup, identify

_Devices: TypeAlias = Mapping[str, Modbus]
"""The devices on one link. Outside a fleet there is one, whose name is empty."""


class ModbusAdapter:
    """Keeps polling during an outage, so that consumers see BAD samples instead of stale ones."""

    def __init__(self, settings: Modbus) -> None:
        self._settings = settings

    async def run(self, feed: Feed) -> None:
        with closing(Batcher(feed, self._settings.publish.batch_ms)) as batcher:
            polls = [
                _LinkPolling(devices, health, feed, batcher)
                for devices, health in self._links(feed)
            ]
            feed.declare(signal for poll in polls for signal in poll.signals)
            await run_together(*(poll.run() for poll in polls))

    def _links(self, feed: Feed) -> Iterator[tuple[_Devices, LinkHealth]]:
        settings = self._settings
        groups = settings.poll_groups
        if not settings.devices:
            units = map(settings.unit_of, groups)
            yield (
                {"": settings},
                SourceLinkHealth(feed, endpoint_of(settings), units, settings.timeout_ms),
            )
            return
        fleet = FleetHealth(cast(FleetFeed, feed), len(settings.devices))
        for devices in devices_by_link(settings):
            names = {own.unit_of(group): name for name, own in devices.items() for group in groups}
            yield devices, FleetLinkHealth(fleet, names, settings.timeout_ms, len(groups))


class _LinkPolling:
    """One link, and a poller for each poll group of each device on it."""

    def __init__(self, devices: _Devices, health: LinkHealth, feed: Feed, batcher: Batcher) -> None:
        self._link = link = Link(next(iter(devices.values())))
        self._health = health
        self._pollers: list[Poller[Read]] = []
        self.signals = []
        for name, settings in devices.items():
            for group in settings.poll_groups:
                unit = settings.unit_of(group)
                points = {}
                for spec in group.signals:
                    signal = of_device(name, identify(spec, unit, link.endpoint))
                    changes = change_filter(
                        spec.deadband, settings.publish, group.publish_mode, group.poll_interval_ms
                    )
                    points[spec.name] = Point(spec, signal, changes, feed, batcher)
                    self.signals.append(signal)
                reads = UnitGroup(group, unit, points, link, batcher)
                self._pollers.append(Poller(reads, group.poll_interval_ms, health, unit))

    async def run(self) -> None:
        with closing(self._link):
            await wait_for_connection(self._link.connect, self._health, RECONNECT_SECONDS)
            await run_together(*(poller.run() for poller in self._pollers))
