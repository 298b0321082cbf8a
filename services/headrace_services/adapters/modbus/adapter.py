"""Puts the link, the poll groups and the outbox together."""

import asyncio

from headrace.connectors.adapter import Feed
from headrace.connectors.outbox import Outbox
from headrace.resources.modbus import Modbus, PollGroup
from headrace.tasks import run_together
from headrace_services.adapters.modbus.changes import ChangeFilter
from headrace_services.adapters.modbus.health import LinkHealth
from headrace_services.adapters.modbus.link import RECONNECT_SECONDS, Link, Unreachable
from headrace_services.adapters.modbus.points import Point, identify, refresh_seconds
from headrace_services.adapters.modbus.polling import Poller


class ModbusAdapter:
    """Polls on through an outage, so that consumers see BAD readings and not old good ones."""

    def __init__(self, settings: Modbus) -> None:
        self._settings = settings
        self._link = Link(settings)

    async def run(self, feed: Feed) -> None:
        groups = self._settings.poll_groups
        feed.declare(
            identify(spec, self._unit_of(group), self._link.endpoint)
            for group in groups
            for spec in group.signals
        )
        health = LinkHealth(feed, self._link.endpoint, map(self._unit_of, groups))
        async with Outbox(feed, self._settings.publish.batch_ms) as outbox:
            try:
                await self._connect_for_the_first_time(health)
                pollers = [self._poller(group, health, feed, outbox) for group in groups]
                await run_together(outbox.run(), *(poller.run(outbox) for poller in pollers))
            finally:
                self._link.close()

    async def _connect_for_the_first_time(self, health: LinkHealth) -> None:
        while True:
            try:
                await self._link.connect()
            except Unreachable as error:
                health.down(str(error))
                await asyncio.sleep(RECONNECT_SECONDS)
            else:
                return

    def _unit_of(self, group: PollGroup) -> int:
        return self._settings.unit_id if group.unit_id is None else group.unit_id

    def _poller(self, group: PollGroup, health: LinkHealth, feed: Feed, outbox: Outbox) -> Poller:
        unit, refresh = self._unit_of(group), refresh_seconds(self._settings, group)
        points = {
            spec.name: Point(
                spec,
                identify(spec, unit, self._link.endpoint),
                ChangeFilter(spec.deadband, refresh),
                feed,
                outbox,
            )
            for spec in group.signals
        }
        return Poller(group, unit, points, self._link, health)
