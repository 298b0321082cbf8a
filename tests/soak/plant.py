"""The installation that the faults befall: its resources, its workers, and numbered readings."""

import asyncio
import json
import sys
from collections import defaultdict
from pathlib import Path

from headrace.bus import streams
from headrace.bus.protocol import BusError
from headrace.bus.records import NUMBER, message_record
from headrace.messages.envelope import from_ms, iso_time, now_ms
from headrace.messages.message import Message
from soak.checker import FANNED_IN, SIGNALS, WINDOW_MS
from support.manifests import file_destination, resource, route, update

WORKERS = ("processor", "aggregator", "destination database", "destination files")
_BOTH = [{"destination": "database"}, {"destination": "files"}]
_PER_SEND = 5000


def resources(dsn, folder, edits):
    """Each edit changes a stage that holds nothing, and every second one the windows too."""
    passes_all = {"filter": {"field": "body.signal.id", "op": "ne", "value": f"edit {edits}"}}
    figures = {"window": f"{WINDOW_MS}ms", "fn": ["count", "sum", "min", "max"]}
    windows = {"aggregate": figures | {"grace": f"{1000 + (edits + 1) // 2}ms"}}
    inputs = [
        {"name": name, "subscribe": [f"plant/{n}" for n in range(first, FANNED_IN, 2)]}
        for first, name in enumerate(["even", "odd"])
    ]
    fan_in = {"window": "500ms", "maxEventsPerInput": 10_000}
    return [
        route("raw", passes_all, outputs=_BOTH, subscribe=["plant/#"]),
        route("windows", windows, passes_all, outputs=_BOTH, subscribe=["plant/#"]),
        route("pairs", to="files", inputs=inputs, fanIn=fan_in),
        resource("Destination", "database", timescale={"dsn": dsn}),
        file_destination("files", folder, mode="raw", rollEverySecs=1),
    ]


class Workers:
    def __init__(self, site, program):
        self._site, self._program = site, program
        self.running = defaultdict(list)
        site.environment["PYTHONPATH"] = str(Path(__file__).parents[1])

    def start(self, name):
        command = [sys.executable, "-m", self._program, "serve", *name.split()]
        self.running[name].append(self._site.launch(command, name.replace(" ", "-")))

    async def stop(self, name):
        status = await self._site.stop(worker := self.running[name].pop(0))
        assert status == 0, f"the {name} ended with {status}: {worker.log.read_text()[-2000:]}"

    def require_alive(self):
        for name, workers in self.running.items():
            for each in workers:
                assert each.poll() is None, f"a {name} died: {each.log.read_text()[-2000:]}"


class Sensors:
    """They read on while the bus is away, and send again what it has not acknowledged."""

    def __init__(self, bus, per_second):
        self._bus, self._per_second, self._began_ms = bus, per_second, now_ms()
        self.acknowledged = 0
        self.last = float("inf")

    @property
    def taken(self):
        return min(self.last, (now_ms() - self._began_ms) * self._per_second // 1000)

    def time_of(self, number):
        return self._began_ms + 1000 * number // self._per_second

    async def run(self):
        while self.acknowledged < self.last:
            numbers = range(self.acknowledged, min(self.taken, self.acknowledged + _PER_SEND))
            try:
                await self._bus.publish([self._record(each) for each in numbers])
                self.acknowledged += len(numbers)
            except BusError:
                await asyncio.sleep(0.2)
            await asyncio.sleep(0.05)

    def _record(self, number):
        signal, time = number % SIGNALS, self.time_of(number)
        reading = update(float(number), str(signal), sourceTs=iso_time(from_ms(time)))
        message = Message(f"plant/{signal}", "default", time, json.dumps(reading).encode())
        return message_record(streams.BUS, message, "Source/soak", [(NUMBER, b"s:%d" % number)])
