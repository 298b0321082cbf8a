"""Builds each configured signal, and publishes the result of each poll for it."""

from collections.abc import Iterable, Mapping, Sequence

from headrace import Batcher, ChangeFilter, Feed, Signal
from headrace.connectors.polled.points import PolledPoint, Response
from headrace.messages.values import Json
from headrace.resources.sources.modbus import ModbusSignal, PollGroup
from headrace_services.adapters.modbus.coalescing import Read, coalesce
from headrace_services.adapters.modbus.decoding import NoValue, Undecodable, decoder
from headrace_services.adapters.modbus.link import Link


def identify(spec: ModbusSignal, unit: int, endpoint: str) -> Signal:
    signal_id = f"u{unit}/{spec.table}/{spec.address}/{spec.value_type}"
    address: dict[str, Json] = {
        "unitId": unit,
        "table": spec.table,
        "address": spec.address,
        "type": spec.value_type,
    }
    if spec.value_type != "bool":
        address |= {"wordOrder": spec.word_order, "byteOrder": spec.byte_order}
    if spec.bit is not None:
        signal_id += f"/{spec.bit}"
        address["bit"] = spec.bit
    if spec.count is not None:
        address["count"] = spec.count
    unit_endpoint = f"{endpoint} unit={unit}"
    # Two signals may decode one register in different ways, and then share an id.
    return Signal(
        signal_id, spec.name, spec.name, unit_endpoint, address, spec.metadata, lasting_id=spec.name
    )


class Point(PolledPoint):
    """Decodes one signal's registers, and publishes its changes and faults."""

    def __init__(
        self,
        spec: ModbusSignal,
        signal: Signal,
        changes: ChangeFilter,
        feed: Feed,
        batcher: Batcher,
    ) -> None:
        super().__init__(signal, changes, feed, batcher)
        self._decode = decoder(spec)
        self._start = spec.address
        self._end = spec.end

    def accept(self, cells: Sequence[int], first_address: int, response: Response) -> None:
        """Take this signal's value from the response to a read that starts at an address."""
        try:
            value = self._decode(cells[self._start - first_address : self._end - first_address])
        except Undecodable as error:
            self.fail(str(error), response.read_at, "no_value" if type(error) is NoValue else None)
        else:
            self.take(value, response)


class UnitGroup:
    """One poll group of one unit."""

    def __init__(
        self, spec: PollGroup, unit: int, points: Mapping[str, Point], link: Link, batcher: Batcher
    ) -> None:
        self._spec = spec
        self._unit = unit
        self._points = points
        self._link = link
        self._batcher = batcher

    def plan(self) -> list[Read]:
        return coalesce(self._spec.signals, self._spec.max_gap)

    async def read(self, request: Read) -> None:
        cells = await self._link.fetch(self._unit, request)
        with Response(self._batcher) as response:
            for signal in request.signals:
                self._points[signal.name].accept(cells, request.address, response)

    def points(self, request: Read) -> Iterable[Point]:
        return (self._points[signal.name] for signal in request.signals)
