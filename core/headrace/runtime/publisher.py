"""Holds an adapter's messages until the bus has them."""

import asyncio
import secrets
from collections import deque
from itertools import islice

from headrace.bus import streams
from headrace.bus.protocol import Bus, Outgoing
from headrace.bus.records import NUMBER, message_record
from headrace.messages.limits import MIB
from headrace.messages.message import Message
from headrace.runtime.retry import describe, keep_trying

_MAX_WAITING_BYTES = 64 * MIB
_BATCH_RECORDS = 5000


class Publisher:
    def __init__(self, bus: Bus, origin: str) -> None:
        self._bus, self._origin = bus, origin
        self._sender = secrets.token_hex(6).encode()
        self._numbered = self._waiting_bytes = 0
        self._waiting: deque[Outgoing] = deque()
        self._added, self._sent = asyncio.Event(), asyncio.Event()
        self.published = 0
        self.trouble = ""
        """Why the bus is not taking messages, or empty."""

    def __len__(self) -> int:
        return len(self._waiting)

    async def room(self) -> None:
        await self._shrink_to(_MAX_WAITING_BYTES)

    async def emptied(self) -> None:
        await self._shrink_to(0)

    def add_message(self, message: Message) -> None:
        self._numbered += 1
        number = [(NUMBER, b"%b:%d" % (self._sender, self._numbered))]
        self.add(message_record(streams.BUS, message, self._origin, number))

    def add(self, record: Outgoing) -> None:
        self._waiting.append(record)
        self._waiting_bytes += _size(record)
        self._added.set()

    async def run(self) -> None:
        await keep_trying(self._origin, self._send, asyncio.Event(), self._on_failure)

    async def _send(self) -> None:
        while True:
            while not self._waiting:
                self._added.clear()
                await self._added.wait()
            # After a failure the same records go again. Shards skip the numbers they have seen.
            batch = list(islice(self._waiting, _BATCH_RECORDS))
            await self._bus.publish(batch)
            for record in batch:
                self._waiting_bytes -= _size(self._waiting.popleft())
                self.published += record.stream == streams.BUS
            self.trouble = ""
            self._sent.set()

    async def _shrink_to(self, size: int) -> None:
        while self._waiting_bytes > size:
            self._sent.clear()
            await self._sent.wait()

    def _on_failure(self, error: Exception) -> None:
        self.trouble = describe(error)


def _size(record: Outgoing) -> int:
    return len(record.key) + len(record.value or b"")
