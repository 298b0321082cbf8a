"""The S7 adapter: a connection to each PLC, shared by the pollers of its groups."""

from contextlib import aclosing, closing
from typing import cast

from headrace import Batcher, Feed
from headrace.connectors.fleet import FleetFeed, FleetHealth, of_device
from headrace.connectors.polled.health import FleetLinkHealth, LinkHealth, SourceLinkHealth
from headrace.connectors.polled.points import change_filter
from headrace.connectors.polled.poller import Poller, wait_for_connection
from headrace.resources.sources.fleet import each_alone
from headrace.resources.sources.s7 import S7
from headrace.tasks import run_together
from headrace_services.adapters.s7 import link
from headrace_services.adapters.s7.points import Group, Point, identify

# A link has one CPU, where a Modbus gateway has several units.
_CPU = 0


class S7Adapter:
    """Keeps polling during an outage, so that consumers see BAD samples instead of stale ones."""

    def __init__(self, settings: S7) -> None:
        self._settings = settings

    async def run(self, feed: Feed) -> None:
        settings = self._settings
        devices = each_alone(settings, settings.devices)
        fleet = FleetHealth(cast(FleetFeed, feed), len(devices))

        def health_of(name: str) -> LinkHealth:
            if not name:
                endpoint = link.endpoint_of(settings)
                return SourceLinkHealth(feed, endpoint, [_CPU], settings.timeout_ms)
            groups = len(settings.poll_groups)
            return FleetLinkHealth(fleet, {_CPU: name}, settings.timeout_ms, groups)

        with closing(Batcher(feed, settings.publish.batch_ms)) as batcher:
            plcs = [
                _Plc(name, alone, health_of(name), feed, batcher) for name, alone in devices.items()
            ]
            feed.declare(signal for plc in plcs for signal in plc.signals)
            await run_together(*(plc.run() for plc in plcs))


class _Plc:
    def __init__(
        self, name: str, settings: S7, health: LinkHealth, feed: Feed, batcher: Batcher
    ) -> None:
        self._link = link.Link(settings)
        self._health = health
        self._pollers = []
        self.signals = []
        for group in settings.poll_groups:
            points = []
            for spec in group.signals:
                signal = of_device(name, identify(spec, self._link.endpoint))
                changes = change_filter(
                    spec.deadband, settings.publish, group.publish_mode, group.poll_interval_ms
                )
                points.append(Point(spec, settings.zone, signal, changes, feed, batcher))
                self.signals.append(signal)
            reads = Group(points, self._link, batcher)
            self._pollers.append(Poller(reads, group.poll_interval_ms, health, _CPU))

    async def run(self) -> None:
        async with aclosing(self._link):
            await wait_for_connection(self._link.connect, self._health, link.RECONNECT_SECONDS)
            await run_together(*(poller.run() for poller in self._pollers))
