"""Builds each configured signal, and publishes the result of each poll for it."""

import asyncio
from collections.abc import Iterable, Sequence
from datetime import UTC
from zoneinfo import ZoneInfo

from headrace import Batcher, ChangeFilter, Feed, PointMetadata, Signal
from headrace.connectors.polled.points import PolledPoint, Response
from headrace.resources.sources.s7 import MOMENT_TYPES, S7Signal
from headrace_services.adapters.s7.decoding import DURATION_UNITS, Undecodable, decoder
from headrace_services.adapters.s7.link import Link
from headrace_services.adapters.s7.requests import Request, plan


def identify(spec: S7Signal, endpoint: str) -> Signal:
    kind = spec.value_type
    implied = PointMetadata(
        unit=None if spec.is_scaled else DURATION_UNITS.get(kind),
        type="datetime" if kind in MOMENT_TYPES else None,
    )
    return Signal(
        f"{spec.location}/{kind}",
        spec.name,
        spec.name,
        endpoint,
        {"address": str(spec.location), "type": kind},
        implied.overlaid(spec.metadata),
        lasting_id=spec.name,
    )


class Point(PolledPoint):
    """Decodes one signal's bytes, and publishes its changes and faults."""

    def __init__(
        self,
        spec: S7Signal,
        zone: str | None,
        signal: Signal,
        changes: ChangeFilter,
        feed: Feed,
        batcher: Batcher,
    ) -> None:
        super().__init__(signal, changes, feed, batcher)
        self.table, self.address, *_ = spec.location
        self.end = self.address + spec.size
        self._decode = decoder(spec, ZoneInfo(zone) if zone else UTC)

    def accept(self, data: bytes, first_address: int, response: Response) -> None:
        """Take this signal's value from bytes that start at an address."""
        try:
            value = self._decode(data[self.address - first_address : self.end - first_address])
        except Undecodable as error:
            self.fail(str(error), response.read_at)
        else:
            self.take(value, response)


class Group:
    """One poll group of one PLC."""

    def __init__(self, points: Sequence[Point], link: Link, batcher: Batcher) -> None:
        self._points = points
        self._link = link
        self._batcher = batcher

    def plan(self) -> list[Request[Point]]:
        return plan(self._points, self._link.pdu_size)

    async def read(self, request: Request[Point]) -> None:
        results = await self._link.fetch(request.items)
        with Response(self._batcher) as response:
            # Let another group send its request, so that the PLC works while these are decoded.
            await asyncio.sleep(0)
            for read, data in zip(request.reads, results, strict=True):
                for point in read.signals:
                    point.accept(data, read.address, response)

    def points(self, request: Request[Point]) -> Iterable[Point]:
        return (point for read in request.reads for point in read.signals)
