"""Reads one device for as long as the Source runs."""

import asyncio
import math
import time
from collections.abc import Callable, Sequence
from datetime import UTC, datetime
from typing import Any, NoReturn

from headrace import Batcher, Feed, poll_every
from headrace.connectors.polled.errors import Unanswered, Unreachable
from headrace.connectors.polled.points import Response
from headrace.resources.base import duration_ms
from headrace.resources.sources.bacnet import Bacnet, ObjectId, parse_object
from headrace.tasks import run_together
from headrace_services.adapters.bacnet.device import Device, Property, tags_in
from headrace_services.adapters.bacnet.points import Point
from headrace_services.adapters.bacnet.reader import Reader
from headrace_services.adapters.bacnet.station import Station
from headrace_services.adapters.bacnet.subscriptions import Subscriptions
from headrace_services.adapters.bacnet.survey import Survey, survey
from headrace_services.adapters.bacnet.values import flagged

RECONNECT_SECONDS = 1.0
MIN_SURVEY_SECONDS = 60.0
_MAX_SURVEY_SECONDS = 3600


class Session:
    """Polls, subscribes and surveys side by side. All three stop when the device is silent."""

    def __init__(
        self,
        name: str,
        settings: Bacnet,
        station: Station,
        feed: Feed,
        batcher: Batcher,
        report: Callable[[str | None], None],
    ) -> None:
        """`report` takes why the device is down, or None when it is up."""
        self._name = name
        self._settings = settings
        self._feed = feed
        self._batcher = batcher
        self._report = report
        self._device = Device(settings, station)
        self._reader = Reader(self._device)
        self._lifetime = duration_ms(settings.cov_lifetime) // 1000
        self.subscriptions = Subscriptions(self._device, self._lifetime)
        self._points: dict[ObjectId, Point] = {}
        self._is_up = False
        self._revision: object = None
        self._surveyed_revision: object = None
        self._survey_until = -math.inf
        self._list_fault: str | None = None
        if settings.cov:
            station.listeners[self._device.address] = self._notified

    async def run(self) -> NoReturn:
        while True:
            try:
                await self._read_until_lost()
            except (Unanswered, Unreachable) as error:
                self._lost(str(error))
            await asyncio.sleep(RECONNECT_SECONDS)

    async def _read_until_lost(self) -> None:
        await self._device.identify()
        await self._check_device()
        await self._survey_if_due()
        while not self._points:
            cause = self._list_fault or "include matches no object"
            self._lost(f"{self._device.endpoint}: {cause}")
            await asyncio.sleep(MIN_SURVEY_SECONDS)
            await self._check_device()
            await self._survey_if_due()
        self._is_up = True
        self._report(None)
        settings = self._settings
        loops = [poll_every(settings.poll_interval_ms / 1000, self._poll), self._keep_surveying()]
        if settings.cov:
            seconds = duration_ms(settings.confirm_every) / 1000
            loops.append(poll_every(seconds, self._confirm))
            loops.append(poll_every(min(seconds, self._lifetime / 8), self._renew))
        await run_together(*loops)

    def _lost(self, cause: str) -> None:
        self._report(cause)
        if self._is_up:
            self._is_up = False
            self._reader.merge_again()
            now = datetime.now(UTC)
            for point in self._points.values():
                point.fail(cause, now, "unreachable")
                point.resubscribe()

    async def _check_device(self) -> None:
        self._revision = self._device.id, await self._device.revision()

    async def _poll(self) -> None:
        await self._check_device()
        await self._read([point for point in self._points.values() if not point.is_subscribed])

    async def _confirm(self) -> None:
        await self._read([point for point in self._points.values() if point.is_subscribed])

    async def _read(self, points: Sequence[Point]) -> None:
        notifications = {point: point.notifications for point in points}
        recovered = []
        async for results in self._reader.parts(ref for point in points for ref in point.refs):
            with Response(self._batcher) as response:
                for object_id in dict.fromkeys(ref.object for ref in results):
                    point = self._points.get(object_id)
                    # A notification that arrived meanwhile may be the newer of the two.
                    if point is None or point.notifications != notifications.get(point):
                        continue
                    value, flags = (results[ref] for ref in point.refs)
                    if point.was_flagged and not flagged(flags):
                        # With single reads, the value may be from before the flag cleared.
                        point.was_flagged = False
                        recovered.append(point)
                    else:
                        point.poll(value, flags, response)
        if recovered:
            await self._read(recovered)

    async def _renew(self) -> None:
        await self.subscriptions.renew(list(self._points.values()))
        refusals = self.subscriptions.refusals
        refused = [object_id for object_id in refusals if object_id in self._points]
        limit = None
        if refused:
            count = f"{len(refused)} of {len(self._points)} objects are polled"
            limit = f"{count}; {refused[0]}: {refusals[refused[0]]}"
        self._feed.limited(self._part("cov"), limit)

    def _notified(self, notification: Any) -> None:
        point = self._points.get(ObjectId(*map(int, notification.monitoredObjectIdentifier)))
        sender = ObjectId(*map(int, notification.initiatingDeviceIdentifier))
        if not (point and self._is_up and sender == self._device.id):
            return
        values = {
            int(entry.propertyIdentifier): tags_in(entry.value)
            for entry in notification.listOfValues
        }
        if Property.PRESENT_VALUE in values and Property.STATUS_FLAGS in values:
            value = values[Property.PRESENT_VALUE]
            with Response(self._batcher) as response:
                point.notify(value, values[Property.STATUS_FLAGS], response)
        else:
            # Without both, it is not known whether the value is good. Polls read both.
            point.is_subscribed = False

    async def _keep_surveying(self) -> NoReturn:
        while True:
            await asyncio.sleep(MIN_SURVEY_SECONDS)
            await self._survey_if_due()

    async def _survey_if_due(self) -> None:
        revision = self._revision
        if revision == self._surveyed_revision and time.monotonic() < self._survey_until:
            return
        settings = self._settings
        self._reader.merge_again()
        listed = map(parse_object, settings.objects)
        found = await survey(self._device, self._reader, listed, settings.include, settings.exclude)
        self._adopt(found)
        self._list_fault = found.list_fault
        self._surveyed_revision = revision
        is_whole = self._points and not (found.incomplete or found.list_fault)
        self._survey_until = time.monotonic() + (_MAX_SURVEY_SECONDS if is_whole else 0)

    def _adopt(self, found: Survey) -> None:
        for pattern in self._settings.include:
            cause = "it matches no object" if pattern in found.unmatched else found.list_fault
            self._feed.failing(self._part(f"include {pattern}"), cause)
        for object_id, point in list(self._points.items()):
            description = found.objects.get(object_id)
            if description is None:
                is_outdated = not found.list_fault and object_id not in found.incomplete
            elif object_id in found.incomplete:
                # Keep what an earlier survey has read, and this one could not.
                metadata = point.description.metadata.overlaid(description.metadata)
                found.objects[object_id] = description._replace(metadata=metadata)
                is_outdated = metadata != point.description.metadata
            else:
                is_outdated = description != point.description
            if is_outdated:
                self._points.pop(object_id).clear_fault()
                if description is None:
                    self._batcher.retire(point.signal)
        added = {
            object_id: Point(
                object_id, description, self._name, self._settings, self._feed, self._batcher
            )
            for object_id, description in found.objects.items()
            if object_id not in self._points
        }
        self._points |= added
        self._feed.declare(point.signal for point in added.values())

    def _part(self, name: str) -> str:
        return f"{self._name}/{name}" if self._name else name
